"""Writes a result directory so that no crash, full disk or second sweep can damage it."""

import fcntl
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from lfxlab import files, store
from lfxlab.compiling import recipe
from lfxlab.errors import UsageError
from lfxlab.store import Json, sha256
from lfxlab.sweep.plugins import Plugin
from lfxlab.words import escaped

LOCK = ".lock"

# The directories that this process writes without a lock, with what it put in their lock files.
_unlocked: dict[Path, bytes] = {}

# What a sweep and its report would overwrite in a folder that holds something else.
OUTPUTS = (
    store.TRIALS,
    store.TRIALS_GZIPPED,
    store.SPLITS,
    "trials.csv",
    "summary.csv",
    "report.html",
    "figures",
    "tables",
)


def existing(path: Path) -> store.Result | None:
    """What the directory holds already; None if a sweep can start afresh in it."""
    if (path / store.MANIFEST).exists():
        return store.load(path)
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is a file, and --out takes a directory")
    for name in OUTPUTS:
        if (path / name).exists():
            raise UsageError(f"{path} has {name} but no {store.MANIFEST}; choose another --out")
    return None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Makes this the directory's only writer. The kernel lets go however the process ends."""
    files.make_folder(path)
    with files.writing(path / LOCK):
        lock = (path / LOCK).open("a+b", buffering=0)

    def holder() -> bytes:
        lock.seek(0)
        return lock.read()

    claim = f"process {os.getpid()} on {platform.node()}\n".encode(errors="replace")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            rival = holder().decode(errors="replace").strip() or "just started"
            raise UsageError(f"another sweep ({rival}) is writing to {path}") from error
        except OSError as error:  # as on Lustre without flock, or NFS without its lock daemon
            print(
                f"warning: cannot lock {escaped(str(path))} ({error.strerror}), so this sweep runs "
                "without a lock. Do not start another there while it runs",
                file=sys.stderr,
            )
            _unlocked[path] = claim
        with files.writing(path / LOCK):
            lock.truncate(0)
            lock.write(claim)
        try:
            yield
        finally:
            _unlocked.pop(path, None)
            with suppress(OSError):  # it must not hide the error that ended the sweep
                if holder() == claim:
                    lock.truncate(0)


def claimed(path: Path) -> AbstractContextManager[None]:
    """As `locked`, but a folder that is refused gets no lock file either."""
    if not (path / LOCK).exists():
        existing(path)
    return locked(path)


def _check_claim(path: Path) -> None:
    """Without a lock, the earlier of two sweeps gives way, so that no trial is stored twice."""
    if path in _unlocked and (claim := (path / LOCK).read_bytes()) != _unlocked[path]:
        holder = claim.decode(errors="replace").strip() or "now ended"
        raise UsageError(f"another sweep ({holder}) took over {path}, which has no file locks")


def write_manifest(path: Path, manifest: Json) -> None:
    _check_claim(path)
    files.replace_durably(path / store.MANIFEST, store.encode_manifest(manifest))


def copy_machine(path: Path, text: str) -> None:
    """It comes before the manifest, and never takes the place of a file of the user's."""
    copy, data = path / store.MACHINE, text.encode()
    if not (path / store.MANIFEST).exists() and copy.exists() and copy.read_bytes() != data:
        raise UsageError(f"{path} has {copy.name} but no {store.MANIFEST}; choose another --out")
    files.replace_durably(copy, data)


def copy_plugin(path: Path, plugin: Plugin) -> None:
    if os.statvfs(path).f_flag & os.ST_NOEXEC:
        raise UsageError(
            f"{path} is on a file system mounted noexec, where trials could not load their copy "
            f"of {plugin.name}; choose another --out"
        )
    copy, expected = path / plugin.stored, plugin.digest
    if plugin.compiled:
        recipe.write(recipe.of(plugin.compiled), copy.with_suffix(""))
        expected = sha256(plugin.library)
    if copy.exists() and sha256(copy) == expected:
        return
    files.make_folder(copy.parent)
    files.replace_durably(copy, plugin.library.read_bytes())
    if sha256(copy) != expected:
        raise UsageError(f"{plugin.library} changed while the sweep was starting")


def prepare_trials(path: Path) -> None:
    """Leaves trials.jsonl uncompressed and ending in a whole line."""
    _check_claim(path)
    data = store.read_trial_bytes(path)
    if store.trials_path(path).name == store.TRIALS_GZIPPED:
        files.replace_durably(path / store.TRIALS, data)
    # Either unpacked above, or a copy that the next trial would leave behind.
    (path / store.TRIALS_GZIPPED).unlink(missing_ok=True)
    _cut_to(path / store.TRIALS, data)


def prepare_splits(path: Path) -> None:
    _check_claim(path)
    _cut_to(path / store.SPLITS, store.read_whole_lines(path / store.SPLITS))


def _cut_to(file: Path, data: bytes) -> None:
    with files.writing(file), file.open("ab") as trials:
        trials.truncate(len(data))
        if data and not data.endswith(b"\n"):
            trials.write(b"\n")
    files.sync_folder(file.parent)


def append_trials(path: Path, records: list[Json], name: str = store.TRIALS) -> None:
    _check_claim(path)
    with files.writing(path / name), (path / name).open("ab") as trials:
        trials.write(b"".join(map(store.encode_trial, records)))
        trials.flush()
        files.sync(trials.fileno())

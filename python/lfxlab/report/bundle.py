"""The archive for artifact review: the sweep, the raw data, the commands and the report."""

import gzip
import shlex
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lfxlab import files, store
from lfxlab.report import document, simulation, study
from lfxlab.report.anonymous import Scrubber
from lfxlab.report.figures import request
from lfxlab.report.render import render
from lfxlab.store import Json, Result

ROOT = "lfx-artifact"


def _copy_files(source: Path, target: Path) -> None:
    """Without their modes and times, which not every file system can set."""
    target.mkdir()
    for path in source.iterdir():
        if path.is_dir():
            _copy_files(path, target / path.name)
        elif not path.name.startswith(files.DRAFT):
            (target / path.name).write_bytes(path.read_bytes())


def _copy_result(result: Result, target: Path, scrubber: Scrubber | None) -> Json:
    target.mkdir()
    manifest = result.manifest
    if scrubber:
        manifest = scrubber.data(manifest)
        trials = b"".join(store.encode_trial(scrubber.data(trial)) for trial in result.trials)
    else:
        trials = store.read_trial_bytes(result.path)
        # Left out of an anonymous bundle, since a binary holds the paths that it was built from.
        if (result.path / "plugins").is_dir():
            _copy_files(result.path / "plugins", target / "plugins")
    if simulation.of(manifest):
        machine = (result.path / store.MACHINE).read_text(encoding="utf-8")
        machine = scrubber.toml(machine) if scrubber else machine
        (target / store.MACHINE).write_text(machine, encoding="utf-8")
    (target / store.MANIFEST).write_bytes(store.encode_manifest(manifest))
    (target / store.TRIALS).write_bytes(trials)
    if result.splits:
        extra = map(scrubber.data, result.splits) if scrubber else result.splits
        (target / store.SPLITS).write_bytes(b"".join(map(store.encode_trial, extra)))
    return manifest


def _batches(manifest: Json, folder: Path) -> list[Json]:
    """Writes the sweep file of each batch, and says how to run it again."""
    # With its plug-ins beside it, the folder as a whole can be replayed.
    options = ["--out", f"rerun-{folder.name}"]
    if model := simulation.of(manifest):
        options += ["--simulate", f"{folder.name}/{store.MACHINE}", "--effort", str(model.effort)]
    replay = ["lfx", "sweep", f"./{folder.name}", *options]
    steps = []
    for batch in manifest["batches"]:
        last = batch is manifest["batches"][-1]
        name = "sweep.toml" if last else f"sweep-batch-{int(batch['batch'])}.toml"
        styles = manifest.get(request.STORED, {}).get("styles", {})
        text = request.with_styles_in(folder, batch["sweep_text"], styles)
        (folder / name).write_text(text, encoding="utf-8")
        words = ["lfx", "sweep", f"{folder.name}/{name}", *options]
        words += [word for override in batch["overrides"] for word in ("--set", override)]
        if batch["shard"]:
            words += ["--shard", "{}/{}".format(*batch["shard"])]
        added = batch.get("added", [])
        words += [word for each in added for word in ("--add", each["executor"])]
        flag_lists = [*(each["flags"] for each in added), batch.get("override_flags")]
        words += next((["--", *flags] for flags in flag_lists if flags), [])
        # The cells of `lfx compare --simulate` come from a result, and not from the sweep file.
        rerun = replay if (folder / "plugins").is_dir() or batch.get("like") else words
        steps.append({"original": batch["command"], "rerun": shlex.join(rerun)})
    return steps


def _plugins(manifest: Json, anonymous: bool) -> Iterator[str]:
    """By the names of their copies or, where there are none, of the files that the sweep names."""
    sections = ("queues", "peers", "workloads")
    written = {e["name"]: e.get("file") for key in sections for e in manifest["catalog"][key]}
    for cell in manifest["cells"].values():
        for name, key in (("catalog_name", "plugin"), ("workload", "workload_plugin")):
            if stored := cell.get(key):
                yield Path(anonymous and written.get(cell[name]) or stored).name


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.isdir() else 0o644
    return member


def _assemble(source: study.Study, root: Path, anonymous: bool, figures: Path | None) -> None:
    scrubber = Scrubber(source.results) if anonymous else None
    several = len(source.results) > 1
    names = [f"data-{n}" if several else "data" for n in range(1, len(source.results) + 1)]
    steps, plugins = [], set()
    for name, result in zip(names, source.results):
        manifest = _copy_result(result, root / name, scrubber)
        steps += _batches(manifest, root / name)
        plugins |= set(_plugins(manifest, anonymous))
    command = ["lfx", "report", *names, "--out", "report"]
    if figures:
        text = figures.read_text(encoding="utf-8-sig")
        styles = request.load(figures).styles
        if scrubber:
            text, styles = scrubber.toml(text), scrubber.data(styles, "styles")
        figures = root / "figures.toml"
        figures.write_text(request.with_styles_in(root, text, styles), encoding="utf-8")
        command += ["--figures", figures.name]
    subject = scrubber.text(source.chosen) if scrubber and source.chosen else source.chosen
    if subject:
        command.append(f"--subject={subject}")
    # From the copies, so that the report can hold nothing that they do not.
    copy = study.load([root / name for name in names]).about(subject)
    document.write(document.build(copy, figures), root / "report")
    readme = render(
        "bundle.txt",
        study=copy,
        folders=names,
        steps=steps,
        report_command=shlex.join(command),
        plugins=sorted(plugins),
        anonymous=anonymous,
    )
    (root / "README.txt").write_text(readme, encoding="utf-8", errors="backslashreplace")


def write(source: study.Study, archive: Path, anonymous: bool, figures: Path | None) -> None:
    files.make_folder(archive.parent)
    # Beside the archive, so that it appears whole or not at all.
    with (
        files.writing(archive),
        tempfile.TemporaryDirectory(prefix=files.DRAFT, dir=archive.parent) as scratch,
    ):
        root, packed = Path(scratch) / ROOT, Path(scratch) / "packed"
        root.mkdir()
        _assemble(source, root, anonymous, figures)
        with tarfile.open(packed, "w") as tar:
            tar.add(root, ROOT, filter=_without_owner)
        packed.write_bytes(gzip.compress(packed.read_bytes(), 6, mtime=0))
        packed.replace(archive)

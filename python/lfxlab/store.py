"""The stored form of a result: manifest.json and trials.jsonl. See docs/results.md."""

import gzip
import hashlib
import io
import json
import math
import os
import sys
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType
from typing import Any

from lfxlab.errors import UsageError
from lfxlab.words import escaped

FORMAT_VERSION = 2
# Laid out as format 2. An lfx that would take its trials for measured ones refuses the number.
SIMULATED_FORMAT_VERSION = 3
# Format 2 lets a baseline have several trials in a round. One of format 1 needs no change.
READABLE_VERSIONS = (1, 2, 3)
MANIFEST = "manifest.json"
MACHINE = "machine.toml"  # in a simulated result
TRIALS = "trials.jsonl"
TRIALS_GZIPPED = "trials.jsonl.gz"
# Extra trials, which enter no verdict. An lfx that knows nothing of them never opens the file.
SPLITS = "splits.jsonl"

# The statuses of a trial that went wrong. The others are "ok" and "unsupported".
FAILURES = ("failed", "crashed", "timeout")

Json = dict[str, Any]


@dataclass(frozen=True)
class Result:
    path: Path
    manifest: Json
    trials: list[Json]
    splits: list[Json] = field(default_factory=list)


def check_folder(directory: Path) -> None:
    """Says what is wrong with the name itself, such as a loop of links, before anything is read."""
    try:
        directory.stat()
    except OSError as error:
        name = escaped(str(directory))
        raise UsageError(f"{name} is not a result directory: {error.strerror}") from error


def load(path: str | os.PathLike[str]) -> Result:
    """Reads a result directory, which a sweep may still be writing."""
    directory = Path(path)
    # Trials first: a sweep puts a cell in the manifest before it writes that cell's trials.
    data, extra = read_trial_bytes(directory), read_whole_lines(directory / SPLITS)
    manifest = _read_manifest(directory)
    trials = _parse_trials(trials_path(directory), data, manifest)
    return Result(directory, manifest, trials, _parse_trials(directory / SPLITS, extra, manifest))


def _parse_trials(path: Path, data: bytes, manifest: Json) -> list[Json]:
    trials = []
    for number, line in enumerate(io.BytesIO(data), 1):
        if not line.strip():
            continue
        try:
            trials.append(_parse_trial(line, manifest))
        except ValueError as error:
            raise UsageError(f"{path}, line {number}: {error}") from error
    return trials


def _read_manifest(directory: Path) -> Json:
    path = directory / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError) as error:
        name = escaped(str(directory))
        raise UsageError(f"{name} is not a result directory: it has no {MANIFEST}") from error
    except (OSError, ValueError, RecursionError) as error:
        raise _unreadable(path, error) from error
    if not isinstance(manifest, dict) or "format_version" not in manifest:
        raise UsageError(f"{path} is not an lfx manifest: it has no format_version")
    if manifest["format_version"] not in READABLE_VERSIONS:
        raise UsageError(
            f"{path} has format version {manifest['format_version']!r}, "
            f"and this lfx reads versions up to {max(READABLE_VERSIONS)}"
        )
    simulated = "simulated" in manifest or manifest["format_version"] == SIMULATED_FORMAT_VERSION
    for key in ("build", "catalog", "machine", "cells", *(["simulated"] if simulated else [])):
        if not isinstance(manifest.get(key), dict):
            raise UsageError(f"{path} is damaged: it has no {key!r} object")
    return manifest


def _unreadable(path: Path, error: Exception) -> UsageError:
    cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
    return UsageError(f"cannot read {escaped(str(path))}: {cause}")


def trials_path(directory: Path) -> Path:
    """The file that holds the trials. Where both exist, the gzipped one is taken for a copy."""
    plain, gzipped = directory / TRIALS, directory / TRIALS_GZIPPED
    return gzipped if gzipped.exists() and not plain.exists() else plain


def read_trial_bytes(directory: Path) -> bytes:
    return read_whole_lines(trials_path(directory))


def read_whole_lines(path: Path) -> bytes:
    """The trials' text, without a last line that a crash or a full disk cut short."""
    if not path.exists():
        return b""
    try:
        data = path.read_bytes()
        if path.name == TRIALS_GZIPPED:
            data = gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise _unreadable(path, error) from error
    end = data.rfind(b"\n") + 1
    try:
        json.loads(data[end:])
    except ValueError:
        return data[:end]
    return data


def encode_manifest(manifest: Json) -> bytes:
    return json.dumps(manifest, indent=1).encode() + b"\n"


def encode_trial(trial: Json) -> bytes:
    return json.dumps(trial, separators=(",", ":")).encode() + b"\n"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _shared(pairs: list[tuple[str, Any]]) -> Json:
    """Every trial repeats the keys and most of the text of the others, and needs no copy."""
    return {sys.intern(k): sys.intern(v) if type(v) is str else v for k, v in pairs}


def _parse_trial(line: bytes, manifest: Json) -> Json:
    try:
        trial = json.loads(line, object_pairs_hook=_shared)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not JSON ({error})") from error
    if not isinstance(trial, dict):
        raise ValueError("not a JSON object")
    for key in ("cell", "batch", "round", "status"):
        if key not in trial:
            raise ValueError(f"the trial has no {key!r}")
    if str(trial["cell"]) not in manifest["cells"]:
        raise ValueError(f"cell {trial['cell']!r} is not in {MANIFEST}")
    if ("simulated" in trial) != ("simulated" in manifest):
        kinds = ("simulated", "measured") if "simulated" in trial else ("measured", "simulated")
        raise ValueError("a {} trial in a {} result; the two are never pooled".format(*kinds))
    if trial["status"] == "ok":
        if not isinstance(trial.get("metrics"), dict):
            raise ValueError("the trial has no 'metrics'")
        for name, value in trial["metrics"].items():
            if not isinstance(value, (int, float, NoneType)) or not math.isfinite(value or 0):
                raise ValueError(f"the metric {name!r} is {value!r}, which is no number")
    return trial

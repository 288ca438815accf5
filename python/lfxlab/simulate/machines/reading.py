"""Finds a machine by its name or its path, and reads and checks its file."""

import json
import re
import subprocess
from functools import cache
from itertools import accumulate
from operator import mul
from pathlib import Path
from typing import Any

from lfxlab import toml
from lfxlab.errors import UsageError, explained, located, unknown
from lfxlab.simulate.machines import matrix
from lfxlab.simulate.machines.layout import COUNTS, Layout, Shape
from lfxlab.simulate.machines.machine import Machine
from lfxlab.simulate.machines.matrix import MAX_CPUS, Matrix
from lfxlab.store import Json
from lfxlab.sweep import values
from lfxlab.tools import QUERY_TIMEOUT_S, Tools
from lfxlab.words import escaped, listed, plural, printable, shortened

# Room for the largest matrix: with every digit of a double in CSV, and rounded in TOML.
MAX_CSV_BYTES = 24 << 20
MAX_TOML_BYTES = 8 << 20
# The most characters of each text, which every record repeats.
TEXTS = {"name": 100, "title": 200, "credit": 1000}
KEYS = (*TEXTS, *COUNTS, "latency_ns", "cpus", "costs")
LEVELS = ("package", "die", "core")


def shipped(tools: Tools) -> dict[str, Path]:
    return {path.stem: path for path in sorted(tools.machines.glob("*.toml"))}


def summaries(tools: Tools) -> list[Json]:
    """For `lfx list`. A shipped file states all its counts, so no matrix need be read."""
    entries = []
    for name, path in shipped(tools).items():
        table = toml.table(_text(path))
        packages, dies, cores, cpus = accumulate((table[key] for key in COUNTS), mul)
        entries.append(
            {"name": name, "path": str(path), "title": table["title"], "credit": table["credit"]}
            | {"cpus": cpus, "cores": cores, "dies": dies, "packages": packages}
        )
    return entries


def load(tools: Tools, name: str, folder: Path) -> Machine:
    """A machine file or a latency matrix, whose path starts at `folder`, or a shipped machine."""
    path = _find(tools, name, folder)
    stem = name_of(path)
    with located(escaped(name)):
        text = _text(path)
        if _is_toml(path, text):
            return _from_table(tools, _table(text), stem, path.parent)
        latency_ns = matrix.from_csv(text)
        return Machine(stem, stem, "", _inferred(latency_ns, {}), latency_ns, {})


def name_of(path: Path) -> str:
    return " ".join(printable(path.stem)[: TEXTS["name"]].split()) or "machine"


def _is_toml(path: Path, text: str) -> bool:
    if path.suffix.lower() in (".toml", ".csv"):
        return path.suffix.lower() == ".toml"
    return bool(re.search(r"^[^#\n=]*=", text, re.MULTILINE))


def _find(tools: Tools, name: str, folder: Path) -> Path:
    if not name.strip() or "\0" in name:
        raise UsageError("a machine is a shipped name, a machine file or a latency matrix")
    path, known = folder / name, shipped(tools)
    if path.exists() and not path.is_dir():
        return path
    if (bare := name.lower().removesuffix(".toml")) in known:
        return known[bare]
    if "/" in name or path.suffix or path.is_dir():
        cause = ": that is a folder" if path.is_dir() else ""
        raise UsageError(f"there is no machine file {escaped(name)}{cause}")
    if name == "here":  # only `lfx compare` measures it on the way
        raise UsageError("to simulate this machine, give the file from `lfx machine --out FILE`")
    raise unknown("machine", name, known)


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CSV_BYTES + 1)
    except OSError as error:
        raise UsageError(error.strerror or explained(error)) from error
    if len(data) > MAX_CSV_BYTES:
        raise UsageError(f"it is over {MAX_CSV_BYTES >> 20} MiB, more than any machine needs")
    if data.startswith(b"PK\3\4"):  # a zip archive, such as .xlsx and .ods
        raise UsageError("it is a spreadsheet's own format; save the matrix as CSV")
    return toml.decode(data)


def _table(text: str) -> Json:
    # The parser takes seconds over a million values.
    if (
        len(text) > MAX_TOML_BYTES
        or text.count(",") > (MAX_CPUS + 8) * MAX_CPUS
        or text.count("[") + text.count("=") > 2 * MAX_CPUS
    ):
        raise UsageError(f"it is larger than a machine file of {MAX_CPUS} CPUs can be")
    return toml.table(text)


def _known(table: Any, keys: tuple[str, ...], heading: str = "") -> Json:
    if not isinstance(table, dict):
        raise values.wrong(heading, f"a table of {listed(keys)}", table)
    folded = values.folded(table)
    for key in folded:
        if key in KEYS and key not in keys:
            raise UsageError(f"{key} is under [{heading}]; move it above the first [table]")
        if key not in keys:
            # By its letters, `cores` is nearer to `costs` than to `cores_per_die`.
            longer = [known for known in keys if known.startswith(f"{key}_")]
            if longer:
                raise UsageError(f"unknown key {key!r}; did you mean {longer[0]!r}?")
            raise unknown(f"key of {heading}" if heading else "key", shortened(key), keys)
    return folded


def _from_table(tools: Tools, table: Json, stem: str, folder: Path) -> Machine:
    table = _known(table, KEYS)
    texts = {key: _line(key, table[key]) for key in TEXTS if key in table}
    name = texts.get("name", stem)
    words = name, texts.get("title", name), texts.get("credit", "")
    counts = {key: values.integer(key, table[key], 1, MAX_CPUS) for key in COUNTS if key in table}
    costs = _costs(tools, table.get("costs", {}))

    latencies = table.get("latency_ns")
    if not isinstance(latencies, (str, list)):
        if "cpus" in table:
            _known(table["cpus"], LEVELS, "cpus")  # latency_ns may have slipped under it
            raise UsageError("[cpus] goes with a matrix in latency_ns; without one, give counts")
        shape = _shape(counts, latencies)
        return Machine(*words, shape.layout(), shape.matrix(), costs, shape)
    if isinstance(latencies, list):
        with located("latency_ns"):
            latency_ns = matrix.from_arrays(latencies)
    else:
        with located(values.text("latency_ns", latencies)):
            latency_ns = matrix.from_csv(_text(folder / latencies))
    if "cpus" not in table:
        return Machine(*words, _inferred(latency_ns, counts), latency_ns, costs)
    if counts:
        raise UsageError(f"[cpus] gives the whole layout, so leave out {listed(counts)}")
    return Machine(*words, _layout(table["cpus"], len(latency_ns)), latency_ns, costs)


def _line(key: str, value: Any) -> str:
    """A long credit may be written on several lines."""
    line = values.text(key, " ".join(value.split()) if isinstance(value, str) else value)
    if len(line) > TEXTS[key]:
        raise values.wrong(key, f"at most {TEXTS[key]} characters", line)
    return values.text(key, " ".join(printable(line).split()))


def _shape(counts: dict[str, int], latencies: Any) -> Shape:
    if latencies is None:
        raise UsageError(
            "latency_ns is missing: give one for each distance, as in { same_die = 20 }, "
            "or a matrix, or the name of a CSV file that holds one"
        )
    given = _known(latencies, tuple(COUNTS.values()), "latency_ns")
    if "cores_per_die" not in counts:
        raise UsageError("cores_per_die is missing; a package without dies counts as one die")
    counts = {key: counts.get(key, 1) for key in COUNTS}
    for key, distance in COUNTS.items():
        if counts[key] > 1 and distance not in given:
            raise UsageError(f"{key} is {counts[key]}, so latency_ns needs {distance}")
    return Shape(counts, {k: matrix.latency(f"latency_ns.{k}", v) for k, v in given.items()})


def _layout(table: Any, cpus: int) -> Layout:
    given = {"package": [0] * cpus, "die": [0] * cpus, "core": list(range(cpus))}
    for level, ids in _known(table, LEVELS, "cpus").items():
        if not isinstance(ids, list) or len(ids) != cpus:
            expected = f"a list of {plural(cpus, 'number')}, one for each CPU of the matrix"
            raise values.wrong(f"cpus.{level}", expected, ids)
        given[level] = [values.integer(f"each of cpus.{level}", each, 0) for each in ids]
    return Layout.of(**given)


def _inferred(latency_ns: Matrix, counts: dict[str, int]) -> Layout:
    from lfxlab.simulate.machines.inference import infer  # scipy is slow to load

    return infer(latency_ns, counts)


def _costs(tools: Tools, table: Any) -> dict[str, float]:
    if table == {}:
        return {}
    if not isinstance(table, dict):
        raise values.wrong("costs", "a table such as { cycle_ns = 0.3 }", table)
    if not (tools.simulator and tools.simulator.exists()):  # only the engine knows the names
        return {key: values.number(f"costs.{key}", value, 0) for key, value in table.items()}
    declared = declared_costs(tools.simulator)
    return {
        key: values.number(f"costs.{key}", value, declared[key]["min"], declared[key]["max"])
        for key, value in _known(table, tuple(declared), "costs").items()
    }


def declared_costs(engine: Path) -> Json:
    """By name, with `default`, `min`, `max` and `help`."""
    return dict(constants(engine)["costs"])


@cache
def constants(engine: Path) -> Json:
    """The number of the engine's `model`, and its `costs`."""
    try:
        answer = subprocess.check_output([engine, "--constants"], timeout=QUERY_TIMEOUT_S)
        return dict(json.loads(answer))
    except (OSError, subprocess.SubprocessError, ValueError) as error:
        raise UsageError(f"cannot ask {engine} for its costs: {error}") from error

"""Measures this host: a machine file for each of its states, and each cell's median in each."""

import math
import statistics
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from validate_points import FOLDER, LOCAL, Point, read, spelled_flags, write

from lfxlab import pairing
from lfxlab.report import study
from lfxlab.report.states import FEWEST_SLICES, State
from lfxlab.simulate import machines
from lfxlab.simulate.machines import sampling
from lfxlab.stats.model_error import factor
from lfxlab.sweep.cells import spelled
from lfxlab.tools import Tools

# Of the time. A rarer state may be a disturbance, and leaves most cells without a trial.
LEAST_SHARE = 0.02
ONLY = "steady"
# For `lfx machine`: time to find the commonest speed of the CPUs, and for a rare state to return.
PATIENCE = ["--seconds", "15", "--wait", "300"]


@dataclass(frozen=True)
class Side:
    """The states that are near, or far, or all of them on a host that has no such two kinds.

    A machine file has one speed for all CPUs, so it could not tell the states of a side apart.
    """

    name: str
    line_ns: float  # in its commonest state
    share: float


def sides_of(states: Sequence[State]) -> list[Side]:
    common = [state for state in states if state.share >= LEAST_SHARE]
    parts: dict[str, list[State]] = {}
    for state, name in (sampling.sides_of(common) or dict.fromkeys(common, ONLY)).items():
        parts.setdefault(name, []).append(state)
    return [
        Side(name, part[0].line_ns or 0, sum(state.share for state in part))
        for name, part in sorted(parts.items(), reverse=True)
    ]


def side_at(line_ns: float, sides: Sequence[Side]) -> Side | None:
    nearest = min(sides, key=lambda side: factor(side.line_ns, line_ns))
    return nearest if factor(nearest.line_ns, line_ns) < sampling.APART else None


def _values(cell: study.Cell, metric: str, side: Side, sides: Sequence[Side]) -> Iterator[float]:
    for trial in cell.ok:
        # A row for each slice, or for the moments before and after a whole window.
        moments = cell.system.states.moments(trial, pairing.all_slices(trial))
        logs = [] if moments is None else list(moments[:, 0])
        held = [n for n, log in enumerate(logs) if side_at(math.exp(log), sides) == side]
        if held and len(held) >= min(FEWEST_SLICES, len(logs)):
            if value := pairing.value(trial, metric, held if trial.get("slices") else [0]):
                yield value


def points_of(host: str, cell: study.Cell, sides: Sequence[Side]) -> Iterator[Point]:
    workers = cell.params["workers"]
    producers = cell.params.get("producers")
    flags = {key: spelled(cell.params[key]) for key in cell.spec["given"]}
    # A real tail belongs to the host as much as to the pool, so the median stands beside it.
    metrics = {cell.experiment: cell.primary}
    if cell.primary == "p99_ns":
        metrics = {f"{cell.experiment} {each}": f"{each}_ns" for each in ("p50", "p99")}
    for side in sides:
        for experiment, metric in metrics.items():
            if values := list(_values(cell, metric, side, sides)):
                yield Point(
                    source=f"{host}-{side.name}",
                    subject="queue" if cell.workload == "queue" else "pool",
                    experiment=experiment,
                    threads=f"{producers}+{workers}" if producers else str(workers),
                    each_end=min(producers or workers, workers),
                    queue=cell.executor,
                    metric=metric,
                    trials=len(values),
                    measured=float(f"{statistics.median(values):.4g}"),
                    machine=f"local/{host}-{side.name}.toml",
                    executor=cell.catalog_name,
                    compiler_flags="",
                    flags=spelled_flags({"workload": cell.workload, **flags}),
                )


def store(host: str, points: Sequence[Point], machine_files: dict[str, str]) -> None:
    """Replaces what is stored of this host, and keeps the others."""
    others = [point for point in read(LOCAL) if point.host != host]
    write(LOCAL, [*others, *sorted(points, key=lambda point: point.source, reverse=True)])
    for old in LOCAL.parent.glob(f"{host}-*.toml"):
        old.unlink()
    for name, text in machine_files.items():
        LOCAL.with_name(name).write_text(text, encoding="utf-8")


def measure(lfx: Path, tools: Tools, host: str, directory: Path) -> None:
    """The sweep resumes in `directory`, so after a failure the same command loses no trial."""
    sweep = FOLDER / "local.toml"
    subprocess.run([lfx, "sweep", sweep, "--no-report", "--out", directory], check=True)
    (system,) = study.load([directory]).systems
    sides, files = sides_of(system.states.all), {}
    for side in sides:
        file = directory / f"{host}-{side.name}.toml"
        state = [] if side.name == ONLY else ["--state", side.name]
        subprocess.run([lfx, "machine", *state, *PATIENCE, "--out", file], check=True)
        machine = machines.load(tools, file.name, file.parent)
        title = (
            f"{machine.title}: a cache line's round trip took {side.line_ns:.0f} ns, "
            f"for {side.share:.0%} of the sweep"
        )
        files[file.name] = replace(machine, title=title).as_file()

    cells = [cell for cell in system.cells if not cell.control]
    store(host, [point for cell in cells for point in points_of(host, cell, sides)], files)

"""Measures this host: a machine file for each of its states, and each cell's median in each."""

import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from validate_points import FOLDER, LOCAL, Point, spelled_flags, write

from lfxlab import pairing
from lfxlab.errors import UsageError
from lfxlab.report import study
from lfxlab.report.states import FAIR_SHARE, FEWEST_SLICES, READINGS
from lfxlab.simulate import machines
from lfxlab.stats.levels import boundaries
from lfxlab.store import Json
from lfxlab.sweep import probe
from lfxlab.sweep.cells import spelled
from lfxlab.tools import Tools

# A state's machine is the median of so many runs of `lfx machine`, since a state can come and go
# within one. MOST_RUNS ends the wait for a state that does not return.
RUNS_A_STATE = 5
MOST_RUNS = 150


@dataclass(frozen=True)
class States:
    """A machine file has one speed for all CPUs, so only a cache line's round trip parts these."""

    line_ns: list[float]  # of each
    shares: list[float]

    @staticmethod
    def of(system: study.System) -> "States":
        logs = np.concatenate([_line_logs(system, trials[0]) for trials in system.sets])
        levels = np.digitize(logs, boundaries(logs))
        parts = [logs[levels == level] for level in np.unique(levels)]
        centres = [float(np.exp(np.median(part))) for part in parts]
        return States(centres, [len(part) / len(logs) for part in parts])

    @property
    def fair(self) -> dict[int, str]:
        """Those that held long enough for results of their own, with their names."""
        held = [state for state, share in enumerate(self.shares) if share >= FAIR_SHARE]
        return {state: f"state-{chr(ord('A') + n)}" for n, state in enumerate(held)}

    def nearest(self, line_log: float) -> int:
        return int(np.argmin(np.abs(np.log(self.line_ns) - line_log)))


def _line_logs(system: study.System, trial: Json) -> list[float]:
    """For each slice, or for each side of a whole window."""
    moments = system.states.moments(trial, pairing.all_slices(trial))
    return [] if moments is None else list(moments[:, 0])


def _values(cell: study.Cell, metric: str, states: States, state: int) -> Iterator[float]:
    for trial in cell.ok:
        logs = _line_logs(cell.system, trial)
        held = [n for n, log in enumerate(logs) if states.nearest(log) == state]
        if held and len(held) >= min(FEWEST_SLICES, len(logs)):
            if value := pairing.value(trial, metric, held if trial.get("slices") else [0]):
                yield value


def points_of(cell: study.Cell, states: States) -> Iterator[Point]:
    workers = cell.params["workers"]
    producers = cell.params.get("producers")
    flags = {key: spelled(cell.params[key]) for key in cell.spec["given"]}
    # A real tail belongs to the host as much as to the pool, so the median stands beside it.
    metrics = {cell.experiment: cell.primary}
    if cell.primary == "p99_ns":
        metrics = {f"{cell.experiment} {each}": f"{each}_ns" for each in ("p50", "p99")}
    for state, name in states.fair.items():
        for experiment, metric in metrics.items():
            if values := list(_values(cell, metric, states, state)):
                yield Point(
                    source=name,
                    subject="queue" if cell.workload == "queue" else "pool",
                    experiment=experiment,
                    threads=f"{producers}+{workers}" if producers else str(workers),
                    each_end=min(producers or workers, workers),
                    queue=cell.executor,
                    metric=metric,
                    trials=len(values),
                    measured=float(f"{statistics.median(values):.4g}"),
                    machine=f"local/{name}.toml",
                    executor=cell.catalog_name,
                    compiler_flags="",
                    flags=spelled_flags({"workload": cell.workload, **flags}),
                )


def _machine_runs(
    lfx: Path, tools: Tools, cpus: list[int], states: States
) -> dict[int, list[machines.Machine]]:
    """A run counts for a state if the probe finds it both before and after."""
    runs: dict[int, list[machines.Machine]] = {state: [] for state in states.fair}
    with probe.probing(tools.bench, cpus) as prober, tempfile.TemporaryDirectory() as folder:

        def state_now() -> int:
            readings = prober.stored([prober.read() for _ in range(READINGS)])
            return states.nearest(np.log(np.median(readings["line_ns"])))

        for run in range(MOST_RUNS):
            before, file = state_now(), Path(folder, f"{run}.toml")
            subprocess.run([lfx, "machine", "--out", file], check=True, stdout=subprocess.DEVNULL)
            if before == state_now() and before in runs:
                runs[before].append(machines.load(tools, file.name, file.parent))
            if min(map(len, runs.values())) >= RUNS_A_STATE:
                break
    return runs


def _median(runs: Sequence[machines.Machine], name: str, title: str) -> machines.Machine:
    latency_ns = np.median([run.latency_ns for run in runs], axis=0).round(1).tolist()
    costs = {
        cost: statistics.median_low(run.costs[cost] for run in runs if cost in run.costs)
        for cost in runs[0].costs
    }
    return replace(runs[0], name=name, title=title, latency_ns=latency_ns, costs=costs, shape=None)


def measure(lfx: Path, tools: Tools, directory: Path) -> None:
    """The sweep resumes in `directory`, so after a failure the same command loses no trial."""
    sweep = FOLDER / "local.toml"
    subprocess.run([lfx, "sweep", sweep, "--no-report", "--out", directory], check=True)
    (system,) = study.load([directory]).systems
    states, host = States.of(system), system.machine
    points = [p for cell in system.cells if not cell.control for p in points_of(cell, states)]
    files = {}
    for state, runs in _machine_runs(lfx, tools, host["cpus"][:2], states).items():
        name = states.fair[state]
        reading = f"a cache line's round trip took {states.line_ns[state]:.0f} ns"
        if not runs:
            raise UsageError(f"the state in which {reading} did not return; run this again")
        kind = f"{host['cpu']}, {len(host['cpus'])} CPUs"
        kind += f" under {host['virtual']}" if host["virtual"] else ""
        title = f"{kind}; {reading}, as in {states.shares[state]:.0%} of the readings"
        files[LOCAL.with_name(f"{name}.toml")] = _median(runs, name, title).as_file()
    write(LOCAL, sorted(points, key=lambda point: point.source))
    for old in LOCAL.parent.glob("state-*.toml"):
        old.unlink()
    for path, text in files.items():
        path.write_text(text, encoding="utf-8")

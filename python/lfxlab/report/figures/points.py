"""What each cell adds to a figure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lfxlab import samples, stats
from lfxlab.report.figures.spec import Spec
from lfxlab.report.study import Cell
from lfxlab.store import Json

PERCENTILES = (50.0, 75.0, 90.0, 95.0, 99.0, 99.5, 99.9, 99.99, 99.999)
# The most instants at which a memory figure compares its trials.
MAX_INSTANTS = 200
CURVE_METRICS = ("efficiency", "tasks_per_s")


@dataclass(frozen=True)
class Point:
    x: Any
    estimate: stats.Estimate
    trials: int
    caveats: str
    pairing: str = field(default="", kw_only=True)  # of a ratio: how its trials met


@dataclass(frozen=True)
class Tradeoff(Point):
    """A cell whose x was measured too."""

    executor: str
    x_estimate: stats.Estimate
    x_upper: float | None  # the median of the metric's upper bound, if it has one


def tradeoffs(points: Sequence[Point]) -> list[Tradeoff]:
    return [point for point in points if isinstance(point, Tradeoff)]


def _percentiles(trial: Json) -> dict[float, float]:
    buckets = np.array((trial.get("histogram") or {}).get("buckets") or [[0, 0, 0]], dtype=float)
    below = np.cumsum(buckets[:, 2])
    # A missed task has no bucket, and ranks above every one that finished.
    total = below[-1] + (trial["metrics"].get("missed") or 0)
    found = {}
    for percentile in PERCENTILES:
        rank = np.ceil(round(total * percentile / 100, 6))
        if total - rank >= samples.BEYOND and rank <= below[-1]:
            low, high, _ = buckets[np.searchsorted(below, rank)]
            found[percentile] = float(low + high) / 2
    return found


def _tail(cell: Cell) -> list[Point]:
    """Each trial gives its own percentiles, and only those that every trial has are drawn."""
    trials = [_percentiles(trial) for trial in cell.ok]
    caveats = "; ".join(cell.caveats)
    return [
        Point(p, cell.summarise([trial[p] for trial in trials]), len(trials), caveats)
        for p in PERCENTILES
        if trials and all(p in trial for trial in trials)
    ]


def has_curve(cell: Cell) -> bool:
    """Whether each trial went through several task lengths by itself, as `granularity` does."""
    return bool(cell.ok[0].get("curve")) if cell.ok else cell.workload == "granularity"


def _curve(cell: Cell, metric: str) -> list[Point]:
    by_length: dict[int, list[float]] = {}
    for step in (step for trial in cell.ok for step in trial["curve"]):
        if step.get(metric) is not None:
            by_length.setdefault(step["task_ns"], []).append(step[metric])
    return [
        Point(length, cell.summarise(values), len(values), "; ".join(cell.caveats))
        for length, values in by_length.items()
    ]


def has_memory(cell: Cell) -> bool:
    return any(trial.get("queue_bytes") for trial in cell.ok)


def _memory(cell: Cell) -> list[Point]:
    """Trials sample at their own times, so each is interpolated over the span that all cover."""
    trials = [np.array(t["queue_bytes"], dtype=float).T for t in cell.ok if t.get("queue_bytes")]
    if not trials:
        return []
    start, end = max(times[0] for times, _ in trials), min(times[-1] for times, _ in trials)
    count = min(max(len(times) for times, _ in trials), MAX_INSTANTS) if start <= end else 0
    instants = np.unique(np.linspace(start, end, count))
    held = np.array([np.interp(instants, *trial) for trial in trials]).T
    caveats = "; ".join(cell.caveats)
    return [
        Point(float(instant), cell.summarise(values.tolist()), len(trials), caveats)
        for instant, values in zip(instants, held)
    ]


def _tradeoff(spec: Spec, cell: Cell) -> list[Point]:
    across, up = cell.estimate(spec.x), cell.estimate(spec.y)
    if not across or not up:
        return []
    bound = cell.estimate(f"{spec.x}_upper")
    trials, caveats = len(cell.values(spec.y)), "; ".join(cell.caveats)
    upper = bound.value if bound else None
    return [Tradeoff(across.value, up, trials, caveats, cell.executor, across, upper)]


def within_trials(spec: Spec, cell: Cell) -> bool:
    """Whether each trial has a value at every x, as a tail does."""
    return spec.kind == "tail" or (spec.x == "task_ns" and has_curve(cell))


def of_trial(spec: Spec, trial: Json) -> dict[float, float]:
    """By x, for a figure that is `within_trials`."""
    if spec.kind == "tail":
        return _percentiles(trial)
    steps = trial.get("curve") or []
    return {step["task_ns"]: step[spec.y] for step in steps if step.get(spec.y) is not None}


def of_cell(spec: Spec, cell: Cell, positions: Sequence[Any]) -> list[Point]:
    """A cell that lacks the x axis stands at all of its `positions`."""
    if spec.kind == "tradeoff":
        return _tradeoff(spec, cell)
    if spec.kind == "memory":
        return _memory(cell)
    if spec.kind == "tail":
        return _tail(cell)
    if within_trials(spec, cell):
        return _curve(cell, spec.y)
    estimate = cell.estimate(spec.y)
    if estimate is None:
        return []
    if spec.kind == "bar":
        positions = [None]
    elif spec.x in cell.params:
        positions = [cell.params[spec.x]]
    elif spec.kind == "heatmap":
        positions = []
    trials = len(cell.values(spec.y))
    return [Point(x, estimate, trials, "; ".join(cell.caveats)) for x in positions]

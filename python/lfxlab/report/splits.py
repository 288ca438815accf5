"""A cell's extra trials, as parts that add up to the cost of a task or to its latency."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from lfxlab.report.study import Cell
from lfxlab.store import Json

Parts = dict[str, float]

QUANTILES = ("p50", "p90", "p99", "p999")
LATENCY = "latency"
# In the order in which they are drawn.
TITLES = {
    "offering": "offers",
    "submitting": "submitting",
    "polling": "polls",
    "queued": "in the queue",
    "waiting": "in the queue or waiting for a wake-up",
    "waking": "waiting for a wake-up",
    "running": "running tasks",
    "signalling": "waking others",
    "refused_offers": "refused offers",
    "empty_polls": "empty polls",
    "between_tasks": "polls and spins",
    "spinning": "spinning",
    "pausing": "pausing",
    "parked": "parked",
    "off_cpu": "off a CPU",
    "outside": "everything else",
}
_BLOCKED = ("offering", "signalling", "spinning", "pausing", "parked", "waking")
# What each part of lfx's pool would pass for in a peer.
_FROM_OUTSIDE = {
    "submitters": dict.fromkeys(_BLOCKED, "submitting"),
    "workers": {
        "offering": "submitting",
        **dict.fromkeys(("polling", "signalling", "spinning", "pausing"), "between_tasks"),
        **dict.fromkeys(("parked", "waking"), "off_cpu"),
    },
    LATENCY: dict.fromkeys(("queued", "waking"), "waiting"),
}
_ENDS = {"producers": ("offering", "refused_offers"), "consumers": ("polling", "empty_polls")}


@dataclass(frozen=True)
class Split:
    """Medians over the extra trials, in nanoseconds."""

    view: str
    unseen: str  # what cannot be measured; empty if all can
    costs: list[float]  # of each trial, by the cell's own metric; empty if that is no time
    # For each kind of thread, the time between two tasks, shared out as those threads spent it.
    time: dict[str, Parts]
    latency: dict[str, Parts]  # by quantile
    counts: Parts  # for each task: parks, wake-ups and the queue's own counters
    shared_cpus: bool = False  # its threads did, with each other or with other processes


def quantile_of(metric: str) -> str | None:
    name = metric.removesuffix("_ns")
    return name if name in QUANTILES else None


def cost(cell: Cell, value: float | None) -> float | None:
    """A value of its metric as a time that parts can add up to, if it is one."""
    if not value:
        return None
    if cell.metric_info(cell.primary)["unit"].endswith("/s"):
        return 1e9 / value
    return value if cell.primary == "run_ns" or quantile_of(cell.primary) else None


def _typical(trials: Sequence[Parts]) -> Parts:
    """The median of each part, scaled so that they add up to the median of the sums."""
    parts = {name: median(each.get(name, 0) for each in trials) for name in trials[0]}
    whole, found = median(sum(each.values()) for each in trials), sum(parts.values())
    return {name: value * whole / found if found else 0 for name, value in parts.items()}


def _by_row(trials: Sequence[dict[str, Parts]]) -> dict[str, Parts]:
    """Only the rows that most trials have."""
    names = dict.fromkeys(name for each in trials for name in each)
    rows = {name: [each[name] for each in trials if name in each] for name in names}
    return {name: _typical(found) for name, found in rows.items() if 2 * len(found) > len(trials)}


def _ends_apart(cell: Cell, side: Json) -> dict[str, Parts]:
    """Where some threads only offer and the rest only poll, each end has its own time."""
    each_thread = sum(side["ns"].values()) / side["threads"]
    producers = cell.ok[0]["params"]["producers"]
    ends = {}
    for (end, names), threads in zip(_ENDS.items(), (producers, side["threads"] - producers)):
        parts = {name: side["ns"][name] for name in names}
        ends[end] = parts | {"outside": max(threads * each_thread - sum(parts.values()), 0)}
    return ends


def _time(cell: Cell, trial: Json) -> dict[str, Parts]:
    split, metrics = trial["split"], trial["metrics"]
    sides = {name: side["ns"] for name, side in split["time"].items()}
    if split["view"] == "calls" and cell.params.get("pattern") == "split":
        sides = _ends_apart(cell, split["time"]["threads"])
    interval = None if quantile_of(cell.primary) else cost(cell, metrics.get(cell.primary))
    if not interval and split["tasks"] and metrics.get("window_s"):
        interval = 1e9 * metrics["window_s"] / split["tasks"]
    return {
        side: {name: interval * ns / whole for name, ns in parts.items()}
        for side, parts in sides.items()
        if interval and (whole := sum(parts.values()))
    }


def _latency(trial: Json) -> dict[str, Parts]:
    """The workload's clock may start before the submit, or stop after the task."""
    rows = {}
    for name, row in trial["split"]["latency"].items():
        whole = trial["metrics"].get(f"{name}_ns") or 0
        rows[name] = row["ns"] | {"outside": max(whole - sum(row["ns"].values()), 0)}
    return rows


def _counts(trials: Sequence[Json]) -> Parts:
    found: dict[str, list[float]] = {}
    for trial in trials:
        own = {name: each["per_task"] for name, each in trial.get("queue_counters", {}).items()}
        sleeps = {name: trial["metrics"].get(f"{name}_per_task") for name in ("parks", "wakeups")}
        for name, value in (sleeps | own).items():
            if value is not None:
                found.setdefault(name, []).append(value)
    return {name: median(values) for name, values in found.items()}


def of(cell: Cell) -> Split | None:
    """None unless it has both kinds of trial."""
    trials = [each for each in cell.splits if each["status"] == "ok" and "split" in each]
    if not trials or not cell.ok:
        return None
    costs = (cost(cell, each["metrics"].get(cell.primary)) for each in trials)
    return Split(
        view=trials[0]["split"]["view"],
        unseen=trials[0]["split"]["unseen"] or "",
        costs=[each for each in costs if each],
        time=_by_row([_time(cell, each) for each in trials]),
        latency=_by_row([_latency(each) for each in trials]),
        counts=_counts(trials),
        shared_cpus=2 * sum(bool(t.get("crowded") or t.get("disturbed")) for t in trials)
        > len(trials),
    )


def from_outside(parts: Parts, side: str) -> Parts:
    """With no more detail than a peer has, so that the two can be compared."""
    merged: Parts = {}
    for name, value in parts.items():
        coarse = _FROM_OUTSIDE[side].get(name, name)
        merged[coarse] = merged.get(coarse, 0) + value
    return merged

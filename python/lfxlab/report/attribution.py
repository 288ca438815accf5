"""Which part accounts for most of the difference between two cells, if any does."""

import math
from dataclasses import dataclass
from statistics import median, quantiles

from lfxlab.report import splits, units
from lfxlab.report.splits import LATENCY, Parts, Split
from lfxlab.words import listed

MOST = 0.5
# A smaller share is not worth naming.
LEAST_SHARE = 0.1
# The extra trials' ratio must be the comparison's to a power within this factor of 1.
REPRODUCED_WITHIN = 2
# Timing a call by itself is off by about this much, since it no longer overlaps its neighbours.
RESOLUTION_NS = 5

# A thread waits because another is slow, so a longer wait is an effect and is never named a cause.
_WORK = {
    "offering": "offers",
    "submitting": "submit calls",
    "polling": "polls",
    "running": "running the tasks",
    "signalling": "the calls that wake other threads",
    "waking": "waiting for wake-ups",
}
_IDLENESS = {
    "parked": "sleep",
    "pausing": "pauses",
    "off_cpu": "time off a CPU",
    "outside": "other time",
}
_STAGES = {
    "submitting": "waiting to be submitted",
    "queued": "waiting in the queue",
    "waking": "waiting for a wake-up",
    "waiting": "waiting in the queue or for a wake-up",
    "running": "running",
    "outside": "time before the submit or after the task",
}


@dataclass(frozen=True)
class Attribution:
    text: str
    part: str = ""  # empty unless one accounts for most of the difference
    share: float | None = None


@dataclass(frozen=True)
class _Rise:
    side: str
    part: str
    slower_ns: float
    faster_ns: float
    share: float  # of the whole difference

    @property
    def is_cause(self) -> bool:
        return self.side == LATENCY or self.part in _WORK

    @property
    def name(self) -> str:
        if self.side == LATENCY:
            return _STAGES[self.part]
        if self.part in _WORK:
            return _WORK[self.part]
        return f"the {self.side}' {_IDLENESS.get(self.part) or splits.TITLES[self.part]}"

    @property
    def amount(self) -> str:
        return "all" if self.share >= 0.995 else f"{self.share:.0%}"


def _middle_half(costs: list[float]) -> tuple[float, float]:
    low, _, high = quantiles(costs, n=4, method="inclusive") if costs[1:] else costs * 3
    return low, high


def _reproduces(slower: Split, faster: Split, ratio: float) -> bool:
    power = math.log(median(slower.costs) / median(faster.costs)) / math.log(ratio)
    apart = _middle_half(slower.costs)[0] > _middle_half(faster.costs)[1]
    return apart and 1 / REPRODUCED_WITHIN <= power <= REPRODUCED_WITHIN


def _rows(split: Split, quantile: str | None, coarse: bool) -> dict[str, Parts]:
    rows = split.time
    if quantile:
        rows = {LATENCY: split.latency[quantile]} if quantile in split.latency else {}
    if coarse and split.view == "inside":
        return {side: splits.from_outside(parts, side) for side, parts in rows.items()}
    return rows


def _rises(slower: Split, faster: Split, quantile: str | None) -> list[_Rise]:
    """The largest first."""
    coarse = "outside" in (slower.view, faster.view)
    ours, theirs = _rows(slower, quantile, coarse), _rows(faster, quantile, coarse)
    found = []
    for side in (side for side in ours if side in theirs):
        gap = median(slower.costs) - median(faster.costs)
        # Sampled tasks can differ by more than the workload's do, and no share may grow by that.
        gap = max(gap, sum(ours[side].values()) - sum(theirs[side].values()))
        for part, ns in ours[side].items():
            other = theirs[side].get(part, 0)
            found.append(_Rise(side, part, ns, other, (ns - other) / gap))
    return sorted(found, key=lambda each: -each.share)


def _named(rise: _Rise, others: list[_Rise]) -> str:
    times = " against ".join(units.quantity(ns, "ns") for ns in (rise.slower_ns, rise.faster_ns))
    whose = "" if rise.side == LATENCY else f" of the {rise.side}' time"
    text = f"{rise.amount} of the difference is in {rise.name} ({times}{whose})."
    for each in others:
        text += f" The {each.side} lose {each.amount} of it too, in {each.name}."
    return text


def explain(slower: Split, faster: Split, ratio: float, metric: str) -> Attribution:
    """`ratio`, above 1, is of their costs in the trials that count. The text ends a sentence."""
    if "none" in (slower.view, faster.view):
        return Attribution("only CPU time is known of one of them, so no part can be named.")
    if not slower.costs or not faster.costs:
        return Attribution("the extra trials give no time that parts could add up to.")
    if not _reproduces(slower, faster, ratio):
        again = units.number(median(slower.costs) / median(faster.costs))
        return Attribution(
            f"the extra trials did not reproduce the difference (they gave {again}×, or "
            "overlapped), so they cannot explain it."
        )
    if median(slower.costs) - median(faster.costs) < RESOLUTION_NS:
        return Attribution(f"the difference is under {RESOLUTION_NS} ns, too little to place.")
    rises = _rises(slower, faster, splits.quantile_of(metric))
    if not rises:
        return Attribution("the extra trials sampled too few tasks to split it; lengthen them.")
    causes = [each for each in rises if each.is_cause and each.share > MOST]
    if slower.shared_cpus:  # a thread that is woken may take its waker's CPU, in mid-call
        causes = [each for each in causes if each.part != "signalling"]
    if causes:
        first = causes[0]
        return Attribution(
            _named(first, [each for each in causes if each.side != first.side]),
            first.part,
            first.share,
        )
    largest = [f"{each.name} ({each.amount})" for each in rises[:3] if each.share >= LEAST_SHARE]
    if largest and rises[0].share > MOST:
        return Attribution(
            "no one call accounts for most of the difference. It shows as other time, which may be "
            f"an effect: {listed(largest)}."
        )
    detail = f" The largest are {listed(largest)}." if largest[1:] else ""
    return Attribution(f"no one part accounts for most of the difference.{detail}")

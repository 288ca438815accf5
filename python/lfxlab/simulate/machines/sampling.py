"""Repeats short measurements until each has been made in one and the same state of the machine."""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lfxlab.errors import UsageError
from lfxlab.report.states import State, States
from lfxlab.store import Json

REPEATS = 3
# Far is at least this much slower than near. Closer levels come of the CPUs' speed.
APART = 2
# A round trip this long is no cache line's: one of the two threads had lost its CPU.
DISTURBED_NS = 5000
# A value this far from its median, as a factor, is of another state than the probe could see.
STRAY = 1.5

Figures = dict[str, float]
Job = Callable[[], Figures | None]  # None if it was disturbed


@dataclass(frozen=True)
class Patience:
    least_s: float  # in which other states may show
    extra_s: float  # beyond that and the first REPEATS of each job


@dataclass(frozen=True)
class Sampled:
    figures: list[Figures]  # for each job, the medians in `state`
    state: State
    seen: list[State]  # the commonest first
    side: str | None  # "near" or "far", if both were seen
    stray_share: float


@dataclass(frozen=True)
class _Sample:
    job: int
    figures: Figures
    trial: Json  # as States takes it: the probe's readings on both sides


def sample(
    jobs: Sequence[Job],
    read_probe: Callable[[], Json],
    wanted: str | None,
    patience: Patience,
    clock: Callable[[], float] = time.monotonic,
) -> Sampled:
    """In the commonest state, or in the commonest that is "near" or "far"."""
    samples: list[_Sample] = []
    lacking: list[int] = []
    started, passes, deadline = clock(), 0, None
    while True:
        for job in lacking or range(len(jobs)):
            if taken := _take(job, jobs[job], read_probe, clock):
                samples.append(taken)
        passes += 1
        watched = clock() - started >= patience.least_s
        if passes < REPEATS or not watched:
            continue
        deadline = deadline or clock() + patience.extra_s

        states = States([each.trial] for each in samples)
        held = [next(iter(states.slices(each.trial)), None) for each in samples]
        seen = [state for state in states.all if held.count(state) >= REPEATS]
        sides = sides_of(seen)
        state = next((each for each in seen if wanted in (None, sides.get(each))), None)
        kept = [each for each, own in zip(samples, held) if state and own is state]
        counts = Counter(each.job for each in kept)
        lacking = [job for job in range(len(jobs)) if counts[job] < REPEATS]
        if state and not lacking:
            figures, stray_share = _medians(kept, len(jobs))
            return Sampled(figures, state, seen, sides.get(state), stray_share)
        if clock() >= deadline:
            raise UsageError(_why_not(wanted, state, seen, clock() - started))


def _take(
    number: int, job: Job, read_probe: Callable[[], Json], clock: Callable[[], float]
) -> _Sample | None:
    before, started = read_probe(), clock()
    if _disturbed(before) or (figures := job()) is None:
        return None
    window_s, after = clock() - started, read_probe()
    if _disturbed(after):
        return None
    probe = {**before, **{key: before[key] + after[key] for key in ("line_ns", "step_ns")}}
    return _Sample(number, figures, {"probe": probe, "metrics": {"window_s": window_s}})


def _disturbed(probe: Json) -> bool:
    return bool(statistics.median(ns or 0 for ns in probe["line_ns"]) > DISTURBED_NS)


def sides_of(states: list[State]) -> dict[State, str]:
    """Parts the states at the widest gap between their cache lines' round trips."""
    lines = sorted(state.line_ns for state in states if state.line_ns)
    gap, far_ns = max(((b / a, b) for a, b in zip(lines, lines[1:])), default=(1, 0))
    if gap < APART:
        return {}
    return {state: "near" if (state.line_ns or 0) < far_ns else "far" for state in states}


def _medians(samples: list[_Sample], jobs: int) -> tuple[list[Figures], float]:
    repeats: list[dict[str, list[float]]] = [{} for _ in range(jobs)]
    for each in samples:
        for name, value in each.figures.items():
            repeats[each.job].setdefault(name, []).append(value)
    # The low median is one of the values, and so never lies between two states.
    medians = [{name: statistics.median_low(v) for name, v in job.items()} for job in repeats]
    strays = [
        not 1 / STRAY <= value / medians[each.job][name] <= STRAY
        for each in samples
        for name, value in each.figures.items()
    ]
    return medians, statistics.mean(strays)


def _why_not(wanted: str | None, state: State | None, seen: list[State], seconds: float) -> str:
    if seen and not state:
        return (
            f"in {seconds:.0f} s the machine did not show both a near and a far state, so there is "
            f"no telling which is {wanted}; it was mostly at {seen[0].readings}. "
            "Leave out --state to measure that, or raise --wait"
        )
    return (
        f"in {seconds:.0f} s the machine did not stay in one state for long enough, or other "
        "programs kept taking its CPUs. Try when it is idle, or raise --wait"
    )

"""Measures the CPUs that this process may use, with lfx-measure and the workload `floor`."""

import json
import math
import os
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

from lfxlab.errors import EXIT_OK, UsageError, starting
from lfxlab.report.states import READINGS
from lfxlab.running.process import run_bench
from lfxlab.simulate.machines.layout import Layout
from lfxlab.simulate.machines.matrix import DECIMALS, Matrix
from lfxlab.simulate.machines.sampling import DISTURBED_NS, Figures, Patience, Sampled, sample
from lfxlab.store import Json
from lfxlab.sweep import probe
from lfxlab.tools import Tools

TIMEOUT_S = 300  # for one process, which needs under a second of an idle machine
# One pass over all pairs should take this long, unless they are so many that each gets its fewest
# rounds. A row stays short, since the machine must be in the same state before and after it.
PASS_US, ROW_US = 5_000_000, 30_000
# Time for some fifty wake-ups, of which `floor` needs twenty for a median.
FLOOR_S = 0.09
# The costs that `floor` measures, by its names for them. The wake-ups need two CPUs.
FLOOR_ALONE = {"locked_ns": "locked_ns", "clock_ns": "clock_ns"}
FLOOR_PAIRED = {**FLOOR_ALONE, "futex_wake_ns": "wake_call_ns", "futex_latency_ns": "wake_ns"}


@dataclass(frozen=True)
class Measurement:
    latency_ns: Matrix
    costs: dict[str, float]
    sampled: Sampled


def read_layout(tools: Tools) -> tuple[list[int], Layout]:
    """With the kernel's number for each CPU. hwloc leaves out what a cgroup forbids."""
    allowed = os.sched_getaffinity(0)
    places = sorted(place for place in _ask(tools, "layout") if place[0] in allowed)
    if not places:
        raise UsageError("hwloc knows none of this process's CPUs")
    cpus, package, die, core = zip(*places)
    try:
        return list(cpus), Layout.of(package, die, core)
    except UsageError as error:
        raise UsageError(f"{error}; measure a part of this machine, with --cpus") from error


def measure(
    tools: Tools, cpus: list[int], layout: Layout, state: str | None, patience: Patience
) -> Measurement:
    count = len(cpus)
    span_us = min(PASS_US // max(1, math.comb(count, 2)), ROW_US // max(1, count - 1))
    rows = [partial(_row, tools, span_us, cpus[cpu], cpus[:cpu]) for cpu in range(1, count)]
    # On a machine with cores of two kinds, one that has siblings is of the faster.
    core = Counter(layout.core).most_common(1)[0][0]
    siblings = [cpu for cpu, own in zip(cpus, layout.core) if own == core][:2]
    jobs = [partial(_ask, tools, "costs", *siblings), partial(_floor, tools, count > 1), *rows]

    with probe.probing(tools.bench, cpus) as prober:

        def read() -> Json:
            readings = prober.stored([prober.read() for _ in range(READINGS)])
            if cause := probe.nonsense(readings):
                raise UsageError(cause)
            return readings

        sampled = sample(jobs, read, state, patience)

    own, floor, *measured = sampled.figures
    costs = {name: float(f"{value:.3g}") for name, value in sorted({**own, **floor}.items())}
    if "smt_slowdown" in costs:  # noise can make a sibling seem to help
        costs["smt_slowdown"] = max(1.0, costs["smt_slowdown"])
    lower = [[0.0], *([round(ns, DECIMALS) for ns in row.values()] + [0.0] for row in measured)]
    places = range(count)
    latency_ns = tuple(tuple(lower[max(a, b)][min(a, b)] for b in places) for a in places)
    return Measurement(latency_ns, costs, sampled)


def _row(tools: Tools, span_us: int, cpu: int, others: list[int]) -> Figures | None:
    row = _ask(tools, "latency", span_us, cpu, *others)
    return dict(zip(map(str, others), row)) if 2 * max(row) <= DISTURBED_NS else None


def _floor(tools: Tools, paired: bool) -> Figures | None:
    command = [str(tools.bench), "--workload", "floor", "--seconds", str(FLOOR_S)]
    metrics = _run(command, recorded=True)["metrics"]
    names = FLOOR_PAIRED if paired else FLOOR_ALONE
    costs = {cost: metrics[metric] for metric, cost in names.items()}
    return costs if all(costs.values()) else None


def _ask(tools: Tools, *words: object) -> Any:
    return _run([str(tools.bench.with_name("lfx-measure")), *map(str, words)], recorded=False)


def _run(command: list[str], recorded: bool) -> Any:
    with starting(command[0]):
        done = run_bench(command, TIMEOUT_S, recorded)
    if done.status != EXIT_OK or not done.answer:
        raise UsageError(f"cannot measure this machine: {done.ending()}")
    return json.loads(done.answer)

"""The keys of a sweep that say how an experiment is measured, and are no part of its cells."""

import os
from contextlib import suppress
from dataclasses import dataclass

from lfxlab.errors import UsageError, located
from lfxlab.store import Json
from lfxlab.sweep import values

MAX_REPETITIONS = 10_000

# Far shorter than a host's states, and far longer than a change of turn.
SLICE_NS = 4_000_000
SHORTEST_SLICE_NS = 100_000
# Ten draws take two thirds off the spread that physical addresses cause, for about 50 ms a trial.
PAGE_DRAWS = 10
# Keeps a cell's slice within about 60 ms of its baseline's.
MAX_PROCESSES = 12
# Stopping and continuing a process wakes each of its threads, and they all hold kernel memory.
MAX_THREADS = 4096
# Times `repetitions`. An interval halves in four times the trials.
BUDGET_FACTOR = 4
# For each queue: enough for every case to reach a verdict. $LFX_CHECK_SECONDS replaces it.
CHECK_SECONDS = 3

KEYS = (
    *("slice_ns", "page_draws", "timer_slack_ns", "counters"),
    *("max_processes", "max_threads", "max_memory_bytes"),
    *("precision", "max_repetitions", "split_repetitions"),
)


@dataclass(frozen=True)
class Technique:
    slice_ns: int  # 0 for whole windows
    page_draws: int
    timer_slack_ns: int
    counters: bool


@dataclass(frozen=True)
class SetLimits:
    """How much the cells that are alive together may take."""

    processes: int
    threads: int
    memory_bytes: int | None


@dataclass(frozen=True)
class Precision:
    target: float
    pilot: int  # the repetitions before the first look
    max_repetitions: int


def read_technique(table: Json) -> Technique:
    slice_ns = values.integer("slice_ns", table.get("slice_ns", SLICE_NS), 0, 10**9)
    if 0 < slice_ns < SHORTEST_SLICE_NS:
        raise values.wrong("slice_ns", f"0, or at least {SHORTEST_SLICE_NS} nanoseconds", slice_ns)
    return Technique(
        slice_ns=slice_ns,
        page_draws=values.integer("page_draws", table.get("page_draws", PAGE_DRAWS), 1, 10**9),
        timer_slack_ns=values.integer("timer_slack_ns", table.get("timer_slack_ns", 1), 1, 10**9),
        counters=values.switch("counters", table.get("counters", True)),
    )


def read_split_repetitions(table: Json) -> int:
    key = "split_repetitions"
    return values.integer(key, table.get(key, 0), 0, MAX_REPETITIONS)


def read_check_seconds(table: Json) -> float:
    key = "check_seconds" if "check_seconds" in table else "LFX_CHECK_SECONDS"
    seconds = table.get("check_seconds", os.environ.get(key) or CHECK_SECONDS)
    if key not in table:
        with suppress(ValueError):
            seconds = float(seconds)
    return values.number(key, seconds, 0, 10**6)


def read_limits(table: Json) -> SetLimits:
    memory = table.get("max_memory_bytes")
    return SetLimits(
        # Each holds three of the sweep's file descriptors, of which it often has 1,024.
        values.integer("max_processes", table.get("max_processes", MAX_PROCESSES), 2, 256),
        values.integer("max_threads", table.get("max_threads", MAX_THREADS), 1),
        None if memory is None else values.integer("max_memory_bytes", memory, 1),
    )


def read_precision(table: Json, repetitions: int) -> Precision | None:
    with located("precision is a fraction, 0.03 for 3%"):
        target = values.number("it", table.get("precision", 0), 0, 0.99)
    if not target:
        if "max_repetitions" in table and "precision" not in table:
            raise UsageError("max_repetitions is the budget of precision, which is not set")
        return None
    if repetitions < 2:
        raise UsageError("precision needs at least 2 repetitions, to see their spread")
    budget = table.get("max_repetitions", min(BUDGET_FACTOR * repetitions, MAX_REPETITIONS))
    most = values.integer("max_repetitions", budget, repetitions, MAX_REPETITIONS)
    return Precision(target, repetitions, most)

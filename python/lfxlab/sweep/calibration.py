"""Calibrates tasks' work once for a result, so that every executor is given the same steps.

Left to itself each process would calibrate again, and a change of clock speed at that moment would
make its tasks longer or shorter than its rivals'.
"""

import statistics
from pathlib import Path

from lfxlab.errors import UsageError
from lfxlab.running.process import run_bench
from lfxlab.sweep import trial, validity
from lfxlab.sweep.cells import CellPlan

WORK_RATE = "work_rate"
OTHER_WORK = ("tasks", "delay_ns", "delay_max_ns")
SAMPLES = 7
TIMEOUT_S = 120
ARGUMENTS = ["--executor", "linked", "--task_ns", "1000", "--seconds", "0.01", "--warmup", "0"]


def is_needed(cell: CellPlan) -> bool:
    """Whether the cell's tasks do work at a rate that the sweep file leaves open."""
    if cell.unsupported or cell.params.get(WORK_RATE) != 0:
        return False
    # A workload with no task_ns chooses its own lengths.
    return bool(cell.params.get("task_ns", True) or any(map(cell.params.get, OTHER_WORK)))


def measure(bench: Path) -> float:
    command = [str(bench), *ARGUMENTS]
    samples: list[float] = []
    for _ in range(SAMPLES):
        record = validity.measured(lambda: trial.judged(run_bench(command, TIMEOUT_S)))
        if record["status"] != "ok":
            raise UsageError(f"lfx-bench cannot calibrate its tasks: {record['reason']}")
        samples.append(record["metrics"][WORK_RATE])
    return statistics.median(samples)

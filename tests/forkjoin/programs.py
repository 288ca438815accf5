"""What the tests of the fork-join programs share."""

import pytest
from driver import BUILD, BUILD_INFO, records, trial
from reference import TASKS

HERE = BUILD / "tests" / "forkjoin"
FAULTY = HERE / "faulty_executor.so"
SMALL = {
    "fib": {"n": 14, "cutoff": 0},
    "nqueens": {"n": 7, "cutoff": 0},
    "uts": {"tree": "T1-small"},
    "sort": {"n": 1000, "cutoff": 16},
}

needs_sha1 = pytest.mark.skipif(
    records("--dry-run", workload="uts")[0]["status"] != "ok", reason="needs nettle"
)
PROGRAMS = ["fib", "nqueens", pytest.param("uts", marks=needs_sha1), "sort"]
SANITIZED = BUILD_INFO["sanitizer"] != "none"


def run(workload, size=None, *flags, **params):
    """A short trial. If it succeeds, its tasks are those that the program's definition gives."""
    size = size or SMALL[workload]
    record = trial(*flags, workload=workload, **size, **{"seconds": 0.001, "warmup": 0, **params})
    if record["status"] == "ok":
        metrics, tasks = record["metrics"], TASKS[workload](**size)
        assert metrics["tasks_per_run"] == tasks
        assert metrics["completed"] == tasks * metrics["runs"] > 0
    return record

"""The searches on every executor, and on one that loses a task."""

import pytest
from driver import CPUS, PEERS, QUEUES, records
from searching import answer, failure_with, search

# No more workers than CPUs, or `ck` collapses.
SMALL = {"graph": "uniform", "vertices": 1000, "workers": min(len(CPUS), 4), "max_work": 1e6}
CANNOT_SEARCH = ("handoff", "jdk", "jboss", "faa")


@pytest.mark.parametrize("executor", [e for e in QUEUES + PEERS if not e.startswith(CANNOT_SEARCH)])
def test_every_executor_finds_the_distances_again_and_again(executor):
    expected = answer(search("sssp", **SMALL))
    twice = records("--benchmark_repetitions=2", workload="sssp", executor=executor, **SMALL)
    assert [record["status"] for record in twice] == ["ok", "ok"]
    for record in twice:
        assert answer(record["metrics"]) == expected
        assert record["metrics"]["work_ratio"] >= 1 and record["metrics"]["run_ns"] > 0


def test_a_lost_task_fails_the_trial():
    assert "a task was lost" in failure_with("lose", vertices=100)

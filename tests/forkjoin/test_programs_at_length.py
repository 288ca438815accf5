"""The fork-join programs on every executor and at their published sizes, and the watchdog."""

import pytest
from driver import PEERS, QUEUES, records, trial
from programs import FAULTY, PROGRAMS, SANITIZED, SMALL, needs_sha1, run

NATIVE_PEERS = [name for name in PEERS if name != "faa" and not name.startswith(("jdk-", "jboss"))]


@pytest.mark.parametrize("fork", ["join", "submit"])
@pytest.mark.parametrize("executor", QUEUES + NATIVE_PEERS)
@pytest.mark.parametrize("workload", PROGRAMS)
def test_every_native_executor_runs_the_programs(workload, executor, fork):
    cell = {"executor": executor, "fork": fork, "workers": 2}
    reason = records("--dry-run", workload=workload, **cell)[0]["reason"] or ""
    if executor in PEERS and "cannot fork and join" in reason:
        pytest.skip(reason)
    run(workload, **cell)


def test_repetitions_in_one_process_start_afresh():
    cell = {"workload": "sort", "fork": "submit", "executor": "ring", "capacity": 1}
    found = records("--benchmark_repetitions=3", **cell, **SMALL["sort"])
    assert [0 < record["metrics"]["ran_in_place"] < 1 for record in found] == [True] * 3


@needs_sha1
@pytest.mark.skipif(SANITIZED, reason="too slow, and its frames too large")
@pytest.mark.parametrize(
    "tree, nodes",
    [("T1", 4130071), ("T2", 4117769), ("T3", 4112897), ("T4", 4132453), ("T5", 4147582)],
)
def test_the_published_trees(tree, nodes):
    metrics = trial(workload="uts", tree=tree, seconds=0.001, warmup=0)["metrics"]
    assert metrics["completed"] == nodes


@pytest.mark.parametrize("n", range(1, 11))
def test_the_known_boards_are_those_of_a_search(n):
    trial(workload="nqueens", n=n, seconds=0.001, warmup=0)


def test_a_lost_submit_is_not_waited_for_without_end():
    cell = {"executor": FAULTY, "option": "fault=lose_submit", "fork": "submit"}
    assert "a run never ended" in run("fib", expect="failed", **cell)["reason"]

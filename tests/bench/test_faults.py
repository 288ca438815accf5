"""An executor that loses or repeats a task fails its trial, in every workload. A pause does not."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from driver import BUILD, FAULTY, records, trial

WORKLOADS = {
    "throughput": {"in_flight": 32, "tasks": '[{"sleep_ns": 100000}]'},
    "roundtrip": {"tasks": '[{"sleep_ns": 100000}]'},
    "openloop": {"rate": 200},
    "replay": {"speed": 0.02},
    "spawn": {"tasks": '[{"sleep_ns": 100000}]'},
    "burst": {"task_ns": 0, "gap_ns": 1_000_000},
    "queue": {"tasks": '[{"sleep_ns": 100000}]'},
}
CASES = [(workload, fault) for workload in WORKLOADS for fault in ("lose", "repeat", "replace")]


def reach_the_fault(workload, fault):
    """The window must be long enough for this machine, however loaded, to offer five items."""
    for seconds in (0.2, 2, 20):
        (record,) = records(
            workload=workload, executor=FAULTY, option=f"fault={fault}", seconds=seconds,
            **WORKLOADS[workload],
        )
        if record["status"] != "ok" or record["metrics"]["completed"] > 20:
            break
    return record


def doze():
    return records(workload=FAULTY.with_name("unsound_workload.so"), env={"UNSOUND": "dozes"})[0]


def suspend_the_checker():
    """It loads the queue, and only then finds that there is no such case."""
    command = [BUILD / "check/lfx-check", FAULTY.with_name("unruly_queue.so"), "--case=none"]
    env = {**os.environ, "UNRULY": "stops"}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


@pytest.fixture(scope="module")
def trials():
    """All at once, because the harness waits some seconds before it calls a task lost."""
    with ThreadPoolExecutor(len(CASES) + 2) as pool:
        pauses = {pause: pool.submit(pause) for pause in (doze, suspend_the_checker)}
        yield {**pauses, **{case: pool.submit(reach_the_fault, *case) for case in CASES}}


def test_a_pause_is_not_taken_for_an_executor_that_is_stuck(trials):
    assert trials[doze].result()["status"] == "ok"


def test_a_suspended_case_of_the_checker_is_no_hang(trials):
    done = trials[suspend_the_checker].result()
    assert "hang" not in done.stdout and "--case takes" in done.stderr


@pytest.mark.parametrize("workload, fault", CASES)
def test_a_fault_fails_the_trial(trials, workload, fault):
    record = trials[workload, fault].result()
    assert record["status"] == "failed"
    assert "lost" in record["reason"] or "repeated" in record["reason"]
    assert set(record["metrics"].values()) == {None}


@pytest.mark.parametrize("workload", WORKLOADS)
def test_the_same_queue_passes_without_its_fault(workload):
    record = trial(workload=workload, executor=FAULTY, **WORKLOADS[workload])
    assert record["options"] == {"fault": "none"}


@pytest.mark.parametrize(
    "workload, most", [("queue", 1), ("throughput", 0), ("throughput", 2), ("throughput", 3)]
)
def test_a_failed_attach_names_the_queue_and_the_thread(workload, most):
    """In a pool, those are its own thread, a worker and a producer."""
    env = {"MOST_THREADS": str(most)}
    record = trial(workload=workload, executor=FAULTY, workers=2, env=env, expect="failed")
    assert record["reason"].startswith(f"queue 'faulty': attach failed for thread id {most}: inv")


def test_each_failed_repetition_is_recorded():
    found = records(
        "--benchmark_repetitions=2", "--benchmark_report_aggregates_only=true",
        executor=FAULTY, option="fault=repeat", seconds=0.3,
    )
    assert [record["status"] for record in found] == ["failed", "failed"]

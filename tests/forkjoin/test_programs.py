"""The fork-join programs: right answers pass, wrong ones fail, and a window holds whole runs."""

import time

import pytest
from driver import CATALOG, CPUS, bench, records, sliced_trial, trial
from programs import FAULTY, HERE, PROGRAMS, SANITIZED, needs_sha1, run

GREEDY = str(HERE / "greedy_program.so")
HOSTED = {"executor": HERE / "faulty_hosted.so", "workload": "fib", "n": 10, "cutoff": 3}
MIB = 2**20


@pytest.mark.parametrize("fork", ["join", "submit"])
@pytest.mark.parametrize("workload", PROGRAMS)
def test_a_program_gives_its_answer_and_its_figures(workload, fork):
    metrics = run(workload, fork=fork, workers=3)["metrics"]
    assert metrics["speedup"] == pytest.approx(metrics["serial_ns"] / metrics["run_ns"])
    assert 0 < metrics["run_ns"] * metrics["runs"] <= metrics["window_s"] * 1e9
    assert metrics["ran_in_place"] == (0 if fork == "submit" else None)


@pytest.mark.parametrize("cutoff", [0, 4])
@pytest.mark.parametrize("workload, n", [("fib", 1), ("fib", 16), ("nqueens", 1), ("nqueens", 8)])
def test_the_pools_own_versions_give_the_answers(workload, n, cutoff):
    metrics = trial(workload=workload, fork="own", n=n, cutoff=cutoff, workers=3)["metrics"]
    assert metrics["runs"] > 0 and metrics["completed"] is None


@pytest.mark.parametrize(
    "workload, size",
    [
        ("fib", {"n": 0, "cutoff": 0}),
        ("fib", {"n": 20, "cutoff": 7}),
        ("nqueens", {"n": 3, "cutoff": 0}),
        ("nqueens", {"n": 8, "cutoff": 5}),
        ("sort", {"n": 1, "cutoff": 0}),
        ("sort", {"n": 77, "cutoff": 0}),
        pytest.param("uts", {"tree": "T3-small"}, marks=needs_sha1),
    ],
)
def test_other_sizes_and_cutoffs(workload, size):
    run(workload, size)


@pytest.mark.parametrize(
    "fault, cause",
    [
        ("lose", "tasks were lost or not waited for"),
        ("repeat", "tasks were repeated"),
        ("early", "a run gave a wrong answer"),
    ],
)
@pytest.mark.parametrize("workload", PROGRAMS)
def test_a_mistreated_child_fails_the_trial(workload, fault, cause):
    # In nqueens, the last child of the second fork has no solutions to be missed.
    flags = [f"--option=fault={fault}", f"--option=at={1 if workload == 'nqueens' else 2}"]
    record = run(workload, None, *flags, executor=FAULTY, workers=1, expect="failed")
    assert cause in record["reason"]


@pytest.mark.parametrize(
    "workload, options, fork, cause",
    [
        ("fib", "fault=fail", "join", "a fork failed"),
        ("fib", "fault=stranger", "join", "not one of the workers"),
        ("fib", "fault=repeat_submit,at=1", "submit", "a child started twice"),
        # The deepest fork's second child is fib(0), which adds nothing to the answer.
        ("fib", "fault=lose,at=13", "join", "a run has 1219, and 1218 ran"),
        ("sort", "fault=early,at=2", "join", "keys out of order"),
        ("sort", "fault=mix_up,at=3", "join", "checksum of the keys"),
    ],
)
def test_other_faults_are_named(workload, options, fork, cause):
    flags = [f"--option={option}" for option in options.split(",")]
    record = run(workload, None, *flags, executor=FAULTY, fork=fork, workers=1, expect="failed")
    assert cause in record["reason"]


def test_the_faulty_executor_passes_without_its_fault():
    run("sort", executor=FAULTY, workers=1)


def test_the_serial_version_is_checked_too():
    reason = trial(workload=GREEDY, serial_answer=41, expect="failed")["reason"]
    assert reason == "the serial version gave a wrong answer: it is not 42"


def test_a_hosted_executor_runs_its_own_version_and_is_checked():
    assert trial(**HOSTED)["metrics"]["runs"] > 0
    assert "54, and should be 55" in trial(option="fault=lose", expect="failed", **HOSTED)["reason"]
    assert "own version of fib failed" in trial(expect="failed", **{**HOSTED, "n": 9})["reason"]


@pytest.mark.parametrize(
    "params, cause",
    [
        ({"workload": "fib", "executor": "mutex"}, "mutex cannot fork and join"),
        ({"workload": "sort", "fork": "own"}, "default has no version of sort of its own"),
        ({**HOSTED, "fork": "submit"}, "only with its own fork and join"),
        ({**HOSTED, "workload": "nqueens"}, "cannot run the workload nqueens"),
    ],
)
def test_what_an_executor_cannot_run_is_unsupported(params, cause):
    assert cause in trial(expect="unsupported", **params)["reason"]


@pytest.mark.parametrize(
    "params, cause",
    [
        ({"workload": "fib", "n": 50, "fork": "submit"}, "memory_limit_mib is 2048"),
        ({"workload": "nqueens", "n": 16, "fork": "submit"}, "memory_limit_mib is 2048"),
        ({"workload": "fib", "fork": "submit", "memory_limit_mib": 1}, "memory_limit_mib is 1:"),
        ({"workload": "fib", "fork": "submit", "group_offers": 2}, "only for fork = join"),
        ({"workload": HERE / "incomplete_program.so"}, "it needs run_serial, check_run and"),
    ],
)
def test_bad_input_is_refused(params, cause):
    done = bench(**params)
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize("executor", ["ring", "mutex"])
def test_a_worker_runs_what_a_full_queue_refuses(executor):
    record = run("nqueens", executor=executor, fork="submit", capacity=1, workers=1)
    assert 0.5 < record["metrics"]["ran_in_place"] < 1


def test_peers_ignore_group_offers():
    assert run("fib", group_offers=5)["params"]["group_offers"] == 5
    assert "group_offers" not in run("fib", executor=FAULTY, group_offers=5)["params"]
    assert all("group_offers" in peer["ignores"] for peer in CATALOG["peers"])
    assert not any("group_offers" in queue["ignores"] for queue in CATALOG["queues"])


def test_the_sleeping_producer_crowds_no_cpu():
    def crowded(workers):
        return records("--dry-run", workload="fib", workers=workers)[0]["crowded"]

    assert not crowded(len(CPUS)) and crowded(len(CPUS) + 1)


def test_a_slice_holds_whole_runs_and_no_pause():
    cell = {"workload": "fib", "n": 20, "workers": 1, "seconds": 0.008}
    record, stops = sliced_trial(lambda pid: time.sleep(0.01), **cell)
    metrics, slices = record["metrics"], record["slices"]
    assert len(slices["ns"]) == stops - 1 == 4 and min(slices["progress"]) >= 1
    assert sum(slices["progress"]) == metrics["runs"]
    assert metrics["completed"] == metrics["runs"] * metrics["tasks_per_run"]
    assert sum(slices["ns"]) == pytest.approx(metrics["run_ns"] * metrics["runs"])
    assert sum(slices["ns"]) <= metrics["window_s"] * 1e9


@pytest.mark.skipif(SANITIZED, reason="a sanitizer has memory of its own")
def test_peak_memory_is_that_of_the_parallel_runs():
    cell = {"run_mib": 16, "serial_mib": 48, "serial_keeps_mib": 32, "seconds": 0.03}
    metrics = trial(workload=GREEDY, **cell)["metrics"]
    assert 15 * MIB < metrics["run_memory_bytes"] < 28 * MIB
    assert metrics["peak_rss_bytes"] > 80 * MIB


@pytest.mark.skipif(SANITIZED, reason="a sanitizer has memory of its own")
def test_a_fifo_goes_breadth_first_and_a_deque_does_not():
    def peak(executor):
        record = run("fib", {"n": 26, "cutoff": 0}, executor=executor, fork="submit", workers=1)
        return record["metrics"]["run_memory_bytes"]

    assert peak("default") > 10 * MIB > peak("deque")

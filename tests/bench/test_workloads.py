"""Every workload and every executor but Java's, end to end. No test asserts a speed."""

import pytest
from driver import BUILD, BUILD_INFO, CPUS, PEERS, QUEUES, WORKLOADS, busy_trial, records, trial

POOL_PEERS = [name for name in PEERS if not name.startswith(("faa", "jdk-", "jboss"))]
two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


@pytest.mark.parametrize("executor", QUEUES + POOL_PEERS)
def test_every_executor_runs_every_task_once(executor):
    record = busy_trial(executor=executor, producers=2, workers=3, in_flight=512, batch=4)
    metrics = record["metrics"]
    assert metrics["tasks_per_s"] == pytest.approx(metrics["completed"] / metrics["window_s"])
    assert 0.5 <= metrics["fairness"] <= 1
    assert [len(record["cpus"][side]) for side in ("producers", "workers")] == [2, 3]


@pytest.mark.parametrize("executor", ["default"] + POOL_PEERS)
@pytest.mark.parametrize("workload", ["roundtrip", "spawn", "openloop", "stall"])
def test_peers_run_the_workloads_and_repeat(workload, executor):
    found = records("--benchmark_repetitions=2", workload=workload, executor=executor)
    assert [record["status"] for record in found] == ["ok", "ok"]


@pytest.mark.parametrize("executor", ["default", "mutex"])
@pytest.mark.parametrize("batch", [1, 8])
def test_a_full_queue_makes_producers_wait(executor, batch):
    cell = {"workload": str(BUILD / "tests/bench/backlog_workload.so"), "executor": executor,
            "producers": 2, "batch": batch}
    # The queue, the worker's next task, and a batch in the hands of each producer.
    most = 3 + 1 + 2 * batch
    assert 0 < busy_trial(capacity=3, **cell)["metrics"]["backlog"] <= most
    busy_trial(lambda metrics: metrics["backlog"] > 10 * most, **cell)


@pytest.mark.parametrize("workload", ["roundtrip", "wakeup", "openloop", "burst"])
def test_latencies_are_ordered_and_stored(workload):
    record = busy_trial(lambda metrics: metrics["p90_ns"], workload=workload)
    metrics, buckets = record["metrics"], record["histogram"]["buckets"]
    assert 0 < metrics["p50_ns"] <= metrics["p90_ns"] <= metrics["max_ns"]
    assert buckets[-1][0] <= metrics["max_ns"] <= buckets[-1][1]


def test_a_sleeping_task_bounds_the_round_trip():
    mix = '[{"sleep_ns": 1000000}]'
    record = busy_trial(lambda metrics: metrics["p50_ns"], workload="roundtrip", tasks=mix)
    assert record["metrics"]["p50_ns"] > 0.99e6


def test_work_is_done_and_not_skipped():
    # Ten million dependent multiplications take more than 2 ms on any CPU.
    record = busy_trial(task_ns=10_000_000, work_rate=1, in_flight=4)
    assert record["metrics"]["completed"] <= 1 + record["metrics"]["window_s"] / 0.002


def test_every_executor_is_offered_the_same_arrivals():
    def offered(executor, seed):
        record = trial(workload="openloop", executor=executor, seed=seed, rate=50000)
        return record["metrics"]["offered"]

    assert offered("default", 1) == offered("mutex", 1) != offered("mutex", 2)


def test_openloop_times_from_when_a_task_was_due():
    # The throttle holds the generator back during the stall; a closed loop would hide that wait.
    record = trial(
        workload="openloop", seconds=0.4, rate=500, arrivals="even", stall_ns=200_000_000,
        in_flight=1,
    )
    metrics = record["metrics"]
    late = sum(count for low, _, count in record["histogram"]["buckets"] if low > 100e6)
    assert metrics["offered"] == 200
    assert late + metrics["missed"] >= 49


def test_an_overloaded_pool_is_saturated_and_its_rejections_are_missed():
    record = trial(workload="openloop", seconds=0.1, capacity=1, tasks='[{"sleep_ns": 5e6}]')
    metrics = record["metrics"]
    assert metrics["saturated"] is True
    assert metrics["missed"] >= metrics["rejected"] > metrics["offered"] / 2
    assert "missed" in record["null_reasons"]["p90_ns"]


def test_a_burst_grows_the_pool_and_is_partly_rejected():
    metrics = busy_trial(
        lambda metrics: metrics["rejected"] and (metrics["peak_workers"] or 0) >= 3,
        workload="burst", capacity=2, max_workers=3, burst=50, tasks='[{"sleep_ns": 5e6}]',
        keep_alive_ns=1000, gap_ns=5_000_000,
    )["metrics"]
    assert metrics["peak_workers"] == 3
    assert metrics["rejected"] < metrics["offered"]


def test_a_fifo_queue_starves_no_chain():
    record = busy_trial(lambda metrics: metrics["starved_chains"] == 0, workload="spawn", workers=1)
    assert record["metrics"]["completed"] >= record["params"]["chains"]


@pytest.mark.skipif("tbb" not in PEERS, reason="built without oneTBB")
def test_a_worker_that_prefers_its_own_tasks_starves_chains():
    assert busy_trial(workload="spawn", executor="tbb")["metrics"]["starved_chains"] > 32


def test_granularity_stores_its_curve():
    curve = trial(workload="granularity", seconds=0.1)["curve"]
    assert [rung["task_ns"] for rung in curve] == [2**power for power in range(2, 18)]
    for rung in curve:
        assert rung["efficiency"] == pytest.approx(rung["tasks_per_s"] * rung["task_ns"] / 1e9)


@pytest.mark.parametrize("victim", ["producer", "worker"])
def test_stall_freezes_its_victim(victim):
    metrics = busy_trial(lambda metrics: metrics["stalls"], workload="stall", victim=victim)[
        "metrics"
    ]
    assert metrics["stalls"] * 0.01 <= metrics["window_s"]
    assert 0 <= metrics["blocked_stalls"] <= 1


@pytest.mark.parametrize("executor", ["default", "ring", "faa"])
@pytest.mark.parametrize("pattern", ["pairs", "mix"])
def test_a_queue_alone(executor, pattern):
    record = busy_trial(workload="queue", executor=executor, pattern=pattern)
    assert record["metrics"]["ops_per_s"] > 0
    assert 0 < record["metrics"]["longest_wait_ns"]
    if pattern == "pairs" and executor != "default":
        assert record["metrics"]["failed_ops"] == 0


def test_compress_takes_a_file_with_a_short_last_block(tmp_path):
    file = tmp_path / "données 1.txt"
    file.write_text("lock-free " * 150)
    record = busy_trial(
        lambda metrics: metrics["completed"] > 5000,
        workload="compress", file=file, block_bytes=1000,
    )
    metrics = record["metrics"]
    assert metrics["compression_ratio"] > 5
    # Bytes and tasks are read one after the other at each edge, so a few tasks can lie between.
    assert metrics["bytes_per_s"] * metrics["window_s"] == pytest.approx(
        750 * metrics["completed"], rel=0.01
    )


def test_compress_generates_its_own_input():
    assert 1.5 < busy_trial(workload="compress")["metrics"]["compression_ratio"] < 5


def test_floor_measures_the_machine():
    record = busy_trial(lambda metrics: metrics["locked_ns"], workload="floor")
    assert (record["metrics"]["ring_items_per_s"] is None) == (len(CPUS) < 2)


def test_floor_on_one_cpu_says_what_it_cannot_measure():
    record = trial(workload="floor", pin=CPUS[0])
    assert "two CPUs" in record["null_reasons"]["cache_line_ns"]


@two_cpus
@pytest.mark.parametrize("executor", ["default"] + POOL_PEERS)
def test_threads_are_bound_where_they_were_told(executor):
    first, second = map(str, CPUS[:2])
    cpus = trial(executor=executor, pin=f"{first},{second}", worker_cpus=first, workers=2)["cpus"]
    assert cpus == {"producers": [second], "workers": [first, first]}


@two_cpus
@pytest.mark.parametrize("executor", ["default"] + POOL_PEERS)
def test_workers_do_not_inherit_a_producers_pin(executor):
    cpus = trial(executor=executor, producer_cpus=CPUS[0])["cpus"]
    assert cpus["producers"] == [str(CPUS[0])]
    assert not cpus["workers"][0].isdigit()


@pytest.mark.skipif(BUILD_INFO["sanitizer"] != "none", reason="sanitizers must be loaded first")
def test_an_instrumented_library_is_read():
    record = busy_trial(env={"LD_PRELOAD": str(BUILD / "tests" / "bench" / "fake_counts.so")})
    metrics = record["metrics"]
    assert record["instrumented"]
    names = ["locked_per_task", "failed_cas_per_task", "syscalls_per_task"]
    assert [metrics[name] * metrics["completed"] for name in names] == pytest.approx([1000, 20, 3])


@pytest.mark.skipif(BUILD_INFO["sanitizer"] != "none", reason="sanitizers must be loaded first")
@pytest.mark.parametrize("executor, withheld", [
    ("mutex", {"locked_per_task", "failed_cas_per_task", "syscalls_per_task"}),
    ("rcu", {"syscalls_per_task"}),
])
def test_a_count_that_misses_part_of_the_executor_is_withheld(executor, withheld):
    preload = {"LD_PRELOAD": str(BUILD / "tests" / "bench" / "fake_counts.so")}
    reasons = busy_trial(executor=executor, env=preload)["null_reasons"]
    assert {name for name, reason in reasons.items() if "counted" in reason} == withheld


def test_all_workloads_are_listed():
    assert set(WORKLOADS) == {
        "throughput", "roundtrip", "wakeup", "openloop", "burst", "spawn", "granularity", "stall",
        "queue", "pingpong", "order", "compress", "floor",
        "replay", "fib", "nqueens", "uts", "sort", "bfs", "sssp",
    }

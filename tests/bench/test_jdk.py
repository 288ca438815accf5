"""Java's executors. Each trial warms up for seconds, so each pair here earns its place."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from driver import BUILD, BUILD_INFO, CPUS, PEERS, busy_trial, records, sliced_trial, trial

pytestmark = pytest.mark.skipif("jdk-array" not in PEERS, reason="built without a JDK")


@pytest.mark.parametrize(
    "executor, workload, params",
    [
        ("jdk-array", "throughput", {"capacity": 8, "producers": 2, "task_ns": 100}),
        ("jdk-handoff", "roundtrip", {"task_ns": 100, "distribution": "exponential"}),
        ("jdk-forkjoin", "spawn", {}),
    ],
)
def test_java_runs_every_task_once_where_it_was_told(executor, workload, params):
    record = busy_trial(
        executor=executor, workload=workload, workers=2, worker_cpus=CPUS[-1], **params
    )
    assert record["cpus"]["workers"] == [str(CPUS[-1])] * 2
    assert record["metrics"]["jit_ms"] >= 0


def test_java_takes_turns_and_records_its_flags_and_warm_up():
    record, stops = sliced_trial(executor="jdk-linked", workload="roundtrip")
    assert stops - 1 == len(record["slices"]["p50_ns"]) >= 2
    assert "UseParallelGC" in record["runtime_flags"] and record["extra_warmup_s"] == 1.5


def test_java_is_offered_the_same_arrivals_in_each_repetition():
    offered = trial(workload="openloop")["metrics"]["offered"]
    for record in records("--benchmark_repetitions=2", workload="openloop", executor="jdk-linked"):
        metrics = record["metrics"]
        finished = sum(count for _, _, count in record["histogram"]["buckets"])
        assert metrics["offered"] == finished + metrics["missed"] == offered


def test_a_workload_cannot_change_the_length_of_tasks_in_java():
    odd = {"workload": BUILD / "tests/bench/odd_workload.so", "env": {"ODD": "lengthens"}}
    record = trial(expect="failed", executor="jdk-linked", task_ns=1000, **odd)
    assert "its own language" in record["reason"]


def test_a_missing_jvm_fails_with_its_remedy(tmp_path):
    record = trial(expect="failed", executor="jdk-array", env={"LFX_JAVA_HOME": str(tmp_path)})
    assert "LFX_JAVA_HOME" in record["reason"]


def test_an_exception_is_the_reason_of_its_trial():
    env = {"_JAVA_OPTIONS": "-Xmx256m"}
    record = trial(expect="failed", executor="jdk-array", capacity=2**30, env=env)
    assert "java.lang.OutOfMemoryError" in record["reason"]


def test_the_build_names_its_jar():
    assert BUILD_INFO["jar_path"].endswith("lfx-bench.jar")


def test_javas_work_loop_hash_and_constants_agree_with_cs(tmp_path):
    draw = random.Random(1)
    values = [0, 1, 2**63 - 1, 2**63, 2**64 - 1, *(draw.getrandbits(64) for _ in range(50))]
    # The loop forgets its start within 64 steps, so only the short runs can tell a count is off.
    pairs = [str(n) for value in values for steps in (0, 1, 2, 7, 30, 5001) for n in (value, steps)]
    tools, jar = Path(os.environ["JAVA_HOME"]) / "bin", BUILD_INFO["jar_path"]
    source = Path(__file__).with_name("Arithmetic.java")
    subprocess.run([tools / "javac", "-cp", jar, "-d", tmp_path, source], check=True, timeout=120)
    in_java, in_c = (
        subprocess.check_output([*command, *pairs], text=True, timeout=120).splitlines()
        for command in (
            [tools / "java", "-cp", f"{jar}:{tmp_path}", "Arithmetic"],
            [BUILD / "tests/bench/arithmetic"],
        )
    )
    assert len(in_c) == 1 + len(pairs) // 2
    assert in_java == in_c


def test_java_does_the_work_and_does_not_skip_it():
    # Ten million dependent multiplications take more than 2 ms on any CPU.
    record = busy_trial(executor="jdk-array", task_ns=10_000_000, work_rate=1, in_flight=4)
    assert record["metrics"]["completed"] <= 1 + record["metrics"]["window_s"] / 0.002

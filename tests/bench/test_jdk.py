"""Java's executors. Each trial warms up for seconds, so each pair here earns its place."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from driver import BUILD, BUILD_INFO, CATALOG, CPUS, PEERS, busy_trial, records, sliced_trial, trial

pytestmark = pytest.mark.skipif("jdk-array" not in PEERS, reason="built without a JDK")
needs_jboss = pytest.mark.skipif("jboss" not in PEERS, reason="built without JBoss Threads")


def java_command(name, directory):
    """Compiles the class of that name beside this file, which may use the harness's own."""
    tools, jar = Path(os.environ["JAVA_HOME"]) / "bin", BUILD_INFO["jar_path"]
    source = Path(__file__).with_name(f"{name}.java")
    subprocess.run([tools / "javac", "-cp", jar, "-d", directory, source], check=True, timeout=120)
    return [tools / "java", "-cp", f"{jar}:{directory}", name]


@pytest.mark.parametrize(
    "executor, workload, params",
    [
        ("jdk-array", "throughput", {"capacity": 8, "producers": 2, "task_ns": 100}),
        ("jdk-handoff", "roundtrip", {"task_ns": 100, "distribution": "exponential"}),
        ("jdk-forkjoin", "spawn", {}),
        pytest.param("jboss", "spawn", {}, marks=needs_jboss),
        pytest.param("jboss", "throughput", {"capacity": 1, "producers": 3}, marks=needs_jboss),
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
    in_java, in_c = (
        subprocess.check_output([*command, *pairs], text=True, timeout=120).splitlines()
        for command in (java_command("Arithmetic", tmp_path), [BUILD / "tests/bench/arithmetic"])
    )
    assert len(in_c) == 1 + len(pairs) // 2
    assert in_java == in_c


def test_java_does_the_work_and_does_not_skip_it():
    # Ten million dependent multiplications take more than 2 ms on any CPU.
    record = busy_trial(executor="jdk-array", task_ns=10_000_000, work_rate=1, in_flight=4)
    assert record["metrics"]["completed"] <= 1 + record["metrics"]["window_s"] / 0.002


@pytest.mark.parametrize(
    "program, answers",
    [
        ("fib", [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610]),
        ("nqueens", [1, 1, 0, 0, 2, 10, 4, 40, 92, 352]),
    ],
)
def test_javas_programs_fork_on_the_workers_alone_and_are_right(program, answers, tmp_path):
    command = [*java_command("RunPrograms", tmp_path), program, str(len(answers) - 1)]
    caller, workers, *sizes = subprocess.check_output(command, text=True, timeout=120).splitlines()
    assert (caller, workers) == ("WAITING", "2")
    assert [set(map(int, line.split())) for line in sizes] == [{answer} for answer in answers]


def test_jboss_names_its_package_and_promises_no_more_than_it_keeps():
    (peer,) = (peer for peer in CATALOG["peers"] if peer["name"] == "jboss")
    assert peer["package"] == "libjboss-threads-java"
    assert (peer["order"], peer["progress"]) == ("fifo", "blocking")


@needs_jboss
def test_jboss_takes_turns_and_records_its_version_flags_and_options():
    record, stops = sliced_trial(executor="jboss", workload="roundtrip", option="spins=7")
    assert stops - 1 == len(record["slices"]["p50_ns"]) >= 2
    assert "UseCondCardMark" in record["runtime_flags"] and record["options"]["spins"] == 7
    assert BUILD_INFO["libraries"]["jboss-threads"][0].isdigit()


@needs_jboss
@pytest.mark.parametrize("capacity, rejects", [(2, True), ("unbounded", False)])
def test_jboss_rejects_only_at_a_bound_and_accounts_for_each_task(capacity, rejects):
    # Hundreds of tasks are due while the only worker sleeps.
    load = {"workload": "openloop", "seconds": 0.2, "stall_ns": 100_000_000}
    record = trial(executor="jboss", capacity=capacity, **load)
    metrics = record["metrics"]
    finished = sum(count for _, _, count in record["histogram"]["buckets"])
    assert metrics["offered"] == finished + metrics["missed"]
    assert (metrics["rejected"] > 0) == rejects


@needs_jboss
def test_jboss_refuses_another_version_than_the_record_would_name(tmp_path):
    properties = tmp_path / "org/jboss/threads/Version.properties"
    properties.parent.mkdir(parents=True)
    properties.write_text("version=99.0\n")
    env = {"_JAVA_OPTIONS": f"-Xbootclasspath/a:{tmp_path}"}
    reason = trial(expect="failed", executor="jboss", env=env)["reason"]
    assert "99.0" in reason and "rebuild" in reason


@needs_jboss
def test_only_jboss_misses_jars_that_were_removed_after_the_build():
    env = {"_JAVA_OPTIONS": f"-Djava.class.path={BUILD_INFO['jar_path']}"}
    assert "libjboss-threads-java" in trial(expect="failed", executor="jboss", env=env)["reason"]
    trial(executor="jdk-linked", env=env)


@pytest.mark.parametrize("workload, n, cutoff", [("fib", 22, 0), ("nqueens", 9, 2)])
def test_forkjoinpool_runs_programs_with_more_workers_than_cpus(workload, n, cutoff):
    workers = 2 * len(CPUS) + 4
    record = trial(executor="jdk-forkjoin", workload=workload, n=n, cutoff=cutoff, workers=workers)
    assert record["metrics"]["runs"] > 0 and record["metrics"]["serial_ns"] > 0
    assert len(record["cpus"]["workers"]) == workers


def test_javas_other_executors_have_no_programs():
    assert "fib" in trial(expect="unsupported", executor="jdk-linked", workload="fib")["reason"]

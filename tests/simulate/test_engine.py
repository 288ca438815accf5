"""The real queues and pool on lfx-simulate itself. tests/machine/timed checks its model."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import BUILD, ENGINE, with_simulator

TIMEOUT_S = 90

pytestmark = with_simulator()

# The package, die and core of each CPU.
LAYOUTS = {
    "roomy": [(0, core // 2, core) for core in range(4)] * 2,
    "one CPU": [(0, 0, 0)],
    "one core": [(0, 0, 0)] * 2,
    "irregular": [(1, 2, 3), (0, 0, 0), (0, 1, 2), (0, 0, 1), (0, 0, 0), (0, 0, 0)],
}
WORKLOADS = ["queue", "throughput", "spawn", "roundtrip", "openloop"]


def json_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def engine(tmp_path):
    def on(layout):
        places = LAYOUTS[layout]
        machine = dict(zip(("package", "die", "core"), zip(*places)))
        machine["latency_ns"] = [
            [(100, 60, 20, 8)[sum(a == b for a, b in zip(one, other))] for other in places]
            for one in places
        ]
        # With short slices, a short window has many threads that lose their CPU.
        machine.update(name=layout, costs={"slice_ns": 20000})
        (path := tmp_path / layout).write_text(json.dumps(machine))
        return lambda *words: json_of(ENGINE, "--machine", path, "--effort", "0.005", *words)

    return on


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_built_in_queue_is_simulated_wherever_it_can_be_measured(engine, workload, layout):
    bench, simulate = BUILD / "bench/lfx-bench", engine(layout)

    def outcome(queue):
        cell = [f"--workload={workload}", f"--executor={queue}", "--workers=3"]
        record = simulate(*cell)
        assert record["status"] == json_of(bench, "--dry-run", *cell)["status"], (queue, record)
        return record

    queues = [queue["name"] for queue in json_of(bench, "--list")["queues"] if not queue["library"]]
    with ThreadPoolExecutor(2) as threads:
        ran = [record for record in threads.map(outcome, queues) if record["status"] == "ok"]
    assert len(ran) > len(queues) / 2
    for record in ran:
        assert record["explanation"]["items"] > 0, record["executor"]
        if layout == "one CPU":
            assert record["explanation"]["totals"]["transfers"] == 0, record["executor"]


@pytest.mark.parametrize("words", [["--seed=1"], ["--seconds=0.5", "--task_ns", "0", "--pin=none"]])
def test_flags_that_change_nothing_change_no_figure(engine, words):
    cell = ["--workload=throughput", "--executor=linked", "--producers=3", "--workers=3"]
    simulate = engine("roomy")
    assert simulate(*words, *cell)["metrics"] == simulate(*cell)["metrics"]


@pytest.mark.parametrize("rate, saturated", [(1e5, False), (1e8, True)])
def test_an_overloaded_pool_is_saturated_and_no_livelock(engine, rate, saturated):
    cell = ["--workload=openloop", "--workers=3", "--task_ns=5000", f"--rate={rate}"]
    record = engine("roomy")(*cell)
    assert record["status"] == "ok" and record["metrics"]["saturated"] is saturated
    assert (record["metrics"]["missed"] > 0) is saturated

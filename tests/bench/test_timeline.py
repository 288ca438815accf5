"""`--trace` and `--time-split`: the Trace Event format, held to strictly, and the record."""

import bisect
import json
import os
import subprocess
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("LFX_BUILD", Path(__file__).resolve().parents[2] / "build"))
FIELDS = {"X": {"dur"}, "C": {"args"}, "s": {"id"}, "f": {"id", "bp"}, "b": {"id2"}, "e": {"id2"}}
PARKING = ("--workload=wakeup", "--wait=park", "--gap_ns=200000")


def run(*flags, status=0):
    command = [BUILD / "bench/lfx-bench", "--no-table", "--record=/dev/stdout", "--warmup=0.01"]
    done = subprocess.run(
        [*command, "--seconds=0.05", *flags], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout or "{}"), done.stderr


def slices_by_thread(events):
    threads = defaultdict(list)
    for event in (each for each in events if each["ph"] == "X"):
        assert event["dur"] >= 0
        threads[event["tid"]].append((event["ts"], event["ts"] + event["dur"], event["name"]))
    for slices in threads.values():
        gaps_ns = {1000 * (b[0] - a[1]) for a, b in zip(slices, slices[1:])}
        assert gaps_ns <= {1}
    return threads


def check_flows(events, threads):
    flows = defaultdict(list)
    for event in (each for each in events if each["ph"] in "sf"):
        slices = threads[event["tid"]]
        _, end, name = slices[bisect.bisect(slices, (event["ts"],)) - 1]
        assert event["ts"] < end and name == {"s": "signalling", "f": "waking"}[event["ph"]]
        flows[event["id"]].append(event)
    for start, finish in flows.values():
        assert start["ph"] + finish["ph"] == "sf" and start["ts"] < finish["ts"]
        assert start["tid"] != finish["tid"]


def check_tasks(events):
    stacks, latest = defaultdict(list), {}
    for event in (each for each in events if each["ph"] in "be"):
        task = event["id2"]["local"]
        assert event["ts"] >= latest.get(task, 0)
        latest[task] = event["ts"]
        if event["ph"] == "b":
            assert (event["name"] == "task") == (not stacks[task])
            stacks[task].append(event["name"])
        else:
            assert stacks[task].pop() == event["name"]
    assert not any(stacks.values())


def checked(path):
    """The names of its events."""
    trace = json.loads(path.read_bytes().decode("utf-8"), parse_float=Decimal)
    events = [each for each in trace["traceEvents"] if each["ph"] != "M"]
    named = {each["tid"] for each in trace["traceEvents"] if each["name"] == "thread_name"}
    for event in events:
        assert event.keys() >= {"name", "cat", "pid", "tid", "ts", *FIELDS[event["ph"]]}
        assert event["ts"] >= 0 and event["tid"] in named
    check_flows(events, slices_by_thread(events))
    check_tasks(events)
    return {event["name"] for event in events}


@pytest.mark.parametrize(
    "flags, names",
    [
        (PARKING, {"parked", "waking", "wake", "waiting for a wake-up", "running", "queue"}),
        ((*PARKING, "--executor=handoff"), {"parked", "wake", "task"}),
        (("--capacity=2", "--producers=3", "--task_ns=100000"), {"wake", "being submitted"}),
        ((), {"pausing: batching delay", "in the queue"}),
        (("--batch=64",), {"task"}),
        (("--workload=fib", "--workers=2", "--n=20"), {"running", "spinning"}),
        (("--executor=mutex",), {"task", "in the queue"}),
    ],
)
def test_a_trace_keeps_to_the_format(tmp_path, flags, names):
    run(*flags, "--trace", tmp_path / "trace.json")
    assert names <= checked(tmp_path / "trace.json")


def test_a_wrong_trace_is_noticed(tmp_path):
    path = tmp_path / "trace.json"
    run(*PARKING, "--trace", path)
    text = path.read_text()
    for old, new in [('"signalling"', '"running"'), ('"ph":"e"', '"ph":"b"'), ('r":', 'r":1')]:
        path.write_text(text.replace(old, new))
        with pytest.raises((AssertionError, ValueError)):
            checked(path)


def test_each_side_accounts_for_all_of_its_threads_time():
    record, printed = run("--time-split", "--workers=2", "--task_ns=2000", "--seconds=0.2")
    for side in record["split"]["time"].values():
        whole_s = sum(side["ns"].values()) / side["threads"] / 1e9
        assert whole_s == pytest.approx(record["metrics"]["window_s"], rel=0.25)
    assert record["split"]["time"]["workers"]["threads"] == 2
    assert "p50" in record["split"]["latency"] and "running" in printed


def test_ordinary_trials_count_sleeps_and_slow_paths():
    slow = ["--executor=wcq", "--option=put_tries=0"]
    record, _ = run(*PARKING, *slow)
    assert "split" not in record
    assert record["metrics"]["parks_per_task"] > 0 < record["metrics"]["wakeups_per_task"]
    assert record["queue_counters"]["slow_puts"]["per_task"] == pytest.approx(2, rel=0.5)
    stolen = run("--executor=deque")[0]["queue_counters"]["steals"]
    assert stolen["per_task"] == pytest.approx(1, rel=0.5)
    assert run("--wait=spin")[0]["metrics"]["wakeups_per_task"] == 0


def test_a_peer_says_what_is_missing():
    record, printed = run("--executor=mutex", "--time-split")
    assert record["metrics"]["parks_per_task"] is None
    assert record["split"]["time"]["submitters"]["ns"]["submitting"] > 0
    assert "Missing: a peer is seen from outside" in printed


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["--trace=/no/such/folder"], 1, "cannot write /no/such/folder: No such file"),
        (["--trace=/dev/full"], 1, "cannot write /dev/full: No space left"),
        (["--trace=/dev/null", "--workload=queue"], 1, "a bare queue has no pool"),
        (["--time-split", "--take-turns=4000000"], 2, "need a whole window"),
    ],
)
def test_what_cannot_be_traced_is_refused(flags, status, message):
    assert message in run(*flags, status=status)[1]

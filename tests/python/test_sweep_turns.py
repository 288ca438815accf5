"""How a sweep runs cells beside each other, and for how long, on a stand-in for lfx-bench."""

import itertools
import json
import signal
from collections import Counter

import pytest
from fake_bench import SLICES
from test_sweep_survival import trial_pids, wait_until, wait_until_gone

from lfxlab.sweep import probe
from lfxlab.sweep.turns import balanced_order


def study(*executors, repetitions=1, **keys):
    keys = {"workload": "steady", "baseline": "linked", "executor": executors, **keys}
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
    return "\n".join([f"repetitions = {repetitions}", *lines])


def turns(fake):
    return [line.split() for line in fake.bench.with_name("turns").read_text().splitlines()]


def sets(result):
    grouped = itertools.groupby(result.trials, lambda trial: trial["set"])
    return [list(trials) for _, trials in grouped]


@pytest.mark.parametrize("count", range(1, 9))
def test_each_member_has_every_place_and_every_predecessor_equally_often(count):
    rows = [balanced_order(count, cycle) for cycle in range(2 * count)]
    assert all(sorted(row) == list(range(count)) for row in rows)
    assert set(Counter(pair for row in rows for pair in enumerate(row)).values()) == {2}
    follows = Counter(pair for row in rows for pair in itertools.pairwise(row))
    assert len(follows) == count * (count - 1) and set(follows.values()) <= {2}


def test_fresh_processes_take_turns_one_at_a_time_with_a_reading_for_each(fake):
    fake.write(study("default", "ring", repetitions=2))
    fake.sweep()
    log = turns(fake)
    assert [event for event, _, _ in log] == ["begin", "end"] * (2 * 4 * SLICES)
    pids = [pid for _, pid, _ in log[::2]]
    assert pids == [pid for _, pid, _ in log[1::2]] and len(set(pids)) == 8
    assert all(len(set(pids[start:][:4])) == 4 for start in range(0, len(pids), 4))
    assert [len(trials) for trials in sets(fake.result())] == [4, 4]
    assert {len(trial["probe"]["step_ns"]) for trial in fake.result().trials} == {SLICES}


def test_a_member_that_crashes_or_hangs_costs_only_its_own_trial(fake):
    fake.write(study("ring", "crash-later", "hang-later", timeout=3))
    fake.sweep(status=1)
    found = {trial["executor"]: trial for trial in fake.result().trials}
    assert {name: trial["status"] for name, trial in found.items()} == {
        "linked": "ok",
        "ring": "ok",
        "crash-later": "crashed",
        "hang-later": "timeout",
    }
    wait_until_gone(trial_pids(fake))


@pytest.mark.parametrize("stray", ["skip-turns", "extra-turns"])
def test_a_set_that_ran_out_of_turn_is_run_once_more_and_is_then_invalid(fake, stray):
    fake.write(study(stray))
    assert "running it again" in fake.sweep(status=1).stderr
    trials = fake.result().trials
    assert (len(trials), len(fake.runs())) == (3, 6)
    for trial in trials:
        assert "out of turn" in trial["reason"] and stray in trial["reason"]
        assert (trial["status"], set(trial["metrics"].values())) == ("invalid", {None})


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_an_ended_sweep_leaves_no_frozen_process_and_no_half_set(fake, stop):
    fake.write(study("ring", "hang-later"))
    with fake.start_sweep() as sweep:
        try:
            wait_until(fake.bench.with_name("pids").exists)
            sweep.send_signal(stop)
            sweep.communicate(timeout=120)
        finally:
            sweep.kill()
    pids = {int(pid) for _, pid, _ in turns(fake)}
    assert len(pids) == 4
    wait_until_gone(pids)
    assert fake.result().trials == []


@pytest.mark.parametrize(
    "limit, largest",
    [({"max_processes": 3}, 3), ({"max_threads": 3}, 3), ({"max_memory_bytes": 1}, 2)],
)
def test_a_large_group_is_split_and_every_part_has_the_baseline(fake, limit, largest):
    fake.write(study("default", "ring", "peer", "large", **limit))
    fake.sweep()
    result = fake.result()
    assert max(map(len, sets(result))) == largest
    for trials in sets(result):
        assert sum(result.manifest["cells"][trial["cell"]]["baseline"] for trial in trials) == 1
    planned = Counter(trial["cell"] for trial in result.trials if not trial["anchor"])
    assert list(planned.values()) == [1] * 6
    started = len(fake.runs())
    fake.sweep()
    assert len(fake.runs()) == started


@pytest.mark.parametrize("text", [study("ring", "unsliced"), study("ring", slice_ns=0)])
def test_whole_windows_are_for_a_whole_group_and_have_readings_on_both_sides(fake, text):
    fake.write(text)
    assert ("whole window: it sleeps" in fake.sweep("--dry-run").stdout) == ("unsliced" in text)
    fake.sweep()
    assert not any("take-turns" in run for run in fake.runs())
    assert {(t["set"], len(t["probe"]["step_ns"])) for t in fake.result().trials} == {(None, 14)}


def test_a_probe_of_many_cpus_spans_them():
    assert probe.sample([5, 1]) == [1, 5]
    assert probe.sample(range(64)) == [0, 9, 18, 27, 36, 45, 54, 63]


def repetitions(fake):
    return set(Counter(trial["cell"] for trial in fake.result().trials).values())


def test_precision_stops_a_tight_group_after_the_pilot(fake):
    fake.write(study("ring", repetitions=6, precision=0.03))
    fake.sweep()
    assert repetitions(fake) == {6}


def test_precision_repeats_a_loose_group_until_it_is_tight_or_its_budget_is_spent(fake):
    fake.write(study("erratic", repetitions=6, precision=0.09, max_repetitions=7))
    fake.sweep()
    assert repetitions(fake) == {7}
    fake.sweep("--set", "max_repetitions=60")
    (count,) = repetitions(fake)
    assert 7 < count < 60
    fake.sweep("--set", "max_repetitions=60")
    assert repetitions(fake) == {count}
    assert len({(trial["cell"], trial["round"]) for trial in fake.result().trials}) == 3 * count


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"precision": 3}, "0.03 for 3%"),
        ({"precision": "3%"}, "0.03 for 3%"),
        ({"max_repetitions": 20}, "precision, which is not set"),
        ({"precision": 0.03, "max_repetitions": 2}, "max_repetitions"),
        ({"slice_ns": 4}, "at least 100000 nanoseconds"),
        ({"max_processes": 1}, "max_processes"),
        ({"counters": "maybe"}, "counters"),
    ],
)
def test_a_mistake_in_the_technique_is_named(fake, keys, message):
    fake.write(study("ring", repetitions=6, **keys))
    assert message in fake.sweep(status=2).stderr


def test_the_technique_reaches_every_trial_and_cannot_change_in_a_result(fake):
    fake.write(study("ring", counters=False, timer_slack_ns=50000, slice_ns=2000000))
    fake.sweep()
    given = {(run["counters"], run["timer-slack-ns"], run["take-turns"]) for run in fake.runs()}
    assert given == {("off", "50000", "2000000")}
    assert "slice_ns was 2000000" in fake.sweep("--set", "slice_ns=0", status=2).stderr


def test_a_sweep_begun_in_format_1_is_refused_with_the_way_out_and_left_alone(fake):
    fake.write(study("ring"))
    fake.sweep()
    path = fake.out / "manifest.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 1}))
    before = {each: each.read_bytes() for each in fake.out.glob("*.json*")}
    message = " ".join(fake.sweep("--set", "repetitions=2", status=2).stderr.split())
    assert "result format 1" in message and "the lfx that began it can finish it" in message
    assert before == {each: each.read_bytes() for each in before}

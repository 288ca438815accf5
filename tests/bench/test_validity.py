"""A trial that was suspended, or whose clock or figures cannot be true, has no figures."""

import pytest
from driver import BUILD, CPUS, bench, sliced_trial, strict_json, trial

HERE = BUILD / "tests" / "bench"
UNSOUND = HERE / "unsound_workload.so"
ODD_CLOCK = {"LD_PRELOAD": str(HERE / "odd_clock.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}


def assert_void(record, cause):
    assert cause in record["reason"]
    assert set(record["metrics"].values()) == {None} and record["histogram"] is None


@pytest.mark.parametrize(
    "fault, status, cause",
    [
        ("stopped", "invalid", "stopped and continued"),
        ("frozen", "invalid", "paused container"),
        ("regresses", "failed", "`progress` went backwards"),
        ("negative", "failed", "tasks_per_s is -1"),
        ("negative-sample", "failed", "1 of the latencies are negative"),
        ("disordered", "failed", "above p99_ns"),
        ("endless", "failed", "above the length of the whole trial"),
        ("rejects-more", "failed", "rejected is 11, above offered"),
    ],
)
def test_what_cannot_be_true_is_not_stored(fault, status, cause):
    assert_void(trial(workload=UNSOUND, env={"UNSOUND": fault}, expect=status), cause)


def test_the_same_workload_is_sound_without_a_fault():
    assert trial(workload=UNSOUND)["metrics"]["drift"] == -1


def test_a_window_far_shorter_than_asked_is_invalid():
    record = trial(workload=UNSOUND, seconds=1000, env={"UNSOUND": "short"}, expect="invalid")
    assert_void(record, "that were asked for")


@pytest.mark.skipif(len(CPUS) < 2, reason="a crowded `observe` may take as long as it needs")
def test_a_window_far_longer_than_asked_is_invalid():
    env = {"UNSOUND": "long", "LFX_MAX_LATE_S": "0.01"}
    assert_void(trial(workload=UNSOUND, env=env, expect="invalid"), "not the 0.03 s")


@pytest.mark.parametrize(
    "fault, cause",
    [("asleep", "machine was suspended"), ("fast", "CPU time"), ("backwards", "backwards")],
)
def test_a_clock_that_went_wrong_makes_the_trial_invalid(fault, cause):
    assert_void(trial(env={**ODD_CLOCK, "CLOCK": fault}, expect="invalid"), cause)


def test_a_window_that_is_long_because_the_timing_thread_had_no_cpu_is_valid():
    env = {**ODD_CLOCK, "CLOCK": "starved", "UNSOUND": "long", "LFX_MAX_LATE_S": "0.01"}
    assert trial(workload=UNSOUND, env=env)["metrics"]["window_s"] > 0.5


def test_an_invalid_repetition_is_warned_of_and_stays_out_of_the_mean():
    flags = ["--benchmark_repetitions=3", "--benchmark_format=json"]
    done = bench(*flags, workload=UNSOUND, seconds=0.02, warmup=0, env={"UNSOUND": "stopped"})
    assert done.returncode == 0 and "warning: invalid: the trial was suspended" in done.stderr
    *rows, mean = strict_json(done.stdout)["benchmarks"][:4]
    first, second = (row["real_time"] for row in rows if not row.get("error_occurred"))
    assert mean["real_time"] == pytest.approx((first + second) / 2)


def test_a_stop_inside_a_turn_is_told_from_those_between_turns(monkeypatch):
    monkeypatch.setenv("UNSOUND", "stopped")
    record, _ = sliced_trial(workload=UNSOUND, expect="invalid")
    assert_void(record, "stopped and continued")
    assert "slices" not in record

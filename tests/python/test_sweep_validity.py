"""What a sweep and its report make of suspended trials, faulty clocks and floods of output."""

import os
import signal
import time

import pytest
from synthetic import Synthetic, read_csv
from test_sweep_turns import study

from lfxlab.report.command import write_report
from lfxlab.running import process
from lfxlab.running.capture import cause_first
from lfxlab.sweep.trial import judged

WHOLE_AND_SLICED = pytest.mark.parametrize("workload", ["throughput", "steady"])


def steer(fake, name, runs):
    fake.bench.with_name(name).write_text(" ".join(map(str, runs)))


def statuses(command):
    return sorted(trial["status"] for trial in command.result().trials)


def repeats(command):
    return [each for trial in command.result().trials if (each := trial.get("repeated_because"))]


@pytest.mark.parametrize("slice_ns", [0, 1_000_000])
def test_a_real_trial_that_was_suspended_runs_again(lfx, build, slice_ns):
    plugin = str(build / "tests/bench/unsound_workload.so")
    lfx.write(study("linked", workload=plugin, seconds=0.016, warmup=0, slice_ns=slice_ns))
    (lfx.folder / "once").touch()
    lfx.sweep(env={**os.environ, "UNSOUND": "stopped", "ONCE": "once"})
    assert statuses(lfx) == ["ok"] * 2 and len(repeats(lfx)) == (2 if slice_ns else 1)


@WHOLE_AND_SLICED
def test_a_trial_that_is_invalid_twice_is_stored_so_and_made_up_later(fake, workload):
    fake.write(study("linked", workload=workload))
    steer(fake, "invalid-at", range(1, 5))
    assert "the same command makes them up" in fake.sweep(status=1).stderr
    assert statuses(fake) == ["invalid"] * 2 and repeats(fake) == ["it dozed"] * 2
    fake.sweep()
    assert statuses(fake) == ["invalid", "invalid", "ok", "ok"]


def test_running_a_set_again_hides_no_crash(fake):
    fake.write(study("crash-later"))
    steer(fake, "invalid-at", range(1, 4))
    fake.sweep(status=1)
    assert statuses(fake) == ["crashed", "ok", "ok"] and len(fake.runs()) == 5


@WHOLE_AND_SLICED
def test_a_suspended_sweep_runs_its_trial_again(fake, workload):
    fake.write(study("linked", workload=workload))
    steer(fake, "suspend-at", [1])
    with fake.start_sweep() as sweep:
        try:
            os.waitid(os.P_PID, sweep.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            sweep.send_signal(signal.SIGCONT)
            sweep.communicate(timeout=120)
        finally:
            sweep.kill()
    assert statuses(fake) == ["ok"] * 2
    assert set(repeats(fake)) == {"the sweep was suspended during the trial"}


def test_a_pause_that_sends_no_signal_is_no_timeout(monkeypatch):
    """In a frozen container, the clock leaps and the watchdog's alarm is overdue."""
    with process.started(["cat"], 1000, piped=True, recorded=False) as child:
        with child.watched():
            later = time.monotonic() + 10**6
            monkeypatch.setattr(time, "monotonic", lambda: later)
            signal.raise_signal(signal.SIGALRM)
        child.process.stdin.close()
        assert child.finish().status == 0


def test_a_trial_that_stays_stopped_is_no_timeout():
    with process.started(["sh", "-c", "kill -STOP $$"], 0.05, recorded=False) as child:
        os.waitid(os.P_PID, child.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert judged(child.finish())["status"] == "invalid"


def test_an_invalid_calibration_is_not_among_the_samples(fake):
    fake.write(study("linked", workload="throughput", task_ns=5))
    steer(fake, "invalid-at", [1])
    fake.sweep()
    assert fake.result().manifest["work_rate"] == 5  # the median of runs 2 to 8


@WHOLE_AND_SLICED
def test_a_probe_whose_clock_stands_still_makes_its_trials_invalid(fake, workload):
    fake.write(study("linked", workload=workload))
    fake.bench.with_name("coarse").touch()
    assert "the probe's clock" in fake.sweep(status=1).stderr
    assert statuses(fake) == ["invalid"] * 2


def test_a_flood_of_output_is_not_kept_and_does_not_bury_the_cause(fake):
    fake.write(study("flood", workload="throughput"))
    fake.sweep(status=1)
    (trial,) = (each for each in fake.result().trials if each["executor"] == "flood")
    assert trial["reason"].splitlines()[0].endswith(": stderr is a file of 0 bytes")
    assert len(trial["reason"]) < 2200 and trial["printed_bytes"] > 300 * 2**20


def test_a_record_beyond_any_real_one_is_refused(build, monkeypatch):
    monkeypatch.setenv("UNSOUND", "verbose")
    plugin = f"--workload={build / 'tests/bench/unsound_workload.so'}"
    outcome = process.run_bench([str(build / "bench/lfx-bench"), plugin, "--seconds=0.01"], 120)
    assert outcome.answer is None and "over 4 MiB" in outcome.ending()


@pytest.mark.parametrize(
    "printed, cause",
    [
        ("hello\ngoodbye", "goodbye"),
        ("hellolfx-bench: no such queue\nunloading", "lfx-bench: no such queue"),
        ("#0\nSUMMARY: AddressSanitizer: SEGV\n==1==ABORTING", "SUMMARY: AddressSanitizer: SEGV"),
        ("#\n#  SIGSEGV (0xb) at pc=0\n#", "SIGSEGV (0xb) at pc=0"),
    ],
)
def test_the_likely_cause_comes_first(printed, cause):
    assert cause_first(printed).splitlines()[0] == cause


def report(result, path):
    write_report(result.write(path))
    summary = {row["executor"]: row for row in read_csv(path / "summary.csv")}
    return summary, read_csv(path / "tables/fitness.csv")[0]["reasons"]


def test_a_report_leaves_invalid_trials_out_and_says_what_is_doubtful(tmp_path):
    rates = {"linked": 1e6, "ring": 2e6}
    result = Synthetic().experiment("throughput", rates, lambda name, _: rates[name]).run(10)
    cells = result.manifest["cells"]
    ring = [trial for trial in result.trials if cells[trial["cell"]]["executor"] == "ring"]
    ring[0].update(status="invalid", reason="it dozed", metrics={})
    ring[1]["repeated_because"] = "it napped"
    ring[2]["metrics"]["window_s"] = 5
    ring[3]["printed_bytes"] = 10**6
    summary, reasons = report(result, tmp_path)
    assert [summary["ring"][key] for key in ("trials", "failed", "verdict")] == ["9", "0", "better"]
    for text in ("out: 1 of 30 trials (it dozed)", "(it napped)", "far too long", "printed over"):
        assert text in reasons
    assert "1 were left out" in (tmp_path / "methods.md").read_text()


def test_cells_in_which_nothing_finished_are_not_called_equivalent(tmp_path):
    nothing = {"tasks_per_s": 0, "completed": 0}
    result = Synthetic().experiment("throughput", ["linked", "ring"], lambda *_: nothing).run(10)
    summary, reasons = report(result, tmp_path)
    assert summary["ring"]["ratio"] == "" and "No task finished" in reasons

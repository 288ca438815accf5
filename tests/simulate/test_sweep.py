"""`lfx sweep --simulate`, as a user meets it. No test expects a figure of the model."""

import json
import os
import re
import runpy
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import LFX, ROOT, with_simulator

TIMEOUT_S = 120

pytestmark = with_simulator()

MACHINE = """
name = "box"
packages = 2
dies_per_package = 1
cores_per_die = 3
threads_per_core = 2
latency_ns = { same_core = 10, same_die = 30, other_package = 120 }
"""
SIMULATED = ["--simulate", "box.toml", "--effort", "0.01"]
SMALL = """
repetitions = 1
seconds = 0.01
warmup = 0.002
workload = "queue"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.delenv("LFX_CHECK_SECONDS", raising=False)
    Path("box.toml").write_text(MACHINE)


def lfx(*words, status=0):
    done = subprocess.run([LFX, *words], capture_output=True, text=True, timeout=TIMEOUT_S)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def sweep(*words, out="out", file="study.toml", status=0):
    return lfx("sweep", file, "--out", out, "--no-report", *words, status=status).stderr


def manifest(out="out"):
    return json.loads(Path(out, "manifest.json").read_text())


def stored(out="out"):
    return Path(out, "trials.jsonl").read_bytes()


def trials(out="out"):
    return [json.loads(line) for line in stored(out).splitlines()]


def test_everything_follows_the_simulated_machine_and_says_so():
    Path("study.toml").write_text(
        """
        repetitions = 1
        [[experiment]]
        name = "counts"
        workload = "queue"
        workers = ["packages", "cores", "cpus"]
        pin = "cores"
        [[experiment]]
        name = "placed"
        sockets = "cross"
        workers = [2, 7]
        executor = ["default", "jdk-linked"]
        [[experiment]]
        name = "loaded"
        workload = "openloop"
        task_ns = 1000
        load = 0.5
        """
    )
    said = sweep(*SIMULATED)
    assert "simulated on box with 1 seed" in said and "0/8 simulated trials" in said
    assert "disturbed" not in said
    written = manifest()
    assert written["format_version"] == 3 and written["simulated"]["effort"] == 0.01
    assert written["simulated"]["error"].keys() == {"queue", "pool"}
    assert written["work_rate"] is None and "checks" not in written
    assert "transfers_per_item" in written["catalog"]["metrics"]

    done = {}
    for trial in trials():
        assert trial["simulated"]["machine"] == written["simulated"]["machine"]
        assert not trial.keys() & {"time", "wall_s", "probe", "disturbed", "printed_bytes"}
        assert not (trial["host"] or trial["control"]) and trial["set"] is None
        done[trial["experiment"], trial["executor"], trial["params"]["workers"]] = trial
    assert {key for key, trial in done.items() if trial["status"] == "ok"} == {
        *(("counts", "default", workers) for workers in (2, 6, 12)),
        ("placed", "default", 2),
        ("loaded", "default", 1),
    }
    assert "too few CPUs" in done["placed", "default", 7]["reason"]
    assert done["placed", "jdk-linked", 2]["status"] == "unsupported"
    assert sorted(done["placed", "default", 2]["cpus"]["workers"]) == ["3", "4"]
    (saturation,) = written["rates"].values()
    assert done["loaded", "default", 1]["params"]["rate"] == round(saturation["tasks_per_s"] / 2)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_bytes_depend_neither_on_jobs_nor_on_an_interruption(stop):
    # A shell that starts the tests in the background has them ignore SIGINT, which is inherited.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    Path("study.toml").write_text(SMALL + "workers = [1, 12]")
    endless = [LFX, "sweep", "study.toml", "--out=out", "--set=repetitions=10000", "--jobs=3"]
    with subprocess.Popen([*endless, *SIMULATED], stderr=subprocess.PIPE, text=True) as running:
        try:
            assert any(line.startswith("round 1:") for line in running.stderr)
            running.send_signal(stop)
            running.communicate(timeout=TIMEOUT_S)
        finally:
            running.kill()
    assert running.returncode == (130 if stop == signal.SIGINT else -stop)

    rounds = stored().count(b"\n") // 2 + 1
    sweep(*SIMULATED, f"--set=repetitions={rounds}", "--jobs=2")
    sweep(*SIMULATED, f"--set=repetitions={rounds}", "--jobs=1", out="straight")
    assert stored() == stored("straight")
    assert [trial["status"] for trial in trials()] == ["ok"] * 2 * rounds
    assert len({trial["params"]["seed"] for trial in trials()}) == rounds


def test_repetitions_are_few_unless_the_command_asks():
    Path("study.toml").write_text('workload = "queue"\nrepetitions = 30\nprecision = 0.01')
    planned = lfx("sweep", "study.toml", "--dry-run", *SIMULATED).stdout
    assert "with 6 seeds: 1 cell, 6 trials" in planned and "precision" not in planned
    asked = lfx("sweep", "study.toml", "--dry-run", "--set=repetitions=9", *SIMULATED).stdout
    assert "9 trials" in asked


def test_a_directory_refuses_another_kind_machine_effort_or_model():
    Path("study.toml").write_text(SMALL + "check_seconds = 0")
    sweep(*SIMULATED)
    sweep(out="real")
    before = stored(), stored("real")
    assert "holds measured trials" in sweep(*SIMULATED, out="real", status=2)
    assert "simulated" not in manifest("real") and not Path("real/machine.toml").exists()
    assert "holds trials simulated on 'box'" in sweep(status=2)
    assert "'box', and not 'graviton3'" in sweep(*SIMULATED, "--simulate=graviton3", status=2)
    assert "effort was 0.01 and is now 0.02" in sweep(*SIMULATED, "--effort=0.02", status=2)
    Path("slower.toml").write_text(MACHINE.replace("120", "121"))
    assert "file has changed" in sweep(*SIMULATED, "--simulate=slower.toml", status=2)
    earlier = manifest()
    earlier["simulated"]["model"] = 0
    Path("out/manifest.json").write_text(json.dumps(earlier))
    assert "model was 0" in sweep(*SIMULATED, status=2)
    assert (stored(), stored("real")) == before

    Path("machine.toml").write_text("# the user's own\n" + MACHINE)
    assert "has machine.toml but no" in sweep(*SIMULATED, out=".", status=2)


def test_a_directory_with_plug_ins_replays_without_their_files_or_the_machines():
    shutil.copy(ROOT / "examples/my_queue.c", "mine.c")
    lfx("compile", "mine.c", "-o", "other.so")
    Path("study.toml").write_text(SMALL + 'executor = ["./mine.c", "./other.so"]')
    sweep(*SIMULATED)
    done = {trial["executor"]: trial for trial in trials()}
    assert done["other"]["status"] == "unsupported"
    assert any(row["place"].startswith("mine.c:") for row in done["mine"]["explanation"]["places"])
    assert os.getcwd().encode() not in stored()

    for name in ("mine.c", "other.so", "box.toml", "study.toml"):
        os.unlink(name)
    sweep(file="out", out="again")
    assert stored("again") == stored()
    copy = Path("out/machine.toml")
    copy.write_text(copy.read_text().replace("120", "121"))
    assert "no longer the machine" in sweep(file="out", out="edited", status=2)


def test_simulate_like_keeps_the_counts_rates_and_sources_that_were_measured(monkeypatch):
    shutil.copy(ROOT / "examples/my_queue.c", "mine.c")
    Path("study.toml").write_text(
        SMALL.replace("queue", "openloop")
        + 'check_seconds = 0\nexecutor = "./mine.c"\nworkers = "2*cpus"\nload = 0.25'
    )
    sweep("--cpus", str(min(os.sched_getaffinity(0))), out="real")
    os.unlink("mine.c")

    monkeypatch.syspath_prepend(ROOT / "python")
    from lfxlab.simulate import machines
    from lfxlab.sweep.like import simulate_like

    tools = runpy.run_path(str(LFX))["tools"]
    box = machines.load(tools, "box.toml", Path.cwd())
    assert simulate_like(tools, Path("real"), box, Path("out"), effort=0.01) == 0

    ((key, real),) = [each for each in manifest("real")["cells"].items() if each[1]["baseline"]]
    assert manifest()["cells"].keys() == {key}
    assert manifest()["cells"][key]["plugin"] == real["plugin"]
    asked = {(t["status"], t["params"]["workers"], t["params"]["rate"]) for t in trials()}
    assert asked == {("ok", 2, real["params"]["rate"])}
    sweep(file="out", out="again")
    assert stored("again") == stored()


def test_the_scaling_study_reaches_128_cores_with_ten_queues_in_time():
    planned = lfx("sweep", "many-cores", "--simulate=hypothetical-128", "--jobs=1", "--dry-run")
    assert len(re.findall(r"workers=128 ", planned.stdout)) == 10
    assert "unsupported" not in planned.stdout and not planned.stderr
    minutes = re.search(r"to run, about (\d+) min", planned.stdout)
    assert int(minutes[1]) / 2 < 15

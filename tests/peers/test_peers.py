"""The peers of bench/peers/adapters/, and oneTBB's forks. No test asserts a speed."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from driver import BUILD, BUILD_INFO, CPUS, PEERS, PROGRAM, bench, busy_trial, records
from driver import sliced_trial, strict_json, trial

ROOT = Path(__file__).resolve().parents[2]
FOLDER = BUILD / "bench/peers/adapters"
NAMES = ["asio", "openmp", "openmp-llvm", "rayon", "taskflow"]
BUILT = [name for name in NAMES if (FOLDER / f"{name}.so").exists()]
OPENMP = [name for name in BUILT if name.startswith("openmp")]
FORKS = [(name, "") for name in BUILT if name != "asio"]
FORKS += [(name, "join=taskgroup") for name in OPENMP]
FORKS += [("tbb", f"fork={idiom}") for idiom in ("group", "invoke") if "tbb" in PEERS]
PROGRAMS = [{"workload": "fib", "n": 15}, {"workload": "nqueens", "n": 7}]

needs_rayon = pytest.mark.skipif("rayon" not in BUILT, reason="built without Rayon")


def flags_for(option):
    return [f"--option={option}"] if option else []


def described(plugin, env=None):
    return strict_json(bench("--list", executor=plugin, env=env).stdout)["peers"][-1]


@pytest.fixture
def alone(tmp_path):
    """Runs a copy of lfx-bench that has no adapter beside it."""
    copy = shutil.copy(PROGRAM, tmp_path)
    env = {**os.environ, "LD_LIBRARY_PATH": str(BUILD)}
    return lambda *flags: subprocess.run(
        [copy, *flags], capture_output=True, text=True, env=env, timeout=60
    ).stdout


@pytest.mark.skipif(not os.environ.get("LFX_EVERY_ADAPTER"), reason="they are optional")
def test_every_peer_that_debian_has_was_built():
    # Meson itself insists on Taskflow, once -Dtaskflow says where it is.
    assert set(NAMES) - set(BUILT) <= {"taskflow"}


@pytest.mark.parametrize("name", NAMES)
def test_a_missing_peer_says_what_it_lacks(name, alone):
    (entry,) = [peer for peer in strict_json(alone("--list"))["peers"] if peer["name"] == name]
    record = strict_json(alone("--dry-run", "--executor", name))
    assert not entry["available"] and record["status"] == "unsupported"
    assert f"needs {entry['package']}: run scripts/build-adapters" in record["reason"]


@pytest.mark.parametrize("name", BUILT)
def test_an_outline_agrees_with_its_plug_in(name, alone):
    (outline,) = [peer for peer in strict_json(alone("--list"))["peers"] if peer["name"] == name]
    loaded = described(FOLDER / f"{name}.so")
    assert re.search(r"\d+\.\d+\.\d+", loaded["library_version"])
    for key in ("summary", "method", "order", "progress", "package", "options", "ignores"):
        assert outline[key] == loaded[key]


@pytest.mark.skipif(not BUILT, reason="none was built")
def test_a_sweep_records_each_library_and_hashes_its_adapter(tmp_path):
    (tmp_path / "all.toml").write_text(
        f'workload = "throughput"\nexecutor = {BUILT}\nrepetitions = 1\nseconds = 0.02\n'
    )
    command = [BUILD / "scripts/lfx", "sweep", "all.toml", "--out", "out", "--no-report"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=200)
    manifest = strict_json((tmp_path / "out/manifest.json").read_text())
    peers = {peer["name"]: peer for peer in manifest["catalog"]["peers"]}
    for name in BUILT:
        assert f"adapter:{name}" in manifest["hashes"]
        libraries = manifest["build"]["libraries"]
        assert libraries[peers[name]["library"]] == peers[name]["library_version"]


def test_a_damaged_adapter_is_named(alone, tmp_path):
    (tmp_path / "peers/adapters").mkdir(parents=True)
    (tmp_path / "peers/adapters/asio.so").write_text("not a library")
    assert "cannot load plug-in" in strict_json(alone("--dry-run", "--executor", "asio"))["reason"]


@pytest.mark.parametrize("name", BUILT)
@pytest.mark.parametrize("workload", ["throughput", "roundtrip", "openloop", "spawn", "stall"])
def test_the_pool_workloads_run_and_repeat(name, workload):
    env = {"MALLOC_PERTURB_": "201"}  # so that a second pool trips over what the first has freed
    cell = {"workload": workload, "executor": name, "workers": 3}
    found = records("--benchmark_repetitions=2", env=env, **cell)
    assert [record["reason"] for record in found] == [None, None]


@pytest.mark.skipif("rayon" not in BUILT, reason="rayon is not built")
@pytest.mark.parametrize("cutoff", [0, 4])
@pytest.mark.parametrize("workload, n", [("fib", 16), ("nqueens", 8)])
def test_rayons_own_versions_give_the_answers(workload, n, cutoff):
    [record] = records(workload=workload, executor="rayon", fork="own", n=n, cutoff=cutoff)
    assert record["status"] == "ok"


@pytest.mark.parametrize("name", BUILT)
def test_a_peer_takes_turns(name):
    _, stops = sliced_trial(workload="roundtrip", executor=name)
    assert stops > 1


@pytest.mark.parametrize("name", BUILT)
@pytest.mark.parametrize("workers", [1, 2])
def test_a_backlog_runs_nothing_in_its_submitter(name, workers):
    # OpenMP would run a chain's next step in place, and so on until the stack ended.
    busy_trial(workload="spawn", executor=name, workers=workers, chains=4096)
    busy_trial(executor=name, workers=workers, producers=2, batch=64, task_ns=1000)


@pytest.mark.parametrize("name, option", FORKS)
@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program["workload"])
def test_forks_give_the_right_answer(name, option, workers, program):
    record = trial(*flags_for(option), executor=name, workers=workers, **program)
    assert record["params"]["fork"] == "join" and record["metrics"]["runs"] > 0


@pytest.mark.parametrize("name, option", FORKS)
def test_a_fork_is_parallel_and_has_room_to_nest(name, option):
    probe = str(BUILD / "tests/peers/fork_probe.so")
    assert trial(*flags_for(option), executor=name, workload=probe)["metrics"]["children"] == 2


@pytest.mark.skipif(BUILD_INFO["sanitizer"] != "none", reason="a sanitizer's frames are larger")
@pytest.mark.parametrize("name", [name for name, option in FORKS if option in ("", "fork=group")])
def test_a_deep_tree_fits_the_stack(name):
    trial(workload="uts", tree="T3", warmup=0, executor=name, workers=2)


@pytest.mark.skipif(BUILD_INFO["sanitizer"] != "none", reason="a sanitizer keeps freed memory")
@pytest.mark.parametrize("name", OPENMP)
def test_a_chain_does_not_keep_its_past(name):
    metrics = busy_trial(
        lambda metrics: metrics["completed"] > 400_000, workload="spawn", executor=name, chains=2
    )["metrics"]
    assert metrics["peak_rss_bytes"] < 64 << 20


@pytest.mark.parametrize("name", OPENMP)
def test_openmps_variables_are_recorded_or_refused(name):
    env = {"OMP_WAIT_POLICY": "passive", "OMP_NUM_THREADS": "1", "OMP_DYNAMIC": "true"}
    flags = trial(executor=name, workers=3, env=env)["runtime_flags"].split()
    assert "OMP_WAIT_POLICY=passive" in flags and "OMP_NUM_THREADS=1" not in flags
    for variable, value in [("OMP_PROC_BIND", "true"), ("OMP_THREAD_LIMIT", "2")]:
        record = trial(executor=name, workers=2, env={variable: value}, expect="failed")
        assert variable in record["reason"]


@pytest.mark.skipif("openmp-llvm" not in BUILT, reason="built without libomp")
def test_the_runtime_in_use_is_named_with_its_build():
    version = described(FOLDER / "openmp-llvm.so")["library_version"]
    assert re.fullmatch(r"libomp\S* \(build ([0-9a-f]{12}|unknown)\), clang [\d.]+", version)


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_openmps_variables_reach_no_other_executor():
    # A runtime that was merely loaded would pin the process, and print its settings.
    env = {"OMP_PROC_BIND": "true", "OMP_DISPLAY_ENV": "true"}
    assert trial(executor="mutex", env=env)["cpus"] == trial(executor="mutex")["cpus"]
    assert "OPENMP" not in bench(executor="mutex", seconds=0.01, env=env).stderr


@needs_rayon
def test_the_rust_example_builds_as_the_manual_says(tmp_path):
    crate = shutil.copytree(ROOT / "bench/peers/adapters/rayon", tmp_path / "rayon")
    subprocess.run(["cargo", "build", "--release"], cwd=crate, check=True, timeout=200)
    trial(executor=crate / "target/release/liblfx_rayon.so", **PROGRAMS[0])

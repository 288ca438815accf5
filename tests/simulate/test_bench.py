"""`lfx bench --simulate`, as a user meets it. No test expects a figure of the model."""

import ctypes
import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD, ENGINE, LFX, ROOT, with_simulator

SOURCE = (ROOT / "tests/simulate/data/spsc.c").read_text()
TIMEOUT_S = 90

pytestmark = with_simulator()

QUICK = ["--simulate", "ryzen-5950x", "--effort", "0.02"]
SPLIT = ["--workload=queue", "--pattern=split", "--producers=1", "--workers=1", "--capacity=1024"]
RING = [*SPLIT, "--pin=spread", "--executor", "./q.c"]


def place_of(words):
    return f"q.c:{next(n for n, line in enumerate(SOURCE.splitlines(), 1) if words in line)}"


@pytest.fixture(autouse=True)
def folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    Path("q.c").write_text(SOURCE)


def bench(*words, status=0):
    done = subprocess.run([LFX, "bench", *words], capture_output=True, text=True, timeout=TIMEOUT_S)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def simulate(*words, status=0):
    """What it printed, and its records."""
    Path("records").unlink(missing_ok=True)
    done = bench(*QUICK, "--record", "records", *words, status=status)
    text = Path("records").read_text()
    assert not re.search(r"\{(code|data|symbol):|lfx/plugins", text + done.stdout + done.stderr)
    return done, [json.loads(line) for line in text.splitlines()]


def test_figures_are_labelled_and_the_explanation_adds_up():
    done, (record,) = simulate("--workload", "queue", "--executor", "ring", "--workers", "4")
    error = record["simulated"]["error"]
    shown = " ".join(done.stdout.split())
    assert shown.startswith("SIMULATED on ryzen-5950x") and "Simulated window: " in shown
    assert f"{error['median']:.3g} at the median and {error['p90']:.3g} at the 90th" in shown
    assert record["simulated"]["validated"] and "not validated" not in shown
    explanation = record["explanation"]
    assert record["metrics"]["failed_cas_per_item"] == explanation["per_item"]["failed_cas"] > 0
    for rows in (explanation["places"], explanation["lines"]):
        share = sum(row["failed_cas"] for row in rows) / explanation["per_item"]["failed_cas"]
        assert 0.9 < share < 1.01
    places = [row["place"] for row in explanation["places"]]
    assert len(set(places)) == len(places) and places[0] in shown


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_false_sharing_is_named_until_the_indexes_are_padded(compiler, monkeypatch):
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    monkeypatch.setenv("CC", compiler)
    origin = place_of("aligned_alloc")

    def falsely_shared(record):
        lines = record["explanation"]["lines"]
        return [row for row in lines if row["origin"] == origin and row["false_sharing"]]

    done, (shared,) = simulate(*RING)
    (line,) = falsely_shared(shared)
    pair = line["false_sharing"]
    assert line["name"] == f"bytes 128-191 of the 256 allocated at {origin}"
    assert pair["byte"] != pair["other_byte"] and max(pair["byte"], pair["other_byte"]) < 32
    words = f"False sharing in {line['name']}: {pair['place']} uses byte {128 + pair['byte']} "
    assert words in " ".join(done.stdout.split()) and pair["other_place"].startswith("q.c:")
    assert shared["executor"] == shared["sources"]["executor"]["name"] == "./q.c"
    assert shared["sources"]["executor"]["files"] == {"q.c": {"text": SOURCE}}

    # A trace may remain, since an index shares its line with its owner's copy of the other.
    done, (padded,) = simulate(*RING, "--", "-DPADDED")
    left = sum(row["false_transfers"] for row in falsely_shared(padded))
    assert left < line["false_transfers"] / 100
    assert not re.search(rf"False sharing in [^:]* at {origin}:", " ".join(done.stdout.split()))


def test_variables_are_named_and_an_arrays_lines_share_a_row():
    done, (record,) = simulate(*RING, "--", "-DSTATIC")
    lines = record["explanation"]["lines"]
    (slots,) = (row for row in lines if row["origin"] == "the_slots")
    assert slots["name"] == "variable the_slots" and slots["count"] == slots["size"] // 64
    (indexes,) = (row for row in lines if row["origin"] == "the_ring" and row["false_sharing"])
    assert indexes["name"] == "bytes 128-191 of the 256 in variable the_ring"
    pair = indexes["false_sharing"]
    for side in ("", "other_"):
        assert pair[f"{side}variable"] == f"the_ring+{128 + pair[f'{side}byte']}"
    assert f"{pair['place']} uses {pair['variable']} and " in " ".join(done.stdout.split())
    total = record["explanation"]["per_item"]["transfers"]
    assert sum(row["transfers"] for row in lines) == pytest.approx(total, rel=0.01)


def test_another_optimization_level_is_warned_of_and_changes_nothing():
    warned, (unoptimized,) = simulate(*RING, "--", "-O2", "-O0")
    silent, (optimized,) = simulate(*RING, "--", "-O0", "-O2")
    assert "./q.c is simulated at -O2, not -O0" in warned.stderr
    assert "is simulated at" not in silent.stderr
    assert unoptimized["metrics"] == optimized["metrics"]


def test_the_same_seed_gives_the_same_bytes_from_any_folder_and_cache(tmp_path, monkeypatch):
    def output():
        return simulate(*RING)[0].stdout, Path("records").read_text()

    cold, warm = output(), output()
    (elsewhere := tmp_path / "a much longer name of a folder").mkdir()
    shutil.copy("q.c", elsewhere)
    monkeypatch.chdir(elsewhere)
    monkeypatch.setenv("XDG_CACHE_HOME", str(elsewhere / "cache"))
    assert cold == warm == output()


def test_repetitions_are_seeds_that_follow_each_other():
    done, records = simulate("--seed=7", "--benchmark_repetitions=3", "--benchmark_format=json")
    assert [record["params"]["seed"] for record in records] == [7, 8, 9]
    assert simulate("--seed=8")[1] == records[1:2]
    assert records[0]["metrics"] != records[1]["metrics"]
    rows = json.loads(done.stdout)["benchmarks"]
    assert all(row["name"].startswith("simulated:ryzen-5950x/throughput/default") for row in rows)
    rates = [record["metrics"]["tasks_per_s"] for record in records]
    assert [1e9 / row["real_time"] for row in rows] == pytest.approx(rates)


def test_an_adapter_is_charged_at_its_librarys_lines_and_not_inside_atomic():
    _, (record,) = simulate("--workload=queue", "--executor=atomic-queue", "--capacity=1024")
    if not (BUILD / "queues/adapters/atomic-queue.so").exists():
        assert record["status"] == "unsupported" and "libatomic-queue-dev" in record["reason"]
        return
    assert record["executor"] == "atomic-queue" and "sources" not in record
    files = {row["place"].partition(":")[0] for row in record["explanation"]["places"]}
    assert "atomic_queue.h" in files and not files & {"atomic", "atomic_base.h"}


def test_a_workload_and_an_executor_may_both_be_source():
    for name in ("my_workload.c", "my_executor.c"):
        shutil.copy(ROOT / "examples" / name, name)
    done, (record,) = simulate("--workl", "my_workload.c", "--e=my_executor.c", "--span", "1")
    assert (record["workload"], record["executor"]) == ("primes", "my_executor.c")
    assert record["params"]["span"] == 1 and set(record["sources"]) == {"workload", "executor"}
    assert "primes_per_s" in done.stdout and "not validated" in " ".join(done.stdout.split())
    assert record["simulated"]["validated"] is False


def test_what_the_simulator_cannot_see_into_is_unsupported():
    done, (record,) = simulate(*RING, "--", "-DASSEMBLY")
    assert record["status"] == "unsupported" and record["executor"] == "./q.c"
    assert f"{place_of('lock incq')}: a locked instruction" in record["reason"]
    assert "LFX_SIMULATED" in done.stderr and "explor" not in done.stderr.lower()
    assert record["metrics"]["transfers_per_item"] is None and "explanation" not in record

    subprocess.run([LFX, "compile", "q.c", "-o", "q.so"], check=True, timeout=TIMEOUT_S)
    for cell in ([*SPLIT, "--executor", "./q.so"], ["--executor", "jdk-linked"]):
        done, (record,) = simulate(*cell)
        assert (record["status"], record["executor"]) == ("unsupported", cell[-1])
        assert record["reason"] in done.stderr and "simulated" in record


def test_each_spelling_of_pause_takes_its_time():
    def rate(instruction):
        _, (record,) = simulate(*RING, "--", "-DPADDED", f'-DINSTRUCTION="{instruction}"')
        return record["metrics"]["items_per_s"]

    (paused,) = set(map(rate, ["pause", "rep; nop", "rep nop", ".byte 0xf3, 0x90"]))
    assert paused < rate("nop")


@pytest.mark.parametrize("fault, line", [("crash", "volatile size_t"), ("livelock", "SIZE_MAX")])
def test_a_broken_queue_fails_at_its_line(fault, line):
    done, (record,) = simulate(*RING, "--", f"-D{fault.upper()}", status=1)
    assert record["status"] == "failed" and record["reason"] in done.stderr
    assert record["reason"].startswith(fault) and f"at {place_of(line)}" in record["reason"]


def test_a_file_with_the_name_of_one_of_lfxs_is_told_apart_without_a_path():
    shutil.copy(ROOT / "examples/my_queue.c", "support.c")
    _, (record,) = simulate("--workload=roundtrip", "--executor=support.c")
    assert any(row["place"].startswith("support.c:") for row in record["explanation"]["places"])
    assert "at harness/support.c:" in json.dumps(record["explanation"])


def test_an_engine_that_was_not_built_is_named_with_the_command_that_builds_it(tmp_path):
    sys.path.insert(0, str(ROOT / "python"))
    from lfxlab.errors import UsageError
    from lfxlab.explore.subject import explorer_of
    from lfxlab.simulate.plugins import Plugins
    from lfxlab.tools import Explorer, Tools

    explorer = Explorer(tmp_path / "lfx-explore", ROOT / "machine", Path())
    tools = Tools(Path(), Path(), Path(), explorer=explorer, simulator=tmp_path / "lfx-simulate")
    for use, engine in (explorer_of, "lfx-explore"), (Plugins, "lfx-simulate"):
        with pytest.raises(UsageError, match=f"{engine} has not been built: run `ninja"):
            use(tools)


def test_a_livelock_that_outlasts_its_cpu_time_is_a_timeout():
    sys.path.insert(0, str(ROOT / "python"))
    from lfxlab.simulate import machines
    from lfxlab.simulate.engine import Simulator
    from lfxlab.tools import Explorer, Tools

    tools = Tools(
        *(BUILD / "bench/lfx-bench", Path(), Path(), ROOT / "include"),
        explorer=Explorer(Path(), ROOT / "machine", Path()),
        simulator=ENGINE,
        machines=ROOT / "machines",
    )
    machine = machines.load(tools, "ryzen-5950x", Path.cwd())
    simulator = Simulator(tools, machine, 10, timeout_s=1)
    library = simulator.plugin("q.c", ["-DLIVELOCK"], Path.cwd())
    record = simulator.run([*SPLIT, "--executor", library])
    assert record["status"] == "timeout" and "after 1 s of CPU time" in record["reason"]
    assert (record["executor"], record["params"]["capacity"]) == ("q.c", 1024)


def with_engine(trial):
    """The lfx command, with a line of shell in place of the engine's trials."""
    script = f'#!/bin/sh\ncase "$*" in *--dry-run*|--constants) exec "{ENGINE}" "$@";; esac\n'
    Path("engine").write_text(script + trial)
    Path("engine").chmod(0o755)
    launcher = LFX.read_text().replace("Path(__file__)", f"Path({str(LFX)!r})")
    launcher = launcher.replace("../bench/simulate/lfx-simulate", os.path.abspath("engine"))
    Path("lfx").write_text(launcher)
    return [sys.executable, "lfx", "bench", *QUICK]


def test_a_build_without_the_simulator_says_so():
    command = with_engine("")
    Path("lfx").write_text(Path("lfx").read_text().replace('int("1")', 'int("0")'))
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert done.returncode == 2 and "this build of lfx has no simulator" in done.stderr


def test_an_engine_that_dies_leaves_a_record():
    command = [*with_engine("echo last words >&2; kill -SEGV $$"), "--record=records"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert done.returncode == 1 and "Segmentation fault: last words" in done.stderr
    assert json.loads(Path("records").read_text())["status"] == "crashed"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_engine_outlives_the_command(number):
    os.mkfifo("alive")
    words = ["env", "--default-signal=INT", *with_engine("exec 3>alive; sleep 600")]
    with subprocess.Popen(words) as command, open("alive") as alive:
        command.send_signal(number)
        assert command.wait(TIMEOUT_S) == (130 if number == signal.SIGINT else -number)
        assert select.select([alive], [], [], TIMEOUT_S)[0] and alive.read() == ""


@pytest.mark.parametrize("subcommand", ["bench", "sweep"])
def test_an_interrupt_that_another_thread_takes_still_ends_the_command(subcommand):
    os.mkfifo("alive")
    words = ["env", "--default-signal=INT", *with_engine("exec 3>alive; sleep 600")]
    if subcommand == "sweep":
        Path("s.toml").write_text('workload = "queue"\nexecutor = ["ring"]\n')
        words[words.index("bench") :] = ["sweep", "s.toml", "--out=out", *QUICK]
    with subprocess.Popen(words) as command, open("alive") as alive:
        try:
            _, oldest, *_ = os.listdir(f"/proc/{command.pid}/task")
            assert ctypes.CDLL(None).tgkill(command.pid, int(oldest), signal.SIGINT) == 0
            assert command.wait(TIMEOUT_S) == 130
        finally:
            command.kill()
        assert select.select([alive], [], [], TIMEOUT_S)[0] and alive.read() == ""


def test_a_dry_run_resolves_the_cell_on_the_simulated_machine():
    record = json.loads(bench(*QUICK, "--dry", "--workers=24", "--pin=compact").stdout)
    assert record["status"] == "ok" and not record["crowded"] and "metrics" not in record
    assert record["simulated"]["machine"]["cpus"] == 32
    assert bench(*QUICK, "--no-table").stdout == ""


@pytest.mark.parametrize(
    "words, cause",
    [
        (["--counters", "off"], "--counters means nothing in a simulation"),
        (["--take=1000000"], "--take-turns means nothing in a simulation"),
        (["--trace", "trace.json"], "--trace means nothing in a simulation"),
        (["--time-split"], "--time-split means nothing in a simulation"),
        (["--benchmark_min_time=1"], "which Google Benchmark does not run"),
        (["--benchmark_format=csv"], "must be console or json"),
        (["--benchmark_repetitions=0"], "from 1 to 1000"),
        (["--effort", "nan"], "--effort must be a number"),
        (["--workrs", "2"], "did you mean '--workers'"),
        (["--workers"], "--workers lacks its value"),
        (["--workers", "many"], "workers"),
        (["--record", "no/folder"], "cannot write to no/folder"),
        (["--benchmark_out=/dev/full"], "cannot write to /dev/full"),
        (["--", "-DX"], "are for a plug-in that is given as source"),
    ],
)
def test_bad_usage_names_its_cause(words, cause):
    done = bench(*QUICK, *words, status=2)
    assert cause in done.stderr and not done.stdout


def test_a_workloads_own_simulate_and_effort_are_still_measured():
    source = (ROOT / "examples/my_workload.c").read_text().replace('"span"', '"simulate"')
    row = '{"effort", "1", "Unused", LFX_PARAMETER_INT, .max = 9},'
    Path("w.c").write_text(source.replace('{.name = "producers"},', row))
    done = bench("--workload=w.c", "--simulate", "3", "--effort=4", "--dry-run")
    record = json.loads(done.stdout)
    assert "simulated" not in record
    assert (record["params"]["simulate"], record["params"]["effort"]) == (3, 4)


def test_help_and_lfx_bench_point_to_the_simulator():
    assert "--simulate MACHINE" in bench("--help").stdout
    assert "--effort X" in bench("--simulate", "--help").stdout
    command = [BUILD / "bench/lfx-bench", *QUICK]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert done.returncode == 2 and "run `lfx bench --simulate MACHINE" in done.stderr

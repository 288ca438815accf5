"""lfx-bench and lfx-check lose no output in silence, and spell it alike everywhere."""

import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from driver import BUILD, FAULTY, PROGRAM, strict_json

HERE = BUILD / "tests" / "bench"
BENCH = [PROGRAM, "--seconds=0.01", "--warmup=0"]
CHECKER = BUILD / "check" / "lfx-check"
CHECK = [CHECKER, "ring", "--case=capacity 1, one"]
AWKWARD = os.fsdecode(b'a \xff\n\x01"\xc3\xa9')
SPELLED = 'a \\xff\n\\x01"é'


def run(*command, env={}, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run(command, env={**os.environ, **env}, timeout=120, **options)


@pytest.mark.parametrize(
    "command, status",
    [
        (BENCH, 1),
        ([*BENCH, "--benchmark_format=json"], 1),
        ([*BENCH, "--benchmark_list_tests"], 1),
        *(([PROGRAM, flag], 1) for flag in ("--help", "--list", "--build-info", "--dry-run")),
        ([PROGRAM, f"--probe-machine={min(os.sched_getaffinity(0))}"], 1),
        (CHECK, 2),
        ([*CHECK, "--json"], 2),
        ([CHECKER, "--help"], 2),
    ],
)
def test_standard_output_on_a_full_disk_is_an_error(command, status):
    with open("/dev/full", "w") as full:
        done = run(*command, stdout=full, input=b"\n")
    assert done.returncode == status
    assert b"cannot write standard output: No space left on device" in done.stderr


@pytest.mark.parametrize("command", [BENCH, CHECK])
def test_a_closed_pipe_is_named_and_ends_the_program_as_usual(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = run(*command, stdout=writer)
    os.close(writer)
    assert done.returncode == -signal.SIGPIPE and b"standard output: Broken pipe" in done.stderr


@pytest.mark.parametrize("flag", ["--record", "--benchmark_out"])
def test_a_file_that_cannot_be_written_is_named_with_the_cause(flag, tmp_path):
    done = run(*BENCH, f"{flag}=/dev/full")
    assert done.returncode == 1 and b"cannot write /dev/full: No space" in done.stderr
    done = run(
        *BENCH, f"{flag}=cut", cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert done.returncode == 1 and b"cannot write cut: File too large" in done.stderr


def test_the_variable_for_a_file_is_checked_like_its_flag():
    assert run(*BENCH, env={"BENCHMARK_OUT": "/dev/full"}).returncode == 1


@pytest.mark.parametrize("form, start", [("csv", "name,iterations"), ("console", "Benchmark ")])
def test_the_file_has_the_format_that_was_asked_for(form, start):
    flags = ["--benchmark_out=/dev/stdout", f"--benchmark_out_format={form}"]
    printed = run(*BENCH, *flags, "--benchmark_format=json").stdout.decode()
    assert f"\n{start}" in printed and '"real_time"' in printed


@pytest.mark.parametrize("closed, status", [(1, 1), (2, 0)])
def test_a_record_does_not_take_the_place_of_a_closed_stream(closed, status, tmp_path):
    done = run(*BENCH, "--record=record", cwd=tmp_path, preexec_fn=lambda: os.close(closed))
    assert done.returncode == status
    assert strict_json((tmp_path / "record").read_text())["status"] == "ok"


def test_any_file_name_gives_valid_json(tmp_path):
    queue = shutil.copy(FAULTY, tmp_path / f"{AWKWARD}.so")
    (tmp_path / AWKWARD).write_text("text")
    (tmp_path / f"{AWKWARD}-bench").symlink_to(PROGRAM)
    files = [f"--file={AWKWARD}", f"--record={AWKWARD}.jsonl", f"--benchmark_out={AWKWARD}.json"]
    command = [f"./{AWKWARD}-bench", *BENCH[1:], "--workload=compress", f"--executor={queue}"]
    assert run(*command, *files, cwd=tmp_path).returncode == 0
    record = strict_json((tmp_path / f"{AWKWARD}.jsonl").read_bytes())
    assert record["params"]["file"] == SPELLED and record["executor"].endswith(f"{SPELLED}.so")
    table = strict_json((tmp_path / f"{AWKWARD}.json").read_bytes())
    assert SPELLED in table["benchmarks"][0]["name"]


def test_the_checker_reports_a_crash_under_any_file_name(tmp_path):
    queue = shutil.copy(HERE / "unruly_queue.so", tmp_path / f"{AWKWARD}.so")
    report = strict_json(run(CHECKER, queue, "--json", env={"UNRULY": "aborts"}).stdout)
    assert report["verdict"] == "fail" and report["queue"].endswith(f"{SPELLED}.so")


def test_the_checker_names_a_failed_attach():
    done = run(CHECKER, FAULTY, "--case=1, 6 interrupted", env={"MOST_THREADS": "2"})
    assert done.returncode == 1
    assert b"queue 'faulty': attach failed for thread id 2: invalid argument" in done.stdout


@pytest.fixture(scope="module")
def german(tmp_path_factory):
    """A locale with a decimal comma, which few machines have installed."""
    if not Path("/usr/share/i18n/locales/de_DE").exists():
        pytest.skip("needs the sources of locales")
    folder = tmp_path_factory.mktemp("locales")
    run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE", check=True)
    return {"LOCPATH": str(folder), "LC_ALL": "de_DE", "UNRULY": "locale"}


@pytest.mark.parametrize("form", ["json", "csv", "console"])
def test_a_plugin_that_sets_a_locale_changes_no_number(german, form):
    flags = [f"--executor={HERE / 'unruly_queue.so'}", f"--benchmark_format={form}"]
    done = run(*BENCH, *flags, "--task-ns=100", "--benchmark_repetitions=2", env=german)
    assert done.returncode == 0 and b"locale: de_DE" in done.stderr
    if form == "json":
        assert strict_json(done.stdout)["benchmarks"]
    assert not re.search(rb"=\d+,\d", done.stdout) and re.search(rb"\d\.\d", done.stdout)


def test_a_queue_that_sets_a_locale_changes_no_number_of_the_checker(german):
    flags = ["--case=capacity 10, histories", "--seconds=0.2"]
    done = run(CHECKER, HERE / "unruly_relaxed.so", *flags, env=german)
    assert not re.search(rb"\d,\d", done.stdout) and b"locale: de_DE" in done.stderr


@pytest.mark.parametrize("kind", ["queue", "workload", "executor"])
def test_what_a_plugin_prints_stays_out_of_the_results(kind):
    plugin = f"--{kind.replace('queue', 'executor')}={HERE / f'unruly_{kind}.so'}"
    for flag in ("--list", "--dry-run", "--benchmark_format=json"):
        done = run(*BENCH, plugin, flag, env={"UNRULY": "chatters"})
        assert strict_json(done.stdout) and done.stderr.count(b"loading") == 3

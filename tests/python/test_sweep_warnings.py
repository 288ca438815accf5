"""What a sweep says, before its first trial, that it will not be able to answer."""

import json

import pytest

from lfxlab import samples

SERVICE = ["sweep", "service", "--set", "executor=default", "--set", "wait=park"]


def test_a_service_sweep_with_too_few_samples_says_so_before_and_after(lfx):
    short = ["--set", "seconds=0.05", "--set", "warmup=0", "--set", "repetitions=1"]
    done = lfx.run(*SERVICE, *short, "--out", "out")
    assert (
        "warning: service: too few samples for a p99 in 1 cell: it takes 1,000, and a trial gets "
        "about 100. Set seconds to at least 0.57\n"
    ) in done.stderr.partition("round 0")[0]
    assert "too few samples for the p99 latency in 1 of 1 trial" in done.stdout
    assert "too few samples for the p99 latency" in (lfx.out / "report.html").read_text()


@pytest.mark.parametrize(
    "keys, expected",
    [
        ('rate = 999\narrivals = "even"', {"p99": "warning", "p99.9": "note"}),
        ('rate = 1000\narrivals = "even"', {"p99.9": "note"}),
        ("rate = 1100", {"p99": "warning", "p99.9": "note"}),  # some seeds draw under 1,000
        ("rate = 11_000", {}),
        ('workload = "wakeup"\ngap_ns = 2e6', {"p99": "note", "p99.9": "note"}),
    ],
)
def test_a_dry_run_names_each_percentile_that_is_out_of_reach(lfx, keys, expected):
    lfx.write(f'seconds = 1\nworkload = "openloop"\n[[experiment]]\n{keys}')
    lines = lfx.run("sweep", "study.toml", "--dry-run").stderr.splitlines()
    found = {line.split(" for a ")[1].split()[0]: line.split(":")[0] for line in lines}
    assert found == expected


@pytest.mark.parametrize("tasks, short", [(999, 1), (1000, 0)])
def test_lfx_bench_needs_as_many_samples_as_the_warning_says(lfx, tasks, short):
    load = ["--workload", "openloop", "--arrivals", "even", "--rate", 10 * tasks]
    lfx.run("bench", *load, "--seconds", 0.1, "--warmup", 0, "--record", "record")
    record = json.loads((lfx.folder / "record").read_text())
    assert record["metrics"]["offered"] == tasks and samples.needed("p99_ns") == 1000
    assert samples.too_few([record], "p99_ns") == short


def test_a_limit_without_a_rate_and_a_comma_in_a_number_are_pointed_out(fake):
    fake.write('p99_limit_ns = 1000\nworkload = "floor"\nrepetitions = 1')
    message = fake.sweep("--set", "seconds=1,5").stderr
    assert "p99_limit_ns will get no answer" in message
    assert "seconds=1,5 is read as two values" in message and "not a comma: 1.5" in message
    assert sorted(run["seconds"] for run in fake.runs() if "seconds" in run) == ["1", "5"]


def test_a_pasted_dash_in_a_flag_is_named(fake):
    assert "U+2013 EN DASH; type -" in fake.sweep("\u2013dry-run", status=2).stderr


def test_a_load_is_judged_once_it_has_its_rate(lfx):
    lfx.write('workload = "openloop"\nload = 1e-6\nseconds = 0.02\nwarmup = 0\nrepetitions = 1')
    assert "too few samples for a p99 in" in lfx.sweep().stderr.partition("round 0")[0]


def test_the_flags_of_a_simulation_are_refused_without_one(fake):
    fake.write('workload = "throughput"')
    assert "--jobs is for a simulation" in fake.sweep("--jobs", "2", status=2).stderr
    assert "--effort is for a simulation" in fake.sweep("--effort", "2", status=2).stderr
    (fake.folder / "pair.csv").write_text(",\n50,\n")
    assert "has no simulator" in fake.sweep("--simulate", "pair.csv", status=2).stderr
    assert not fake.out.exists()

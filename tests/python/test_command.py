"""The lfx command on the real tools."""

import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import ROOT, VERSION_1

SHIPPED = sorted(path.stem for path in (ROOT / "sweeps").glob("*.toml"))
MINUTES_ON_TWO_CPUS = {"quick": 2, "service": 10, "reference": 90}


def test_the_checkouts_launcher_finds_its_build_or_says_how_to_get_one(build, tmp_path):
    def version(directory):
        environment = {**os.environ, "LFX_BUILD": str(directory)}
        command = [ROOT / "scripts/lfx", "--version"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)

    assert version(build).stdout.startswith("lfx 0.")
    missing = version(tmp_path)
    assert missing.returncode == 2 and "meson setup" in missing.stderr


def test_a_mistyped_command_gets_the_nearest(lfx):
    assert "did you mean 'sweep'" in lfx.run("swep", status=2).stderr
    assert "--out DIR" in lfx.run("sweep", "quick", status=2).stderr


def test_list_names_everything_in_the_catalog(lfx):
    catalog = json.loads(lfx.run("list", "--json").stdout)
    first_words = {line.split(" ")[0] for line in lfx.run("list").stdout.splitlines()}
    for kind in ("queues", "peers", "workloads", "sweeps", "machines"):
        assert catalog[kind] and {entry["name"] for entry in catalog[kind]} <= first_words


def test_bench_and_check_get_their_arguments_and_give_their_status(lfx):
    record = json.loads(lfx.run("bench", "--workers", "3", "--dry-run").stdout)
    assert record["params"]["workers"] == 3
    assert "no-such-queue" in lfx.run("bench", "--executor", "no-such-queue", status=2).stderr
    assert "no-such-queue" in lfx.run("check", "no-such-queue", status=2).stderr


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_sweep_is_valid_decisive_and_short(lfx, name):
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    as_shipped = {**os.environ, "LFX_CHECK_SECONDS": ""}
    done = lfx.run("sweep", name, "--dry-run", "--cpus", cpus, env=as_shipped)
    assert "warning" not in done.stderr
    planned = re.search(r"run, about (?:(\d+) h ?)?(?:(\d+) min ?)?(?:(\d+) s)?$", done.stdout)
    hours, minutes, seconds = map(int, planned.groups(0))
    assert 60 * hours + minutes + seconds / 60 <= MINUTES_ON_TWO_CPUS.get(name, 15)


def test_a_sweep_runs_from_file_to_report(lfx):
    lfx.write(
        """
        repetitions = 1
        seconds = 0.05
        warmup = 0.01
        executor = ["default", "mutex"]
        pin = "compact"
        [[experiment]]
        workload = "throughput"
        [[experiment]]
        workload = "roundtrip"
        executor = ["default", "faa"]
        """
    )
    lfx.run("sweep", "study.toml", "--out", "out")
    result = lfx.result()
    statuses = {(t["workload"], t["executor"]): t["status"] for t in result.trials}
    assert statuses == {
        ("throughput", "default"): "ok",
        ("throughput", "mutex"): "ok",
        ("roundtrip", "default"): "ok",
        ("roundtrip", "faa"): "unsupported",
    }
    assert {"lfx-bench", "liblfx"} <= result.trials[0]["hashes"].keys()
    assert "mutex" in (lfx.out / "report.html").read_text()


def test_a_version_1_result_still_gives_a_report(lfx):
    shutil.copytree(VERSION_1, lfx.out)
    lfx.run("report", "out")
    assert "jdk-linked" in (lfx.out / "summary.csv").read_text()

"""`lfx compare --simulate`, from a real run to the simulation's bundle. No test expects a speed."""

import csv
import json
import re
import shlex
import subprocess
import tarfile

import pytest
from conftest import LFX, with_simulator

pytestmark = with_simulator()

SWEEP = """
workload = "queue"
executor = ["default", "ring"]
baseline = "ring"
repetitions = 1
seconds = 0.02
warmup = 0.005
check_seconds = 0
"""


def lfx(folder, line, status=0):
    command = [LFX, *shlex.split(line)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("compare")
    (path / "study.toml").write_text(SWEEP)
    lfx(path, "sweep study.toml --out real --no-report")
    return path


def test_one_command_tests_the_model_and_its_bundle_simulates_the_same(folder):
    out = lfx(folder, "compare real --simulate ryzen-5800u --effort 0.01 --csv rows.csv")
    assert re.search(r"this run +2 ", out)
    with (folder / "rows.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            low, high = sorted(float(row[f"{side}_median"]) for side in ("measured", "simulated"))
            assert float(row["factor"]) == high / low and "ryzen-5800u" in row["simulated"]

    simulated = "real/simulated-ryzen-5800u"
    assert "is simulated" in lfx(folder, f"compare {simulated} --simulate here", status=2)
    out = lfx(folder, f"report {simulated} --bundle all.tar.gz --anonymous")
    assert re.search(r"(?s)Where the simulated time goes.*\.[ch]:\d+ \(\d+%\)", out)
    with tarfile.open(folder / "all.tar.gz") as archive:
        archive.extractall(folder)
    root = folder / "lfx-artifact"
    again = (root / "README.txt").read_text().split("Simulate again, and compare\n")[1]
    sweep, compare = (line.strip().removeprefix("lfx ") for line in again.splitlines()[:2])
    lfx(root, f"{sweep} --no-report")
    out = lfx(root, compare)
    assert len(re.findall(r" 1\.00× .* no verdict", out)) == 2 and "They differ" not in out


def test_here_is_refused_for_a_result_from_another_processor(folder, tmp_path):
    manifest = json.loads((folder / "real/manifest.json").read_text())
    manifest["machine"]["cpu"] = "Imaginary 9000"
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert "measured on Imaginary 9000" in lfx(tmp_path, "compare . --simulate here", status=2)


@pytest.mark.parametrize("words", ["", "real --simulate here", "real --effort 1", "real --out x"])
def test_there_is_one_other_side(folder, words):
    assert "--simulate MACHINE" in lfx(folder, f"compare real {words}", status=2)

"""Extra trials, from a sweep file to the sentence that names a planted cause."""

import csv
import json
import os
import shutil
import subprocess
import tarfile
from dataclasses import replace

import pytest

from lfxlab import store
from lfxlab.report import attribution
from lfxlab.report.splits import Split

# Each delay is fifty times the rest of a task or more, and so long that every call is timed.
PLANTED = """
repetitions = 1
split_repetitions = 3
seconds = 0.06
warmup = 0.01
slice_ns = 0
check_seconds = 0
baseline = "plain"
"""
EXPERIMENT = """
[[experiment]]
name = "{name}"
{keys}
executor = [
  {{ name = "plain", plugin = "planted.so" }},
  {{ name = "<slow>", plugin = "planted.so", options = {{ {option} }} }},
]
"""
# With work and a backlog, the plain pool is about as fast on one CPU as on two.
POOL = 'workload = "throughput"\nwait = "spin"\nin_flight = 128\ntask_ns = 20000'
BARE = 'workload = "queue"'
TRIPS = 'workload = "wakeup"\nwait = "park"\ngap_ns = 100000\nseconds = 1'
CAUSES = {
    "offer": (POOL, "offer_ns = 1000000", "offering"),
    "poll": (POOL, "poll_ns = 1000000", "polling"),
    "wake": (TRIPS, "wake_ns = 4000000", "waking"),
    "bare offer": (BARE, "offer_ns = 200000", "offering"),
    "bare poll": (BARE, "poll_ns = 200000", "polling"),
}


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.long
def test_the_report_names_each_planted_cause(lfx, build):
    built = json.loads(subprocess.check_output([build / "bench/lfx-bench", "--build-info"]))
    if built["sanitizer"] not in (None, "none"):
        pytest.skip("a sanitized library cannot be preloaded")
    planted = str(build / "tests/bench/planted.so")
    shutil.copy(planted, lfx.folder)
    parts = (EXPERIMENT.format(name=n, keys=c[0], option=c[1]) for n, c in CAUSES.items())
    lfx.write(PLANTED + "".join(parts))
    lfx.sweep(env={**os.environ, "LD_PRELOAD": planted})
    printed = lfx.run("report", "out").stdout
    found = {row["experiment"]: row for row in rows(lfx.out / "tables/why_measured.csv")}
    assert {name: (row["slower"], row["part"]) for name, row in found.items()} == {
        name: ("<slow>", cause[2]) for name, cause in CAUSES.items()
    }, found
    page = (lfx.out / "report.html").read_text()
    assert "&lt;slow&gt; takes" in page and "<slow>" not in page and "Why" in printed
    assert len(list(lfx.out.glob("figures/why_*.pdf"))) == len(CAUSES)


@pytest.mark.long
def test_extra_trials_are_kept_apart_resumed_sharded_and_bundled(lfx):
    lfx.write(
        'workload = "throughput"\nexecutor = ["default", "mutex"]\nworkers = [1, 2]\n'
        "repetitions = 1\nseconds = 0.02\nwarmup = 0\ncheck_seconds = 0\n"
    )
    lfx.sweep("--shard", "0/2")
    counted = (lfx.out / store.TRIALS).read_bytes()
    assert not (lfx.out / store.SPLITS).exists()
    lfx.sweep("--shard", "0/2", "--set", "split_repetitions=2")
    extra = lfx.out / store.SPLITS
    extra.write_bytes(extra.read_bytes()[:-20])  # as after a crash
    assert "1 extra trial," in lfx.sweep("--shard", "0/2", "--set", "split_repetitions=2").stderr
    assert len({(each["cell"], each["round"]) for each in lfx.result().splits}) == 4
    assert (lfx.out / store.TRIALS).read_bytes() == counted

    lfx.run("sweep", "study.toml", "--out", "other", "--shard", "1/2", "--no-report")
    lfx.run("report", "out", "other", "--bundle", "paper.tar.gz", "--anonymous")
    with tarfile.open(lfx.folder / "paper.tar.gz") as bundle:
        assert sum(name.endswith(store.SPLITS) for name in bundle.getnames()) == 1
        page = bundle.extractfile("lfx-artifact/report/report.html").read().decode()
    assert "Missing for mutex: a peer is seen from outside" in page


def split(workers, costs=None, view="inside"):
    whole = sum(workers.values())
    return Split(view, "", costs or [whole] * 3, {"workers": workers}, {}, {})


FAST = split({"polling": 10, "running": 10, "signalling": 0, "spinning": 0})


@pytest.mark.parametrize(
    "slow, part, words",
    [
        (split({"polling": 80, "running": 20}), "polling", "88% of the difference is in polls"),
        (split({"polling": 40, "running": 40, "signalling": 20}), "", "no one part accounts"),
        (split({"polling": 10, "running": 10, "spinning": 80}), "", "may be an effect"),
        (split({"polling": 15, "running": 10}), "", "did not reproduce"),
        (split({"polling": 90, "running": 10}, [5, 15, 100, 100, 100]), "", "did not reproduce"),
        (split({"between_tasks": 10, "running": 90}, view="outside"), "running", "all of the"),
        (split({"running": 100}, view="none"), "", "only CPU time"),
    ],
)
def test_a_part_is_named_only_where_the_trials_bear_it_out(slow, part, words):
    found = attribution.explain(slow, FAST, 5, "tasks_per_s")
    assert found.part == part and words in found.text


def test_waking_others_is_no_cause_on_shared_cpus_nor_is_a_nanosecond():
    slow = split({"polling": 10, "running": 10, "signalling": 80})
    assert attribution.explain(slow, FAST, 5, "tasks_per_s").part == "signalling"
    assert not attribution.explain(replace(slow, shared_cpus=True), FAST, 5, "tasks_per_s").part
    barely = split({"polling": 14, "running": 10})
    assert "too little" in attribution.explain(barely, FAST, 1.2, "tasks_per_s").text

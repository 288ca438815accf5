"""scripts/validate, and the error that it has published."""

import json
import math
import runpy
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import LFX, ROOT

sys.path[:0] = [str(ROOT / "python"), str(ROOT / "scripts")]

import validate_local  # noqa: E402
import validate_points as stored  # noqa: E402
import validate_tables as tables  # noqa: E402
from validate_local import Side, side_at, sides_of  # noqa: E402
from validate_model import Model, descend  # noqa: E402

from lfxlab.errors import UsageError  # noqa: E402
from lfxlab.report.states import State  # noqa: E402
from lfxlab.stats.model_error import factor  # noqa: E402
from lfxlab.tools import Tools  # noqa: E402

AGAIN = "run scripts/validate published, local and tables"
# Enough to read machines with.
NO_BUILD = Tools(ROOT, ROOT, ROOT, machines=ROOT / "machines")


@pytest.fixture(scope="module")
def published():
    return stored.published(NO_BUILD)


def simulated(name):
    assert stored.SIMULATED[name].exists(), AGAIN
    return stored.read(stored.SIMULATED[name])


def off_by(points, times, **changes):
    return [replace(p, simulated=p.measured * times, **changes) for p in points]


def test_the_page_and_the_label_follow_from_the_stored_points():
    for path, text in tables.files(simulated("published"), simulated("local")).items():
        assert path.read_text(encoding="utf-8") == text, "run scripts/validate tables"


def test_the_stored_points_are_all_the_measured_ones(published):
    def measured(points):
        return [replace(point, simulated=0, reason="", inputs="") for point in points]

    assert measured(simulated("published")) == measured(published), AGAIN
    assert measured(simulated("local")) == measured(stored.read(stored.LOCAL)), AGAIN


@pytest.mark.parametrize(
    "name, producers, workers",
    [
        ("ryzen-5950x split 3+3 in halves", "0,1,2", "3,4,5"),
        ("ryzen-5950x split 3+3 alternating", "0,2,4", "1,3,5"),
        ("ryzen-5825u split 3+3 in halves", "0,2,4", "6,8,10"),
        ("ryzen-5825u split 3+3 alternating", "0,4,8", "2,6,10"),
    ],
)
def test_each_published_thread_has_a_core_of_its_own(published, name, producers, workers):
    flags = [point.flags for point in published if point.name.startswith(name)]
    assert len(flags) == 8
    assert all(f.endswith(f"--producer_cpus {producers} --worker_cpus {workers}") for f in flags)


@pytest.mark.parametrize(
    "small, queues, pool, expected",
    [(2, 1.1, 1.1, (2, 2)), (1.1, 1 / 3, 1.1, (3, 3)), (1.1, 1.1, 4, (1.2, 4))],
)
def test_no_set_hides_behind_a_larger_one(published, small, queues, pool, expected):
    curves = tables.grouped(off_by(published, 1.2), lambda point: point.source)
    few = published[:3]
    errors = tables.summary(
        curves["ryzen-5950x"] + off_by(curves["ryzen-5825u"][:3], small),
        off_by(few, queues) + off_by(few, pool, subject="pool"),
    )
    for key in ("median", "p90"):
        assert (errors["queue"][key], errors["pool"][key]) == expected


def test_no_host_hides_behind_another(published):
    queues = off_by(published, 1.1, source="one-near") + off_by(published[:3], 3, source="two-far")
    errors = tables.summary(off_by(published, 1.2), queues + off_by(published, 1.1, subject="pool"))
    assert errors["queue"]["median"] == 3


def test_measuring_a_host_again_replaces_only_its_own_points(published, tmp_path, monkeypatch):
    monkeypatch.setattr(validate_local, "LOCAL", path := tmp_path / "measured.csv")
    stored.write(path, [])
    for source in ("a-far", "ab-far", "a-near"):
        points = off_by(published[:1], 1, source=source)
        validate_local.store(points[0].host, points, {f"{source}.toml": ""})
    assert [point.source for point in stored.read(path)] == ["ab-far", "a-near"]
    assert sorted(file.stem for file in tmp_path.glob("*.toml")) == ["a-near", "ab-far"]


def test_a_failure_counts_against_the_model_and_a_refusal_does_not(published):
    good, local = off_by(published, 1), off_by(published, 1, subject="pool")
    assert tables.summary(good, local + good + off_by(good, math.nan))["queue"]["p90"] == 1
    with pytest.raises(UsageError, match="failed"):
        tables.summary(good, local + good + off_by(good, 0))


def test_each_limit_can_be_missed(published):
    def misses(points):
        return tables.misses(tables.agreement_of(points))

    assert misses(off_by(published, 1.4)) == []
    assert misses(off_by(published, 1.6)) == ["median"]
    far = [p for p in published if p.threads.startswith("2+")]
    assert misses(off_by([p for p in published if p not in far], 1) + off_by(far, 3)) == [
        "within 2.5×"
    ]
    assert "order" in misses([replace(point, simulated=1e7) for point in published])


def test_a_longer_latency_is_slow_and_a_higher_rate_is_fast(published):
    assert tables.described(off_by(published, 2)[0])[-1] == "2.0× fast"
    assert tables.described(off_by(published, 2, metric="p50_ns")[0])[-1] == "2.0× slow"


def test_the_fit_finds_a_minimum_within_the_limits():
    def error(costs):
        return sum(math.log(costs[name] / best) ** 2 for name, best in zip("abc", (7, 0.2, 50)))

    limits = {name: {"min": 0.1, "max": 10} for name in "abc"}
    found = descend(error, dict.fromkeys("abc", 1.0), limits, step=2, rounds=4)
    assert found == pytest.approx({"a": 7, "b": 0.2, "c": 10}, rel=0.05)


def test_states_are_parted_as_lfx_machine_parts_them():
    def sides(*lines_and_shares):
        return sides_of([State("", (0, 1), share, ns, (1, 1)) for ns, share in lines_and_shares])

    (steady,) = sides((107, 0.93), (67, 0.06), (3000, 0.01))
    assert side_at(67, [steady]) == steady and side_at(460, [steady]) is None
    near, far = both = sides((460, 0.5), (107, 0.25), (67, 0.25))
    assert (near, far) == (Side("near", 107, 0.5), Side("far", 460, 0.5))
    assert [side_at(ns, both) for ns in (67, 400, 3000)] == [near, far, None]


# ---- With the engine

# Few queues, since each takes seconds to compile: CAS and fetch-and-add, on one die and across two.
SAMPLE = [
    f"{setting} {queue}"
    for setting in ("ryzen-5950x split 8+8 in halves", "ryzen-5825u split 2+2 alternating")
    for queue in ("AtomicQueueB2", "OptimistAtomicQueueB2", "xenium::vyukov_bounded_queue")
]
POOL_SAMPLE = ["empty tasks 1+1 segmented", "roundtrip 1+1 segmented", "spawn 2 segmented"]
# Another compiler emits other accesses, and so moves the figures a little.
USUAL_DRIFT, MOST_DRIFT = 1.15, 1.6


@pytest.fixture(scope="module")
def tools():
    found = runpy.run_path(str(LFX))["tools"]
    if not found.simulator:
        pytest.skip("this build has no simulator")
    return found


@pytest.mark.long
def test_the_label_is_of_these_machines_and_constants(tools):
    model, points = Model(tools), simulated("published") + simulated("local")
    for point in {(point.machine, point.inputs): point for point in points}.values():
        assert point.inputs == model.inputs(model.machine(point, {})), AGAIN


@pytest.mark.long
def test_every_queue_that_can_run_alone_was_measured(tools):
    alone = {point.queue for point in simulated("local") if point.subject == "queue"}
    queues = {queue["name"] for queue in tools.catalog()["queues"]}
    # The hand-offs need a pool, and the other three came after the measurements.
    assert queues - alone == {"handoff", "handoff-fair", "default", "leased", "deque"}


@pytest.mark.long
def test_a_sample_comes_out_as_stored_and_the_limits_hold(tools):
    points = {point.name: point for point in simulated("published") + simulated("local")}
    sample = SAMPLE + [f"{simulated('local')[0].source} {cell}" for cell in POOL_SAMPLE]
    again = {p.name: p for p in Model(tools).simulate([points[name] for name in sample], {})}
    if refused := [point.reason for point in again.values() if math.isnan(point.simulated)]:
        queues = tools.catalog()["queues"]
        assert any(q.get("adapter") and not q.get("path") for q in queues), refused
        pytest.skip("this build lacks an adapter")
    drift = {name: factor(points[name].simulated, again[name].simulated) for name in sample}
    assert statistics.median(drift.values()) <= USUAL_DRIFT, f"{drift}; {AGAIN}"
    assert max(drift.values()) <= MOST_DRIFT, f"{drift}; {AGAIN}"
    for source in ("ryzen-5950x", "ryzen-5825u"):
        held = [p for p in {**points, **again}.values() if p.source == source and p.each_end > 1]
        assert tables.misses(tables.agreement_of(held)) == [], source


@pytest.mark.long
def test_the_fit_cannot_be_pointed_at_other_points(tools):
    for others in ("5825u", r"1\+1"):
        command = [ROOT / "scripts/validate", "fit", "locked_ns", "--only", others]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stdout) == (2, "")
        assert "matches no point" in done.stderr


@pytest.mark.long
def test_the_optimist_loses_no_item_when_it_gives_up_at_once(tools, tmp_path):
    if not Path("/usr/include/atomic_queue").is_dir():
        pytest.skip("atomic_queue is not installed")
    flags = "--workload queue --pattern split --producers 1 --workers 3 --seconds 0.1 --warmup 0"
    command = [LFX, "bench", *flags.split(), "--record", tmp_path / "record"]
    command += ["--executor", stored.FOLDER / "optimist-b2.cpp", "--", "-DPATIENCE=0"]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    record = json.loads((tmp_path / "record").read_text())
    assert record["status"] == "ok" and record["metrics"]["failed_ops"] > 0

"""`lfx machine`: on a pretended host whose states are known, and on this one."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from conftest import BUILD, ENGINE, LFX, ROOT

sys.path.insert(0, str(ROOT / "python"))

from lfxlab import cli  # noqa: E402
from lfxlab.errors import UsageError  # noqa: E402
from lfxlab.running import stopping  # noqa: E402
from lfxlab.simulate import machines  # noqa: E402
from lfxlab.simulate.machines import measuring  # noqa: E402
from lfxlab.simulate.machines.sampling import Patience, sample  # noqa: E402
from lfxlab.sweep import probe  # noqa: E402
from lfxlab.tools import Tools  # noqa: E402

pytestmark = pytest.mark.timeout(60)

TOOLS = Tools(BUILD / "bench/lfx-bench", ROOT, ROOT, simulator=ENGINE)
CPUS = sorted(os.sched_getaffinity(0))[:2]
ALONE = {"clock_ns", "cycle_ns", "locked_ns", "pause_ns", "switch_ns", "syscall_ns"}
PAIRED = ALONE | {"wake_call_ns", "wake_ns"}
NEAR, FAR, PREEMPTED = 100, 450, 30_000

needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="this process has one CPU")


class Host:
    """A job takes a second, in which the round trip may change. It then gives a blend."""

    def __init__(self, *round_trips):
        self.now = 0
        self.round_trips = round_trips

    @property
    def line_ns(self):
        return self.round_trips[self.now % len(self.round_trips)]

    def job(self):
        before = self.line_ns
        self.now += 1
        return {"ns": (before + self.line_ns) / 2}

    def probe(self):
        line_ns = self.line_ns
        self.now += line_ns == PREEMPTED
        return {"cpus": [0, 1], "line_ns": [line_ns] * 3, "step_ns": [[1, 1]] * 3}

    def sample(self, wanted, least_s=30, extra_s=10):
        patience = Patience(least_s, extra_s)
        return sample([self.job] * 3, self.probe, wanted, patience, lambda: self.now)


@pytest.mark.parametrize(
    "wanted, side, ns", [(None, "far", FAR), ("far", "far", FAR), ("near", "near", NEAR)]
)
def test_every_figure_is_of_one_state_though_most_samples_are_blends(wanted, side, ns):
    sampled = Host(NEAR, FAR, NEAR, FAR, NEAR, NEAR, FAR, FAR, FAR, NEAR, FAR).sample(wanted, 100)
    assert (sampled.side, sampled.figures) == (side, [{"ns": ns}] * 3)
    assert sampled.stray_share == 0


def test_it_waits_for_a_state_that_comes_late():
    assert Host(*[FAR] * 25, *[NEAR] * 50).sample("near", 10, 40).figures == [{"ns": NEAR}] * 3


@pytest.mark.parametrize("other", [FAR, FAR * 1.5, PREEMPTED])
def test_a_state_is_near_only_beside_a_far_one(other):
    host = Host(*[FAR] * 11, *[other] * 6)
    assert host.sample(None).side is None
    with pytest.raises(UsageError, match="did not show both a near and a far state"):
        host.sample("near")


@pytest.mark.parametrize("round_trips", [(NEAR, FAR), (PREEMPTED,)])
def test_a_host_that_never_holds_still_gives_no_figures(round_trips):
    with pytest.raises(UsageError, match="did not stay in one state"):
        Host(*round_trips).sample(None)


def test_a_change_that_the_probe_misses_is_counted():
    host, values = Host(NEAR), itertools.cycle([20, 20, 90, 90])
    sampled = sample([lambda: host.job() | {"ns": next(values)}], host.probe, None, Patience(0, 0))
    assert sampled.figures == [{"ns": 20}] and sampled.stray_share == pytest.approx(1 / 3)


@pytest.fixture
def pretended(monkeypatch):
    """Two packages of two cores with two threads, of which the mask leaves out CPUs 0 and 4."""

    def run(command, recorded):
        if recorded:
            return {"metrics": dict.fromkeys(measuring.FLOOR_PAIRED, 7)}
        if command[1] == "layout":
            return [[cpu, cpu % 4 // 2, -1, cpu % 4] for cpu in (0, 4, 1, 5, 2, 6, 3, 7)]
        if command[1] == "costs":
            return {"smt_slowdown": 1.5} if command[2:] == ["1", "5"] else {}
        return [int(command[3] + other) for other in command[4:]]

    prober = SimpleNamespace(read=bytes, stored=lambda _: Host(NEAR).probe())
    monkeypatch.setattr(measuring, "_run", run)
    monkeypatch.setattr(probe, "probing", lambda *_: contextlib.nullcontext(prober))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {1, 2, 3, 5, 6, 7})
    monkeypatch.setattr(stopping, "listen", lambda: None)
    return lambda out, *words: cli._status(
        TOOLS, ["machine", "--out", str(out), "--seconds", "0", "--wait", "0", *words]
    )


def test_the_file_has_each_allowed_cpu_in_its_place(pretended, tmp_path):
    assert pretended(tmp_path / "big.toml") == 0
    machine = machines.load(Tools(ROOT, ROOT, ROOT), "big.toml", tmp_path)
    assert machine.latency_ns[3] == (51, 52, 53, 0, 65, 75)
    assert (machine.layout.package, machine.layout.core) == ((0, 1, 1) * 2, (0, 1, 2) * 2)
    assert machine.costs["smt_slowdown"] == 1.5 and machine.costs["wake_call_ns"] == 7
    assert "the kernel calls CPU 1, 2, 3, 5, 6, 7" in (tmp_path / "big.toml").read_text()


def test_a_failure_keeps_the_file_that_was_there(pretended, tmp_path, capsys):
    (out := tmp_path / "old.toml").write_text("old")
    assert pretended(out, "--state", "far") == 2
    assert "no telling which is far" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [out] and out.read_text() == "old"


@pytest.mark.parametrize(
    "out, cause", [("no/m.toml", "No such file"), (".", "Is a directory"), ("m.csv", "is TOML")]
)
def test_a_bad_place_is_refused_before_measuring(pretended, tmp_path, capsys, out, cause):
    assert pretended(tmp_path / out) == 2
    said = capsys.readouterr().err
    assert cause in said and "Measuring" not in said


def lfx_measure(*words, **environment):
    command = [BUILD / "bench/lfx-measure", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_a_die_is_the_cores_of_one_l3_cache():
    synthetic = {"HWLOC_SYNTHETIC": "pack:2 l3:2 core:2 pu:2"}
    layout = json.loads(lfx_measure("layout", **synthetic, HWLOC_THISSYSTEM="1").stdout)
    assert layout == [[cpu, cpu // 8, cpu // 4, cpu // 2] for cpu in range(16)]
    assert "not this machine's" in lfx_measure("layout", **synthetic).stderr


def test_a_cpu_that_cannot_be_had_is_named():
    done = lfx_measure("latency", 0, CPUS[0], 8191)
    assert done.returncode == 1 and "on CPU 8191" in done.stderr


@pytest.mark.long
@needs_two_cpus
def test_the_measurements_of_two_cpus_end():
    row = json.loads(lfx_measure("latency", 1000, *CPUS, CPUS[1]).stdout)
    assert len(row) == 2 and min(row) > 0
    assert json.loads(lfx_measure("costs", *CPUS).stdout)["smt_slowdown"] > 0


@pytest.mark.long
@pytest.mark.timeout(240)
@pytest.mark.parametrize(
    "count, costs", [(1, ALONE), pytest.param(2, PAIRED, marks=needs_two_cpus)]
)
def test_this_machine_becomes_a_file_that_lfx_reads(tmp_path, count, costs):
    mask = ["taskset", "-c", ",".join(map(str, CPUS[-count:]))]
    words = ["machine", "--out", "here.toml", "--seconds", "0", "--wait", "200"]
    subprocess.run([*mask, LFX, *words], cwd=tmp_path, check=True)
    machine = machines.load(TOOLS, "here.toml", tmp_path)
    assert machine.cpus == count and machine.name == "here"
    assert machine.costs.keys() == costs | ({"smt_slowdown"} if machine.cores < count else set())

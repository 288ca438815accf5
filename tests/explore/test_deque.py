"""The explorer finds each ordering that is weakened in `deque`, and no fault in a pool on it."""

import json
import shutil
import subprocess

import built_ins
import pool_faults
import pytest
from pool_faults import Fault

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not built_ins.ENGINE.exists(), reason="this build has no explorer"),
]

QUEUES = built_ins.ROOT / "queues"
CASE = "one call against many"
EXECUTIONS = 60000  # the search ends at the first failure
POOL_EXECUTIONS = 6000


def fault(name, after, old, new):
    return Fault(name, CASE, "deque", "deque.c", after, old, new)


FAULTS = [
    fault(
        "no fence after lowering bottom",
        '"deque.lowering"',
        "atomic_store(&own->bottom, newest)",
        "atomic_store_explicit(&own->bottom, newest, memory_order_release)",
    ),
    fault(
        "an owner reads a stale top",
        '"deque.lowered"',
        "atomic_load(&own->top)",
        "atomic_load_explicit(&own->top, memory_order_acquire)",
    ),
    fault(
        "a thief reads a stale bottom",
        "count_from(",
        "atomic_load(&of->bottom)",
        "atomic_load_explicit(&of->bottom, memory_order_acquire)",
    ),
    fault("an offer does not release", '"deque.publishing"', "_release", "_relaxed"),
]


@pytest.mark.parametrize("planted", FAULTS, ids=lambda planted: planted.name)
def test_a_weakened_ordering_is_found(planted, tmp_path, monkeypatch):
    for header in QUEUES.glob("*.h"):
        shutil.copy(header, tmp_path)
    monkeypatch.setattr(pool_faults, "SOURCES", QUEUES)
    library = pool_faults.build_with(planted, built_ins.BUILD, tmp_path)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    report = built_ins.search("deque", EXECUTIONS, planted.case)
    (case,) = report["cases"]
    assert case["verdict"] == "fail"
    assert case["execution"]["finding"] in {"duplicate", "invented", "data-race"}


def test_a_pool_needs_no_fence_after_its_poll():
    """It declares neither LFX_QUEUE_SEQ_CST nor an early "empty", so only offers get one."""
    command = [built_ins.ENGINE, "deque", "--phase=pool", f"--executions={POOL_EXECUTIONS}"]
    done = subprocess.run(command, stdout=subprocess.PIPE, timeout=built_ins.TIMEOUT_S)
    verdicts = {case["name"]: case["verdict"] for case in json.loads(done.stdout)["cases"]}
    assert verdicts["parking"] == "pass"
    assert "fail" not in verdicts.values(), verdicts

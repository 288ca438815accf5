"""The explorer's cases for the pool and leases pass what is shipped, and fail each planted bug."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from group_faults import GROUP_FAULTS
from lease_faults import LEASE_FAULTS
from pool_faults import FAULTS, build_with

BUILD = Path(os.environ.get("LFX_BUILD", Path(__file__).parents[2] / "build")).resolve()
ENGINE = BUILD / "check/explore/lfx-explore"

# A scenario takes about a thousand, and a case aims at most fourteen at one race each.
AIMED_EXECUTIONS = 14000
# But "groups" aims eighteen.
AIMED_GROUP_EXECUTIONS = 19000
# A planted bug gets some variations of those too, since another compiler gives other schedules.
FAULT_EXECUTIONS = 60000

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not ENGINE.exists(), reason="this build has no explorer"),
]


def explore(queue, *arguments, library=None):
    done = subprocess.run(
        [ENGINE, queue, *map(str, arguments)],
        env={**os.environ, "LD_PRELOAD": str(library or "")},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.stdout, done.stderr
    return {case["name"]: case for case in json.loads(done.stdout)["cases"]}


def fault_called(name):
    return next(fault for fault in FAULTS if fault.name == name)


# One queue for each way that the pool has of holding one, with the cases that do not apply.
@pytest.mark.parametrize(
    "queue, ruled_out",
    [
        ("default", {"alarm"}),
        ("vyukov", {"alarm", "gates"}),  # fences, and an early "empty"
        ("scq", {"alarm", "gates"}),  # a size from counts, and an early "full"
        ("handoff", {"alarm", "gates"}),
        ("delay", {"blocking", "gates"}),
    ],
)
def test_the_shipped_pool_passes(queue, ruled_out):
    cases = explore(queue, "--phase", "pool", "--executions", AIMED_EXECUTIONS)
    assert len(cases) == 8
    cases |= explore(queue, "--case", "groups", "--executions", AIMED_GROUP_EXECUTIONS)
    for name, case in cases.items():
        assert case["verdict"] == ("not-tested" if name in ruled_out else "pass"), case


def test_leases_and_tickets_pass():
    case = explore("leased", "--case", "leases", "--executions", FAULT_EXECUTIONS)["leases"]
    assert case["verdict"] == "pass", case


@pytest.mark.parametrize("fault", FAULTS + GROUP_FAULTS + LEASE_FAULTS, ids=lambda each: each.name)
def test_a_planted_bug_is_found(fault, tmp_path):
    library = build_with(fault, BUILD, tmp_path)
    arguments = ["--case", fault.case, "--executions", FAULT_EXECUTIONS, "--no-shrink"]
    case = explore(fault.queue, *arguments, library=library)[fault.case]
    assert case["verdict"] == "fail"
    assert case["execution"]["finding"] in fault.findings.split()


def test_a_failure_is_shrunk_told_and_repeated(tmp_path):
    library = build_with(fault_called("no grace period"), BUILD, tmp_path)
    arguments = ["--case", "shutdown", "--executions", FAULT_EXECUTIONS]
    shown = explore("default", *arguments, library=library)["shutdown"]["execution"]
    assert shown["departures"] == 1
    assert "client B: shutdown" in shown["scenario"]
    notes = [event["text"] for event in shown["events"] if event["kind"] == "note"]
    submitted = next(note for note in notes if note.startswith("submits task"))
    accepted = f"task {submitted.split()[2]} is accepted"
    assert notes.index(submitted) < notes.index("runs on_shutdown") < notes.index(accepted)

    again = explore("default", "--replay", shown["token"], library=library)
    assert again["shutdown"]["execution"]["events"] == shown["events"]

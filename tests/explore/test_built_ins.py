"""Every built-in queue passes a seeded, bounded search, which sees all that it does."""

import subprocess
import sys

import built_ins
import pytest
from pool_faults import compile_commands

sys.path.insert(0, str(built_ins.ROOT / "python"))

from lfxlab.vm import unseen  # noqa: E402

pytestmark = pytest.mark.long

NAMES = built_ins.names()
EXECUTIONS = 3000  # for each case
FOR_A_VERDICT = 15000  # for a case whose first scenarios need more than that

# Code that none of the explorer's own choices of options would run.
VARIANTS = [
    ("ring", "boxed=on"),
    ("lcrq", "boxed=on,peek=off,rereads=1,backoff=1"),
    ("scq", "peek=off,rereads=1,backoff=1"),
]


@pytest.mark.parametrize("queue", NAMES)
def test_it_passes(queue):
    report = built_ins.search(queue, EXECUTIONS)
    assert not built_ins.complaints(report, {"pass", "not-tested", "inconclusive"})
    for case in report["cases"]:
        if case["verdict"] == "inconclusive":
            longer = built_ins.search(queue, FOR_A_VERDICT, case["name"])
            assert not built_ins.complaints(longer, {"pass"})


@pytest.mark.parametrize("queue, options", VARIANTS if NAMES else [])
def test_it_passes_with_options(queue, options):
    report = built_ins.search(queue, FOR_A_VERDICT, "two threads", options)
    assert not built_ins.complaints(report, {"pass"})


@pytest.mark.skipif(not NAMES, reason="this build has no explorer")
def test_no_queue_has_assembly_that_the_machine_would_miss():
    """A new version of Concurrency Kit or liburcu may use a primitive that is not modelled."""
    commands = compile_commands(built_ins.BUILD)
    sources = [source for source in commands if source.parent.name == "queues"]
    assert sources
    for source in sources:
        words = commands[source]
        command = [*words[: words.index("-MD")], "-g1", "-w", "-S", "-o", "-", str(source)]
        assembly = subprocess.run(
            command, cwd=built_ins.BUILD, stdout=subprocess.PIPE, text=True, check=True, timeout=120
        ).stdout
        assert not list(unseen.in_assembly(assembly))

"""examples/leased_queue.c, with a lease after every call. tests/trust runs it in a pool."""

import json

import pytest
from conftest import ROOT

EAGER = (str(ROOT / "examples/leased_queue.c"), "--option", "lease_calls=1", "--json")


@pytest.mark.long
def test_it_loses_no_item_on_real_threads(lfx):
    report = json.loads(lfx.run("check", *EAGER, "--phase=integrity", "--seconds=4").stdout)
    assert report["verdict"] == "pass"


@pytest.mark.long
def test_it_passes_the_explorer(lfx):
    report = json.loads(lfx.run("explore", *EAGER, "--executions", "20000").stdout)
    assert report["verdict"] == "pass"

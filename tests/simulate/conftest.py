"""Where the build is, and the marks of the tests that run its simulator."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LFX_BUILD", ROOT / "build")).resolve()
LFX = BUILD / "scripts/lfx"
ENGINE = BUILD / "bench/simulate/lfx-simulate"


def pytest_configure(config):
    config.addinivalue_line("markers", "long: left to CI, so that scripts/test stays short")


def with_simulator():
    needed = pytest.mark.skipif(not ENGINE.exists(), reason="this build has no simulator")
    return [pytest.mark.long, needed]

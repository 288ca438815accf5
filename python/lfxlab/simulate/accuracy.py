"""The error that labels a simulated figure. docs/simulation-error.md says how it was found."""

import json
from pathlib import Path

from lfxlab.store import Json

# scripts/validate writes it.
SUMMARY = Path(__file__).with_name("accuracy.json")
# The workloads that the validation covers.
VALIDATED = ("queue", "throughput", "spawn", "roundtrip", "openloop")


def error_of(subject: str) -> Json:
    """For "queue" or "pool": the `median` and `p90` of the factors between simulated and measured
    figures, over so many `points`, and the `basis`, a phrase that names what was compared."""
    error: Json = json.loads(SUMMARY.read_text(encoding="utf-8"))[subject]
    return error

"""The error that labels a simulated figure. docs/simulation-error.md says how it was found.

An error has the `median` and `p90` of the factors between simulated and measured figures, over so
many `points`, and the `basis`, a phrase that names what was compared.
"""

import json
from pathlib import Path

from lfxlab.store import Json
from lfxlab.words import plural

# scripts/validate writes it.
SUMMARY = Path(__file__).with_name("accuracy.json")
# The workloads that the validation covers.
VALIDATED = ("queue", "throughput", "spawn", "roundtrip", "openloop")
# The model was fitted and validated on code that was optimized so.
LEVEL = "-O2"
# The built-in workloads of a bare queue, and what each counts. Any other counts tasks.
ITEMS = {"queue": "item", "order": "item", "pingpong": "round trip"}


def errors() -> dict[str, Json]:
    """By subject."""
    summary: dict[str, Json] = json.loads(SUMMARY.read_text(encoding="utf-8"))
    return summary


def subject(workload: str) -> str:
    """Which error applies. A plug-in gets the pool's, which is never the smaller."""
    return "queue" if workload in ITEMS else "pool"


def of_workload(by_subject: dict[str, Json], workload: str) -> Json:
    """What a record's `simulated` says of its error."""
    return {"error": by_subject[subject(workload)], "validated": workload in VALIDATED}


def brief(error: Json) -> str:
    return f"median {error['median']:.3g}×, 90% within {error['p90']:.3g}×"


def sentence(about: str, error: Json) -> str:
    """`about` is the subject."""
    return (
        f"The model's error for {about}s is a factor of {error['median']:.3g} at the median and "
        f"{error['p90']:.3g} at the 90th percentile, over {plural(error['points'], 'point')}: "
        f"{error['basis']}."
    )

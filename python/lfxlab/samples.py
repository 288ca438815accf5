"""How many samples a percentile takes. lfx-bench applies the rule; see docs/method.md."""

import math
import re

from lfxlab.store import Json

# A percentile needs this many samples beyond it.
BEYOND = 10

_PERCENTILES = {"p50_ns": 50.0, "p90_ns": 90.0, "p99_ns": 99.0, "p999_ns": 99.9}
# lfx-bench's reason for a null percentile, in every release.
_TOO_FEW = re.compile(r"fewer than \d+ samples")


def is_percentile(metric: str) -> bool:
    return metric in _PERCENTILES


def title(metric: str) -> str:
    return f"p{_PERCENTILES[metric]:g}"


def needed(metric: str) -> int:
    return math.ceil(round(BEYOND * 100 / (100 - _PERCENTILES[metric]), 6))


def too_few(trials: list[Json], metric: str) -> int:
    """How many of the trials lack the metric for that reason."""
    reasons = ((trial.get("null_reasons") or {}).get(metric) or "" for trial in trials)
    return sum(1 for reason in reasons if _TOO_FEW.match(reason))

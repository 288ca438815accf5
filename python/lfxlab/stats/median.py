"""The median of a cell's trials, with an interval from order statistics."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import bdtr

ALPHA = 0.05
# With five trials even the whole range misses the median with probability 2/32, above ALPHA.
MIN_TRIALS = 6


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval or, if `exploratory`, with the range of what was seen."""

    value: float
    low: float
    high: float
    exploratory: bool


@cache
def _trimmed(count: int) -> int:
    """How many values the interval can leave out at each end."""
    tail = bdtr(np.arange(count), count, 0.5)
    return max(int(np.count_nonzero(tail <= ALPHA / 2)) - 1, 0)


def median_range(values: Sequence[float]) -> Estimate:
    """For seeds of a simulation, whose confidence interval would leave out the model's error."""
    return Estimate(statistics.median(values), min(values), max(values), True)


def median_interval(values: Iterable[float]) -> Estimate:
    ordered = sorted(values)
    middle = statistics.median(ordered)
    trimmed = _trimmed(len(ordered))
    return Estimate(middle, ordered[trimmed], ordered[-1 - trimmed], len(ordered) < MIN_TRIALS)

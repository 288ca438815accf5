"""The null distribution of the Mann-Whitney count, summed over strata.

scipy gives the exact p-value of one pair of samples, but not the distribution itself, which the
interval of a ratio and the sum over batches both need. The tests hold this one to scipy's.
"""

import math
from bisect import bisect_right
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

# Up to 100 trials against 100. Beyond that the normal limit stands in.
EXACT_PAIRS = 10_000

# The trials on either side of each stratum.
Sizes = tuple[tuple[int, int], ...]


def _probabilities(first: int, second: int) -> NDArray[np.float64]:
    """Orderings by count are the coefficients of a Gaussian binomial (Mann and Whitney, 1947)."""
    few, many = sorted((first, second))
    # Python's integers, since the subtraction would cancel every digit of a float.
    counts = np.zeros(few * many + 1, dtype=object)
    counts[0] = 1
    for step in range(1, few + 1):
        shift = many + step
        counts[shift:] = counts[shift:] - counts[:-shift]
        for start in range(step):
            counts[start::step] = np.cumsum(counts[start::step])
    return np.array(counts / math.comb(few + many, few), dtype=np.float64)


@lru_cache(maxsize=256)
def _exact_cdf(sizes: Sizes) -> NDArray[np.float64]:
    total = np.ones(1)
    for first, second in sizes:
        total = np.convolve(total, _probabilities(first, second))
    return np.cumsum(total)


def _pairs(sizes: Sizes) -> int:
    return sum(first * second for first, second in sizes)


def null_cdf(sizes: Sizes, wins: int) -> float:
    """The chance that one side wins at most so many pairs, when the sides do not differ."""
    if (pairs := _pairs(sizes)) <= EXACT_PAIRS:
        return float(_exact_cdf(sizes)[wins])
    variance = sum(first * second * (first + second + 1) / 12 for first, second in sizes)
    return float(ndtr((wins + 0.5 - pairs / 2) / math.sqrt(variance)))


@lru_cache(maxsize=256)
def critical_wins(sizes: Sizes, chance: float) -> int:
    """The most wins whose `null_cdf` is within `chance`; -1 if even none is too likely."""
    return bisect_right(range(_pairs(sizes) + 1), chance, key=lambda n: null_cdf(sizes, n)) - 1

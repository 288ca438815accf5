"""The ratios over all pairs of two cells' trials: their counts and their order statistics."""

from collections.abc import Sequence
from itertools import product
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

# The values of a cell and of its reference, from trials that were interleaved with each other.
Stratum = tuple[Sequence[float], Sequence[float]]
Floats = NDArray[np.float64]
Places = NDArray[np.intp]

# Up to here it is quicker to form the ratios than to search them. It changes no result.
MOST_FORMED = 100_000


class Ratios(Protocol):
    """The ratios as if they stood in a rising list."""

    def __len__(self) -> int:
        """How many pairs there are."""

    def at(self, rank: int) -> float:
        """The ratio that has `rank` others before it."""

    def under(self, bound: float, or_equal: bool) -> int:
        """How many ratios are less than the bound."""


def ratios(strata: Sequence[Stratum]) -> Ratios:
    count = sum(len(values) * len(reference) for values, reference in strata)
    if count <= MOST_FORMED:
        return _Formed(strata)
    return _Searched(strata)


def _floats(values: Sequence[float]) -> Floats:
    return np.array(values, dtype=np.float64) + 0.0  # which leaves no negative zero


def _quotients(top: Floats, bottom: Floats) -> Floats:
    # A trial can complete nothing: x/0 ranks above every ratio, and 0/0 is a tie.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(top == bottom, 1.0, top / bottom)


class _Formed:
    def __init__(self, strata: Sequence[Stratum]) -> None:
        tables = [_quotients(_floats(a)[:, np.newaxis], _floats(b)).ravel() for a, b in strata]
        self._rising = np.sort(np.concatenate(tables))

    def __len__(self) -> int:
        return len(self._rising)

    def at(self, rank: int) -> float:
        return float(self._rising[rank])

    def under(self, bound: float, or_equal: bool) -> int:
        return int(self._rising.searchsorted(bound, "right" if or_equal else "left"))


class _Searched:
    """Takes memory for the trials alone. A row is one value over a run of the reference's.

    Each run is ordered so that its rows rise. Rounding keeps that order, so bisecting with the
    very quotients that `_Formed` holds gives its results to the last bit.
    """

    def __init__(self, strata: Sequence[Stratum]) -> None:
        tops, runs = [], []
        for values, reference in strata:
            ours, theirs = _floats(values), np.sort(_floats(reference))
            # A plug-in's metric may be negative, and a row's direction follows the signs.
            sides = ((ours[ours >= 0], -1), (ours[ours < 0], 1))
            for (top, step), run in product(sides, (theirs[theirs >= 0], theirs[theirs < 0])):
                tops.append(top)
                runs.append(run[::step])
        rows, lengths = [len(top) for top in tops], [len(run) for run in runs]
        self._tops, self._bottoms = np.concatenate(tops), np.concatenate(runs)
        self._ends: Places = np.repeat(np.cumsum(lengths), rows)
        self._starts: Places = self._ends - np.repeat(lengths, rows)

    def __len__(self) -> int:
        return self._before(self._ends)

    def under(self, bound: float, or_equal: bool) -> int:
        return self._before(self._cuts(self._starts, self._ends, bound, or_equal))

    def at(self, rank: int) -> float:
        """Each pivot, the weighted median of the rows' middles, rules out a quarter or more."""
        low, high = self._starts, self._ends
        while True:
            rows = np.flatnonzero(low < high)
            middles = self._ratios(rows, (low[rows] + high[rows]) // 2)
            order = np.argsort(middles)
            weights = np.cumsum((high - low)[rows[order]])
            pivot = float(middles[order[weights.searchsorted(weights[-1] / 2)]])
            if rank < self._before(cuts := self._cuts(low, high, pivot, False)):
                high = cuts
            elif rank >= self._before(cuts := self._cuts(cuts, high, pivot, True)):
                low = cuts
            else:
                return pivot

    def _ratios(self, rows: Places, places: Places) -> Floats:
        return _quotients(self._tops[rows], self._bottoms[places])

    def _before(self, cuts: Places) -> int:
        return int((cuts - self._starts).sum())

    def _cuts(self, low: Places, high: Places, bound: float, or_equal: bool) -> Places:
        """In each row, the first place from `low` to `high` whose ratio is not under the bound."""
        low, high = low.copy(), high.copy()
        while len(rows := np.flatnonzero(low < high)):
            middles = (low[rows] + high[rows]) // 2
            found = self._ratios(rows, middles)
            under = found <= bound if or_equal else found < bound
            low[rows[under]] = middles[under] + 1
            high[rows[~under]] = middles[~under]
        return low

"""How far simulated values lie from measured ones. See docs/statistics.md."""

import math
import statistics
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

# The factors that the model is held to: half of the points within NEAR, and 90% within FAR.
NEAR = 1.5
FAR = 2.5
# Executors that were measured this far apart must be simulated in the same order.
CLEARLY_APART = 2.0


def factor(first: float, second: float) -> float:
    """The greater over the lesser, so that too high and too low count alike."""
    if first == second:
        return 1.0
    low, high = sorted((first, second))
    return high / low if low > 0 else math.inf


@dataclass(frozen=True)
class Prediction:
    setting: Hashable  # executors are ordered only against others with the same one
    executor: str
    measured: float
    simulated: float

    @property
    def factor(self) -> float:
        return factor(self.measured, self.simulated)


@dataclass(frozen=True)
class Agreement:
    points: int
    median: float  # of the factors
    p90: float  # the least factor that at least 90% of the points are within
    within_near: float  # a share of the points
    within_far: float
    pairs: int  # of executors that were measured CLEARLY_APART
    misordered: list[tuple[Prediction, Prediction]]  # the one that measured higher comes first

    @property
    def in_order(self) -> float | None:
        """A share of the pairs; None without any."""
        return 1 - len(self.misordered) / self.pairs if self.pairs else None


def _clear_pairs(predictions: Iterable[Prediction]) -> Iterator[tuple[Prediction, Prediction]]:
    by_setting: dict[Hashable, list[Prediction]] = {}
    for each in sorted(predictions, key=lambda each: -each.measured):
        by_setting.setdefault(each.setting, []).append(each)
    for rivals in by_setting.values():
        for higher, lower in combinations(rivals, 2):
            if factor(higher.measured, lower.measured) >= CLEARLY_APART:
                yield higher, lower


def agreement(predictions: Sequence[Prediction]) -> Agreement:
    """Of at least one prediction. A simulated tie is not the right order."""
    factors = sorted(each.factor for each in predictions)
    count, pairs = len(factors), list(_clear_pairs(predictions))
    return Agreement(
        points=count,
        median=statistics.median(factors),
        p90=factors[math.ceil(9 * count / 10) - 1],
        within_near=sum(each <= NEAR for each in factors) / count,
        within_far=sum(each <= FAR for each in factors) / count,
        pairs=len(pairs),
        misordered=[(high, low) for high, low in pairs if high.simulated <= low.simulated],
    )

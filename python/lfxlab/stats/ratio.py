"""One cell against another: the ratio, its interval, and the tests behind a verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lfxlab.stats import pairs
from lfxlab.stats.median import ALPHA, MIN_TRIALS, Estimate
from lfxlab.stats.pairs import Stratum
from lfxlab.stats.ranks import critical_wins, null_cdf


@dataclass(frozen=True)
class Contrast:
    """Both p-values are two-sided and not yet corrected for the other comparisons."""

    ratio: Estimate
    p_different: float
    p_equivalent: float
    margin: float
    paired: bool = False
    model_error: float | None = None  # if simulated: the factor that a difference must exceed


def contrast(strata: Iterable[Stratum], margin: float) -> Contrast | None:
    """The Hodges-Lehmann ratio over pairs of trials that share a stratum; None without a pair."""
    shared = [(values, reference) for values, reference in strata if len(values) and len(reference)]
    if not shared:
        return None
    ratios = pairs.ratios(shared)
    sizes = tuple(sorted((len(values), len(reference)) for values, reference in shared))
    count = len(ratios)

    # A tie counts against the claim, which keeps the test valid on rounded values.
    def p_above(bound: float) -> float:
        return min(1.0, 2 * null_cdf(sizes, ratios.under(bound, or_equal=True)))

    def p_below(bound: float) -> float:
        return min(1.0, 2 * null_cdf(sizes, count - ratios.under(bound, or_equal=False)))

    trimmed = critical_wins(sizes, ALPHA / 2)
    exploratory = trimmed < 0 or min(map(sum, zip(*sizes))) < MIN_TRIALS
    if exploratory:
        trimmed = 0
    lower, upper = ratios.at((count - 1) // 2), ratios.at(count // 2)
    # The geometric middle, so that swapping the sides gives exactly the reciprocal.
    middle = lower if lower == upper else 1.0
    if lower != upper and (lower > 0 or upper < np.inf):
        middle = float(np.sqrt(lower * upper))
    return Contrast(
        ratio=Estimate(middle, ratios.at(trimmed), ratios.at(count - 1 - trimmed), exploratory),
        p_different=min(p_above(1.0), p_below(1.0)),
        p_equivalent=max(p_above(1 / (1 + margin)), p_below(1 + margin)),
        margin=margin,
    )


def simulated_contrast(
    values: Sequence[float], reference: Sequence[float], model_error: float
) -> Contrast | None:
    """The same ratio, with its range over all pairs of seeds.

    More seeds do not make a model right, so there is no test: a difference is shown (p = 0) if
    the whole range lies beyond the model's error, and equivalence never is.
    """
    if not (tested := contrast([(values, reference)], 0)):
        return None
    ratios = pairs.ratios([(values, reference)])
    low, high = ratios.at(0), ratios.at(len(ratios) - 1)
    p_different = 0.0 if low > model_error or high < 1 / model_error else 1.0
    ratio = Estimate(tested.ratio.value, low, high, True)
    return Contrast(ratio, p_different, 1.0, 0.0, model_error=model_error)


def against_best(rivals: Sequence[Contrast], higher_is_better: bool) -> Contrast:
    """The contrast with `rivals[0]`, allowing for that rival having been picked as the best.

    To beat the best is to beat them all, so the weakest of those tests decides. Any other claim
    could have been made of each rival, and pays for their number.
    """
    best = rivals[0]

    def ahead(rival: Contrast) -> bool:
        return rival.ratio.value > 1 if higher_is_better else rival.ratio.value < 1

    if ahead(best):
        p_different = max(rival.p_different if ahead(rival) else 1.0 for rival in rivals)
    else:
        p_different = min(1.0, best.p_different * len(rivals))
    p_equivalent = min(1.0, best.p_equivalent * len(rivals))
    return replace(best, p_different=p_different, p_equivalent=p_equivalent)

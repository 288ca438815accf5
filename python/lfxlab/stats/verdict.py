"""Verdicts for a family of comparisons, with Holm's correction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lfxlab.stats.median import ALPHA, MIN_TRIALS, Estimate
from lfxlab.stats.model_error import factor
from lfxlab.stats.ratio import Contrast

WITHIN_ERROR = "no verdict: within the model's error"
PARTLY_WITHIN_ERROR = "no verdict: within the model's error for some seeds"


@dataclass(frozen=True)
class Judgement:
    ratio: Estimate
    verdict: str  # better, worse, equivalent or inconclusive; or, if simulated, why there is none
    p_holm: float | None  # a simulation has no test


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjusted p-values, in the order given."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.array(p_values, dtype=np.float64)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return [float(p) for p in adjusted]


def _simulated_verdict(pair: Contrast, model_error: float, higher: bool) -> str:
    if pair.p_different == 0:
        return "better" if (pair.ratio.value > 1) == higher else "worse"
    return PARTLY_WITHIN_ERROR if factor(pair.ratio.value, 1) > model_error else WITHIN_ERROR


def _verdict(pair: Contrast, p_different: float, p_equivalent: float, higher: bool) -> str:
    if pair.ratio.exploratory:
        return "inconclusive"
    if p_equivalent <= ALPHA:
        return "equivalent"
    if p_different <= ALPHA and pair.ratio.value > 1 + pair.margin:
        return "better" if higher else "worse"
    if p_different <= ALPHA and pair.ratio.value < 1 / (1 + pair.margin):
        return "worse" if higher else "better"
    return "inconclusive"


def judge(family: Sequence[tuple[Contrast, bool]]) -> list[Judgement]:
    """Judges comparisons together. Each comes with whether a higher value is the better one."""
    different = holm([pair.p_different for pair, _ in family])
    equivalent = holm([pair.p_equivalent for pair, _ in family])
    return [
        Judgement(pair.ratio, _verdict(pair, p_different, p_equivalent, higher), p_different)
        if pair.model_error is None
        else Judgement(pair.ratio, _simulated_verdict(pair, pair.model_error, higher), None)
        for (pair, higher), p_different, p_equivalent in zip(family, different, equivalent)
    ]


def noise_floor(control: Estimate) -> float:
    """How far from 1 the interval of a cell's ratio to itself reaches, as a fraction."""
    return max(control.high, 1 / control.low if control.low > 0 else math.inf) - 1


def min_repetitions(comparisons: int) -> int:
    """The fewest trials a cell with which any of this many comparisons can get a verdict."""
    trials = MIN_TRIALS
    while 2 * comparisons / math.comb(2 * trials, trials) > ALPHA:
        trials += 1
    return trials

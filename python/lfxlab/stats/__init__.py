"""Statistics whose unit of repetition is one process, or one set of them."""

from lfxlab.stats.median import ALPHA, MIN_TRIALS, Estimate, median_interval, median_range
from lfxlab.stats.paired import can_pair, is_tight, p_same_ratio, paired_contrast
from lfxlab.stats.pairs import Stratum
from lfxlab.stats.ratio import Contrast, against_best, contrast, simulated_contrast
from lfxlab.stats.verdict import Judgement, holm, judge, min_repetitions, noise_floor

__all__ = [
    "ALPHA",
    "MIN_TRIALS",
    "Contrast",
    "Estimate",
    "Judgement",
    "Stratum",
    "against_best",
    "can_pair",
    "contrast",
    "holm",
    "is_tight",
    "judge",
    "median_interval",
    "median_range",
    "min_repetitions",
    "noise_floor",
    "p_same_ratio",
    "paired_contrast",
    "simulated_contrast",
]

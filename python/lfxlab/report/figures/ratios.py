"""A point as a multiple of another series, with the interval that the tables give a ratio."""

from dataclasses import replace

from lfxlab import stats
from lfxlab.report.figures import omissions, points
from lfxlab.report.figures.points import Point
from lfxlab.report.figures.spec import Spec
from lfxlab.report.study import Cell
from lfxlab.store import Json

PAIRED, UNPAIRED, ITSELF = "paired", "unpaired", "itself"

# A cell's trials that have a value, each with that value, by directory and batch.
Batches = dict[tuple[int, int], list[tuple[Json, float]]]


class NoRatio(Exception):
    """Its text is the cause, short enough for the foot of a figure."""


def _batches(spec: Spec, cell: Cell, x: float) -> Batches:
    return {
        batch: [(t, found[x]) for t in trials if x in (found := points.of_trial(spec, t))]
        for batch, trials in cell.batches.items()
    }


def _values(batches: Batches) -> list[float]:
    return [value for batch in batches.values() for _, value in batch]


def _by_round(ours: Batches, theirs: Batches) -> list[float]:
    """A baseline may run several times in a round, and then the trial in the same set counts."""
    ratios = {}
    for batch, trials in ours.items():
        for trial, value in trials:
            met = [each for each in theirs.get(batch, []) if each[0]["round"] == trial["round"]]
            met.sort(key=lambda each: each[0].get("set") != trial.get("set"))
            key = (batch, trial["round"])
            if met and (key not in ratios or met[0][0].get("set") == trial.get("set")):
                ratios[key] = value / met[0][1]
    return [ratios[key] for key in sorted(ratios)]


def _contrast(cell: Cell, reference: Cell, ours: Batches, theirs: Batches) -> stats.Contrast | None:
    """As Cell.contrast, for values that are no metric."""
    if cell.model_error:
        return stats.simulated_contrast(_values(ours), _values(theirs), cell.model_error["p90"])
    if cell.paired and reference.paired and stats.can_pair(ratios := _by_round(ours, theirs)):
        return stats.paired_contrast(ratios, cell.margin, cell.precision.get("pilot"))
    shared = [batch for batch in ours if batch in theirs]
    strata = [([v for _, v in ours[batch]], [v for _, v in theirs[batch]]) for batch in shared]
    return stats.contrast(strata, cell.margin)


def normalized(spec: Spec, point: Point, cell: Cell, reference: Cell | None) -> Point:
    name = spec.normalize
    if not reference or not reference.ok:
        raise NoRatio(f"no ratio: {name} {omissions.fate(reference) if reference else 'not run'}")
    within = points.within_trials(spec, cell)
    theirs = _batches(spec, reference, point.x) if within else {}
    divisors = _values(theirs) if within else reference.values(spec.y)
    # The trials that reach a percentile are no fair sample of those that do not.
    if not divisors or (spec.kind == "tail" and len(divisors) < len(reference.ok)):
        raise NoRatio(f"no ratio: {name} has no value")
    if min(divisors) <= 0:
        raise NoRatio(f"no ratio: {name} reaches 0")
    if cell is reference:
        return replace(point, estimate=stats.Estimate(1.0, 1.0, 1.0, False), pairing=ITSELF)
    if not within and min(cell.values(spec.y)) < 0:
        raise NoRatio("no ratio: a value is below 0")
    if within:
        contrast = _contrast(cell, reference, _batches(spec, cell, point.x), theirs)
    else:
        contrast = cell.contrast(reference, spec.y)
    if not contrast:
        raise NoRatio(f"no ratio: never ran beside {name}")
    caveats = filter(None, [point.caveats, *(f"{name}: {each}" for each in reference.caveats)])
    pairing = PAIRED if contrast.paired else UNPAIRED
    return replace(point, estimate=contrast.ratio, caveats="; ".join(caveats), pairing=pairing)

"""Compares a cell of one result with a cell of another where the machine was in the same state."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from lfxlab import pairing, stats
from lfxlab.report.states import Moments, State, States
from lfxlab.report.study import Cell, System


@dataclass(frozen=True)
class _Sample:
    """Some trials' values, with the probe's readings beside them."""

    values: list[float]
    moments: list[Moments]


class LikeStates:
    def __init__(self, *systems: System) -> None:
        self.probed = all(system.states.all for system in systems)
        # Found from both results at once, so that a state means the same in each.
        self._states = States(each for system in systems for each in system.sets if self.probed)

    def contrast(
        self, cell: Cell, reference: Cell, margin: float
    ) -> tuple[stats.Contrast | None, float]:
        """The contrast, and how far apart the probe's readings still are, as a fraction."""
        if cell.model_error:  # a simulated machine has one state
            return cell.contrast(reference, cell.primary), 0.0
        like = self._by_state(cell, reference)
        contrast = stats.contrast([(ours.values, theirs.values) for ours, theirs in like], margin)
        if contrast and not contrast.ratio.exploratory:
            return contrast, _drift(like)
        samples = (cell.values(cell.primary), reference.values(cell.primary))
        return stats.contrast([samples], margin), _drift([(self._all(cell), self._all(reference))])

    def _all(self, cell: Cell) -> _Sample:
        found = (self._states.moments(trial, pairing.all_slices(trial)) for trial in cell.ok)
        return _Sample(cell.values(cell.primary), [each for each in found if each is not None])

    def _by_state(self, *cells: Cell) -> list[tuple[_Sample, _Sample]]:
        """A trial counts once, so it goes to that state of its own which both sides had most."""
        counts = [Counter(s for t in cell.ok for s in self._states.slices(t)) for cell in cells]
        shared = counts[0] & counts[1]
        order = sorted(shared, key=lambda state: (-shared[state], -state.share))
        samples: dict[State, tuple[_Sample, _Sample]] = {
            state: (_Sample([], []), _Sample([], [])) for state in order
        }
        for side, cell in enumerate(cells):
            for trial in cell.ok:
                held = self._states.slices(trial)
                if state := next((each for each in order if each in held), None):
                    value = pairing.value(trial, cell.primary, held[state])
                    moments = self._states.moments(trial, held[state])
                    if value is not None and moments is not None:
                        samples[state][side].values.append(value)
                        samples[state][side].moments.append(moments)
        return [pair for pair in samples.values() if pair[0].values and pair[1].values]


def _drift(pairs: list[tuple[_Sample, _Sample]]) -> float:
    """The reading that moved most, with each state weighted as the ratio weights it."""
    gaps, weights = [], []
    for pair in pairs:
        if all(sample.moments for sample in pair):
            ours, theirs = (np.median(np.concatenate(each.moments), axis=0) for each in pair)
            if ours.shape == theirs.shape:
                gaps.append(np.abs(ours - theirs).max())
                weights.append(len(pair[0].values) * len(pair[1].values))
    return math.expm1(float(np.average(gaps, weights=weights))) if gaps else 0.0

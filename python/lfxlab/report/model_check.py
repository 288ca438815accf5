"""A simulation beside a real run: how far the model is from each cell, and from all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lfxlab.report import axes, by_state, records, simulation, units
from lfxlab.report.analysis import Experiment
from lfxlab.report.simulation import Simulation
from lfxlab.report.states import State
from lfxlab.report.study import Cell, System, label_of
from lfxlab.report.tables import Row, Table
from lfxlab.simulate import accuracy
from lfxlab.stats import model_error
from lfxlab.stats.model_error import CLEARLY_APART, FAR, NEAR, Prediction
from lfxlab.store import Json
from lfxlab.words import listed, plural

# How many pairs in the wrong order are named. The tables have every cell.
MAX_MISORDERED = 10


@dataclass(frozen=True)
class Twins:
    """One cell, measured and simulated."""

    experiment: Experiment  # the measured one
    measured: Cell
    simulated: Cell
    other_rates: bool  # whether a load resolved to different rates

    @property
    def point(self) -> Json:
        return axes.pick(self.measured.params, self.experiment.varying)

    @property
    def obstacle(self) -> str:
        """Why the two values say nothing about the model; empty if they do."""
        for name, cell in (("measured", self.measured), ("simulated", self.simulated)):
            if not cell.complete:
                return f"no complete {name} result"
        if self.other_rates:
            return "the offered rates differ"
        if not self.measured.sound and not self.simulated.sound:
            return "both are overloaded, so latency depends on the window"
        return ""

    def prediction(self, state: State | None = None) -> Prediction | None:
        metric = self.measured.primary
        real = self.measured.estimate_in(state) if state else self.measured.estimate(metric)
        modelled = self.simulated.estimate(metric)
        if self.obstacle or not real or not modelled:
            return None
        setting = self.experiment.name + (f" ({axes.describe(self.point)})" if self.point else "")
        return Prediction(setting, self.measured.executor, real.value, modelled.value)


def states_of(system: System) -> list[State]:
    """Those that get figures of their own."""
    return system.states.fair if by_state.has_changed(system.states.all) else []


def _row(twins: Twins, states: Sequence[State]) -> Row:
    experiment, metric = twins.experiment, twins.measured.primary
    record: Json = {"experiment": experiment.name, "executor": twins.measured.executor}
    record.update(twins.point, metric=metric)
    fields, notes = [twins.measured.executor], []
    # The label's column is called `simulated`.
    for name, cell in (("measured", twins.measured), ("simulated", twins.simulated)):
        record.update(records.estimate_fields(f"{name}_median", cell.estimate(metric)))
        fields.append(units.measured(cell.estimate(metric), experiment.unit))
        notes += [f"{name}: {note}" for note in cell.caveats]
    for state in (None, *states):
        found = twins.prediction(state)
        suffix = f"_in_{state.name}" if state else ""
        if state:
            record[f"measured_median{suffix}"] = found and found.measured
        record[f"factor{suffix}"] = found and found.factor
        fields.append(_miss(found) if found else units.ABSENT)
    notes += [f"not counted: {twins.obstacle}"] if twins.obstacle else []
    record["notes"] = "; ".join(notes)
    overall = twins.prediction()
    tone = "worse" if overall and overall.factor > FAR else ""
    return Row([*fields, record["notes"]], record, axes.describe(twins.point), tone)


def _miss(found: Prediction) -> str:
    side = "high" if found.simulated > found.measured else "low"
    factor = units.number(found.factor)
    return f"{factor}× too {side}" if float(factor) > 1 else f"{factor}×"


def cells_table(everyone: Sequence[Twins], states: Sequence[State]) -> Table:
    """Of one experiment."""
    experiment = everyone[0].experiment
    columns = ["executor", "measured", "simulated", "factor"]
    columns += [f"in state {state.name}" for state in states]
    sections = list(dict.fromkeys(axes.describe(twins.point) for twins in everyone))
    rows = [_row(twins, states) for twins in everyone]
    rows.sort(key=lambda row: sections.index(row.section))
    table = Table(f"{experiment.name}: {experiment.metric_title}", [*columns, "notes"], rows)
    return table.labelled(_label(everyone))


def _label(everyone: Sequence[Twins]) -> str:
    label = label_of(twins.simulated for twins in everyone)
    return label.replace(simulation.OPENING, "Measured, beside values simulated", 1)


def _by_subject(everyone: Sequence[Twins]) -> dict[str, list[Twins]]:
    found: dict[str, list[Twins]] = {}
    for twins in everyone:
        found.setdefault(accuracy.subject(twins.measured.workload), []).append(twins)
    return found


def _agreement(some: Sequence[Twins], state: State | None = None) -> model_error.Agreement | None:
    predictions = [found for twins in some if (found := twins.prediction(state))]
    return model_error.agreement(predictions) if predictions else None


def summary_table(everyone: Sequence[Twins], states: Sequence[State], model: Simulation) -> Table:
    columns = ["against", "cells", "median factor", "90% within"]
    columns += [f"within {NEAR:g}×", f"within {FAR:g}×", f"{CLEARLY_APART:g}× pairs in order"]
    table = Table("The error of the simulated values", columns)
    for subject, some in _by_subject(everyone).items():
        for state in (None, *states):
            if found := _agreement(some, state):
                name = f"its state {state.name}" if state else "this run"
                fields = [name, f"{found.points:,}", *_factors(found.median, found.p90)]
                fields += [_share(found.within_near), _share(found.within_far), _order(found)]
                table.rows.append(Row(fields, {}, f"{subject}s"))
        error = model.errors[subject]
        fields = ["published", f"{error['points']:,}", *_factors(error["median"], error["p90"])]
        table.rows.append(Row(fields + [""] * 3, {}, f"{subject}s"))
    return table


def _order(found: model_error.Agreement) -> str:
    if found.in_order is None:
        return "no such pair"
    return f"{_share(found.in_order)} ({found.pairs - len(found.misordered):,} of {found.pairs:,})"


def _factors(*values: float) -> list[str]:
    return [f"{units.number(value)}×" for value in values]


def _share(fraction: float) -> str:
    """Rounded down, so that 89.6% does not pass for 90%."""
    return f"{int(100 * fraction + 1e-9)}%"


def remarks(everyone: Sequence[Twins], states: Sequence[State], model: Simulation) -> Iterator[str]:
    for state in states:
        yield f"State {state.name}, {state.share:.0%} of the time: {state.readings}."
    for subject in _by_subject(everyone):
        yield f"Published for {subject}s: {model.errors[subject]['basis']}."
    if uncounted := sum(bool(twins.obstacle) for twins in everyone):
        yield f"Not counted: {plural(uncounted, 'cell')}; the notes say why."
    wrong = found.misordered if (found := _agreement(everyone)) else []
    for higher, lower in wrong[:MAX_MISORDERED]:
        yield (
            f"Wrong order in {higher.setting}: {higher.executor} measured "
            f"{_factors(model_error.factor(higher.measured, lower.measured))[0]} as high as "
            f"{lower.executor}, and was simulated no higher."
        )
    if len(wrong) > MAX_MISORDERED:
        yield f"... and {plural(len(wrong) - MAX_MISORDERED, 'more pair')} in the wrong order."


def warnings(real: System, simulated: System, model: Simulation) -> Iterator[str]:
    """Differences between the two runs that the model would be blamed for."""
    nouns = {"threads": "CPU", "cores": "core", "packages": "socket"}
    if differing := [key for key in nouns if real.topology[key] != model.topology[key]]:
        ours, theirs = (
            listed(plural(topology[key], nouns[key]) for key in differing)
            for topology in (model.topology, real.topology)
        )
        yield (
            f"the simulated {model.name} has {ours}, but the real run had {theirs}, so this is no "
            "fair test of the model. `lfx machine` describes the real machine."
        )
    if real.build["commit"] != simulated.build["commit"]:
        yield "the two are of different commits of lfx, so the code may differ too."

"""Each result in each state of the machine, and the ratios and rankings that depend on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from lfxlab import stats
from lfxlab.report import records, units
from lfxlab.report.analysis import Experiment, Group, Match, judge_together
from lfxlab.report.states import FAIR_SHARE, State
from lfxlab.report.study import Cell, Study
from lfxlab.report.tables import LEGEND, Row, Table, conditions, heading, where
from lfxlab.store import Json
from lfxlab.words import listed

STATE_NOTE = (
    "A step is eight independent additions, and is given for each CPU, or as a mean of over two."
)
# A state takes part in the test of dependence if it held in so many repetitions.
FEWEST_REPETITIONS = 2


@dataclass(frozen=True)
class Dependence:
    """Two cells whose ratio is not the same in every state."""

    experiment: Experiment
    group: Group
    cell: Cell
    rival: Cell
    ratios: dict[State, float]

    @property
    def spread(self) -> float:
        return max(self.ratios.values()) / min(self.ratios.values())

    @property
    def reverses(self) -> bool:
        edge = 1 + self.cell.margin
        return min(self.ratios.values()) < 1 / edge and max(self.ratios.values()) > edge

    @property
    def sentence(self) -> str:
        names = [self.group.names[cell] for cell in (self.cell, self.rival)]
        place = self.experiment.title + (f" ({self.group.label})" if self.group.label else "")
        values = listed(
            f"{units.number(ratio)}× in state {state.name}" for state, ratio in self.ratios.items()
        )
        reversal = f"the order of {listed(names)} reverses: " if self.reverses else ""
        return f"{place}: {reversal}{' / '.join(names)} is {values}."


def states_of(group: Group) -> list[State]:
    states = group.cells[0].system.states
    held = {state for cell in group.cells for trial in cell.ok for state in states.slices(trial)}
    return [state for state in states.fair if state in held]


def _pairs(group: Group, states: Sequence[State]) -> Iterator[tuple[Cell, Cell]]:
    """Each cell with the baseline, and the other pairs whose medians change places."""
    yield from ((match.cell, match.rival) for match in group.to_baseline.values())
    rivals = [cell for cell in group.ranking if cell is not group.baseline]
    medians = {cell: [cell.estimate_in(state) for state in states] for cell in rivals}
    for cell, rival in combinations(rivals, 2):
        both = zip(medians[cell], medians[rival])
        if len({ours.value > theirs.value for ours, theirs in both if ours and theirs}) > 1:
            yield cell, rival


def dependences(experiment: Experiment) -> list[Dependence]:
    """Holm's correction covers every pair of the experiment, looked at or not."""
    candidates, p_values, family = [], [], 0
    for group in experiment.groups:
        if len(states := states_of(group)) < 2:
            continue
        family += len(group.cells) * (len(group.cells) - 1) // 2
        for cell, rival in _pairs(group, states):
            found = {state: cell.ratios(rival, cell.primary, state) for state in states}
            samples = {
                state: ratios
                for state, ratios in found.items()
                if len(ratios) >= FEWEST_REPETITIONS and stats.can_pair(ratios)
            }
            if len(samples) > 1:
                means = {s: stats.paired_contrast(r, 0).ratio.value for s, r in samples.items()}
                candidates.append(Dependence(experiment, group, cell, rival, means))
                p_values.append(stats.p_same_ratio(list(samples.values())))
    corrected = stats.holm(p_values + [1.0] * (family - len(p_values)))
    return [
        each
        for each, p in zip(candidates, corrected)
        if p <= stats.ALPHA
        and each.spread > 1 + each.cell.margin
        and (each.rival is each.group.baseline or each.reverses)
    ]


@dataclass(frozen=True)
class Notice:
    """What a report says at its top about the machine's states."""

    headline: str
    lines: list[str]
    matters: bool


def notice(study: Study, experiments: Sequence[Experiment]) -> Notice | None:
    """None for results without a probe, and for a machine that stayed in one state."""
    if not any(has_changed(system.states.all) for system in study.systems):
        return None
    found = [each for experiment in experiments for each in dependences(experiment)]
    found.sort(key=lambda each: (not each.reverses, -each.spread))
    lines = [
        f"State {state.name}{f' of {system.label}' if system.label else ''}, "
        f"{state.share:.0%} of the time: {state.readings}."
        for system in study.systems
        for state in system.states.fair
    ]
    if not found:
        return Notice("The machine changed state; no ratio was shown to depend on it", lines, False)
    what = "Rankings and ratios" if found[0].reverses else "Ratios"
    lines.append("Cite these state by state: overall, they reflect the mix of states in this run.")
    lines += [each.sentence for each in found]
    return Notice(f"{what} depend on the machine's state", lines, True)


def has_changed(states: Sequence[State]) -> bool:
    """Whether, on some list of CPUs, the lesser states together held a fair share of the time."""
    return any(
        max(other.share for other in states if other.cpus == cpus) <= 1 - FAIR_SHARE
        for cpus in {state.cpus for state in states}
    )


def states_table(study: Study) -> Table:
    columns = ["state", "CPUs probed", "share of the time", "readings"]
    note = f"{STATE_NOTE} States under {FAIR_SHARE:.0%} of the time are left out."
    table = Table("The machine's states", columns, note=note)
    for system in study.systems:
        for state in system.states.fair:
            cpus = ",".join(map(str, state.cpus))
            record = {"system": system.label, "state": state.name, "cpus": cpus}
            numbers = {"share": state.share, "line_ns": state.line_ns, "step_ns": [*state.step_ns]}
            fields = [state.name, cpus, f"{state.share:.0%}", state.readings]
            table.rows.append(Row(fields, {**record, **numbers}, system.label))
    return table


def _rows(experiment: Experiment) -> Iterator[Row]:
    matches = {
        (group, state, cell): Match(cell, group.baseline, cell.contrast_in(group.baseline, state))
        for group in experiment.groups
        if group.baseline
        for state in states_of(group)
        for cell in group.to_baseline
    }
    judge_together(matches.values())
    for group in experiment.groups:
        for state in states_of(group):
            estimates = {cell: e for cell in group.cells if (e := cell.estimate_in(state))}
            higher = group.cells[0].higher_is_better
            section = f"{heading(experiment)}; {conditions(experiment, group)}; state {state.name}"
            for cell in sorted(estimates, key=lambda c: estimates[c].value, reverse=higher):
                match, count = matches.get((group, state, cell)), len(cell.values_in(state))
                record: Json = {
                    **where(experiment, group),
                    "state": state.name,
                    "executor": group.names[cell],
                    "metric": experiment.metric,
                    "trials": count,
                    **records.estimate_fields("median", estimates[cell]),
                    **records.match_fields(match),
                }
                if cell is group.baseline:
                    record["verdict"] = "baseline"
                fields = [group.names[cell], units.measured(estimates[cell], experiment.unit)]
                fields += [units.times(match.ratio if match else None), record["verdict"]]
                yield Row([*fields, str(count)], record, section, record["verdict"])


def results_table(experiments: Sequence[Experiment]) -> Table:
    note = f"{LEGEND} These verdicts have their own Holm's correction in each experiment."
    table = Table("State by state", ["executor", "result", "to baseline", "verdict", "trials"])
    for experiment in experiments:
        if has_changed(experiment.system.states.all):
            table.rows.extend(_rows(experiment))
    return Table(table.title, table.columns, table.rows, note)

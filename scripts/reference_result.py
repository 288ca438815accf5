"""The reference result, and the comparisons that the manual draws from it.

Each goes through lfxlab's own tests. Those that a report does not make have a Holm's correction
of their own in each experiment.
"""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from manual import SCRIPTS, TableError

sys.path.insert(0, str(SCRIPTS.parent / "python"))

from lfxlab.report import by_state, fitness, study  # noqa: E402
from lfxlab.report.analysis import (  # noqa: E402
    Experiment,
    Group,
    Match,
    against_best,
    analyse,
    judge_together,
)
from lfxlab.report.states import State  # noqa: E402
from lfxlab.report.study import Cell  # noqa: E402
from lfxlab.stats import Estimate  # noqa: E402

# The queues that give up the order to keep a task on the worker that made it.
STEALING = ("steal", "deque")


class Result:
    """One directory, analysed."""

    def __init__(self, directory: Path) -> None:
        self.study = study.load([directory])
        (self.system,) = self.study.systems
        self.experiments = analyse(self.study)
        self.fitness = fitness.assess(self.system, self.experiments)

    def named(self, *prefixes: str) -> list[Experiment]:
        """The experiments whose names start so, in the order of the prefixes."""
        found = []
        for prefix in prefixes:
            if not (some := [e for e in self.experiments if e.name.startswith(prefix)]):
                raise TableError(f"the result has no experiment called {prefix}...", 2)
            found += some
        return found

    def is_unfit(self, experiment: Experiment) -> bool:
        return self.fitness.level_of(experiment) == "unfit"


@dataclass(frozen=True)
class Race:
    """One of lfx's cells against the best of some peers."""

    experiment: Experiment
    group: Group
    cell: Cell
    metric: str
    match: Match | None  # None if no peer ran soundly
    only_fifo: bool = False
    state: State | None = None

    @property
    def verdict(self) -> str:
        return (self.match and self.match.verdict) or "inconclusive"

    @property
    def is_main(self) -> bool:
        """Whether it is the one that stands for its setting."""
        is_default = self.cell is self.group.subject
        return is_default and self.metric == self.cell.primary and not self.only_fifo

    def estimate(self, cell: Cell) -> Estimate | None:
        return cell.estimate_in(self.state) if self.state else cell.estimate(self.metric)

    @property
    def passed_over(self) -> Cell | None:
        """The peer with the best median, if it failed or was overloaded and so is not ranked."""
        medians = {c: e for c in self.group.cells if c.peer_info and (e := self.estimate(c))}
        best = best_first(medians)[:1]
        return best[0] if best and not best[0].sound else None


def best_first(scores: dict[Cell, Estimate]) -> list[Cell]:
    return sorted(scores, key=lambda c: scores[c].value * (-1 if c.higher_is_better else 1))


def cell_of(group: Group, executor: str) -> Cell | None:
    return next((cell for cell in group.cells if cell.executor == executor), None)


def strict_fifos(cells: Iterable[Cell]) -> list[Cell]:
    return [cell for cell in cells if (cell.queue_info or cell.peer_info)["order"] == "fifo"]


def _further_races(experiment: Experiment, group: Group, default: Cell) -> Iterator[Race]:
    race = partial(Race, experiment, group)
    if default.workload == "openloop":
        medians = {peer: e for peer in group.peers if (e := peer.estimate("p50_ns"))}
        contrast = partial(default.contrast, metric="p50_ns")
        match = against_best(default, best_first(medians), contrast) if medians else None
        yield race(default, "p50_ns", match)
    stealing = [cell for cell in group.cells if cell.executor in STEALING]
    if stealing and (fifos := strict_fifos(group.peers)):
        yield race(default, default.primary, against_best(default, fifos), only_fifo=True)
    for cell in stealing:
        yield race(cell, cell.primary, against_best(cell, group.peers) if group.peers else None)


def races(experiments: Sequence[Experiment]) -> list[Race]:
    """For each setting, `default` against the best peer as the report has it, and then the rest."""
    found: list[Race] = []
    for experiment in experiments:
        family: list[Race] = []
        for group in experiment.groups:
            if default := group.subject:
                further = list(_further_races(experiment, group, default))
                family += further
                found += [Race(experiment, group, default, default.primary, group.to_peer)]
                found += further
        judge_together(race.match for race in family)
    return found


def _race_in(state: State, overall: Race) -> Race | None:
    cell = overall.cell
    contrasts = {peer: peer.contrast_in(cell, state) for peer in overall.group.peers}
    # By their ratios to our cell, which cancel the machine as medians do not.
    peers = best_first({peer: each.ratio for peer, each in contrasts.items() if each})
    if not peers:
        return None
    match = against_best(cell, peers, partial(cell.contrast_in, state=state))
    return Race(overall.experiment, overall.group, cell, overall.metric, match, state=state)


def races_by_state(experiment: Experiment, always: bool) -> list[Race]:
    """Where the ratio to a peer that is best in some state was shown to depend on the state."""
    dependent = {(d.group, d.cell, d.rival) for d in by_state.dependences(experiment)}
    family, shown = [], []
    for overall in races([experiment]):
        group, cell = overall.group, overall.cell
        if overall.only_fifo or not cell.paired:
            continue
        found = [race for state in by_state.states_of(group) if (race := _race_in(state, overall))]
        family += found
        rivals = [race.match.rival for race in found if race.match]
        depends = any({(group, cell, r), (group, r, cell)} & dependent for r in rivals)
        if len(found) > 1 and (always or depends):
            shown += found
    judge_together(race.match for race in family)
    return shown

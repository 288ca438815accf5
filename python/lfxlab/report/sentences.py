"""Words comparisons as sentences. Each rests on a verdict, and says no more than it does."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from lfxlab.report import phrases
from lfxlab.report.analysis import Experiment, Group
from lfxlab.report.comparisons import PEER, Comparison
from lfxlab.report.rankings import told_apart
from lfxlab.report.study import Cell
from lfxlab.stats import MIN_TRIALS


class Outcome(IntEnum):
    """In the order in which they are told. Bad news comes first, where it cannot be missed."""

    UNSOUND = 0
    LOSS = 1
    WIN = 2
    LEVEL = 3
    OPEN = 4


_OUTCOMES = {"worse": Outcome.LOSS, "better": Outcome.WIN, "equivalent": Outcome.LEVEL}
_VERBS = {
    Outcome.LOSS: "loses to",
    Outcome.WIN: "beats",
    Outcome.LEVEL: "is equivalent to",
    Outcome.OPEN: "is not shown to be better or worse than",
}


@dataclass(frozen=True)
class Sentence:
    who: str
    predicate: str
    outcome: Outcome
    comparisons: Sequence[Comparison] = ()  # those that it tells of


def outcome_of(comparison: Comparison) -> Outcome:
    return _OUTCOMES.get(comparison.verdict, Outcome.OPEN)


def front(group: Group) -> tuple[str, ...]:
    """In alphabetical order, since the order of close simulated medians is no finding."""
    return tuple(sorted(group.names[cell] for cell in told_apart(group)[0]))


class Wording:
    """Of comparisons of one executor that have one outcome, each in another setting."""

    def __init__(self, experiment: Experiment, alike: Sequence[Comparison]) -> None:
        self._experiment, self._alike = experiment, alike
        self._groups = [each.group for each in alike]
        self._rivals = phrases.names((each.group.names[each.rival] for each in alike), "or")
        self._outcome = outcome_of(alike[0])

    def _unranked(self) -> list[Cell]:
        """Those that ran and have no rank, so that nothing is known against them."""
        cells = (cell for g in self._groups for cell in g.cells if cell not in g.ranking)
        return [cell for cell in cells if cell.ok or cell.failures]

    def _effect(self, rival: str = "") -> str:
        """`rival` says what the rival is, where the claim has not named it."""
        title, ratios = self._experiment.metric_title, [each.ratio for each in self._alike]
        if self._outcome is Outcome.LEVEL:
            return f": their {title} is the same to within {100 * self._alike[0].cell.margin:g}%"
        known = [ratio for ratio in ratios if ratio]
        if len(known) < len(ratios):
            return ""
        size = phrases.size(known, rival and f"{rival}, {self._rivals}")
        if self._outcome is not Outcome.OPEN:
            return f": its {title} is {size}"
        too_few = all(ratio.exploratory for ratio in known)
        return f": its {title} measured {size}" + too_few * f", in under {MIN_TRIALS} trials"

    def _sentence(self, claim: str, rival: str = "", reservation: str = "") -> Sentence:
        denied = self._outcome is Outcome.OPEN and not reservation
        place = phrases.place(self._groups, self._experiment.settings, denied)
        predicate = f"{claim}{place}{reservation}{self._effect(rival)}"
        who = self._groups[0].names[self._alike[0].cell]
        return Sentence(who, predicate, self._outcome, self._alike)

    def against_rival(self) -> Sentence:
        """Against the best peer or the baseline."""
        role = self._alike[0].role
        if role == PEER and any(cell.peer_info for cell in self._unranked()):
            role = "the best ranked peer"
        return self._sentence(f"{_VERBS[self._outcome]} {role} ({self._rivals})")

    def against_all(self) -> Sentence:
        outcome, first = self._outcome, self._alike[0]
        if outcome is Outcome.OPEN and self._experiment.system.simulation:
            return self._within_error()
        if outcome is Outcome.LOSS or all(len(group.ranking) == 2 for group in self._groups):
            return self._sentence(f"{_VERBS[outcome]} {self._rivals}")
        if outcome is Outcome.WIN:
            claim = f"beats every other {'ranked ' if self._unranked() else ''}executor"
            return self._sentence(claim, "the runner-up")
        if outcome is Outcome.LEVEL:
            return self._sentence(f"{_VERBS[outcome]} the best of the rest ({self._rivals})")
        if first.group.ranking[0] is first.cell:
            return self._sentence("has no clear lead", "the best of the rest")
        return self._sentence(f"ranks below {self._rivals}", "", ", but is not shown to lose")

    def _within_error(self) -> Sentence:
        names = front(self._groups[0])
        place = phrases.place(self._groups, self._experiment.settings)
        predicate = f"{'are' if names[1:] else 'is'} in front{place}, "
        predicate += "but no executor beats every other by more than the model's error"
        return Sentence(phrases.names(names), predicate, Outcome.OPEN, self._alike)

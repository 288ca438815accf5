"""What a study found: a paragraph for each experiment, with the most important first."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from lfxlab.report import comparisons, phrases
from lfxlab.report.analysis import DEFAULT_QUEUE, Experiment, Group
from lfxlab.report.comparisons import PEER, REST, Comparison
from lfxlab.report.rankings import passed_over
from lfxlab.report.sentences import Outcome, Sentence, Wording, front, outcome_of
from lfxlab.report.study import Study
from lfxlab.words import listed, plural

WHY_NO_VERDICT = (
    "An interval is for one comparison. A verdict also needs a difference beyond the margin, and "
    "allows for the experiment's other comparisons, so a measured difference may have none."
)
_TALLIED = {
    Outcome.WIN: "beats every ranked rival in",
    Outcome.LOSS: "loses to a rival in",
    Outcome.LEVEL: "is equivalent to the best rival in",
    Outcome.OPEN: "has no verdict in",
    Outcome.UNSOUND: "is not ranked in",
}


@dataclass(frozen=True)
class Finding:
    experiment: Experiment
    about_subject: bool
    sentences: list[Sentence]  # the most important first

    @property
    def text(self) -> str:
        system = self.experiment.system
        text = f"In the {'simulated ' if system.simulation else ''}{self.experiment.name} "
        text += f"experiment on {system.label}," if system.label else "experiment,"
        for before, each in zip([None, *self.sentences], self.sentences):
            again = before and before.who == each.who and not each.predicate.startswith("are")
            text += f" {'It' if again else each.who} {each.predicate}."
        return text

    @property
    def importance(self) -> tuple[bool, Outcome, float]:
        """The least is the most important: the subject, then the outcome, then its size."""
        first = self.sentences[0]
        largest = max((each.size for each in first.comparisons), default=1.0)
        return not self.about_subject, first.outcome, -largest


def _against_all(experiment: Experiment, standings: Iterable[Comparison]) -> list[Sentence]:
    alike: dict[Hashable, list[Comparison]] = defaultdict(list)
    for each in standings:
        outcome, group = outcome_of(each), each.group
        if outcome is not Outcome.OPEN:
            alike[outcome, group.names[each.cell]].append(each)
        elif experiment.system.simulation:
            alike[outcome, front(group)].append(each)
        else:
            alike[outcome, group.names[each.cell], group.ranking[0] is each.cell].append(each)
    return [Wording(experiment, each).against_all() for each in alike.values()]


def _against_rivals(experiment: Experiment, found: Sequence[Comparison]) -> list[Sentence]:
    """A missing verdict is worth a sentence only against the peers, if they gave no other."""
    decided = [each for each in found if outcome_of(each) is not Outcome.OPEN]
    if not any(each.role == PEER for each in decided):
        decided += [each for each in found if each.role == PEER]
    alike: dict[Hashable, list[Comparison]] = defaultdict(list)
    for each in sorted(decided, key=lambda each: (each.role != PEER, outcome_of(each))):
        alike[outcome_of(each), each.role, each.group.names[each.cell]].append(each)
    return [Wording(experiment, each).against_rival() for each in alike.values()]


def _without_standing(experiment: Experiment) -> Iterator[Sentence]:
    """Where the subject failed, was overloaded, could not run or had no sound rival."""
    found: dict[tuple[str, str, Outcome], list[Group]] = defaultdict(list)
    for group in experiment.settings:
        if not (cell := group.subject) or comparisons.standing(group):
            continue
        if cell.caveats == ["unsupported"]:
            found[group.names[cell], "is not supported", Outcome.OPEN].append(group)
        elif not cell.sound:
            found[group.names[cell], "cannot be ranked", Outcome.UNSOUND].append(group)
        elif cell in group.ranking:
            found[group.names[cell], "has no ranked rival", Outcome.OPEN].append(group)
    for (who, claim, outcome), groups in found.items():
        predicate = claim + phrases.place(groups, experiment.settings, denied=True)
        caveats = [f"{each} trials" for g in groups if g.subject for each in g.subject.caveats]
        if outcome is Outcome.UNSOUND and caveats:
            predicate += f" ({phrases.names(caveats)})"
        yield Sentence(who, predicate, outcome)


def _passed_over(experiment: Experiment) -> Iterator[Sentence]:
    """Rivals whose failure or overload may have handed the lead to another."""
    groups, names = [], []
    for group in experiment.settings:
        ahead = passed_over(group, group.ranking[0], group.cells) if group.ranking else []
        if rivals := [cell for cell in ahead if cell is not group.subject]:
            groups.append(group)
            names += [f"{group.names[cell]} ({', '.join(cell.caveats)})" for cell in rivals]
    if groups:
        place = phrases.place(groups, experiment.settings)
        predicate = f"had a better median than the first{place}, but cannot be ranked"
        yield Sentence(phrases.names(names), predicate, Outcome.OPEN)


def _finding(experiment: Experiment) -> Finding | None:
    standings, rivals, leads = [], [], []
    for group in experiment.settings:
        if comparisons.standing(group):
            standing, *others = comparisons.of_subject(group)
            standings.append(standing)
            rivals += [each for each in others if each.role != REST]
        elif group.lead:
            leads.append(comparisons.of_match(group, REST, group.lead))
    ours = [*_against_all(experiment, standings), *_without_standing(experiment)]
    ours.sort(key=lambda each: each.outcome)
    ours += _against_rivals(experiment, rivals)
    theirs = sorted(_against_all(experiment, leads), key=lambda each: each.outcome)
    sentences = [*ours, *theirs, *_passed_over(experiment)]
    return Finding(experiment, bool(ours), sentences) if sentences else None


def of(experiments: Sequence[Experiment]) -> list[Finding]:
    """The most important first."""
    return sorted(filter(None, map(_finding, experiments)), key=lambda each: each.importance)


def subject_name(study: Study) -> str:
    return study.subject or DEFAULT_QUEUE


def _tally(study: Study, experiments: Sequence[Experiment]) -> str:
    counts: Counter[Outcome] = Counter()
    for group in (group for experiment in experiments for group in experiment.settings):
        if standing := comparisons.standing(group):
            counts[outcome_of(standing)] += 1
        elif group.subject:
            counts[Outcome.OPEN if group.subject in group.ranking else Outcome.UNSOUND] += 1
    parts = [f"{words} {counts[each]:,}" for each, words in _TALLIED.items() if counts[each]]
    settings = f"{plural(counts.total(), 'setting')} in {len(experiments):,} experiments"
    return f"Of its {settings}, {subject_name(study)} {listed(parts)}."


def opening(study: Study, found: Sequence[Finding]) -> list[str]:
    """The sentences above the findings: the sum of several experiments, and whom they are about."""
    about = [finding.experiment for finding in found if finding.about_subject]
    sentences = [_tally(study, about)] if len(about) > 1 else []
    if others := [name for name in study.plugins if name != study.subject]:
        sentences.append(
            f"This report is about {subject_name(study)}. For one about "
            f"{phrases.names(others, 'or')}, use lfx report --subject."
        )
    return sentences


def closing(found: Sequence[Finding]) -> str:
    """Explains an interval that excludes equality beside a missing verdict, if there is one."""
    told = (c for finding in found for each in finding.sentences for c in each.comparisons)
    ratios = (each.ratio for each in told if outcome_of(each) is Outcome.OPEN)
    puzzling = any(r and not r.exploratory and not r.low <= 1 <= r.high for r in ratios)
    return WHY_NO_VERDICT if puzzling else ""

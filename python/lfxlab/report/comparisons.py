"""How the subject stands in each setting: against the rest, the best peer and the baseline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lfxlab.report import records, units
from lfxlab.report.analysis import Experiment, Group, Match
from lfxlab.report.study import Cell
from lfxlab.report.tables import (
    LEGEND,
    Row,
    Table,
    conditions,
    heading,
    named,
    relation,
    value,
    where,
)
from lfxlab.stats import Estimate

STEM = "subject_comparisons"
REST, PEER, BASELINE = "the best of the rest", "the best peer", "the baseline"
OTHER = "another"
VERDICTS = ("better", "worse", "equivalent")
_REVERSED = {"better": "worse", "worse": "better"}


@dataclass(frozen=True)
class Comparison:
    """The ratio and the verdict are those of `cell`, over and against `rival`."""

    group: Group
    role: str  # what the rival is
    cell: Cell
    rival: Cell
    ratio: Estimate | None
    verdict: str

    @property
    def size(self) -> float:
        """The factor between the two, whichever is ahead."""
        return max(self.ratio.value, _inverse(self.ratio.value)) if self.ratio else 1.0


def _inverse(ratio: float) -> float:
    return 1 / ratio if ratio else math.inf


def of_match(group: Group, role: str, match: Match) -> Comparison:
    return Comparison(group, role, match.cell, match.rival, match.ratio, match.verdict)


def of_rival(group: Group, role: str, match: Match) -> Comparison:
    """The same match, as its rival sees it."""
    ratio = match.ratio
    if ratio:
        middle, low, high = map(_inverse, (ratio.value, ratio.high, ratio.low))
        ratio = Estimate(middle, low, high, ratio.exploratory)
    verdict = _REVERSED.get(match.verdict, match.verdict)
    return Comparison(group, role, match.rival, match.cell, ratio, verdict)


def _losses(group: Group, subject: Cell) -> Iterator[Comparison]:
    """A verdict of any family that shows a ranked executor to be ahead of the subject."""
    found = [of_match(group, role, match) for role, match in _matches(group, subject)]
    if subject is group.baseline:
        found += [
            of_rival(group, OTHER, match)
            for cell, match in group.to_baseline.items()
            if cell in group.ranking
        ]
    if group.lead and group.lead.verdict == "better" and group.lead.cell is not subject:
        # It has beaten every other, and so the subject.
        contrast = subject.contrast(group.lead.cell, subject.primary)
        ratio = contrast.ratio if contrast else None
        yield Comparison(group, REST, subject, group.lead.cell, ratio, "worse")
    yield from (each for each in found if each.verdict == "worse" and each.rival in group.ranking)


def _matches(group: Group, subject: Cell) -> Iterator[tuple[str, Match]]:
    matches = group.subject_to_rest, group.subject_to_peer, group.to_baseline.get(subject)
    return ((role, match) for role, match in zip((REST, PEER, BASELINE), matches) if match)


def standing(group: Group) -> Comparison | None:
    """A ranked subject's loss to the highest rank, or else its match with the best of the rest."""
    if not (subject := group.subject) or subject not in group.ranking or not group.subject_to_rest:
        return None
    losses = _losses(group, subject)
    worst = min(losses, key=lambda each: group.ranking.index(each.rival), default=None)
    return worst or of_match(group, REST, group.subject_to_rest)


def of_subject(group: Group) -> list[Comparison]:
    """Its standing first. A rival comes again only with a verdict that it has not yet had."""
    if not (subject := group.subject) or not subject.ok:
        return []
    kept = list(filter(None, [standing(group)]))
    for role, match in _matches(group, subject):
        told = {each.verdict for each in kept if each.rival is match.rival}
        # A plain test can show what a test against the best of several cannot.
        is_news = match.verdict in VERDICTS and match.verdict not in told and group.ranking[2:]
        if not told or is_news:
            kept.append(of_match(group, role, match))
    return kept


def _roles(each: Comparison) -> str:
    matches = _matches(each.group, each.cell)
    return ", ".join(role for role, match in matches if match.rival is each.rival)


def table(subject: str, experiments: Sequence[Experiment]) -> Table:
    columns = ["conditions", "result", "rival", "which is", "rival's result", "ratio", "verdict"]
    note = f"Only an executor that ran without failure or overload counts as the best. {LEGEND}"
    made = Table(f"{subject} against its rivals", columns, note=note)
    for experiment in experiments:
        for group in experiment.groups:
            for each in of_subject(group):
                cell, rival = each.cell, each.rival
                record = {
                    **where(experiment, group),
                    "metric": experiment.metric,
                    "subject": group.names[cell],
                    **records.estimate_fields("median", cell.estimate(experiment.metric)),
                    "rival": group.names[rival],
                    "rival_is": "" if cell.system.simulation else _roles(each),
                    **records.estimate_fields("rival_median", rival.estimate(experiment.metric)),
                    **records.estimate_fields("ratio", each.ratio),
                    "verdict": each.verdict,
                    "subject_notes": "; ".join(cell.caveats),
                    "rival_notes": "; ".join(rival.caveats),
                }
                notes = f" ({record['subject_notes']})" if cell.caveats else ""
                fields = [conditions(experiment, group), value(experiment, cell) + notes]
                fields += [named(group, rival), record["rival_is"], value(experiment, rival)]
                fields += [units.times(each.ratio), relation(each.verdict, record["rival"])]
                made.rows.append(Row(fields, record, heading(experiment), each.verdict))
    return made.without()

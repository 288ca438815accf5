"""For each setting that has extra trials: its cells' splits, and a sentence for each comparison."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lfxlab import store
from lfxlab.report import attribution, comparisons, splits, units
from lfxlab.report.analysis import Experiment, Group
from lfxlab.report.attribution import Attribution
from lfxlab.report.comparisons import Comparison
from lfxlab.report.splits import Split
from lfxlab.report.study import Cell
from lfxlab.report.tables import Row, Table, conditions, where
from lfxlab.store import Json
from lfxlab.words import listed

# No experiment's table can have this name, since theirs have no underscore.
STEM = "why_measured"
_NOTE = "From extra trials, which are slowed by their measuring and enter no verdict."


@dataclass(frozen=True)
class Reason:
    slower: str
    faster: str
    ratio: float
    found: Attribution

    @property
    def text(self) -> str:
        factor = units.number(self.ratio)
        return f"{self.slower} takes {factor}× as long as {self.faster}: {self.found.text}"


@dataclass(frozen=True)
class Setting:
    experiment: Experiment
    group: Group
    splits: dict[str, Split]  # by executor, best first
    reasons: list[Reason]  # the subject's first
    notes: list[str]

    @property
    def conditions(self) -> str:
        return conditions(self.experiment, self.group)

    @property
    def counts(self) -> list[str]:
        return [
            f"{name}: " + ", ".join(f"{units.number(n, 2)} {of}" for of, n in split.counts.items())
            for name, split in self.splits.items()
            if split.counts
        ]

    def records(self) -> Iterator[Json]:
        """All that is drawn, and the counts."""
        for name, split in self.splits.items():
            rows = {**split.time, **split.latency, "counts per task": split.counts}
            for row, parts in rows.items():
                for part, value in parts.items():
                    place = {**where(self.experiment, self.group), "executor": name}
                    yield place | {"split": row, "part": part, "value": value}


def _comparisons(group: Group) -> Iterator[Comparison]:
    """Each pair once, if its two cells measurably differ."""
    matches = filter(None, [group.lead, *group.to_baseline.values()])
    others = (comparisons.of_match(group, comparisons.OTHER, match) for match in matches)
    seen = set()
    for each in (*comparisons.of_subject(group), *others):
        pair, ratio = frozenset((each.cell, each.rival)), each.ratio
        if pair in seen or not ratio or each.verdict == "equivalent":
            continue
        seen.add(pair)
        if not ratio.low <= 1 <= ratio.high and 1 + each.cell.margin < each.size < math.inf:
            yield each


def _reason(each: Comparison, found: dict[Cell, Split]) -> Reason:
    assert each.ratio
    leads = (each.ratio.value > 1) == each.cell.higher_is_better
    slower, faster = (each.rival, each.cell) if leads else (each.cell, each.rival)
    cause = attribution.explain(found[slower], found[faster], each.size, slower.primary)
    return Reason(each.group.names[slower], each.group.names[faster], each.size, cause)


def _notes(group: Group, found: dict[Cell, Split]) -> Iterator[str]:
    for unseen in dict.fromkeys(split.unseen for split in found.values() if split.unseen):
        names = listed(group.names[cell] for cell in found if found[cell].unseen == unseen)
        yield f"Missing for {names}: {unseen}."
    if crowded := [group.names[cell] for cell in found if found[cell].shared_cpus]:
        yield (
            f"The threads of {listed(crowded)} had to share CPUs, and time without one counts for "
            "whichever part it interrupted."
        )
    for cell in group.cells:
        name = group.names[cell]
        if failed := [each for each in cell.splits if each["status"] in store.FAILURES]:
            yield f"An extra trial of {name} ended as {failed[0]['status']}: {failed[0]['reason']}."
        elif cell.ok and cell not in found:
            yield f"{name} has no extra trials."
        dropped = [each.get("split", {}).get("dropped", {}) for each in cell.splits]
        if any(each.get("tasks") or each.get("threads") for each in dropped):
            yield f"The timeline of {name} filled up, so its split leaves out tasks or threads."


def _setting(experiment: Experiment, group: Group) -> Setting:
    ordered = dict.fromkeys([*group.ranking, *group.cells])
    found = {cell: split for cell in ordered if (split := splits.of(cell))}
    notes = list(_notes(group, found))
    pairs = [each for each in _comparisons(group) if each.cell in found and each.rival in found]
    if not splits.cost(group.cells[0], 1):
        pairs = []
        notes.append(f"These parts do not add up to {experiment.metric_title}, so none is named.")
    elif len(found) > 1 and not pairs:
        notes.append("No two executors here differ clearly enough to ask why.")
    named = {group.names[cell]: split for cell, split in found.items()}
    return Setting(experiment, group, named, [_reason(each, found) for each in pairs], notes)


def settings(experiments: Sequence[Experiment]) -> list[Setting]:
    """In each experiment, the one whose first comparison has the largest difference leads."""
    found = []
    for experiment in experiments:
        groups = (group for group in experiment.groups if any(c.splits for c in group.cells))
        own = [_setting(experiment, group) for group in groups]
        found += sorted(own, key=lambda each: -each.reasons[0].ratio if each.reasons else 0)
    return found


def headlines(found: Sequence[Setting]) -> list[str]:
    """One sentence for each experiment."""
    first: dict[Experiment, str] = {}
    for each in found:
        if each.reasons:
            place = f"{each.experiment.title} ({each.conditions})"
            first.setdefault(each.experiment, f"In {place}, {each.reasons[0].text}")
    return list(first.values())


def table(found: Sequence[Setting]) -> Table:
    columns = ["conditions", "slower", "faster", "ratio", "most of it", "share"]
    made = Table("Which part accounts for each difference", columns, note=_NOTE)
    for setting in found:
        for each in setting.reasons:
            part, share = each.found.part, each.found.share
            record = where(setting.experiment, setting.group) | {
                "slower": each.slower,
                "faster": each.faster,
                "ratio": each.ratio,
                "part": part,
                "share": share,
                "sentence": each.text,
            }
            fields = [setting.conditions, each.slower, each.faster, f"{units.number(each.ratio)}×"]
            fields += [splits.TITLES.get(part, "no part"), f"{share:.0%}" if share else ""]
            made.rows.append(Row(fields, record, setting.experiment.title))
    return made

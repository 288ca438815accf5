"""An experiment's table as a paper prints it: executors by threads, on one scale."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lfxlab.guarantees import FAIL
from lfxlab.report import axes, checks, units
from lfxlab.report.analysis import Experiment, Group
from lfxlab.report.study import Cell, label_of
from lfxlab.stats import MIN_TRIALS, Estimate
from lfxlab.store import Json
from lfxlab.words import listed

FOLDER = "tables/paper"
# Parameters of the measurement and not of the load, which the methods paragraph gives.
NOT_IN_CAPTION = ("seconds", "warmup", "work_rate")
# If every interval is within this percentage of its median, one note stands for them all.
TIGHT_PERCENT = 3

# Room in a two-column paper, in digits of \footnotesize (4 pt). LaTeX shrinks a table that its
# fonts make wider, so these only decide between a column, a page and several floats.
COLUMN_DIGITS = 60
PAGE_DIGITS = 122
GAP_DIGITS = 2
ROWS_A_FLOAT = 40

WINS, FIRST = "wins", "first"


@dataclass(frozen=True)
class Entry:
    """A number in the parts that line up, or a word in its place."""

    whole: str = ""
    fraction: str = ""  # with its point
    spread: str = ""
    standing: str = ""  # WINS, FIRST or neither
    flagged: bool = False
    word: str = ""


@dataclass(frozen=True)
class Line:
    section: str  # the other swept parameters
    name: str
    entries: list[Entry]


@dataclass(frozen=True)
class Float:
    """All of a table, or as much as a page holds."""

    headings: list[str]
    lines: list[Line]

    @property
    def widths(self) -> list[int]:
        """Of the names and then of each column, in digits."""

        def width(heading: str, entries: Sequence[Entry]) -> int:
            parts = zip(*((e.whole, e.fraction, e.spread) for e in entries))
            number = sum(max(map(len, part)) for part in parts)
            return GAP_DIGITS + max(number, len(heading), *(len(e.word) for e in entries))

        columns = zip(*(line.entries for line in self.lines))
        return [max(len(line.name) for line in self.lines), *map(width, self.headings, columns)]

    @property
    def wide(self) -> bool:
        return sum(self.widths) > COLUMN_DIGITS

    def columns(self, start: int, stop: int) -> "Float":
        lines = [replace(line, entries=line.entries[start:stop]) for line in self.lines]
        return Float(self.headings[start:stop], lines)

    def cut(self) -> Iterator["Float"]:
        names, *widths = self.widths
        count = max((PAGE_DIGITS - names) // max(widths), 1)
        across = math.ceil(len(widths) / math.ceil(len(widths) / count))
        for lines in _pages(self.lines):
            for left in range(0, len(widths), across):
                yield Float(self.headings, lines).columns(left, left + across)


def _pages(lines: list[Line]) -> Iterator[list[Line]]:
    """The lines of each float. A section is cut only if it is longer than a page."""
    sizes = Counter(line.section for line in lines)
    part: list[Line] = []
    for line in lines:
        opens = part and line.section != part[-1].section
        if len(part) + (sizes[line.section] if opens else 1) > ROWS_A_FLOAT:
            yield part
            part = []
        part.append(line)
    yield part


@dataclass(frozen=True)
class PaperTable:
    caption: str
    banner: str  # over the columns, if they are the points of an axis
    floats: list[Float]
    notes: list[str]
    flags: str  # what the daggers stand for
    label: str  # if simulated


def _axis(experiment: Experiment) -> str | None:
    """The parameter that makes the columns: a count of threads, or else the longest axis."""
    points = [group.point for group in experiment.groups]
    shared = [name for name in experiment.varying if all(name in point for point in points)]

    def merit(name: str) -> tuple[bool, int]:
        return name in axes.THREAD_COUNTS, len({axes.frozen(point[name]) for point in points})

    return max(shared, key=merit) if shared else None


def _equations(point: Json) -> str:
    return ", ".join(f"{axes.short(name)} = {axes.show(name, v)}" for name, v in point.items())


def _percent(estimate: Estimate) -> float:
    """How far the interval's farther end is from the median, rounded up."""
    reach = max(estimate.high - estimate.value, estimate.value - estimate.low)
    if reach == 0:
        return 0
    if not estimate.value or not math.isfinite(reach):  # as when a baseline finished no task
        return math.inf
    return math.ceil(100 * reach / abs(estimate.value))


def _number(value: float) -> Entry:
    whole, point, fraction = units.number(value).partition(".")
    return Entry(whole, point + fraction)


def _absence(cell: Cell) -> str:
    if cell.failures:
        return "failed"
    return "n/a" if cell.caveats == ["unsupported"] else units.ABSENT


def _standing(group: Group, cell: Cell) -> str:
    if not group.lead or group.lead.cell is not cell:
        return ""
    if group.lead.verdict == "better":
        return WINS
    return "" if cell.system.simulation else FIRST  # the model's order of close ones is no finding


@dataclass
class _Builder:
    experiment: Experiment
    estimates: dict[Cell, Estimate]
    divisor: float = field(init=False)
    unit: str = field(init=False)
    widest: float = field(init=False)  # of the intervals, in percent
    simulated: bool = field(init=False)

    def __post_init__(self) -> None:
        typical = statistics.median_low(each.value for each in self.estimates.values())
        unit = units.unit_of(self.experiment.metric, self.experiment.unit)
        self.divisor, unit = units.scale(typical, unit)
        self.unit = self.experiment.metric_title if unit in ("", "count", "ratio") else unit
        self.widest = max(map(_percent, self.estimates.values()))
        self.simulated = bool(self.experiment.system.simulation)

    def entry(self, group: Group, cell: Cell) -> Entry:
        if not (estimate := self.estimates.get(cell)):
            return Entry(word=_absence(cell))
        shown = self.widest > TIGHT_PERCENT and not self.simulated
        return replace(
            _number(estimate.value / self.divisor),
            spread=f"±{_percent(estimate):.0f}%" if shown else "",
            standing=_standing(group, cell),
            flagged=bool(cell.caveats),
        )

    def ordered(self, groups: Sequence[Group]) -> list[str]:
        """The subject, and then the others as the sweep names them."""
        subjects = [group.names[group.subject] for group in groups if group.subject]
        return list(dict.fromkeys([*subjects, *(n for g in groups for n in g.names.values())]))

    def by_axis(self, axis: str) -> Float:
        values = sorted((group.point[axis] for group in self.experiment.groups), key=axes.sort_key)
        headings = list(dict.fromkeys(axes.show(axis, value) for value in values))
        sections: dict[str, list[Group]] = {}
        for group in self.experiment.groups:
            others = {name: value for name, value in group.point.items() if name != axis}
            sections.setdefault(_equations(others), []).append(group)
        lines = []
        for section, groups in sections.items():
            found = {
                (name, axes.show(axis, group.point[axis])): self.entry(group, cell)
                for group in groups
                for cell, name in group.names.items()
            }
            for name in self.ordered(groups):
                entries = [found.get((name, each), Entry(word=units.ABSENT)) for each in headings]
                lines.append(Line(section, name, entries))
        return Float(headings, lines)

    def one_column(self) -> Float:
        """With no axis, there is room for the ratio to the baseline."""
        groups = self.experiment.groups
        baseline = next((g.baseline for g in groups if g.baseline and g.to_baseline), None)
        lines = []
        for group in groups:
            cells = {name: cell for cell, name in group.names.items()}
            for name in self.ordered([group]):
                entries = [self.entry(group, cells[name])]
                if baseline:
                    entries.append(self.ratio(group, cells[name]))
                lines.append(Line(_equations(group.point), name, entries))
        return Float([self.unit, *([f"ratio to {baseline.executor}"] if baseline else [])], lines)

    def ratio(self, group: Group, cell: Cell) -> Entry:
        match = group.to_baseline.get(cell)
        if not (match and match.ratio):
            return Entry("1") if cell is group.baseline and cell.ok else Entry(word=units.ABSENT)
        spread = "" if self.simulated else f"±{_percent(match.ratio):.0f}%"
        return replace(_number(match.ratio.value), spread=spread)

    def precision(self) -> str:
        if self.simulated:
            return "Medians over seeds."
        counts = sorted({len(cell.values(cell.primary)) for cell in self.estimates})
        trials = f"{counts[0]} to {counts[-1]}" if counts[1:] else str(counts[0])
        text = f"Medians of {trials} trial{'' if counts == [1] else 's'}"
        if counts[-1] < MIN_TRIALS:
            return f"{text}, too few for an interval or a verdict; ± covers their range."
        if self.widest <= TIGHT_PERCENT:
            text += f", each with a 95% interval within ±{self.widest:.0f}%"
        else:
            text += "; ± reaches the farther end of the 95% interval"
        if counts[0] < MIN_TRIALS:
            text += f" (under {MIN_TRIALS} trials, the range)"
        return f"{text}."

    def notes(self, whole: Float) -> Iterator[str]:
        entries = [entry for line in whole.lines for entry in line.entries]
        standings, words = {e.standing for e in entries}, {e.word for e in entries}
        groups = self.experiment.groups
        yield self.precision()
        if WINS in standings:
            by = " by more than the model's error" if self.simulated else " measurably"
            yield f"Bold: beats every other ranked executor{by}."
        if FIRST in standings:
            yield "Underlined: ranks first, but is not shown to beat every other."
        if self.simulated and any(g.lead and g.lead.verdict != "better" for g in groups):
            yield "Where none is bold, no lead exceeds the model's error."
        if not self.simulated and any(map(self.reordered, groups)):
            yield "Ranks come from trials that ran together, so the first may lack the best median."
        checked = checks.of(self.experiment.cells)
        for name in dict.fromkeys(each.cell.executor for each in checked if each.verdict == FAIL):
            yield f"{name} failed the check of its guarantees."
        if yardsticks := sorted({c.executor for c in self.estimates if c.is_yardstick}):
            yield f"{listed(yardsticks)} is no queue, and is not ranked."
        if sum(len(group.cells) for group in groups) > len(self.experiment.cells):
            yield "An executor that lacks a parameter repeats one result for all its values."
        if "n/a" in words:
            yield "n/a: unsupported."
        if units.ABSENT in words:
            yield f"{units.ABSENT}: no value."

    def reordered(self, group: Group) -> bool:
        medians = [self.estimates[cell].value for cell in group.ranking]
        best = max if group.cells[0].higher_is_better else min
        return bool(medians) and medians[0] != best(medians)

    def flags(self) -> str:
        troubles: dict[str, dict[str, None]] = {}
        for cell in self.estimates:
            for caveat in cell.caveats:
                troubles.setdefault(caveat.rpartition(" in ")[0], {})[cell.executor] = None
        if not troubles:
            return ""
        text = "; ".join(f"{what} ({', '.join(names)})" for what, names in troubles.items())
        unranked = not all(cell.sound for cell in self.estimates)
        return f"In some trials: {text}." + unranked * " A failure or an overload is not ranked."


def _caption(experiment: Experiment) -> str:
    first = experiment.cells[0]
    stated = {*axes.THREAD_COUNTS, *first.spec.get("given", [])} - {*NOT_IN_CAPTION}
    fixed = axes.chosen({name: v for name, v in experiment.fixed.items() if name in stated})
    kind = "Simulated" if experiment.system.simulation else "Median"
    text = f"{kind} {experiment.metric_title} in the {experiment.name} experiment"
    workload = f"workload {first.workload}" if first.workload != experiment.name else ""
    if about := list(filter(None, [experiment.system.label, workload, _equations(fixed)])):
        text += f" ({'; '.join(about)})"
    better = first.metric_info(experiment.metric)["better"]
    return text + ("." if better == "none" else f". {better.capitalize()} is better.")


def table(experiment: Experiment, labels: Mapping[str, str] | None = None) -> PaperTable | None:
    """None if the workload takes no executor, or nothing has a value."""
    shown = [cell for group in experiment.groups for cell in group.cells if cell.catalog_name]
    estimates = {cell: e for cell in shown if (e := cell.estimate(experiment.metric))}
    if not estimates:
        return None
    builder, axis = _Builder(experiment, estimates), _axis(experiment)
    whole = builder.by_axis(axis) if axis else builder.one_column()
    if labels:
        lines = [replace(line, name=labels.get(line.name, line.name)) for line in whole.lines]
        whole = replace(whole, lines=lines)
    return PaperTable(
        caption=_caption(experiment),
        banner=f"{builder.unit}, by {axes.short(axis).replace('_', ' ')}" if axis else "",
        floats=list(whole.cut()),
        notes=list(builder.notes(whole)),
        flags=builder.flags(),
        label=label_of(experiment.cells),
    )

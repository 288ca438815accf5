"""What a figure does not show, and the sentences in which it says so."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from lfxlab.report import axes
from lfxlab.report.analysis import Experiment
from lfxlab.report.figures.chart import Panel
from lfxlab.report.figures.points import Point
from lfxlab.report.figures.spec import Limits, Spec
from lfxlab.report.study import Cell
from lfxlab.store import Json

NO_ROOM = "no room"
# For each cause, at the foot of a figure. The caption has every name.
NAMES_DRAWN = 16
SETTINGS_SPELT = 2


@dataclass(frozen=True)
class Omission:
    executor: str
    experiment: str
    setting: str
    cause: str


def fate(cell: Cell) -> str:
    """Of a cell that has no successful trial."""
    statuses = Counter(trial["status"] for trial in cell.trials)
    status = statuses.most_common(1)[0][0] if statuses else "not run"
    return "timed out" if status == "timeout" else str(status)


def of(cell: Cell, experiment: Experiment, cause: str, params: Json | None = None) -> Omission:
    setting = axes.describe(axes.pick(params or cell.params, experiment.varying))
    return Omission(cell.executor, experiment.title, setting, cause)


def is_within(value: float, limits: Limits) -> bool:
    low, high = limits
    return (low is None or low <= value) and (high is None or value <= high)


def in_span(spec: Spec, point: Point) -> bool:
    """Whether it is inside the limits of the axis that does not hold its value."""
    return spec.kind == "bar" or is_within(point.x, spec.xlim)


def is_visible(spec: Spec, point: Point) -> bool:
    return in_span(spec, point) and is_within(point.estimate.value, spec.limits(spec.value_axis))


def _beyond(panels: Sequence[Panel]) -> dict[str, bool]:
    """The series that the limits cut, and whether wholly. To narrow a parameter hides no series."""
    seen, cut = set(), {}
    for panel in panels:
        spec = panel.view.spec
        for series in panel.series:
            points = [p for p in series.points if spec.kind == "tradeoff" or in_span(spec, p)]
            visible = [is_visible(spec, point) for point in points]
            if any(visible):
                seen.add(series.name)
            if not (visible and all(visible)):
                cut[series.name] = True
    return {name: name not in seen for name in cut}


def _places(found: Sequence[Omission], several_experiments: bool) -> str:
    def place(each: Omission) -> str:
        setting = f" at {each.setting}" if each.setting else ""
        return (f"in {each.experiment}" * several_experiments + setting).strip()

    places = dict.fromkeys(map(place, found))
    return " and ".join(places) if len(places) <= SETTINGS_SPELT else f"at {len(places)} settings"


def sentences(
    omitted: Iterable[Omission],
    panels: Sequence[Panel],
    name_of: Callable[[str], str],
    literal: Callable[[str], str] = str,
    most: int | None = None,
) -> str:
    """An executor that is nowhere in the figure is named alone, and any other with its settings."""

    def listed(names: list[str]) -> str:
        more = f" and {len(names) - most} more" if most and len(names) > most else ""
        return ", ".join(names[:most]) + more

    drawn = {name for panel in panels for series in panel.series for name in series.executors}
    by_cause: dict[str, dict[str, list[Omission]]] = {}
    for each in omitted:
        by_cause.setdefault(each.cause, {}).setdefault(each.executor, []).append(each)
    experiments = {panel.view.spec.experiment for panel in panels}
    several = len(experiments) > 1 or any(panel.view.systems > 1 for panel in panels)
    clauses = []
    for cause, executors in by_cause.items():
        by_place: dict[str, list[str]] = {}
        for name, found in executors.items():
            place = literal(_places(found, several)) if name in drawn else ""
            by_place.setdefault(place, []).append(name_of(name))
        parts = (f"{listed(names)} {place}".strip() for place, names in sorted(by_place.items()))
        clauses.append(f"{'; '.join(parts)} ({literal(cause)})")
    cut = [name_of(name) + " in part" * (not wholly) for name, wholly in _beyond(panels).items()]
    said = [f"Not drawn: {'; '.join(clauses)}."] if clauses else []
    return " ".join(said + [f"Beyond the axes: {listed(cut)}."] * bool(cut))

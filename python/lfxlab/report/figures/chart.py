"""The numbers behind a figure, arranged in panels of at most eight series."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lfxlab import samples, stats
from lfxlab.report import axes, simulation
from lfxlab.report.analysis import Experiment
from lfxlab.report.figures.spec import MAX_SERIES, Spec
from lfxlab.report.study import Cell
from lfxlab.store import Json

PERCENTILES = (50.0, 75.0, 90.0, 95.0, 99.0, 99.5, 99.9, 99.99, 99.999)
# The most instants at which a memory figure compares its trials.
MAX_INSTANTS = 200


@dataclass(frozen=True)
class Point:
    x: Any
    estimate: stats.Estimate
    trials: int
    caveats: str


@dataclass(frozen=True)
class Tradeoff(Point):
    """A cell whose x was measured too."""

    executor: str
    x_estimate: stats.Estimate
    x_upper: float | None  # the median of the metric's upper bound, if it has one


@dataclass(frozen=True)
class Series:
    name: str
    points: list[Point]


@dataclass(frozen=True)
class Panel:
    title: str
    series: list[Series]
    boundaries: dict[float, str]


@dataclass(frozen=True)
class Chart:
    spec: Spec
    section: str
    caption: str
    unit: str
    better: str
    x_title: str
    y_title: str
    panels: list[Panel]
    label: str  # if simulated
    x_unit: str = ""  # where x is a metric

    @property
    def points(self) -> list[Point]:
        return [p for panel in self.panels for series in panel.series for p in series.points]

    def records(self) -> Iterator[Json]:
        for row in self._rows():
            if self.label:
                row["interval"] = "range over seeds"
            yield simulation.labelled(row, self.label)

    def _rows(self) -> Iterator[Json]:
        x_name = {"tail": "percentile", "memory": "time_s"}.get(self.spec.kind, self.spec.x)
        for number, panel in enumerate(self.panels, 1):
            for series in panel.series:
                for point in series.points:
                    yield {
                        "panel": number,
                        "conditions": panel.title,
                        self.spec.series: series.name,
                        "label": self.spec.labels.get(series.name, series.name),
                        **({x_name: point.x} if x_name else {}),
                        **(_tradeoff_fields(x_name, point) if isinstance(point, Tradeoff) else {}),
                        "metric": self.spec.y,
                        "unit": self.unit,
                        "median": point.estimate.value,
                        "low": point.estimate.low,
                        "high": point.estimate.high,
                        "interval": "range" if point.estimate.exploratory else "95%",
                        "trials": point.trials,
                        "notes": point.caveats,
                    }


def _tradeoff_fields(x: str, point: Tradeoff) -> Json:
    fields = {f"{x}_low": point.x_estimate.low, f"{x}_high": point.x_estimate.high}
    upper = {} if point.x_upper is None else {f"{x}_upper": point.x_upper}
    return {**fields, **upper, "point": point.executor}


def _percentiles(trial: Json) -> dict[float, float]:
    buckets = np.array((trial.get("histogram") or {}).get("buckets") or [[0, 0, 0]], dtype=float)
    below = np.cumsum(buckets[:, 2])
    # A missed task has no bucket, and ranks above every one that finished.
    total = below[-1] + (trial["metrics"].get("missed") or 0)
    found = {}
    for percentile in PERCENTILES:
        rank = np.ceil(round(total * percentile / 100, 6))
        if total - rank >= samples.BEYOND and rank <= below[-1]:
            low, high, _ = buckets[np.searchsorted(below, rank)]
            found[percentile] = float(low + high) / 2
    return found


def _tail(cell: Cell) -> list[Point]:
    """Each trial gives its own percentiles, and only those that every trial has are drawn."""
    trials = [_percentiles(trial) for trial in cell.ok]
    caveats = "; ".join(cell.caveats)
    return [
        Point(p, cell.summarise([trial[p] for trial in trials]), len(trials), caveats)
        for p in PERCENTILES
        if trials and all(p in trial for trial in trials)
    ]


def has_curve(cell: Cell) -> bool:
    """Whether each trial went through several task lengths by itself, as `granularity` does."""
    return bool(cell.ok and cell.ok[0].get("curve"))


def _curve(cell: Cell, metric: str) -> list[Point]:
    by_length: dict[int, list[float]] = {}
    for step in (step for trial in cell.ok for step in trial["curve"]):
        if step.get(metric) is not None:
            by_length.setdefault(step["task_ns"], []).append(step[metric])
    return [
        Point(length, cell.summarise(values), len(values), "; ".join(cell.caveats))
        for length, values in by_length.items()
    ]


def has_memory(cell: Cell) -> bool:
    return any(trial.get("queue_bytes") for trial in cell.ok)


def _memory(cell: Cell) -> list[Point]:
    """Trials sample at their own times, so each is interpolated over the span that all cover."""
    trials = [np.array(t["queue_bytes"], dtype=float).T for t in cell.ok if t.get("queue_bytes")]
    if not trials:
        return []
    start, end = max(times[0] for times, _ in trials), min(times[-1] for times, _ in trials)
    count = min(max(len(times) for times, _ in trials), MAX_INSTANTS) if start <= end else 0
    instants = np.unique(np.linspace(start, end, count))
    held = np.array([np.interp(instants, *trial) for trial in trials]).T
    caveats = "; ".join(cell.caveats)
    return [
        Point(float(instant), cell.summarise(values.tolist()), len(trials), caveats)
        for instant, values in zip(instants, held)
    ]


def _tradeoff(spec: Spec, cell: Cell) -> list[Point]:
    across, up = cell.estimate(spec.x), cell.estimate(spec.y)
    if not across or not up:
        return []
    bound = cell.estimate(f"{spec.x}_upper")
    trials, caveats = len(cell.values(spec.y)), "; ".join(cell.caveats)
    upper = bound.value if bound else None
    return [Tradeoff(across.value, up, trials, caveats, cell.executor, across, upper)]


def _points(spec: Spec, cell: Cell, positions: Sequence[Any]) -> list[Point]:
    if spec.kind == "tradeoff":
        return _tradeoff(spec, cell)
    if spec.kind == "memory":
        return _memory(cell)
    if spec.kind == "tail":
        return _tail(cell)
    if spec.x == "task_ns" and has_curve(cell):
        return _curve(cell, spec.y)
    estimate = cell.estimate(spec.y)
    if estimate is None:
        return []
    if spec.kind == "bar":
        positions = [None]
    elif spec.x in cell.params:
        positions = [cell.params[spec.x]]
    elif spec.kind == "heatmap":
        positions = []
    trials = len(cell.values(spec.y))
    return [Point(x, estimate, trials, "; ".join(cell.caveats)) for x in positions]


def boundaries(x: str, cells: Sequence[Cell]) -> dict[float, str]:
    """The last values of x before threads reach a second socket, an SMT sibling, or a full CPU."""
    if x not in ("threads", "workers", "producers"):
        return {}
    other = {"workers": "producers", "producers": "workers"}.get(x, "")
    beside = {cell.params.get(other, 0) for cell in cells}
    if len(beside) > 1:
        return {}
    topology, pin = cells[0].system.topology, cells[0].params.get("pin")
    marks = []
    # `spread` reaches every socket at once, and `compact` takes SMT siblings from the start.
    if topology["packages"] > 1 and pin != "spread":
        per_socket = topology["threads" if pin == "compact" else "cores"] // topology["packages"]
        marks.append((per_socket, "2nd socket"))
    if topology["threads"] > topology["cores"] and pin != "compact":
        marks.append((topology["cores"], "SMT"))
    marks.append((topology["threads"], "oversubscribed"))
    drawn = [cell.params[x] for cell in cells if x in cell.params]
    shifted = {count - max(beside): label for count, label in marks}
    return {at: label for at, label in shifted.items() if drawn and min(drawn) <= at <= max(drawn)}


def _split(series: list[Series], anchor: str | None) -> list[list[Series]]:
    """Even parts of at most MAX_SERIES. The anchor is in each, so that parts can be compared."""
    if len(series) <= MAX_SERIES:
        return [series]
    shared = [one for one in series if one.name == anchor]
    rest = [one for one in series if one.name != anchor]
    parts = -(-len(rest) // (MAX_SERIES - len(shared)))
    size = -(-len(rest) // parts)
    return [shared + rest[start : start + size] for start in range(0, len(rest), size)]


def _series_name(spec: Spec, cell: Cell) -> str:
    if spec.series == "executor":
        # A trade-off joins a queue's variants.
        return spec.kind == "tradeoff" and cell.catalog_name or cell.executor
    return axes.describe(axes.pick(cell.params, [spec.series])) or cell.executor


def gather(spec: Spec, cells: Sequence[Cell]) -> list[Series]:
    found = {axes.frozen(c.params[spec.x]): c.params[spec.x] for c in cells if spec.x in c.params}
    by_name: dict[str, list[Point]] = {}
    for cell in cells:
        points = _points(spec, cell, list(found.values()))
        by_name.setdefault(_series_name(spec, cell), []).extend(points)
    return [
        Series(name, sorted(points, key=lambda point: axes.sort_key(point.x)))
        for name, points in by_name.items()
        if points
    ]


@dataclass(frozen=True)
class Facet:
    """The cells of one panel, before it is split for having too many series."""

    title: str
    cells: list[Cell]

    def panels(self, spec: Spec) -> list[Panel]:
        series = gather(spec, self.cells)
        if not series:
            return []
        anchor = next((cell.executor for cell in self.cells if cell.baseline), None)
        if spec.kind == "bar" and not spec.executors:
            higher = self.cells[0].metric_info(spec.y)["better"] == "higher"
            series.sort(key=lambda one: one.points[0].estimate.value, reverse=higher)
        parts = _split(series, anchor if spec.kind in ("line", "tail", "memory") else None)
        marks = boundaries(spec.x, self.cells) if spec.kind == "line" else {}
        return [Panel(self.title, part, marks) for part in parts]


def _wanted(spec: Spec, cell: Cell) -> bool:
    if not cell.ok or (spec.executors and cell.executor not in spec.executors):
        return False
    return all(
        name not in cell.params
        or cell.params[name] == allowed
        or (isinstance(allowed, list) and cell.params[name] in allowed)
        for name, allowed in spec.where.items()
    )


def facets(spec: Spec, versions: Sequence[Experiment]) -> list[Facet]:
    """One for each setting of what the figure does not show, with the systems side by side."""
    cells = [cell for version in versions for cell in version.cells if _wanted(spec, cell)]
    names = dict.fromkeys(spec.executors or (cell.executor for cell in cells))
    order = {name: place for place, name in enumerate(names)}
    cells.sort(key=lambda cell: order[cell.executor])
    shown = {spec.x, spec.series}
    shown |= {axis for axis, names in axes.RESOLVES_TO.items() if spec.x in names}
    varying = dict.fromkeys(name for version in versions for name in version.varying)
    found = []
    for point, there in axes.divided(cells, [name for name in varying if name not in shown]):
        members: dict[tuple[str, str], list[Cell]] = {}
        for cell in there:
            executor = "" if spec.series == "executor" else cell.executor
            members.setdefault((executor, cell.system.label), []).append(cell)
        for (executor, system), inside in members.items():
            parts = (spec.labels.get(executor, executor), axes.describe(point), system)
            found.append(Facet(", ".join(part for part in parts if part), inside))
    return found

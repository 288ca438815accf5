"""Deals an experiment's cells out to panels, and keeps count of those that reach none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from lfxlab.errors import UsageError
from lfxlab.report import axes
from lfxlab.report.analysis import Experiment
from lfxlab.report.figures import omissions, points, ratios
from lfxlab.report.figures.chart import Panel, Series, View
from lfxlab.report.figures.omissions import Omission
from lfxlab.report.figures.points import Point
from lfxlab.report.figures.spec import MAX_PANELS, Spec
from lfxlab.report.figures.wording import Wording
from lfxlab.report.study import Cell
from lfxlab.store import Json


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


def _split(series: list[Series], most: int, anchors: Sequence[str]) -> list[list[Series]]:
    """Even parts. The anchors are in each, so that parts can be compared."""
    if len(series) <= most:
        return [series]
    shared = [one for one in series if one.name in anchors][: most - 1]
    rest = [one for one in series if one not in shared]
    parts = -(-len(rest) // (most - len(shared)))
    size = -(-len(rest) // parts)
    return [shared + rest[start : start + size] for start in range(0, len(rest), size)]


def series_name(spec: Spec, cell: Cell) -> str:
    if spec.series == "executor":
        # A trade-off joins a queue's variants.
        return spec.kind == "tradeoff" and cell.catalog_name or cell.executor
    return axes.describe(axes.pick(cell.params, [spec.series])) or cell.executor


def _agrees(cell: Cell, point: Json) -> bool:
    return all(cell.params.get(name, value) == value for name, value in point.items())


@dataclass(frozen=True)
class Facet:
    """The cells of one panel, before it is split for having too many series."""

    view: View
    experiment: Experiment
    point: Json
    executor: str  # empty if the executors are the series
    cells: list[Cell]  # each has a successful trial

    def holds(self, cell: Cell) -> bool:
        """Whether the cell is here, or would be if it had run."""
        mine = cell.system is self.experiment.system and self.executor in ("", cell.executor)
        return mine and _agrees(cell, self.point)

    def _normalized(self, cell: Cell, own: list[Point]) -> tuple[list[Point], list[Omission]]:
        spec, varying = self.view.spec, self.experiment.varying
        by_executor = any(other.executor == spec.normalize for other in self.experiment.cells)
        shared = [name for name in varying if by_executor or name != spec.series]
        executor = spec.normalize if by_executor else cell.executor
        candidates = [
            other
            for other in self.experiment.cells
            if other.executor == executor
            and (by_executor or series_name(spec, other) == spec.normalize)
        ]
        found, lost = [], []
        for point in own:
            setting = {**self.point, spec.x: point.x, **cell.params}
            alike = (
                other
                for other in candidates
                if all(setting.get(k) == v for k, v in axes.pick(other.params, shared).items())
            )
            try:
                found.append(ratios.normalized(spec, point, cell, next(alike, None)))
            except ratios.NoRatio as cause:
                lost.append(omissions.of(cell, self.experiment, str(cause), setting))
        # A tail may just reach further than the other's.
        return found, [] if found and points.within_trials(spec, cell) else lost

    @cached_property
    def _gathered(self) -> tuple[list[Series], list[Omission]]:
        spec = self.view.spec
        xs = {axes.frozen(x): x for c in self.cells for x in axes.pick(c.params, [spec.x]).values()}
        by_name: dict[str, Series] = {}
        lost = []
        for cell in self.cells:
            own = points.of_cell(spec, cell, list(xs.values()))
            if not own:
                lacks_x = spec.kind in ("line", "heatmap") and cell.estimate(spec.y)
                cause = f"takes no {axes.short(spec.x)}" if lacks_x else "no value"
                lost.append(omissions.of(cell, self.experiment, cause))
            elif spec.normalize:
                own, without_ratio = self._normalized(cell, own)
                lost += without_ratio
            name = series_name(spec, cell)
            series = by_name.setdefault(name, Series(name, [], set()))
            series.points.extend(own)
            series.executors.update([cell.executor] if own else [])
        for series in by_name.values():
            series.points.sort(key=lambda point: axes.sort_key(point.x))
        return [series for series in by_name.values() if series.points], lost

    @property
    def series(self) -> list[Series]:
        return self._gathered[0]

    @property
    def omissions(self) -> list[Omission]:
        return self._gathered[1]

    def panel(self, series: list[Series], prefix: str = "") -> Panel:
        spec = self.view.spec
        literal = Wording(spec.math).literal
        label = spec.labels.get(self.executor)
        rest = (axes.describe(self.point), self.experiment.system.label)
        title = (prefix, self.executor if label is None else label, *rest)
        heading = (literal(prefix), literal(self.executor) if label is None else label)
        words = (", ".join(filter(None, p)) for p in (title, (*heading, *map(literal, rest))))
        marks = boundaries(spec.x, self.cells) if spec.kind == "line" else {}
        return Panel(self.view, next(words), next(words), series, marks)

    def panels(self, subject: str | None, prefix: str = "") -> list[Panel]:
        spec, series = self.view.spec, self.series
        if not series:
            return []
        if spec.kind == "bar" and not spec.executors:
            higher = self.view.better == "higher"
            series = sorted(series, key=lambda one: one.points[0].estimate.value, reverse=higher)
        baseline = next((cell.executor for cell in self.cells if cell.baseline), "")
        anchors = [spec.normalize or baseline, subject or ""]
        curves = spec.kind in ("line", "tail", "memory")
        parts = _split(series, spec.series_per_panel, anchors if curves else [])
        return [self.panel(part, prefix) for part in parts]


def wanted(spec: Spec, cell: Cell) -> bool:
    if spec.executors and cell.executor not in spec.executors:
        return False
    return all(
        name not in cell.params
        or cell.params[name] == allowed
        or (isinstance(allowed, list) and cell.params[name] in allowed)
        for name, allowed in spec.where.items()
    )


def dividing(spec: Spec, varying: Iterable[str]) -> list[str]:
    """The parameters that vary, and that no single panel shows."""
    shown = {spec.x, spec.series}
    shown |= {axis for axis, names in axes.RESOLVES_TO.items() if spec.x in names}
    return [name for name in varying if name not in shown]


def too_many(count: int) -> UsageError:
    return UsageError(f"it would have {count} panels, over {MAX_PANELS}; narrow it with `where`")


def facets(view: View, versions: Sequence[Experiment]) -> list[Facet]:
    """One for each setting of what the figure does not show, with the systems side by side."""
    spec = view.spec
    cells = [c for version in versions for c in version.cells if c.ok and wanted(spec, c)]
    names = dict.fromkeys(spec.executors or (cell.executor for cell in cells))
    order = {name: place for place, name in enumerate(names)}
    cells.sort(key=lambda cell: order[cell.executor])
    varying = dict.fromkeys(name for version in versions for name in version.varying)
    version_of = {cell: version for version in versions for cell in version.cells}
    found = []
    for point, there in axes.divided(cells, dividing(spec, varying)):
        members: dict[tuple[str, str], list[Cell]] = {}
        for cell in there:
            executor = "" if spec.series == "executor" else cell.executor
            members.setdefault((executor, cell.system.label), []).append(cell)
        for (executor, _), inside in members.items():
            found.append(Facet(view, version_of[inside[0]], point, executor, inside))
    return found


def left_out(
    spec: Spec, here: Sequence[Facet], elsewhere: Sequence[Facet], versions: Sequence[Experiment]
) -> list[Omission]:
    """What a figure of the facets `here` lacks, with whatever has no facet at all."""
    failed = [
        omissions.of(cell, version, omissions.fate(cell))
        for version in versions
        for cell in version.cells
        if not cell.ok
        and wanted(spec, cell)
        and (any(f.holds(cell) for f in here) or not any(f.holds(cell) for f in elsewhere))
    ]
    return [*failed, *(each for facet in here for each in facet.omissions)]

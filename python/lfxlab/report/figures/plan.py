"""Which figures a report has: those that suit each experiment, and those that a user asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

from lfxlab.errors import UsageError, located
from lfxlab.report import axes
from lfxlab.report.analysis import DEFAULT_QUEUE, Experiment
from lfxlab.report.figures import captions, omissions, request, resolve
from lfxlab.report.figures.chart import Chart, Panel
from lfxlab.report.figures.omissions import NO_ROOM, Omission
from lfxlab.report.figures.panels import Facet, facets, left_out, too_many, wanted
from lfxlab.report.figures.points import has_curve, has_memory
from lfxlab.report.figures.resolve import RANK_ERROR
from lfxlab.report.figures.spec import MAX_PANELS, NO_LIMITS, WIDTHS, Spec, check_together, overlaid
from lfxlab.report.figures.wardrobe import Wardrobe
from lfxlab.report.figures.wording import Wording
from lfxlab.report.study import Study, label_of
from lfxlab.store import Json

PANELS_A_FIGURE = 3
PANELS_A_VIEW = 9
PANELS_AN_OVERVIEW = 4
MAX_FIGURES = 40
# The automatic figures of a result in format 1 keep the files and rows that 0.1.0 gave them.
SERIES_IN_FORMAT_1 = 8
OWN = "Your figures"
SECTIONS = (
    OWN,
    "Overview",
    "Speed against order",
    "By executor",
    "Scaling",
    "Latency against load",
    "Percentile tails",
    "Peak memory",
    "Memory over time",
    "Queue and wait strategy",
)
PEAK_BYTES = "queue_bytes_peak"

Item = TypeVar("Item")


@dataclass
class Plan:
    custom: list[Chart] = field(default_factory=list)  # from --figures
    charts: list[Chart] = field(default_factory=list)  # the sweep file's, then the automatic ones
    abridged: list[str] = field(default_factory=list)  # experiments with settings left undrawn
    undrawn: list[str] = field(default_factory=list)  # what of the sweep file was not done, and why
    labels: dict[str, str] = field(default_factory=dict)  # those of [figures] that hold no math


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items at even steps, the first and last among them."""
    if len(items) <= count:
        return list(items)
    return [items[round(i * (len(items) - 1) / max(count - 1, 1))] for i in range(count)]


def _by_name(experiments: Sequence[Experiment]) -> dict[str, list[Experiment]]:
    versions: dict[str, list[Experiment]] = {}
    for experiment in experiments:
        versions.setdefault(experiment.name, []).append(experiment)
    return versions


def _views(base: Spec, versions: Sequence[Experiment]) -> Iterator[tuple[Spec, str, int]]:
    """Each way to look at an experiment, with its section and how many panels it may take."""
    first, cells = versions[0], [cell for version in versions for cell in version.cells]
    metric = first.metric
    if not first.cells[0].catalog_name:
        return

    def spec(suffix: str, kind: str, y: str, x: str = "") -> Spec:
        name = f"{first.name}-{suffix}"
        return replace(base, name=name, experiment=first.name, kind=kind, x=x, y=y)

    by_wait = any("wait" in version.varying for version in versions)
    if any(cell.values(RANK_ERROR) for cell in cells):
        yield spec("tradeoff", "tradeoff", metric, RANK_ERROR), "Speed against order", PANELS_A_VIEW
    if any(map(has_memory, cells)):
        yield spec("memory", "memory", "queue_bytes"), "Memory over time", PANELS_A_VIEW
    x = resolve.curve_axis([version.cells for version in versions])
    if any(cell.values(PEAK_BYTES) for cell in cells):
        yield spec("peak", "line" if x else "bar", PEAK_BYTES, x), "Peak memory", PANELS_A_VIEW
    if x:
        section = "Latency against load" if x == "rate" else "Scaling"
        yield spec(f"by-{x}", "line", metric, x), section, PANELS_A_VIEW
    elif not by_wait:
        yield spec("bars", "bar", metric), "By executor", PANELS_A_VIEW
    if any(map(has_curve, first.cells)):
        yield spec("efficiency", "line", "efficiency", "task_ns"), "Scaling", PANELS_A_VIEW
    if by_wait:
        for suffix, y in (("wait", metric), ("wait-cpu", first.cpu_metric)):
            yield spec(suffix, "heatmap", y, "wait"), "Queue and wait strategy", 2 * PANELS_A_FIGURE
    if any(cell.ok[0].get("histogram") for cell in first.cells if cell.ok):
        yield spec("tails", "tail", "latency"), "Percentile tails", PANELS_A_FIGURE


def _crowded_out(parts: Sequence[Facet], panels: Sequence[Panel]) -> list[Omission]:
    """The series of these facets that are in none of these panels."""
    drawn = {id(series) for panel in panels for series in panel.series}
    return [
        Omission(name, part.experiment.title, axes.describe(part.point), NO_ROOM)
        for part in parts
        for series in part.series
        if id(series) not in drawn
        for name in sorted(series.executors)
    ]


def _why_empty(spec: Spec, versions: Sequence[Experiment], omitted: Sequence[Omission]) -> str:
    if spec.kind == "memory":
        return ': no trial has queue_bytes, which `bytes = "on"` records'
    needed = ["p50_ns"] if spec.kind == "tail" else [spec.y, spec.x]
    trials = (trial for version in versions for cell in version.cells for trial in cell.ok)
    reasons = (trial.get("null_reasons") or {} for trial in trials)
    nulls = (f": {m} has no value, as {r[m]}" for r in reasons for m in needed if m in r)
    causes = "; ".join(dict.fromkeys(each.cause for each in omitted))
    return next(nulls, f" ({causes})" if causes else "")


def _check_limits(panels: Sequence[Panel]) -> None:
    if any(omissions.is_visible(p.view.spec, point) for p in panels for point in p.points):
        return
    view, points = panels[0].view, panels[0].points
    spans = {view.spec.value_axis: [point.estimate.value for point in points]}
    spans.setdefault("x", [point.x for point in points])
    found = (
        f"{axis} is {min(values):g} to {max(values):g}"
        for axis, values in spans.items()
        if view.spec.limits(axis) != NO_LIMITS
    )
    raise UsageError(f"no point is within its limits, which take no prefix: {', '.join(found)}")


class Planner:
    """Takes the keys of [figures], which every figure starts from."""

    def __init__(self, study: Study, experiments: Sequence[Experiment], shared: Json) -> None:
        self._study, self._experiments, self._shared = study, experiments, shared
        self._base = Spec("", **shared)
        self._wardrobe = Wardrobe(study, self._base)
        self._subject = study.subject
        formats = {result.manifest["format_version"] for result in study.results}
        self._is_format_1 = formats == {1}

    def _chart(
        self,
        name: str,
        section: str,
        versions: Sequence[Experiment],
        panels: list[Panel],
        omitted: Sequence[Omission],
        extra: str = "",
    ) -> Chart:
        spec = replace(panels[0].view.spec, name=name)
        label = label_of(version.cells[0] for version in versions)
        literal = Wording(spec.math).literal
        note = omissions.sentences(omitted, panels, spec.name_of, literal, omissions.NAMES_DRAWN)
        caption = captions.caption(panels, versions[0], extra, label)
        caption = f"{caption} {omissions.sentences(omitted, panels, str)}".strip()
        looks = self._wardrobe.looks(spec, (one.name for panel in panels for one in panel.series))
        return Chart(spec, section, caption, panels, looks, note, label)

    def _automatic_base(self) -> Spec:
        if self._is_format_1 and "series_per_panel" not in self._shared:
            return replace(self._base, series_per_panel=SERIES_IN_FORMAT_1)
        return self._base

    def _favoured(self) -> str | None:
        """The subject, where it may change which series a panel holds."""
        return self._study.chosen if self._is_format_1 else self._subject

    def _overview(self) -> Iterator[Chart]:
        """Throughput by executor, from the experiment that has the most executors."""
        ran = (each for each in self._experiments if any(cell.ok for cell in each.cells))
        if not (rated := [each for each in ran if each.metric == "tasks_per_s"]):
            return

        def merit(each: Experiment) -> tuple[bool, bool, int]:
            names = {cell.executor for cell in each.cells}
            return self._favoured() in names, each.cells[0].workload == "throughput", len(names)

        widest, favoured = max(rated, key=merit), self._favoured() or DEFAULT_QUEUE
        versions = [each for each in rated if each.name == widest.name]
        spec = replace(self._automatic_base(), experiment=widest.name, kind="bar", y="tasks_per_s")
        everything = facets(captions.view(spec, versions), versions)
        parts, panels, extra = _spread(everything, PANELS_AN_OVERVIEW), [], ""
        fixed = axes.describe(axes.pick(widest.fixed, ("producers", "workers")))
        for part in (part for part in parts if part.series):
            series = sorted(part.series, key=lambda one: -one.points[0].estimate.value)
            always = {favoured, *(cell.executor for cell in part.cells if cell.baseline)}
            kept = sorted(series, key=lambda one: one.name not in always)[: spec.series_per_panel]
            if len(kept) < len(series):
                extra = f" Each panel has {favoured}, the baseline and the fastest of the rest."
            panel = part.panel([one for one in series if one in kept])
            panels.append(panel if panel.title else part.panel(panel.series, fixed))
        if len(everything) > len(parts):
            extra += f" These are {len(parts)} of {len(everything)} settings."
        if panels:
            omitted = left_out(spec, parts, everything, versions) + _crowded_out(parts, panels)
            chart = self._chart("overview", "Overview", versions, panels, omitted, extra)
            width = self._shared.get("width", WIDTHS["page" if len(panels) in (2, 4) else "column"])
            yield replace(chart, spec=replace(chart.spec, width=width))

    def _pages(self, parts: Sequence[Facet]) -> list[tuple[list[Facet], list[Panel]]]:
        """Panels by figure, with their facets. Those split from one facet stay together."""
        pages: list[tuple[list[Facet], list[Panel]]] = []
        for part in parts:
            panels, step = part.panels(self._favoured()), PANELS_A_FIGURE + 1
            if panels and pages and len(pages[-1][1]) + len(panels) <= PANELS_A_FIGURE:
                pages[-1] = ([*pages[-1][0], part], pages[-1][1] + panels)
            else:
                pages += [([part], panels[at : at + step]) for at in range(0, len(panels), step)]
        if pages:  # the first figure speaks for the facets that have nothing to draw
            pages[0][0].extend(part for part in parts if not part.series)
        return pages

    def automatic(self) -> Plan:
        plan = Plan(charts=list(self._overview()))
        views: list[list[tuple[str, Chart]]] = []
        abridged = set()
        for name, versions in _by_name(self._experiments).items():
            for spec, section, budget in _views(self._automatic_base(), versions):
                parts = facets(captions.view(spec, versions), versions)
                widest = max((len({c.executor for c in part.cells}) for part in parts), default=1)
                splits = -(-widest // spec.series_per_panel)
                drawn = _spread(parts, max(budget // splits, len(versions)))
                if len(drawn) < len(parts):
                    abridged.add(name)
                views.append([])
                for number, (here, panels) in enumerate(self._pages(drawn), 1):
                    page = f"{spec.name}-{number}" if number > 1 else spec.name
                    omitted = left_out(spec, here, parts, versions) + _crowded_out(here, panels)
                    views[-1].append((name, self._chart(page, section, versions, panels, omitted)))
        # Every view gets its first figure before any gets a second.
        by_priority = [entry for rank in zip_longest(*views) for entry in rank if entry]
        abridged |= {name for name, _ in by_priority[MAX_FIGURES:]}
        kept = {id(chart) for _, chart in by_priority[:MAX_FIGURES]}
        plan.charts += [chart for view in views for _, chart in view if id(chart) in kept]
        plan.abridged = sorted(abridged)
        return plan

    def custom(self, keys: Json, prefix: str = "") -> Chart:
        """`prefix` is what a study of several sweeps puts before the names of this one's."""
        by_name = {
            name.removeprefix(prefix): versions
            for name, versions in _by_name(self._experiments).items()
            if name.startswith(prefix)
        }
        cells = {name: [each.cells for each in versions] for name, versions in by_name.items()}
        specs = resolve.figure(keys, self._shared, cells)
        several = len({spec.experiment for spec in specs}) > 1
        panels: list[Panel] = []
        omitted: list[Omission] = []
        used: list[Experiment] = []
        for spec in specs:
            versions = by_name[spec.experiment]
            spec = replace(spec, experiment=versions[0].name)
            parts = facets(captions.view(spec, versions), versions)
            if spec.normalize and len(parts) > MAX_PANELS:  # before the ratios, which are slow
                raise too_many(len(parts))
            lacking = left_out(spec, parts, parts, versions)
            own = [
                p for part in parts for p in part.panels(self._subject, several * spec.experiment)
            ]
            if not own:
                raise UsageError(
                    f"no measured cell matches it{_why_empty(spec, versions, lacking)}"
                )
            panels, omitted, used = panels + own, omitted + lacking, used + versions
        if len(panels) > MAX_PANELS:
            raise too_many(len(panels))
        _check_limits(panels)
        ran = dict.fromkeys(cell.executor for version in used for cell in version.cells)
        chosen = {c.executor for s in specs for v in used for c in v.cells if wanted(s, c)}
        rest = ", ".join(name for name in ran if name not in chosen)
        extra = f" It was asked to leave out {rest}." if rest else ""
        return self._chart(keys["name"], OWN, used, panels, omitted, extra)


def _stored(study: Study) -> tuple[dict[str, request.Request], list[str]]:
    """By sweep, from the last result that has figures. What this machine lacks stops no report."""
    manifests = (result.manifest for result in study.results)
    stored, remarks = {}, []
    for name, manifest in {m["name"]: m for m in manifests if request.STORED in m}.items():
        try:
            stored[name] = request.of_manifest(manifest)
            request.check_fonts(stored[name])
        except UsageError as error:
            remarks.append(f"The figures are not as the sweep file asks: {error}")
    return stored, remarks


def make(study: Study, experiments: Sequence[Experiment], figures_file: Path | None) -> Plan:
    """A mistake in `figures_file` is an error, but no figure of the sweep's stops its report."""
    given = request.load(figures_file) if figures_file else request.Request("")
    stored, remarks = _stored(study)
    shared: Json = {}
    for each in (*stored.values(), given):
        with located(f"{each.origin}, [{request.SHARED}]"):
            shared = overlaid(shared, resolve.shared(each.shared, study.cells, each is given))
            check_together(Spec("", **shared))
    planner = Planner(study, experiments, shared)
    math, labels = shared.get("math"), shared.get("labels", {})
    plain = {name: text for name, text in labels.items() if not (math and "$" in text)}
    plan, own = replace(planner.automatic(), undrawn=remarks, labels=plain), []
    for keys in given.figures:
        with located(f"{given.origin}, figure {keys['name']!r}"):
            plan.custom.append(planner.custom(keys))
    replaced = {keys["name"] for keys in given.figures}
    several = len({result.manifest["name"] for result in study.results}) > 1
    for name, each in stored.items():
        for keys in (keys for keys in each.figures if keys["name"] not in replaced):
            try:
                own.append(planner.custom(keys, f"{name}: " * several))
            except UsageError as error:
                plan.undrawn.append(f"The figure {keys['name']!r} is not drawn: {error}")
    plan.charts[:0] = own
    return plan

"""Which figures a report has: those that suit each experiment, and those that a user asks for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, TypeVar

from lfxlab import typos
from lfxlab.catalog import is_wait_option
from lfxlab.errors import UsageError, unknown
from lfxlab.report import axes, simulation, units
from lfxlab.report.analysis import DEFAULT_QUEUE, Experiment
from lfxlab.report.figures.chart import Chart, Panel, Facet, gather, has_curve, has_memory, facets
from lfxlab.report.figures.spec import MAX_SERIES, WIDTHS, Spec
from lfxlab.report.study import Cell, label_of
from lfxlab.stats import MIN_TRIALS
from lfxlab.store import Json
from lfxlab.words import shortened

PANELS_A_FIGURE = 3
PANELS_A_VIEW = 9
MAX_FIGURES = 40
MAX_CUSTOM_PANELS = 24
SECTIONS = (
    "Your figures",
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
RANK_ERROR = "rank_error_mean"
PEAK_BYTES = "queue_bytes_peak"
_CURVE_AXES = ("load", "rate", "threads", "workers", "producers")

Item = TypeVar("Item")


@dataclass
class Plan:
    charts: list[Chart] = field(default_factory=list)
    abridged: list[str] = field(default_factory=list)  # experiments with settings left undrawn


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items at even steps, the first and last among them."""
    if len(items) <= count:
        return list(items)
    return [items[round(i * (len(items) - 1) / max(count - 1, 1))] for i in range(count)]


def _tradeoff_note(spec: Spec, first: Experiment) -> str:
    side = {"lower": "left", "higher": "right"}.get(first.cells[0].metric_info(spec.x)["better"])
    note = f" Further {side} is better." if side else ""
    if spec.series == "executor":
        note += " A line joins a queue's variants."
    if any(cell.values(f"{spec.x}_upper") for cell in first.cells):
        note += " A point counts what is certain; its pale band reaches the most that is possible."
    return note


def _chart(
    spec: Spec, section: str, versions: Sequence[Experiment], panels: list[Panel], extra: str
) -> Chart:
    first, label = versions[0], label_of(version.cells[0] for version in versions)
    info = first.cells[0].metric_info(spec.y)
    unit, better = ("ns", "lower") if spec.kind == "tail" else (info["unit"], info["better"])
    unit = units.unit_of(spec.y, unit)
    x_title, y_title = first.cells[0].axis_title(spec.x), first.cells[0].metric_title(spec.y)
    if spec.kind == "memory":
        unit, better, x_title, y_title = "bytes", "lower", "time (s)", "the queue's memory"
    if spec.kind == "tradeoff":
        x_title = first.cells[0].metric_title(spec.x)
        extra += _tradeoff_note(spec, first)
    subject = {
        "tradeoff": f"{y_title} against {x_title}",
        "memory": f"{y_title} over time",
        "bar": f"{y_title} by {spec.series}",
        "line": f"{y_title} against {x_title}",
        "tail": "latency by percentile",
        "heatmap": f"{y_title} by {spec.series} and {x_title}",
    }[spec.kind]
    points = [point for panel in panels for series in panel.series for point in series.points]
    caption = f"{first.name}: {subject}" + ("." if better == "none" else f"; {better} is better.")
    if spec.kind == "heatmap" and better != "none":
        extra += " The better are lighter."
    caption += f"{extra} Medians over trials, with "
    if label:
        caption += f"{simulation.SEEDS}. {label}"
    elif any(point.estimate.exploratory for point in points):
        caption += (
            f"95% intervals, or the range where there are under {MIN_TRIALS} trials (exploratory)."
        )
    else:
        caption += "95% intervals."
    if any(point.caveats for point in points):
        caption += (
            " † Some trial saturated, starved chains, failed, was cut short or lacks a value: "
            "see the tables."
        )
    x_unit = first.cells[0].metric_info(spec.x)["unit"] if spec.kind == "tradeoff" else ""
    x_unit = units.unit_of(spec.x, x_unit)
    return Chart(spec, section, caption, unit, better, x_title, y_title, panels, label, x_unit)


def _curve_axis(versions: Sequence[Experiment]) -> str:
    counts = {}
    for name in dict.fromkeys(name for version in versions for name in version.varying):
        values = [c.params[name] for version in versions for c in version.cells if name in c.params]
        if all(map(axes.is_number, values)) and name != "seed":
            counts[name] = len(set(values))
    usable = [name for name in _CURVE_AXES if name in counts]
    usable += [name for name in counts if counts[name] >= 3 or is_wait_option(name)]
    if usable and usable[0] in ("load", "rate"):
        return "rate"
    return max(usable, key=lambda name: counts[name], default="")


def _views(versions: Sequence[Experiment]) -> Iterator[tuple[Spec, str, int]]:
    """Each way to look at an experiment, with its section and how many panels it may take."""
    first = versions[0]
    name, metric = first.name, first.metric
    if not first.cells[0].catalog_name:
        return
    by_wait = any("wait" in version.varying for version in versions)
    if any(cell.values(RANK_ERROR) for version in versions for cell in version.cells):
        spec = Spec(f"{name}-tradeoff", kind="tradeoff", x=RANK_ERROR, y=metric)
        yield spec, "Speed against order", PANELS_A_VIEW
    if any(has_memory(cell) for version in versions for cell in version.cells):
        spec = Spec(f"{name}-memory", kind="memory", y="queue_bytes")
        yield spec, "Memory over time", PANELS_A_VIEW
    x = _curve_axis(versions)
    if any(cell.values(PEAK_BYTES) for version in versions for cell in version.cells):
        spec = Spec(f"{name}-peak", kind="line" if x else "bar", x=x, y=PEAK_BYTES)
        yield spec, "Peak memory", PANELS_A_VIEW
    if x:
        section = "Latency against load" if x == "rate" else "Scaling"
        yield Spec(f"{name}-by-{x}", kind="line", x=x, y=metric), section, PANELS_A_VIEW
    elif not by_wait:
        yield Spec(f"{name}-bars", kind="bar", y=metric), "By executor", PANELS_A_VIEW
    if any(map(has_curve, first.cells)):
        spec = Spec(f"{name}-efficiency", kind="line", x="task_ns", y="efficiency")
        yield spec, "Scaling", PANELS_A_VIEW
    if by_wait:
        for suffix, y in (("wait", metric), ("wait-cpu", first.cpu_metric)):
            spec = Spec(f"{name}-{suffix}", kind="heatmap", x="wait", y=y)
            yield spec, "Queue and wait strategy", 2 * PANELS_A_FIGURE
    if any(cell.ok[0].get("histogram") for cell in first.cells if cell.ok):
        yield Spec(f"{name}-tails", kind="tail", y="latency"), "Percentile tails", PANELS_A_FIGURE


def _overview(experiments: Sequence[Experiment]) -> Iterator[Chart]:
    """Throughput by executor, from the experiment that has the most executors."""
    rated = [e for e in experiments if e.metric == "tasks_per_s" and any(c.ok for c in e.cells)]
    if not rated:
        return
    widest = max(
        rated,
        key=lambda e: (e.cells[0].workload == "throughput", len({c.executor for c in e.cells})),
    )
    spec = Spec("overview", kind="bar", y="tasks_per_s")
    versions = [widest, *(e for e in rated if e.name == widest.name and e is not widest)]
    everything = facets(spec, [e for e in rated if e in versions])
    panels, extra = [], ""
    for part in _spread(everything, 4):
        series = sorted(gather(spec, part.cells), key=lambda one: -one.points[0].estimate.value)
        always = {DEFAULT_QUEUE, *(cell.executor for cell in part.cells if cell.baseline)}
        kept = sorted(series, key=lambda one: one.name not in always)[:MAX_SERIES]
        if len(kept) < len(series):
            extra = " Each panel has default, the baseline and the fastest of the rest."
        title = part.title or axes.describe(axes.pick(widest.fixed, ("producers", "workers")))
        if kept:
            panels.append(Panel(title, [one for one in series if one in kept], {}))
    if len(everything) > 4:
        extra += f" These are 4 of {len(everything)} settings."
    if panels:
        spec = replace(spec, width=WIDTHS["page" if len(panels) in (2, 4) else "column"])
        yield _chart(spec, "Overview", versions, panels, extra)


def _pages(spec: Spec, parts: Sequence[Facet]) -> list[list[Panel]]:
    """Panels by figure. Those split from one facet stay together."""
    pages: list[list[Panel]] = []
    for panels in filter(None, (part.panels(spec) for part in parts)):
        if pages and len(pages[-1]) + len(panels) <= PANELS_A_FIGURE:
            pages[-1] += panels
        else:
            step = PANELS_A_FIGURE + 1
            pages += [panels[start : start + step] for start in range(0, len(panels), step)]
    return pages


def _by_name(experiments: Sequence[Experiment]) -> dict[str, list[Experiment]]:
    versions: dict[str, list[Experiment]] = {}
    for experiment in experiments:
        versions.setdefault(experiment.name, []).append(experiment)
    return versions


def automatic(experiments: Sequence[Experiment]) -> Plan:
    plan = Plan(list(_overview(experiments)))
    views: list[list[tuple[str, Chart]]] = []
    abridged = set()
    for name, versions in _by_name(experiments).items():
        for spec, section, budget in _views(versions):
            parts = facets(spec, versions)
            widest = max((len({c.executor for c in part.cells}) for part in parts), default=1)
            drawn = _spread(parts, max(budget // -(-widest // MAX_SERIES), len(versions)))
            if len(drawn) < len(parts):
                abridged.add(name)
            views.append([])
            for number, panels in enumerate(_pages(spec, drawn), 1):
                page = replace(spec, name=f"{spec.name}-{number}") if number > 1 else spec
                views[-1].append((name, _chart(page, section, versions, panels, "")))
    # Every view gets its first figure before any gets a second.
    by_priority = [entry for rank in zip_longest(*views) for entry in rank if entry]
    abridged |= {name for name, _ in by_priority[MAX_FIGURES:]}
    kept = {id(chart) for _, chart in by_priority[:MAX_FIGURES]}
    plan.charts += [chart for view in views for _, chart in view if id(chart) in kept]
    plan.abridged = sorted(abridged)
    return plan


def _known(kind: str, name: str, names: Iterable[str]) -> str:
    known = list(names)
    for candidate in sorted(known, key=lambda candidate: candidate != name):
        if candidate.lower() == name.lower():
            return candidate
    raise unknown(kind, name, known)


def _measured(name: str, cells: Sequence[Cell]) -> list[Any]:
    found = {axes.frozen(c.params[name]): c.params[name] for c in cells if name in c.params}
    return sorted(found.values(), key=axes.sort_key)


def _where(wanted: Json, cells: Sequence[Cell]) -> Json:
    """A number in quotes would match nothing, and its cells would be missing without a word."""
    where = {}
    for name, allowed in wanted.items():
        numbers = filter(axes.is_number, _measured(name, cells))
        spellings = {text: n for n in numbers for text in (str(n), str(n).removesuffix(".0"))}
        items = allowed if isinstance(allowed, list) else [allowed]
        plain = [spellings.get(item, item) if isinstance(item, str) else item for item in items]
        where[name] = allowed if plain == items else plain
    return where


def _why_empty(spec: Spec, versions: Sequence[Experiment]) -> str:
    cells = [cell for version in versions for cell in version.cells]
    for name, allowed in spec.where.items():
        values = _measured(name, cells)
        if not any(v == allowed or (isinstance(allowed, list) and v in allowed) for v in values):
            there = shortened(", ".join(map(str, values)))
            return f": {name} is {there}, and never {allowed!r}{typos.remark(str(allowed))}"
    if spec.kind == "memory":
        return ': no trial has queue_bytes, which `bytes = "on"` records'
    needed = ["p50_ns"] if spec.kind == "tail" else [spec.y, spec.x]
    reasons = (t.get("null_reasons") or {} for cell in cells for t in cell.ok)
    return next((f": {m} has no value, as {r[m]}" for r in reasons for m in needed if m in r), "")


def _resolved(spec: Spec, versions: Sequence[Experiment]) -> Spec:
    cells = [cell for version in versions for cell in version.cells]
    parameters = {name for cell in cells for name in cell.params}
    metrics = {name for cell in cells for trial in cell.ok for name in trial["metrics"]}
    executors = {cell.executor for cell in cells}
    if any(map(has_curve, cells)):
        parameters.add("task_ns")
        metrics |= {"efficiency", "tasks_per_s"}
    x_is_metric = spec.x in metrics - parameters
    kind = spec.kind or ("tradeoff" if x_is_metric else "line" if spec.x else "bar")
    usual_x = {"line": _curve_axis(versions), "heatmap": "wait"}
    usual_x["tradeoff"] = RANK_ERROR if RANK_ERROR in metrics else ""
    x = spec.x or usual_x.get(kind, "")
    if (kind in usual_x) != bool(x):
        raise UsageError(f"a {kind} figure {'takes no' if x else 'needs an'} x")
    fixed_y = {"tail": "latency", "memory": "queue_bytes"}.get(kind)
    if fixed_y and spec.y:
        raise UsageError(f"a {kind} figure takes no y")
    if x == spec.series:
        raise UsageError(f"x and series are both {x!r}")
    series = _known("series", spec.series, parameters | {"executor"})
    y = fixed_y or _known("metric", spec.y or versions[0].metric, metrics)
    if kind == "tradeoff":
        x = _known("metric", x, metrics)
    elif x:
        x = _known("axis", x, parameters)
    prefix = "" if series == "executor" else f"{axes.short(series)} "
    names = executors | {axes.describe(axes.pick(cell.params, [series])) for cell in cells} - {""}
    if kind == "tradeoff":
        names |= {cell.catalog_name for cell in cells}
    return replace(
        spec,
        kind=kind,
        x=x,
        y=y,
        executors=[_known("executor", name, executors) for name in spec.executors],
        where=_where({_known("parameter", k, parameters): v for k, v in spec.where.items()}, cells),
        labels={
            _known(
                "series to label", prefix + name if prefix + name in names else name, names
            ): text
            for name, text in spec.labels.items()
        },
    )


def custom(spec: Spec, experiments: Sequence[Experiment]) -> Chart:
    by_name = _by_name(experiments)
    if not spec.experiment and len(by_name) != 1:
        raise UsageError(f"it needs an experiment: one of {', '.join(by_name)}")
    versions = by_name[_known("experiment", spec.experiment or next(iter(by_name)), by_name)]
    spec = _resolved(spec, versions)
    panels = [panel for part in facets(spec, versions) for panel in part.panels(spec)]
    if not panels:
        raise UsageError(f"no measured cell matches it{_why_empty(spec, versions)}")
    if len(panels) > MAX_CUSTOM_PANELS:
        raise UsageError(
            f"it would have {len(panels)} panels, over {MAX_CUSTOM_PANELS}; narrow it with `where`"
        )
    return _chart(spec, "Your figures", versions, panels, "")

"""What a figure's axes are called, and the caption that says how to read it."""

from collections.abc import Sequence

from lfxlab.report import simulation, units
from lfxlab.report.analysis import Experiment
from lfxlab.report.figures import ratios
from lfxlab.report.figures.chart import Panel, View
from lfxlab.report.figures.spec import Spec
from lfxlab.stats import MIN_TRIALS
from lfxlab.words import listed


def view(spec: Spec, versions: Sequence[Experiment]) -> View:
    cell = versions[0].cells[0]
    info = cell.metric_info(spec.y)
    unit, better = ("ns", "lower") if spec.kind == "tail" else (info["unit"], info["better"])
    unit, x_unit = units.unit_of(spec.y, unit), ""
    x_title, y_title = cell.axis_title(spec.x), cell.metric_title(spec.y)
    if spec.kind == "memory":
        unit, better, x_title, y_title = "bytes", "lower", "time (s)", "the queue's memory"
    if spec.kind == "tradeoff":
        x_title = cell.metric_title(spec.x)
        x_unit = units.unit_of(spec.x, cell.metric_info(spec.x)["unit"])
    unit = "ratio" if spec.normalize else unit
    return View(spec, unit, better, x_title, y_title, x_unit, len(versions))


def _subject(shown: View) -> str:
    spec, y_title = shown.spec, shown.y_title
    subject = {
        "tradeoff": f"{y_title} against {shown.x_title}",
        "memory": f"{y_title} over time",
        "bar": f"{y_title} by {spec.series}",
        "line": f"{y_title} against {shown.x_title}",
        "tail": "latency by percentile",
        "heatmap": f"{y_title} by {spec.series} and {shown.x_title}",
    }[spec.kind]
    subject += f", relative to {spec.normalize}" if spec.normalize else ""
    return subject + ("." if shown.better == "none" else f"; {shown.better} is better.")


def _hints(shown: View, first: Experiment) -> str:
    spec = shown.spec
    if spec.kind == "heatmap" and shown.better != "none":
        return " The better are lighter."
    if spec.kind != "tradeoff":
        return ""
    side = {"lower": "left", "higher": "right"}.get(first.cells[0].metric_info(spec.x)["better"])
    hints = f" Further {side} is better." if side else ""
    if spec.series == "executor":
        hints += " A line joins a queue's variants."
    if spec.shows("bands") and any(cell.values(f"{spec.x}_upper") for cell in first.cells):
        hints += " A point counts what is certain; its pale band reaches the most that is possible."
    return hints


def _statistics(spec: Spec, panels: Sequence[Panel], label: str) -> str:
    points = [point for panel in panels for point in panel.points]
    pairings = {point.pairing for point in points}
    estimates = {
        ratios.PAIRED: "geometric means of the ratios within rounds",
        ratios.UNPAIRED: "medians of the ratios between all pairs of trials",
    }
    centre = ", or else ".join(text for how, text in estimates.items() if how in pairings)
    centre = centre.capitalize() or "Medians over trials"
    if not spec.shows("intervals"):
        return f"{centre}; the intervals are not drawn. {label}".strip()
    if label:
        return f"{centre}, with {simulation.SEEDS}. {label}"
    if any(point.estimate.exploratory for point in points):
        few = f"the range where there are under {MIN_TRIALS} trials (exploratory)"
        return f"{centre}, with 95% intervals, or {few}."
    return f"{centre}, with 95% intervals."


def caption(panels: Sequence[Panel], first: Experiment, extra: str, label: str) -> str:
    spec = panels[0].view.spec
    names = dict.fromkeys(panel.view.spec.experiment for panel in panels)
    first_subject, *others = dict.fromkeys(_subject(panel.view) for panel in panels)
    text = f"{listed(names)}: {first_subject}" + "".join(f" Also {each}" for each in others)
    text += f"{extra}{_hints(panels[0].view, first)} {_statistics(spec, panels, label)}"
    if any(point.caveats for panel in panels for point in panel.points):
        text += " † Some" if spec.shows("daggers") else " Some"
        text += (
            " trial saturated, starved chains, failed, was cut short or lacks a value: "
            "see the tables."
        )
    return text

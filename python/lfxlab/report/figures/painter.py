"""Draws the series of one panel."""

import statistics
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import colors
from matplotlib.lines import Line2D
from matplotlib.markers import CARETDOWNBASE, CARETUPBASE

from lfxlab.report import axes, units
from lfxlab.report.figures import labels, omissions, ratios
from lfxlab.report.figures.chart import Chart, Panel, Series
from lfxlab.report.figures.looks import DASHES, Look
from lfxlab.report.figures.points import Point, Tradeoff, tradeoffs
from lfxlab.report.figures.scales import Scales
from lfxlab.report.figures.spec import NO_LIMITS
from lfxlab.report.figures.stylesheet import font_scale
from lfxlab.report.figures.wording import Wording
from lfxlab.store import Json

NAME_CHARS_AN_INCH = 6.5
# These cover less than a circle of the same size, or more.
_MARKER_SIZES = {"*": 1.45, "P": 1.15, "X": 1.15, "p": 1.1, "s": 0.9, "D": 0.85}
# By a look's fill: how much of its colour a bar's ground and hatch have. Beyond 1 is towards black.
_SHADES = {
    **{"full": (0.85, 0), "none": (0.08, 1), "left": (0.45, 1.5), "bottom": (1, 1.9)},
    **{"right": (0.25, 2), "top": (1.4, 0.4)},
}
# A value that would start beyond this share of the axis goes inside its bar.
_LAST_PLACE_FOR_VALUE = 0.86


def curve(look: Look, xs: Any = (), ys: Any = (), **how: Any) -> Line2D:
    rc = matplotlib.rcParams
    return Line2D(
        xs,
        ys,
        color=look.colour,
        linestyle=DASHES[look.dash],
        linewidth=rc["lines.linewidth"] * (1.5 if look.prominent else 1),
        marker=look.marker,
        markersize=rc["lines.markersize"] * _MARKER_SIZES.get(look.marker, 1),
        fillstyle="full" if look.fill == "none" else look.fill,
        markerfacecolor="white" if look.fill == "none" else look.colour,
        markerfacecoloralt="white",
        markeredgecolor=look.colour,
        zorder=2 + look.prominent / 2,
        **how,
    )


def _shade(colour: str, strength: float) -> Any:
    rgb = np.array(colors.to_rgb(colour))
    if strength > 1 and rgb.max() < 0.35:  # nothing is darker than that
        return 1 - (1 - rgb) * (2 - strength) / 2
    return 1 - (1 - rgb) * strength if strength <= 1 else rgb * (2 - strength)


def _estimates(points: Sequence[Point], divisor: float) -> Any:
    """The values, their lower ends and their upper ends."""
    return (
        np.array([(p.estimate.value, p.estimate.low, p.estimate.high) for p in points]).T / divisor
    )


class Painter:
    """Has a method for each kind of figure."""

    def __init__(self, chart: Chart, panel: Panel, plot: Any, inches: float) -> None:
        self._chart, self._panel, self._spec = chart, panel, panel.view.spec
        self._plot, self._inches = plot, inches / font_scale()
        self._scales, self._words = Scales(chart, panel, plot, self._inches), Wording(
            chart.spec.math
        )
        self.labels: list[labels.Label] = []  # to place after the layout

    def _row_names(self) -> None:
        width = NAME_CHARS_AN_INCH * max(self._inches, 2)
        names = [self._words.drawn(self._spec.name_of(s.name), width) for s in self._panel.series]
        self._plot.set_yticks(range(len(names)), names)
        self._plot.set_ylabel(self._words.drawn(self._spec.ylabel))
        for tick, series in zip(self._plot.get_yticklabels(), self._panel.series):
            if self._chart.looks[series.name].prominent:
                tick.set_fontweight("bold")

    def _note(self, text: str, at: tuple[float, float], gap: float = 3, **how: Any) -> None:
        """Small text, `gap` points to the right of a place or, if that is negative, to its left."""
        how = {
            "va": "center",
            "ha": "left" if gap > 0 else "right",
            "size": 7 * font_scale(),
            **how,
        }
        self._plot.annotate(text, at, (gap, 0), textcoords="offset points", in_layout=False, **how)

    def _dagger(self, point: Point) -> str:
        return "†" if point.caveats and self._spec.shows("daggers") else ""

    def _bar(self, row: int, value: float, look: Look) -> None:
        hatch, fill = look.pattern if self._spec.shows("hatching") else ("", "full")
        ground, ink = (_shade(look.colour, strength) for strength in _SHADES[fill])
        self._plot.barh(row, value, 0.72, color=ground, hatch=hatch, edgecolor=ink, linewidth=0)
        self._plot.barh(row, value, 0.72, fill=False, edgecolor=look.colour, linewidth=0.6)

    def _bar_value(self, row: int, point: Point, value: float, end: float) -> None:
        low, high = self._plot.get_xlim()
        text = (units.number(value) if self._spec.shows("values") else "") + self._dagger(point)
        text = f"{text} →" if value > high else f"← {text}" if value < low else text
        end = min(max(end, low), high)
        share = (self._plot.transScale + self._plot.transLimits).transform((end, row))[0]
        inside = share > _LAST_PLACE_FOR_VALUE and self._spec.xlim[1] is not None
        plate = {"facecolor": self._plot.get_facecolor(), "linewidth": 0, "pad": 0.6}
        if text:
            self._note(
                text.strip(), (end, row), -3 if inside else 3, bbox=plate, annotation_clip=False
            )

    def bar(self) -> None:
        plot, points = self._plot, [series.points[0] for series in self._panel.series]
        values, lows, highs = _estimates(points, self._scales.value_axis())
        for row, (series, point, value) in enumerate(zip(self._panel.series, points, values)):
            self._bar(row, value, self._chart.looks[series.name])
            self._bar_value(
                row, point, value, highs[row] if self._spec.shows("intervals") else value
            )
        rows = [row for row, point in enumerate(points) if point.pairing != ratios.ITSELF]
        if self._spec.shows("intervals") and rows:
            reach = [(values - lows)[rows], (highs - values)[rows]]
            # A white edge keeps them clear of a dark hatch.
            plot.hlines(rows, lows[rows], highs[rows], color="white", linewidth=1.7, zorder=1.6)
            plot.errorbar(values[rows], rows, xerr=reach, fmt="none", ecolor="k", lw=0.7, capsize=2)
        self._row_names()
        plot.set_ylim(len(points) - 0.4, -0.6)
        plot.tick_params(axis="y", which="both", length=0)
        plot.yaxis.grid(False)

    def _series(self, series: Series, xs: Any, divisor: float, **how: Any) -> Any:
        """The curve, with an arrowhead at the edge for a value beyond it. Returns the values."""
        look, ys = self._chart.looks[series.name], _estimates(series.points, divisor)[0]
        self._plot.add_line(curve(look, xs, ys, **how))
        if (self._spec.xlim, self._spec.ylim) != (NO_LIMITS, NO_LIMITS) and not how:
            # The limits would halve a marker that lies on them.
            shown = [omissions.is_visible(self._spec, point) for point in series.points]
            whole = curve(look, np.array(xs)[shown], ys[shown], clip_on=False, in_layout=False)
            self._plot.add_line(whole).set_linestyle("")
        for edge, head, sign in zip(self._plot.get_ylim(), (CARETDOWNBASE, CARETUPBASE), (-1, 1)):
            beyond = [
                x
                for x, y, point in zip(xs, ys, series.points)
                if sign * (y - edge) > 0 and omissions.in_span(self._spec, point)
            ]
            if beyond:
                mark = {"marker": head, "color": look.colour, "linestyle": "", "clip_on": False}
                self._plot.add_line(Line2D(beyond, [edge] * len(beyond), in_layout=False, **mark))
        self._plot.autoscale_view(scaley=False)
        return ys

    def _intervals(self, series: Series, xs: Any, divisor: float) -> None:
        if self._spec.shows("intervals"):
            _, lows, highs = _estimates(series.points, divisor)
            colour = self._chart.looks[series.name].colour
            self._plot.vlines(xs, lows, highs, color=colour, linewidth=0.6, zorder=1.8)

    def _boundaries(self) -> None:
        middle, plot = np.median(self._scales.xs), self._plot
        for level, (x, label) in enumerate(self._panel.boundaries.items()):
            if omissions.is_within(x, self._spec.xlim):
                plot.axvline(x, color="#666666", linewidth=0.6, linestyle=":", marker="", zorder=0)
                how = {"xycoords": plot.get_xaxis_transform(), "va": "top", "color": "#555555"}
                self._note(f"{label} →", (x, 1 - 0.08 * level), -2 if x > middle else 2, **how)

    def line(self) -> None:
        divisor, places = self._scales.value_axis(), self._scales.parameter_axis()
        for series in self._panel.series:
            xs = [places[axes.frozen(point.x)] for point in series.points]
            self._intervals(series, xs, divisor)
            ys = self._series(series, xs, divisor)
            flagged = [at for at, point in zip(zip(xs, ys), series.points) if self._dagger(point)]
            for at in flagged[-1:] if self._spec.kind == "tail" else flagged:
                self._note("†", at)
        if self._spec.shows("boundaries") and self._panel.boundaries:
            self._boundaries()

    tail = line

    def memory(self) -> None:
        divisor, everyone = self._scales.value_axis(), self._panel.series
        self._scales.time_axis()
        for number, series in enumerate(everyone):
            times = [point.x for point in series.points]
            if self._spec.shows("intervals"):
                band = {"color": self._chart.looks[series.name].colour, "alpha": 0.2, "lw": 0}
                self._plot.fill_between(times, *_estimates(series.points, divisor)[1:], **band)
            # Staggered, so that curves which coincide each show their marker.
            step = max(len(times) // 4, 1)
            held = self._series(
                series, times, divisor, markevery=(number * step // len(everyone), step)
            )
            if self._dagger(series.points[-1]):
                self._note("†", (times[-1], held[-1]))

    def _point_label(self, point: Tradeoff, series: str) -> str:
        """The legend names a variant's queue, so its options are enough."""
        options = self._words.literal(point.executor.removeprefix(f"{series} "))
        text = self._words.drawn(self._spec.labels.get(point.executor, options), 7 * self._inches)
        return text * self._spec.shows("point_labels") + self._dagger(point)

    def tradeoff(self) -> None:
        y_divisor, x_divisor = self._scales.value_axis(), self._scales.metric_axis()
        for series in self._panel.series:
            colour, points = self._chart.looks[series.name].colour, tradeoffs(series.points)
            ends = [(p.x, p.x_estimate.low, p.x_estimate.high, p.x_upper or p.x) for p in points]
            xs, left, right, upper = np.array(ends).T / x_divisor
            ys = self._series(series, xs, y_divisor)
            self._intervals(series, xs, y_divisor)
            if self._spec.shows("bands"):
                self._plot.hlines(ys, xs, upper, color=colour, linewidth=3, alpha=0.25, zorder=1.7)
            if self._spec.shows("intervals"):
                self._plot.hlines(ys, left, right, color=colour, linewidth=0.6, zorder=1.8)
            for point, at in zip(points, zip(xs, ys)):
                text = self._point_label(point, series.name)
                if text and omissions.is_visible(self._spec, point):
                    self.labels.append(labels.Label(text, at, colour))

    def _tile(self, at: tuple[int, int], point: Point, fill: Any, divisor: float) -> None:
        (column, row), spec, estimate = at, self._spec, point.estimate
        self._plot.bar(column, 0.96, 0.98, row - 0.48, color=fill)
        dark = np.dot(fill[:3], (0.3, 0.59, 0.11)) < 0.5
        ink = {"color": "w" if dark else "k", "ha": "center", "in_layout": False}
        value = units.number(estimate.value / divisor) * spec.shows("values") + self._dagger(point)
        ranged = spec.shows("intervals") and point.pairing != ratios.ITSELF
        place: Json = {"y": row - 0.02} if ranged else {"y": row, "va": "center"}
        self._plot.text(column, s=value, size=7.5 * font_scale(), **place, **ink)
        if ranged:
            bounds = "–".join(
                units.number(end / divisor, 2) for end in (estimate.low, estimate.high)
            )
            self._plot.text(column, row + 0.08, bounds, size=6 * font_scale(), va="top", **ink)

    def heatmap(self) -> None:
        plot, scales, view, rows = self._plot, self._scales, self._panel.view, self._panel.series
        low, high = (extreme(p.estimate.value for p in scales.scope) for extreme in (min, max))
        shade = colors.LogNorm(low, high) if 0 < low < high / 10 else colors.Normalize(0, high or 1)
        alike = (panel for panel in self._chart.panels if panel.view.spec.y == view.spec.y)
        divisor, unit = scales.unit(
            statistics.median([p.estimate.value for e in alike for p in e.points])
        )
        palette = matplotlib.colormaps["cividis_r" if view.better == "lower" else "cividis"]
        columns = scales.xs
        for row, series in enumerate(rows):
            for point in series.points:
                fill = palette(float(shade(point.estimate.value)))
                self._tile((columns.index(point.x), row), point, fill, divisor)
        plot.set_xticks(range(len(columns)), scales.tick_words(10))
        self._row_names()
        plot.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
        label = self._spec.xlabel or scales.value_label(unit)
        plot.set_xlabel(self._words.drawn(label, 12 * self._inches))
        plot.tick_params(which="both", length=0)
        plot.spines[:].set_visible(False)
        plot.grid(False)

"""Draws a chart as PDF and SVG, at the size at which a paper prints it."""

import io
import logging
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import colors, ticker, transforms
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from lfxlab.report import axes, units
from lfxlab.report.figures import labels, style
from lfxlab.report.figures.chart import Chart, Panel, Point, Tradeoff
from lfxlab.report.figures.style import Style
from lfxlab.words import printable

# Values that span more than this factor get a logarithmic axis.
LOG_SPAN = 30
TITLE_CHARS_AN_INCH = 10
LEGEND_CHARS_AN_INCH = 15
# The label of a simulated figure, as large as its axes' ticks. No option removes it.
STAMP_POINTS = 7
STAMP_CHARS_AN_INCH = 16
STAMP_LINE_INCHES = 0.125
_WITH_LEGEND = ("line", "tail", "tradeoff", "memory")


def _wrapped(text: str, width: float) -> str:
    return textwrap.fill(printable(text), int(width), max_lines=4, placeholder="…")


def _errors(points: Sequence[Point], divisor: float) -> list[list[float]]:
    return [
        [(p.estimate.value - p.estimate.low) / divisor for p in points],
        [(p.estimate.high - p.estimate.value) / divisor for p in points],
    ]


def _label(plot: Any, text: str, at: tuple[float, float], gap: float = 3, **how: Any) -> None:
    """Small text, `gap` points to the right of a place or, if that is negative, to its left."""
    side = "left" if gap > 0 else "right"
    plot.annotate(
        text, at, (gap, 0), textcoords="offset points", ha=side, size=7, in_layout=False, **how
    )


def _plain_ticks(axis: Any, decades: float | None) -> None:
    """Ticks as plain numbers; on a logarithmic axis that spans `decades`, at round values."""
    if decades is not None:
        steps = (1, 2, 3, 5, 7) if decades < 0.7 else (1, 2, 5) if decades < 2.2 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:,.10g}"))


def _curve(plot: Any, xs: Any, ys: Any, look: Style, **how: Any) -> None:
    plot.plot(
        xs,
        ys,
        color=look.colour,
        linestyle=look.dash,
        linewidth=1,
        marker=look.marker,
        markersize=4,
        markerfacecolor="white" if look.hollow else look.colour,
        markeredgewidth=0.7,
        **how,
    )


def _tradeoffs(points: Sequence[Point]) -> list[Tradeoff]:
    return [point for point in points if isinstance(point, Tradeoff)]


class _Painter:
    """Draws one chart's panels. Panels with the same title share a scale."""

    def __init__(self, chart: Chart, styles: Mapping[str, Style], panel_inches: float) -> None:
        self.chart, self.spec, self.inches = chart, chart.spec, panel_inches
        names = {series.name for panel in chart.panels for series in panel.series}
        self.styles = {**style.assign(names), **styles}
        self.labels: list[tuple[Any, list[labels.Label]]] = []  # to place after the layout

    def _name(self, name: str) -> str:
        return _wrapped(self.spec.labels.get(name, name), 6.5 * self.inches)

    def _scope(self, panel: Panel) -> list[Point]:
        related = [other for other in self.chart.panels if other.title == panel.title]
        return [point for other in related for series in other.series for point in series.points]

    def _value_axis(self, plot: Any, which: str, panel: Panel) -> float:
        """Scales and labels the axis of the measured value; returns the divisor for its unit."""
        points = self._scope(panel)
        low = min(point.estimate.low for point in points)
        high = max(point.estimate.high for point in points) or 1.0
        medians = [point.estimate.value for point in points]
        wide = max(medians) > LOG_SPAN * min(medians)
        if self.spec.kind == "bar":
            wide = wide and self.chart.unit == "ns"
        asked = getattr(self.spec, f"{which}scale")
        logarithmic = low > 0 and (asked == "log" if asked else wide or self.spec.kind == "tail")
        divisor, unit = units.scale((low * high) ** 0.5 if logarithmic else high, self.chart.unit)
        headroom = 1.25 if self.spec.kind == "bar" else 1.06 + 0.11 * len(panel.boundaries)
        if logarithmic:
            getattr(plot, f"set_{which}scale")("log")
            limits = (low / 1.5, high * 1.2 * (high / low) ** (headroom - 1))
        else:
            limits = (min(low, 0), high * headroom)
        label = getattr(self.spec, f"{which}label") or self.chart.y_title + f" ({unit})"
        plot.set(**{f"{which}lim": np.array(limits) / divisor})
        plot.set(**{f"{which}label": printable(label).removesuffix(" (ratio)")})
        axis = getattr(plot, f"{which}axis")
        _plain_ticks(axis, np.log10(limits[1] / limits[0]) if logarithmic else None)
        axis.grid(True)
        return divisor

    def bar(self, plot: Any, panel: Panel) -> None:
        divisor = self._value_axis(plot, "x", panel)
        points = [series.points[0] for series in panel.series]
        rows = range(len(points))
        values = [point.estimate.value / divisor for point in points]
        fills = [colors.to_rgba(self.styles[series.name].colour, 0.7) for series in panel.series]
        plot.barh(rows, values, 0.7, color=fills)
        errors = _errors(points, divisor)
        plot.errorbar(values, rows, xerr=errors, fmt="none", ecolor="k", elinewidth=0.7, capsize=2)
        for row, point, value in zip(rows, points, values):
            text = units.number(value) + ("†" if point.caveats else "")
            _label(plot, text, (point.estimate.high / divisor, row), va="center")
        plot.set_yticks(rows, [self._name(series.name) for series in panel.series])
        plot.set(ylim=(len(points) - 0.4, -0.6), ylabel=printable(self.spec.ylabel))
        plot.tick_params(axis="y", length=0)

    def _positions(self, plot: Any, panel: Panel) -> dict[str, float]:
        """Sets up the x axis of a curve, and says where each value of x lies on it."""
        found = {axes.frozen(point.x): point.x for point in self._scope(panel)}
        values = sorted(found.values(), key=axes.sort_key)
        label = self.chart.x_title
        if self.spec.kind == "tail":
            label, places = "percentile", [-np.log10(1 - value / 100) for value in values]
            nines = [(p, f"{v:g}") for p, v in zip(places, values) if v not in (75, 95, 99.5)]
            plot.set_xticks(*zip(*nines))
        elif all(map(axes.is_number, values)):
            unit = "ns" if self.spec.x.endswith("_ns") else "tasks/s" * (self.spec.x == "rate")
            divisor, unit = units.scale(values[len(values) // 2], unit)
            label += f" ({unit})" if unit else " (fraction of saturation)" * (self.spec.x == "load")
            places = [value / divisor for value in values]
            self._numeric_axis(plot, places)
        else:
            places = list(range(len(values)))
            plot.set_xticks(places, [_wrapped(axes.show(self.spec.x, v), 12) for v in values])
        plot.set_xlabel(printable(self.spec.xlabel or label))
        return {axes.frozen(value): place for value, place in zip(values, places)}

    def _numeric_axis(self, plot: Any, places: list[float]) -> None:
        smallest = min((place for place in places if place > 0), default=1.0)
        wide = places[-1] > (LOG_SPAN if self.spec.x in ("load", "rate") else 10) * smallest
        logarithmic = self.spec.xscale == "log" or (wide and not self.spec.xscale)
        if logarithmic and places[0] > 0:
            plot.set_xscale("log")
        elif logarithmic:
            plot.set_xscale("symlog", linthresh=smallest, linscale=0.5)
        _plain_ticks(plot.xaxis, np.log10(places[-1] / smallest) if logarithmic else None)
        if self.spec.x != "rate" and len(places) <= 10:
            plot.set_xticks(places)

    def line(self, plot: Any, panel: Panel) -> None:
        divisor = self._value_axis(plot, "y", panel)
        places = self._positions(plot, panel)
        for series in panel.series:
            look = self.styles[series.name]
            xs = [places[axes.frozen(point.x)] for point in series.points]
            ys = np.array([point.estimate.value / divisor for point in series.points])
            below, above = _errors(series.points, divisor)
            plot.vlines(xs, ys - below, ys + above, color=look.colour, linewidth=0.7)
            _curve(plot, xs, ys, look)
            flagged = [at for at in zip(xs, ys, series.points) if at[2].caveats]
            for x, y, _ in flagged[-1:] if self.spec.kind == "tail" else flagged:
                _label(plot, "†", (x, y), va="center")
        for level, (x, label) in enumerate(panel.boundaries.items()):
            plot.axvline(x, color="#666666", linewidth=0.6, linestyle=":", zorder=0)
            gap = -2 if x > np.median(list(places.values())) else 2
            where = {"xycoords": plot.get_xaxis_transform(), "va": "top", "color": "#555555"}
            _label(plot, f"{label} →", (x, 1 - 0.08 * level), gap, **where)

    tail = line

    def memory(self, plot: Any, panel: Panel) -> None:
        divisor = self._value_axis(plot, "y", panel)
        for number, series in enumerate(panel.series):
            look, times = self.styles[series.name], [point.x for point in series.points]
            held = np.array([point.estimate.value / divisor for point in series.points])
            below, above = _errors(series.points, divisor)
            plot.fill_between(times, held - below, held + above, color=look.colour, alpha=0.2, lw=0)
            # Staggered, so that curves which coincide each show their marker.
            step = max(len(times) // 4, 1)
            _curve(plot, times, held, look, markevery=(number * step // len(panel.series), step))
            if series.points[-1].caveats:
                _label(plot, "†", (times[-1], held[-1]), va="center")
        _plain_ticks(plot.xaxis, None)
        plot.set_xlabel(printable(self.spec.xlabel or self.chart.x_title))

    def _measured_x_axis(self, plot: Any, panel: Panel) -> float:
        """As _value_axis, but a logarithmic one has a place for 0, and is linear near it."""
        points = _tradeoffs(self._scope(panel))
        low = min(point.x_estimate.low for point in points)
        high = max(max(point.x_estimate.high, point.x_upper or 0) for point in points) or 1.0
        divisor, unit = units.scale(high, self.chart.x_unit)
        low, high = low / divisor, high / divisor
        least = min((point.x / divisor for point in points if point.x > 0), default=high)
        if unit in ("items", "count"):
            least = 1.0  # a fraction of an item is as good as none
        logarithmic = self.spec.xscale == "log" if self.spec.xscale else high > LOG_SPAN * least
        if logarithmic and low >= least:
            plot.set(xscale="log", xlim=(low / 1.5, high * 2))
            _plain_ticks(plot.xaxis, np.log10(3 * high / low))
        elif logarithmic and low >= 0:
            first, last = int(np.floor(np.log10(least))), int(np.log10(max(high, least) * 2))
            plot.set_xscale("symlog", linthresh=10.0**first, linscale=0.6)
            _plain_ticks(plot.xaxis, 0)
            powers = range(first, last + 1, 1 + (last - first) // 5)
            plot.set_xticks([0, *(10.0**power for power in powers)])
            plot.set_xlim(-0.3 * 10.0**first, max(high, least) * 2)
        else:
            plot.set_xlim(min(low, 0) - 0.04 * high, 1.1 * high)
            _plain_ticks(plot.xaxis, None)
        suffix = "" if unit in ("", "count", "ratio") else f" ({unit})"
        plot.set_xlabel(printable(self.spec.xlabel or self.chart.x_title + suffix))
        return divisor

    def _point_label(self, point: Tradeoff, series: str) -> str:
        """The legend names a variant's queue, so its options are enough."""
        text = self.spec.labels.get(point.executor, point.executor.removeprefix(f"{series} "))
        return _wrapped(text, 7 * self.inches) + ("†" if point.caveats else "")

    def tradeoff(self, plot: Any, panel: Panel) -> None:
        y_divisor = self._value_axis(plot, "y", panel)
        x_divisor = self._measured_x_axis(plot, panel)
        wanted = []
        for series in panel.series:
            look, points = self.styles[series.name], _tradeoffs(series.points)
            xs = np.array([point.x for point in points]) / x_divisor
            ys = np.array([point.estimate.value for point in points]) / y_divisor
            ends = [(p.x_estimate.low, p.x_estimate.high, p.x_upper or p.x) for p in points]
            left, right, upper = np.array(ends).T / x_divisor
            below, above = _errors(points, y_divisor)
            plot.hlines(ys, xs, upper, color=look.colour, linewidth=3, alpha=0.25)
            plot.hlines(ys, left, right, color=look.colour, linewidth=0.7)
            plot.vlines(xs, ys - below, ys + above, color=look.colour, linewidth=0.7)
            _curve(plot, xs, ys, look)
            wanted += [
                labels.Label(self._point_label(point, series.name), at, look.colour)
                for point, at in zip(points, zip(xs, ys))
            ]
        self.labels.append((plot, wanted))

    def legend(self, plot: Any, panel: Panel) -> None:
        names = [self._name(series.name) for series in panel.series]
        longest = max(len(line) for name in names for line in name.splitlines() or [""])
        below = transforms.ScaledTranslation(0, -0.36, plot.figure.dpi_scale_trans)
        legend = plot.legend(
            plot.lines[: len(names)],
            ["?"] * len(names),
            loc="upper center",
            bbox_to_anchor=(0.45, 0),
            bbox_transform=plot.transAxes + below,
            ncol=max(1, min(4, int(self.inches * LEGEND_CHARS_AN_INCH / (longest + 7)))),
            handlelength=2.6,
            handletextpad=0.4,
            columnspacing=0.9,
            borderpad=0,
        )
        # Set afterwards, since matplotlib leaves out a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), names):
            text.set_text(name)

    def heatmap(self, plot: Any, panel: Panel) -> None:
        scope = self._scope(panel)
        columns = sorted({axes.frozen(p.x): p.x for p in scope}.values(), key=axes.sort_key)
        low, high = (extreme(p.estimate.value for p in scope) for extreme in (min, max))
        logarithmic = 0 < low < high / 10
        shade = colors.LogNorm(low, high) if logarithmic else colors.Normalize(0, high or 1)
        typical = float(np.median([point.estimate.value for point in self.chart.points]))
        divisor, unit = units.scale(typical, self.chart.unit)
        palette = matplotlib.colormaps["cividis_r" if self.chart.better == "lower" else "cividis"]
        for row, series in enumerate(panel.series):
            for point in series.points:
                column, estimate = columns.index(point.x), point.estimate
                fill = palette(float(shade(estimate.value)))
                plot.bar(column, 0.96, 0.98, row - 0.48, color=fill)
                dark = np.dot(fill[:3], (0.3, 0.59, 0.11)) < 0.5
                ink = {"color": "w" if dark else "k", "ha": "center", "in_layout": False}
                value = units.number(estimate.value / divisor) + ("†" if point.caveats else "")
                bounds = (units.number(end / divisor, 2) for end in (estimate.low, estimate.high))
                plot.text(column, row - 0.02, value, size=7.5, **ink)
                plot.text(column, row + 0.08, "–".join(bounds), size=6, va="top", **ink)
        plot.set_xticks(
            range(len(columns)), [_wrapped(axes.show(self.spec.x, x), 10) for x in columns]
        )
        plot.set_yticks(range(len(panel.series)), [self._name(s.name) for s in panel.series])
        label = f"{self.chart.y_title} ({unit})"
        plot.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(panel.series) - 0.5, -0.5))
        plot.set_xlabel(_wrapped(self.spec.xlabel or label, 12 * self.inches))
        plot.set_ylabel(printable(self.spec.ylabel))
        plot.tick_params(length=0)
        plot.spines[:].set_visible(False)


def _plot_inches(chart: Chart, panel: Panel) -> float:
    rows = {"bar": 0.19, "heatmap": 0.32}
    if chart.spec.kind == "tradeoff":
        return 2.1  # room for its labels
    return rows[chart.spec.kind] * len(panel.series) + 0.1 if chart.spec.kind in rows else 1.5


def _stamp(figure: Any, label: str) -> float:
    """Adds a strip at the foot for the label; returns its share of the figure's height."""
    if not label:
        return 0
    width, height = figure.get_size_inches()
    text = f"{printable(label)} Ranges are over seeds only."
    lines = textwrap.wrap(text, int(STAMP_CHARS_AN_INCH * width), break_on_hyphens=False)
    strip = STAMP_LINE_INCHES * (len(lines) + 0.5)
    figure.set_size_inches(width, height + strip)
    look = {"size": STAMP_POINTS, "weight": "bold", "ha": "center", "va": "bottom"}
    figure.text(0.5, 0.03 / (height + strip), "\n".join(lines), **look)
    return float(strip / (height + strip))


def _figure(chart: Chart, styles: Mapping[str, Style]) -> Any:
    spec, panels = chart.spec, chart.panels
    across = max(1, min(len(panels), int(spec.width / 3)))
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    painter = _Painter(chart, styles, spec.width / across)
    names = [[series.name for series in panel.series] for panel in panels]
    with_legend = [
        spec.kind in _WITH_LEGEND and names[index + across :][:1] != [names[index]]
        for index in range(len(panels))
    ]
    titles = [_wrapped(panel.title, TITLE_CHARS_AN_INCH * painter.inches) for panel in panels]
    heights = [max(_plot_inches(chart, panel) for panel in row) for row in rows]
    margins = [
        0.5 + 0.14 * len(title.splitlines()) + legend * (0.1 + 0.06 * len(series))
        for title, legend, series in zip(titles, with_legend, names)
    ]
    height = sum(heights) + sum(max(margins[i : i + across]) for i in range(0, len(panels), across))
    figure = Figure((spec.width, spec.height * len(rows) or height + 0.25 * bool(spec.title)))
    grid = figure.add_gridspec(len(rows), across, height_ratios=heights)
    for index, panel in enumerate(panels):
        plot = figure.add_subplot(grid[divmod(index, across)])
        getattr(painter, spec.kind)(plot, panel)
        plot.set_title(titles[index], y=1.0)
        if with_legend[index]:
            painter.legend(plot, panel)
    if spec.title:
        figure.suptitle(_wrapped(spec.title, 13 * spec.width))
    foot = _stamp(figure, chart.label)
    # Laid out once, here, rather than again for each format.
    ConstrainedLayoutEngine(rect=(0, foot, 1, 1 - foot)).execute(figure)
    for plot, wanted in painter.labels:
        labels.place(plot, wanted)
    return figure


def images(chart: Chart, styles: Mapping[str, Style]) -> dict[str, bytes]:
    """The PDF and the SVG, by suffix. They hold no date, so each run gives the same."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        # A user's matplotlibrc must not change the result.
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(style.RC)
        figure = _figure(chart, styles)
        pdf, svg = io.BytesIO(), io.BytesIO()
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return {"pdf": pdf.getvalue(), "svg": svg.getvalue()}

"""The axes of a panel: their scale, unit, limits, ticks and label."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker

from lfxlab.report import axes, units
from lfxlab.report.figures.chart import Chart, Panel
from lfxlab.report.figures.omissions import in_span
from lfxlab.report.figures.points import Point, tradeoffs
from lfxlab.report.figures.spec import NO_LIMITS, UNITS, Limits
from lfxlab.report.figures.wording import Wording

# Values that span more than this factor get a logarithmic axis.
LOG_SPAN = 30
# Beside the longest bar, for its value.
VALUE_INCHES = 0.8
TICKS_AN_INCH = 3


def _plain_ticks(axis: Any, decades: float | None, most: int = 5) -> None:
    """Ticks as plain numbers; on a logarithmic axis that spans `decades`, at round values."""
    if decades is not None:
        decades *= 5 / most
        steps = (1, 2, 3, 5, 7) if decades < 0.7 else (1, 2, 5) if decades < 2.2 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=most + 2))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        axis.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:,.10g}"))


def _limited(automatic: Sequence[float], given: Limits, divisor: float = 1) -> tuple[float, float]:
    """An automatic end gives way, if the other end was set beyond it."""
    low, high = (own if end is None else end / divisor for own, end in zip(automatic, given))
    if low < high:
        return low, high
    return (low, low + (abs(low) or 1)) if given[1] is None else (high - (abs(high) / 2 or 1), high)


def _is_positive(limits: Limits) -> bool:
    return all(end is None or end > 0 for end in limits)


def _nines(percentile: float) -> float:
    return float(-np.log10(1 - percentile / 100))


def _points(panels: Iterable[Panel]) -> list[Point]:
    return [point for panel in panels for point in panel.points]


def _distinct_xs(points: Iterable[Point]) -> list[Any]:
    return sorted({axes.frozen(p.x): p.x for p in points}.values(), key=axes.sort_key)


class Scales:
    """Of one panel. It shares them with those of its title, or with `same_scale`, of its metric."""

    def __init__(self, chart: Chart, panel: Panel, plot: Any, inches: float) -> None:
        self._view, self._spec = panel.view, panel.view.spec
        self._plot, self._inches = plot, inches
        self._words = Wording(self._spec.math)
        alike = [other for other in chart.panels if other.view.spec.y == self._spec.y]
        split = [other for other in alike if other.title == panel.title]
        self._of_metric, self._of_title = _points(alike), _points(split)
        self._of_x = _points(p for p in chart.panels if p.view.spec.x == self._spec.x)
        sharing = alike if self._spec.same_scale else split
        self.scope = _points(sharing)
        self._boundaries = max(len(other.boundaries) for other in sharing)
        self._x_ticks = int(np.clip(TICKS_AN_INCH * (inches - 0.5), 2, 5))

    @property
    def xs(self) -> list[Any]:
        return _distinct_xs(self._of_title)

    def unit(self, typical: float) -> tuple[float, str]:
        """The divisor and unit of the measured value."""
        return units.scale(UNITS.get(self._spec.unit, typical), self._view.unit)

    def value_label(self, unit: str, separator: str = " ") -> str:
        spec, literal = self._spec, self._words.literal
        if spec.normalize:
            name = spec.name_of(spec.normalize)
            lines = (literal(self._view.y_title), f"relative to {name}")
            return separator.join(map(self._words.drawn, lines))
        text = f"{self._view.y_title} ({unit})".removesuffix(" ()")
        return self._words.drawn(literal(text))

    def _extent(self, points: list[Point]) -> tuple[float, float, bool]:
        """The least and the most that is drawn, and whether the axis is logarithmic."""
        spec = self._spec
        estimates = [p.estimate for p in [p for p in points if in_span(spec, p)] or points]
        medians = [estimate.value for estimate in estimates]
        ends = [end for e in estimates for end in (e.low, e.high) if spec.shows("intervals")]
        given = spec.limits(spec.value_axis)
        low = min(medians + ends) if given[0] is None else given[0]
        high = (max(medians + ends) or 1.0) if given[1] is None else given[1]
        wide = max(medians) > LOG_SPAN * min(medians)
        if spec.kind == "bar":
            wide = wide and self._view.unit == "ns"
        asked = getattr(spec, f"{spec.value_axis}scale")
        wanted = asked == "log" if asked else wide or (spec.kind == "tail" and not spec.normalize)
        if spec.normalize:
            low, high = min(low, 1), max(high, 1)
        return low, high, wanted and low > 0 and _is_positive(given)

    def value_axis(self) -> float:
        """Sets up the axis of the measured value, and returns the divisor for its unit."""
        spec, plot, which = self._spec, self._plot, self._spec.value_axis
        label = self._words.drawn(getattr(spec, f"{which}label"))
        # The user's label may name a unit, which must then hold in every panel.
        low, high, logarithmic = self._extent(self._of_metric if label else self.scope)
        divisor, unit = self.unit((low * high) ** 0.5 if logarithmic else high)
        low, high, logarithmic = self._extent(self.scope)
        if spec.kind == "bar":
            room = VALUE_INCHES / self._inches * (1 if self._inches > 3 else 1.3)
            headroom = 1 + (room if spec.shows("values") else 0.04)
        else:
            headroom = 1.06 + 0.11 * self._boundaries * spec.shows("boundaries")
        automatic = (min(low, 0), high * headroom)
        if logarithmic:
            getattr(plot, f"set_{which}scale")("log")
            automatic = (low / 1.5, high * 1.2 * (high / low) ** (headroom - 1))
        low, high = _limited(automatic, spec.limits(which))
        label = label or self.value_label(unit, " " if which == "x" else "\n")
        plot.set(**{f"{which}lim": (low / divisor, high / divisor)})
        plot.set(**{f"{which}label": label.removesuffix(" (ratio)")})
        axis, decades = getattr(plot, f"{which}axis"), np.log10(high / low) if logarithmic else None
        _plain_ticks(axis, decades, self._x_ticks if which == "x" else 5)
        axis.grid(spec.shows("gridlines"))
        if spec.normalize and spec.shows("unity"):
            rule = plot.axvline if which == "x" else plot.axhline
            rule(1, color="#555555", linewidth=0.6, linestyle="-", marker="", zorder=1.5)
        return divisor

    def _x_label(self, automatic: str) -> None:
        self._plot.set_xlabel(
            self._words.drawn(self._spec.xlabel or self._words.literal(automatic))
        )

    def _numeric_axis(self, places: list[float], divisor: float) -> None:
        spec, plot = self._spec, self._plot
        smallest = min((place for place in places if place > 0), default=1.0)
        wide = places[-1] > (LOG_SPAN if spec.x in ("load", "rate") else 10) * smallest
        logarithmic = spec.xscale == "log" or (wide and not spec.xscale)
        if logarithmic and places[0] > 0 and _is_positive(spec.xlim):
            plot.set_xscale("log")
        elif logarithmic:
            plot.set_xscale("symlog", linthresh=smallest, linscale=0.5)
        decades = np.log10(max(places[-1] / smallest, 1)) if logarithmic else None
        _plain_ticks(plot.xaxis, decades, self._x_ticks)
        if spec.x != "rate" and len(places) <= min(10, 2 * self._x_ticks):
            plot.set_xticks(places)
        self._x_limits(places, spec.xlim, divisor)

    def _x_limits(self, places: Sequence[float], given: Limits, divisor: float = 1) -> None:
        if given != NO_LIMITS:
            self._plot.update_datalim([(place, 1) for place in places], updatey=False)
            self._plot.autoscale_view(scaley=False)
            self._plot.set_xlim(_limited(self._plot.get_xlim(), given, divisor))

    def parameter_axis(self) -> dict[str, float]:
        """Sets up the x axis of a curve, and says where each value of x lies on it."""
        spec, values, label = self._spec, self.xs, self._view.x_title
        if spec.kind == "tail":
            label, places = "percentile", [_nines(value) for value in values]
            nines = [(p, f"{v:g}") for p, v in zip(places, values) if v not in (75, 95, 99.5)]
            self._plot.set_xticks(*zip(*nines[:: 1 if self._inches > 2 else 2] or [(0, "0")]))
            low, high = (end and _nines(end) for end in spec.xlim)
            self._x_limits(places, (low, high))
        elif all(map(axes.is_number, values)):
            unit = "ns" if spec.x.endswith("_ns") else "tasks/s" * (spec.x == "rate")
            sized_by = _distinct_xs(self._of_x) if spec.xlabel else values
            divisor, unit = units.scale(sized_by[len(sized_by) // 2], unit)
            label += f" ({unit})" if unit else " (fraction of saturation)" * (spec.x == "load")
            places = [value / divisor for value in values]
            self._numeric_axis([p.x / divisor for p in self._spanned()] or places, divisor)
        else:
            places = list(range(len(values)))
            self._plot.set_xticks(places, self.tick_words(12))
        self._x_label(label)
        return {axes.frozen(value): place for value, place in zip(values, places)}

    def _spanned(self) -> list[Point]:
        """A point for each x that is within the limits, in order."""
        inside = {point.x: point for point in self._of_title if in_span(self._spec, point)}
        return [inside[x] for x in sorted(inside)]

    def tick_words(self, width: int) -> list[str]:
        shown = (self._words.literal(axes.show(self._spec.x, x)) for x in self.xs)
        return [self._words.drawn(text, width) for text in shown]

    def time_axis(self) -> None:
        _plain_ticks(self._plot.xaxis, None, self._x_ticks)
        self._x_limits(self.xs, self._spec.xlim)
        self._x_label(self._view.x_title)

    def metric_axis(self) -> float:
        """The x axis of a trade-off. A logarithmic one has a place for 0, and is linear near it."""
        spec, plot, points = self._spec, self._plot, tradeoffs(self.scope)

        def most(among: list[Point]) -> float:
            return max(max(p.x_estimate.high, p.x_upper or 0) for p in tradeoffs(among)) or 1.0

        divisor, unit = units.scale(
            most(self._of_x if spec.xlabel else self.scope), self._view.x_unit
        )
        low, high = min(point.x_estimate.low for point in points), most(self.scope)
        if spec.xlim != NO_LIMITS:
            low, high = _limited((low, high), spec.xlim)
        low, high = low / divisor, high / divisor
        least = min((point.x / divisor for point in points if point.x > 0), default=high)
        if unit in ("items", "count"):
            least = 1.0  # a fraction of an item is as good as none
        logarithmic = spec.xscale == "log" if spec.xscale else high > LOG_SPAN * least
        if logarithmic and low >= least > 0:
            plot.set(xscale="log", xlim=(low / 1.5, high * 2))
            _plain_ticks(plot.xaxis, np.log10(3 * high / low), self._x_ticks)
        elif logarithmic and low >= 0:
            first, last = int(np.floor(np.log10(least))), int(np.log10(max(high, least) * 2))
            plot.set_xscale("symlog", linthresh=10.0**first, linscale=0.6)
            _plain_ticks(plot.xaxis, 0)
            powers = range(first, last + 1, 1 + (last - first) // self._x_ticks)
            plot.set_xticks([0, *(10.0**power for power in powers)])
            plot.set_xlim(-0.3 * 10.0**first, max(high, least) * 2)
        else:
            plot.set_xlim(min(low, 0) - 0.04 * high, 1.1 * high)
            _plain_ticks(plot.xaxis, None, self._x_ticks)
        plot.set_xlim(_limited(plot.get_xlim(), spec.xlim, divisor))
        self._x_label(self._view.x_title + ("" if unit in ("", "count", "ratio") else f" ({unit})"))
        return divisor

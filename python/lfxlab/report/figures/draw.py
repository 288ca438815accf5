"""Lays a chart out, and writes it as PDF and SVG at the size at which a paper prints it."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_lowercase
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from lfxlab.report.figures import labels, stylesheet
from lfxlab.report.figures.chart import Chart, Panel
from lfxlab.report.figures.painter import NAME_CHARS_AN_INCH, Painter, curve
from lfxlab.report.figures.spec import INSIDE
from lfxlab.report.figures.stylesheet import font_scale
from lfxlab.report.figures.wording import Wording
from lfxlab.words import printable

# Unless `columns` says otherwise, a panel is at least this wide.
PANEL_INCHES = 3
TITLE_CHARS_AN_INCH = 10
INNER_LEGEND_ROWS = 6
MIN_PLOT_INCHES = 0.2
SHORTEST_LINE = 11
GAP_INCHES = 0.04
NOTE_POINTS = 6.5
# The label of a simulated figure. No option and no style removes or changes it.
STAMP_CHARS_AN_INCH = 16
_STAMP: dict[str, Any] = {
    **{"family": "DejaVu Sans", "size": 7, "weight": "bold", "color": "black", "parse_math": False},
    "bbox": {"facecolor": "white", "linewidth": 0, "pad": 1},
}
_WITH_LEGEND = ("line", "tail", "tradeoff", "memory")


def _inches(artist: Any) -> Any:
    """Its width and height."""
    return artist.get_window_extent().size / artist.figure.dpi


def _plot_inches(chart: Chart, panel: Panel, width: float) -> float:
    rows = {"bar": 0.17, "heatmap": 0.32}
    if chart.spec.kind in rows:
        return (rows[chart.spec.kind] * len(panel.series) + 0.1) * font_scale()
    # Labels beside points need room, as do many curves.
    usual = 2.1 if chart.spec.kind == "tradeoff" else 1.5 + 0.1 * max(len(panel.series) - 8, 0)
    return min(usual, max(0.8 * width, 1.2))


class _Sheet:
    """A grid of panels. What is not a panel goes in a strip that adds to the figure's height."""

    def __init__(self, chart: Chart) -> None:
        self._chart, self._spec, self._words = chart, chart.spec, Wording(chart.spec.math)
        self._width = chart.spec.width
        fitting = max(1, int(self._width / PANEL_INCHES))
        self._across = min(len(chart.panels), chart.spec.columns or fitting)
        self.figure = Figure((self._width, 1))
        # From the outside in.
        self._top: list[Any] = []
        self._foot: list[Any] = []
        self._side: Any = None

    def _legend_columns(self, widths: Sequence[float], em: float) -> int:
        """As few rows as fit, filled evenly."""
        rc = matplotlib.rcParams
        beside = em * sum(
            rc[f"legend.{key}"] for key in ("handlelength", "handletextpad", "columnspacing")
        )
        for rows in range(1, len(widths)):
            count = math.ceil(len(widths) / rows)
            columns = np.array_split(widths, count)
            if sum(max(column) + beside for column in columns) <= self._width:
                return count
        return 1

    def _legend(self, owner: Any, columns: int, **place: Any) -> Any:
        chart, least = self._chart, min(self._width, PANEL_INCHES)
        width = NAME_CHARS_AN_INCH * max(self._width / self._across, least) / font_scale()
        handles = [curve(look) for look in chart.looks.values()]
        legend = owner.legend(handles, ["?"] * len(handles), ncol=columns, **place)
        legend.set_in_layout(False)
        # Set afterwards, since matplotlib leaves out a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), chart.looks):
            text.set_text(self._words.drawn(chart.spec.name_of(name), width))
        return legend

    def _outer_legend(self) -> None:
        place, columns = self._spec.legend, self._spec.legend_columns
        if place == "right":
            self._side = self._legend(
                self.figure, columns or 1, loc="center right", borderaxespad=0
            )
            if _inches(self._side)[0] < self._width / 2:
                return
            self._side.remove()  # it would leave the panels no room
            self._side = None
        legend = self._legend(self.figure, columns or 1, loc="lower center", borderaxespad=0)
        if not columns or _inches(legend)[0] > self._width:
            widths = [_inches(text)[0] for text in legend.get_texts()]
            columns = self._legend_columns(widths, legend.prop.get_size_in_points() / 72)
            legend.remove()
            legend = self._legend(self.figure, columns, loc="lower center", borderaxespad=0)
        (self._top if place == "above" else self._foot).append(legend)

    def _inner_legend(self, plot: Any) -> None:
        columns = self._spec.legend_columns or math.ceil(len(self._chart.looks) / INNER_LEGEND_ROWS)
        veil = (
            {} if "legend.frameon" in self._spec.style else {"frameon": True, "edgecolor": "none"}
        )
        self._legend(plot, columns, loc=self._spec.legend, **veil)

    def _stamp(self) -> None:
        text = f"{printable(self._chart.label)} Ranges are over seeds only."
        lines = textwrap.wrap(text, int(STAMP_CHARS_AN_INCH * self._width), break_on_hyphens=False)
        self._foot.append(
            self.figure.text(0.5, 0, "\n".join(lines), ha="center", va="bottom", **_STAMP)
        )

    def _wrap(self, text: Any, direction: int, inches: float) -> None:
        """Breaks its lines until it is that wide or, in `direction` 1, that high."""
        words = text.get_text()
        chars = len(words)
        if _inches(text)[direction] > inches and words.endswith(")") and "$" not in words:
            text.set_text("\n(".join(words.rsplit(" (", 1)))  # best of all, before the unit
        while (length := _inches(text)[direction]) > inches and chars > SHORTEST_LINE:
            chars = max(min(chars - 1, int(chars * inches / length)), SHORTEST_LINE)
            text.set_text(self._words.drawn(words, chars, whole=True))

    def _omissions(self) -> None:
        note, size = self._chart.note, NOTE_POINTS * font_scale()
        text = self.figure.text(0.01, 0, self._words.drawn(note), size=size, va="bottom")
        self._wrap(text, 0, 0.98 * self._width)
        self._foot.append(text)

    def _surround(self) -> None:
        spec = self._spec
        if spec.title:
            title = self._words.drawn(spec.title, 13 * self._width / font_scale())
            font = {key: matplotlib.rcParams[f"figure.title{key}"] for key in ("size", "weight")}
            self._top.append(self.figure.text(0.5, 0, title, ha="center", va="bottom", **font))
        if self._chart.label:
            self._stamp()
        if self._chart.note and spec.shows("omissions"):
            self._omissions()
        if spec.kind in _WITH_LEGEND and spec.legend not in (*INSIDE, "none"):
            self._outer_legend()

    def _title(self, index: int, inches: float) -> str:
        panel, spec = self._chart.panels[index], self._spec
        letter = f"({ascii_lowercase[index]}) " * spec.shows("letters")
        heading = letter + panel.heading * spec.shows("panel_titles")
        return self._words.drawn(
            heading.strip(), max(TITLE_CHARS_AN_INCH * inches / font_scale(), 16)
        )

    def _drop_repeats(self, plots: list[Any]) -> None:
        """An axis is named once for its column or its row, where that is unambiguous."""
        across = self._across
        for column in (plots[start::across] for start in range(across)):
            if len({plot.get_xlabel() for plot in column}) == 1:
                for plot in column[:-1]:
                    plot.set_xlabel("")
        for row in (plots[start : start + across] for start in range(0, len(plots), across)):
            if len({plot.get_ylabel() for plot in row}) > 1:
                continue
            named = self._spec.kind not in _WITH_LEGEND
            ticks = {(p.get_ylim(), named and str(p.get_yticklabels())) for p in row}
            for plot in row[1:]:
                plot.set_ylabel("")
                plot.tick_params(labelleft=len(ticks) > 1)

    def _stack(self, grid_inches: float) -> tuple[float, float]:
        """Sizes the figure and places the strips. Returns the grid's bottom and height, of 1."""
        foot, top = ([_inches(each)[1] + GAP_INCHES for each in s] for s in (self._foot, self._top))
        total = sum(foot) + grid_inches + sum(top)
        self.figure.set_size_inches(self._width, total)
        bottoms = [GAP_INCHES + sum(foot[:n]) for n in range(len(foot))]
        bottoms += [total - sum(top[: n + 1]) for n in range(len(top))]
        for artist, bottom in zip(self._foot + self._top, bottoms):
            if artist in self.figure.legends:
                artist.set_bbox_to_anchor((0.5, bottom / total))
            else:
                artist.set_y(bottom / total)
        if self._side:
            self._side.set_bbox_to_anchor((1, (sum(foot) + grid_inches / 2) / total))
        return sum(foot) / total, grid_inches / total

    def is_cramped(self) -> bool:
        """Whether the text left the plots next to nothing, or so little that layout gave up."""
        return any(
            min(_inches(plot)) < MIN_PLOT_INCHES
            or plot.get_position().bounds == plot.get_subplotspec().get_position(self.figure).bounds
            for plot in self.figure.axes
        )

    def draw(self) -> None:
        chart, spec, across = self._chart, self._spec, self._across
        self._surround()
        side_width, side_height = _inches(self._side) if self._side else (0, 0)
        inches = (self._width - side_width) / across
        starts = range(0, len(chart.panels), across)
        rows = [chart.panels[start : start + across] for start in starts]
        heights = [max(_plot_inches(chart, panel, inches) for panel in row) for row in rows]
        grid = self.figure.add_gridspec(len(rows), across, height_ratios=heights)
        plots = [self.figure.add_subplot(grid[n]) for n in range(len(chart.panels))]
        painters = [Painter(chart, panel, plot, inches) for panel, plot in zip(chart.panels, plots)]
        for index, (painter, plot) in enumerate(zip(painters, plots)):
            getattr(painter, spec.kind)()
            plot.set_title(self._title(index, inches), y=1.0)
        self._drop_repeats(plots)
        for index, plot in enumerate(plots):
            if across > 1:
                self._wrap(plot.xaxis.label, 0, 0.85 * inches)
            if spec.height:
                self._wrap(plot.yaxis.label, 1, 0.8 * spec.height)
            row = index // across
            heights[row] = max(heights[row], _inches(plot.yaxis.label)[1])
        grid.set_height_ratios(heights)

        def lines(index: int) -> int:
            return len(
                self._title(index, inches).splitlines() + plots[index].get_xlabel().splitlines()
            )

        text_lines = sum(max(map(lines, range(at, at + len(row)))) for at, row in zip(starts, rows))
        natural = sum(heights) + (0.3 * len(rows) + 0.15 * text_lines) * font_scale()
        bottom, height = self._stack(max(spec.height * len(rows) or natural, side_height))
        # Laid out once, here, rather than again for each format.
        rect = (0, bottom, 1 - side_width / self._width, height)
        ConstrainedLayoutEngine(rect=rect, hspace=0, wspace=0.02).execute(self.figure)
        if spec.kind in _WITH_LEGEND and spec.legend in INSIDE:
            self._inner_legend(plots[0])
        for painter, plot in zip(painters, plots):
            if painter.labels:
                labels.place(plot, painter.labels)


def figure(chart: Chart) -> Any:
    """Call it, and use the result, under `stylesheet.applied`."""
    sheet, spec = _Sheet(chart), chart.spec
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        sheet.draw()
    if sheet.is_cramped() and (spec.height or spec.columns > 1):
        roomier = (
            replace(spec, height=0) if spec.height else replace(spec, columns=spec.columns - 1)
        )
        return figure(replace(chart, spec=roomier))
    return sheet.figure


def images(chart: Chart) -> dict[str, bytes]:
    """The PDF and the SVG, by suffix. They hold no date, so each run gives the same."""
    with stylesheet.applied(chart.spec.style, chart.spec.math):
        drawn, pdf, svg = figure(chart), io.BytesIO(), io.BytesIO()
        drawn.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        drawn.savefig(svg, format="svg", metadata={"Date": None})
    return {"pdf": pdf.getvalue(), "svg": svg.getvalue()}

"""Draws a setting's splits: a stacked bar for each executor, in a panel for each split."""

import io
import textwrap
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lfxlab.report import splits, units
from lfxlab.report.figures import stylesheet
from lfxlab.report.splits import Parts, Split
from lfxlab.words import printable, shortened

WIDTH_INCHES = 3.4  # one column of a paper
BAR_INCHES, PANEL_INCHES, LEGEND_ROW_INCHES = 0.17, 0.5, 0.15
NAME_CHARS, LEGEND_CHARS = 22, 24
# A part that is thinner in every bar cannot be seen, and stays out of the legend.
LEAST_VISIBLE = 0.004

# Work is solid, in Okabe and Ito's colours. Waiting is pale and hatched, so grey print keeps them.
_LOOKS = {
    "offering": ("#0072b2", ""),
    "submitting": ("#332288", ""),
    "polling": ("#e69f00", ""),
    "queued": ("#f0e442", ""),
    "waiting": ("#f0e442", "////"),
    "waking": ("#d55e00", ""),
    "running": ("#009e73", ""),
    "signalling": ("#cc79a7", ""),
    "refused_offers": ("#bfdff2", "////"),
    "empty_polls": ("#f9e3b3", "\\\\\\\\"),
    "between_tasks": ("#f9e3b3", "xxxx"),
    "spinning": ("#bfdff2", "////"),
    "pausing": ("#e3d3ec", "\\\\\\\\"),
    "parked": ("#bbbbbb", "++++"),
    "off_cpu": ("#bbbbbb", "||||"),
    "outside": ("#f2f2f2", ""),
}
_EDGE: dict[str, Any] = {"edgecolor": "#555555", "linewidth": 0.3}
_QUANTILE_TITLES = {"p50": "the median", "p999": "p99.9"}

Panels = dict[str, dict[str, Parts]]


def panels(found: dict[str, Split], metric: str) -> Panels:
    """By title and executor. Those that add up to the metric come first."""
    own = splits.quantile_of(metric)
    wanted = [each for each in splits.QUANTILES if each in ("p50", "p99", own)]
    time: Panels = {}
    latency: Panels = {}
    whole = "a run" if metric == "run_ns" else "each task"
    for name, split in found.items():
        for side, parts in split.time.items():
            time.setdefault(f"The {side}' time for {whole}", {})[name] = parts
        for each in (each for each in wanted if each in split.latency):
            title = f"Latency at {_QUANTILE_TITLES.get(each, each)}"
            latency.setdefault(title, {})[name] = split.latency[each]
    return latency | time if own else time | latency


def _draw_panel(axes: Any, title: str, bars: dict[str, Parts]) -> set[str]:
    """Returns the parts that can be seen."""
    longest = max(sum(parts.values()) for parts in bars.values()) or 1
    divisor, unit = units.scale(longest, "ns")
    visible = set()
    for row, parts in enumerate(bars.values()):
        left = 0.0
        for part in (part for part in splits.TITLES if parts.get(part)):
            colour, hatch = _LOOKS[part]
            width = parts[part] / divisor
            axes.barh(row, width, 0.72, left, color=colour, hatch=hatch, **_EDGE)
            left += width
            if parts[part] > LEAST_VISIBLE * longest:
                visible.add(part)
        total = units.number(left)
        axes.annotate(total, (left, row), (2, 0), va="center", textcoords="offset points")
    axes.set_yticks(range(len(bars)), [shortened(printable(name), NAME_CHARS) for name in bars])
    axes.set(xlim=(0, 1.18 * longest / divisor), ylim=(len(bars) - 0.5, -0.5))
    axes.set_title(f"{title} ({unit})", loc="left")
    axes.tick_params(axis="y", length=0)
    axes.grid(False)
    return visible


def _figure(drawn: Panels) -> Figure:
    heights = [BAR_INCHES * len(bars) for bars in drawn.values()]
    figure = Figure(layout="constrained")
    grid = figure.add_gridspec(len(drawn) + 1, 1)
    visible: set[str] = set()
    for row, (title, bars) in enumerate(drawn.items()):
        visible |= _draw_panel(figure.add_subplot(grid[row]), title, bars)
    labels = {p: textwrap.fill(t, LEGEND_CHARS) for p, t in splits.TITLES.items() if p in visible}
    handles = [Patch(facecolor=_LOOKS[p][0], hatch=_LOOKS[p][1], **_EDGE) for p in labels]
    figure.legend(handles, labels.values(), loc="lower center", ncols=2, frameon=False)
    # The last row of the grid is empty, and makes room for the legend.
    lines = sum(label.count("\n") + 1 for label in labels.values())
    heights.append(LEGEND_ROW_INCHES * (lines // 2 + 1))
    figure.add_subplot(grid[-1]).axis("off")
    grid.set_height_ratios(heights)
    figure.set_size_inches(WIDTH_INCHES, sum(heights) + PANEL_INCHES * len(drawn))
    return figure


def images(drawn: Panels) -> dict[str, bytes]:
    """As `draw.images`."""
    with stylesheet.applied({"hatch.linewidth": "0.3"}):
        figure, pdf, svg = _figure(drawn), io.BytesIO(), io.BytesIO()
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return {"pdf": pdf.getvalue(), "svg": svg.getvalue()}

"""Puts a label beside each point of a plot, where it covers the least."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.colors import to_rgb
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from lfxlab.report.figures.stylesheet import font_scale

FONT_POINTS = 6
MARKER_POINTS = 6
INK = 0.7  # of the series' colour, in which small text would be too pale
# Nearest first. Beyond the first, a thin line leads from a label to its point.
GAPS_POINTS = (5, 13, 22, 34)
_DIRECTIONS = ((1, 1), (1, -1), (1, 0), (-1, 1), (-1, -1), (0, 1), (0, -1), (-1, 0))
# What each flaw costs, beside 1 for each point of distance.
_COVERS_TEXT, _LEAVES_PLOT, _CROSSES_LINE = 100, 200, 7


@dataclass(frozen=True)
class Label:
    text: str
    at: tuple[float, float]
    colour: str


def _box(anchor: Sequence[float], size: Sequence[float], way: Sequence[int], gap: float) -> Any:
    reach = gap / (math.hypot(*way) or 1)
    corner = [a + w * reach + (w - 1) * s / 2 for a, s, w in zip(anchor, size, way)]
    return Bbox.from_bounds(*corner, *size)


def place(plot: Any, labels: Sequence[Label]) -> None:
    """Call it once the figure is laid out."""
    pixels = plot.figure.dpi / 72
    anchors = [plot.transData.transform(label.at) for label in labels]
    taken = [_box(at, [MARKER_POINTS * pixels] * 2, (0, 0), 0) for at in anchors]
    lines = [Path(plot.transData.transform(line.get_xydata())) for line in plot.lines]
    bars = (segment for bars in plot.collections for segment in bars.get_segments())
    lines += [Path(plot.transData.transform(segment)) for segment in bars]
    frame = plot.bbox.padded(2 * pixels)

    def cost(box: Any, gap: float) -> float:
        covered = sum(box.overlaps(other) for other in taken)
        outside = not (frame.contains(*box.p0) and frame.contains(*box.p1))
        crossed = sum(line.intersects_bbox(box, filled=False) for line in lines)
        flaws = _COVERS_TEXT * covered + _LEAVES_PLOT * outside + _CROSSES_LINE * crossed
        return float(gap + flaws)

    for label, anchor in zip(labels, anchors):
        ink = [INK * channel for channel in to_rgb(label.colour)]
        look = {"size": FONT_POINTS * font_scale(), "color": ink, "in_layout": False}
        text = plot.annotate(label.text, label.at, (0, 0), textcoords="offset points", **look)
        size = text.get_window_extent().size
        choices = [
            (_box(anchor, size, way, gap * pixels), gap)
            for gap in GAPS_POINTS
            for way in _DIRECTIONS
        ]
        box, gap = min(choices, key=lambda choice: cost(*choice))
        taken.append(box.padded(pixels / 2))
        text.set(position=(box.p0 - anchor) / pixels, va="bottom")
        if gap > GAPS_POINTS[0]:
            nearest = [min(max(a, low), high) for a, low, high in zip(anchor, box.p0, box.p1)]
            ends = zip(label.at, plot.transData.inverted().transform(nearest))
            plot.plot(*ends, color="#999999", linewidth=0.3, zorder=1, scalex=False, scaley=False)

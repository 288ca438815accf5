"""The parts of a finding's sentence: whom it names, where it holds, and the size of the effect."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from lfxlab.report import axes, units
from lfxlab.report.analysis import Group
from lfxlab.stats import Estimate
from lfxlab.words import listed

# A sentence names at most so many settings or executors, and counts the others.
MOST_NAMED = 4
# From this ratio on, a factor reads better than a percentage.
LEAST_FACTOR = 2.0


def names(every: Iterable[str], conjunction: str = "and") -> str:
    distinct = list(dict.fromkeys(every))
    if len(distinct) > MOST_NAMED:
        distinct[MOST_NAMED - 1 :] = [f"{len(distinct) - MOST_NAMED + 1} others"]
    *others, last = distinct
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def _values(axis: str, values: Sequence[Any]) -> str:
    """As in "2 and 4 threads" or "load 50%"."""
    shown = listed(dict.fromkeys(axes.show(axis, value) for value in values))
    if axis in axes.THREAD_COUNTS:
        return f"{shown} {axis.removesuffix('s') if shown == '1' else axis}"
    return f"{axes.short(axis).replace('_', ' ')} {shown}"


def _at(point: dict[str, list[Any]]) -> str:
    axis, values = next(iter(point.items()))
    word = "at" if axes.is_number(values[0]) and axis not in axes.THREAD_COUNTS else "with"
    return f" {word} {listed(_values(*each) for each in point.items())}"


def place(groups: Sequence[Group], among: Sequence[Group], denied: bool = False) -> str:
    """Begins with a space, and is empty if nothing varies. `denied` is for after a "not"."""
    if not all(group.point for group in groups):
        return ""
    if len(groups) == 1:
        return _at({axis: [value] for axis, value in groups[0].point.items()})
    if len(groups) == len(among) and denied:
        return " in either setting" if len(among) == 2 else f" in any of {len(among):,} settings"
    if len(groups) == len(among):
        return " in both settings" if len(among) == 2 else f" in all {len(among):,} settings"
    for axis in groups[0].point:
        values = {axes.frozen(g.point.get(axis)): g.point.get(axis) for g in groups}
        covered = sum(axes.frozen(group.point.get(axis)) in values for group in among)
        if len(values) <= MOST_NAMED and covered == len(groups):
            return _at({axis: list(values.values())})
    return f" in {len(groups):,} of {len(among):,} settings"


def _percent(ratio: float) -> str:
    """Never 0% or 100% by rounding alone."""
    percent = 100 * abs(ratio - 1)
    left = min(percent, 100 * ratio)
    return f"{percent:.{-math.floor(math.log10(left)) if 0 < left < 1 else 0}f}%"


def _span(low: float, high: float, as_factor: bool) -> str:
    """As in "8% to 20% lower", "3% lower to 5% higher" or "2.1× to 3.4×"."""
    if as_factor:
        return " to ".join(dict.fromkeys(f"{units.number(end, 2)}×" for end in (low, high)))
    if low < 1 < high:
        return f"{_percent(low)} lower to {_percent(high)} higher"
    ends, side = ((high, low), "lower") if low < 1 else ((low, high), "higher")
    return f"{' to '.join(dict.fromkeys(map(_percent, ends)))} {side}"


def size(ratios: Sequence[Estimate], rival: str = "") -> str:
    """What follows "its throughput is". One ratio has its interval, and several their range."""
    low, high = min(each.value for each in ratios), max(each.value for each in ratios)
    if math.isinf(high):
        return f"above 0{' in a setting' if low < high else ''} where that of the rival is 0"
    as_factor = low >= 1 and high >= LEAST_FACTOR
    text = _span(low, high, as_factor)
    if low == high == 1:
        text = f"the same as that of {rival}" if rival else "the same"
    elif as_factor:
        text += f" that of {rival}" if rival else " as high"
    elif rival:
        text += f" than that of {rival}"
    first, *others = ratios
    if others or first.exploratory or math.isinf(first.high):
        return text
    return f"{text} (95% interval: {_span(first.low, first.high, as_factor)})"

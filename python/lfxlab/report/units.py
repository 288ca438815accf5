"""Numbers as people read them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from lfxlab.catalog import WAIT_OPTION

if TYPE_CHECKING:  # `lfx bench --simulate` words numbers too, and scipy is slow to load
    from lfxlab.stats import Estimate

ABSENT = "–"
_TIMES = ((1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1.0, "ns"))
_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, ""))


def title(name: str) -> str:
    """For a parameter or metric that declares none, and for the sweep's own axes."""
    if name == "threads":
        return "threads in all"
    return name.removeprefix(WAIT_OPTION).removesuffix("_ns").replace("_", " ")


def scale(value: float, unit: str) -> tuple[float, str]:
    """The divisor, and the unit that goes with it, that suit a value of this size."""
    if unit != "ns" and not unit.endswith("/s") and unit != "bytes":
        return 1.0, unit
    steps = _TIMES if unit == "ns" else _PREFIXES
    divisor, name = next((step for step in steps if abs(value) >= step[0]), steps[-1])
    if unit == "1/s" and name:
        return divisor, f"{name}/s"
    return divisor, name if unit == "ns" else f"{name} {unit}".strip()


def unit_of(metric: str, unit: str) -> str:
    """The catalog's "1/s" with the thing that it counts, where there is room for it."""
    return f"{metric.split('_')[-3]}/s" if unit == "1/s" and metric.endswith("_per_s") else unit


def number(value: float, digits: int = 3) -> str:
    """`digits` significant figures, never with an exponent."""
    if math.isinf(value):
        return "inf"
    if value == 0:
        return "0"
    rounded = float(f"{value:.{digits}g}")
    return f"{value:.{max(digits - 1 - math.floor(math.log10(abs(rounded))), 0)}f}"


def quantity(value: float, unit: str, digits: int = 3) -> str:
    divisor, name = scale(value, unit)
    return f"{value / divisor:.{digits}g} {name}".strip()


def _bounds(estimate: Estimate, divisor: float) -> str:
    bounds = f"{number(estimate.low / divisor)}, {number(estimate.high / divisor)}"
    return f"({bounds})*" if estimate.exploratory else f"[{bounds}]"


def measured(estimate: Estimate | None, unit: str) -> str:
    if estimate is None:
        return ABSENT
    divisor, name = scale(estimate.value, unit)
    return f"{number(estimate.value / divisor)} {_bounds(estimate, divisor)} {name}".strip()


def times(ratio: Estimate | None) -> str:
    return ABSENT if ratio is None else f"{number(ratio.value)}× {_bounds(ratio, 1.0)}"


def noise(floor: float | None) -> str:
    if floor is None:
        return "unknown"
    return f"±{number(100 * floor, 2)}%" if floor < 1 else f"{number(1 + floor, 2)}-fold"

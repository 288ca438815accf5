"""The parameters that an experiment varies, and how to divide its cells along them."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from lfxlab.catalog import WAIT_OPTION
from lfxlab.report import units
from lfxlab.report.study import Cell
from lfxlab.store import Json

# A sweep's own axis, and the parameters that it resolves to.
RESOLVES_TO = {
    "load": ("rate",),
    "threads": ("producers", "workers"),
    "sockets": ("producer_cpus", "worker_cpus"),
}
THREAD_COUNTS = ("threads", "workers", "producers")


def frozen(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def chosen(params: Json) -> Json:
    """The parameters without those that only follow from another."""
    derived = {name for axis, names in RESOLVES_TO.items() if axis in params for name in names}
    return {name: value for name, value in params.items() if name not in derived}


def varying(cells: Iterable[Cell]) -> list[str]:
    """The axes along which at least one executor was measured at several points."""
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for cell in cells:
        for name, value in chosen(cell.params).items():
            seen[cell.executor, name].add(frozen(value))
    return list(dict.fromkeys(name for (_, name), values in seen.items() if len(values) > 1))


def pick(params: Json, names: Iterable[str]) -> Json:
    return {name: params[name] for name in names if name in params}


def sort_key(value: Any) -> tuple[float, str]:
    return (float(value), "") if is_number(value) else (float("inf"), frozen(value))


def divided(cells: Sequence[Cell], names: Sequence[str]) -> list[tuple[Json, list[Cell]]]:
    """The combinations of these axes that were measured, in order, each with its cells.

    An executor that lacks an axis stands for every point along it.
    """
    own = [pick(cell.params, names) for cell in cells]
    shapes = {tuple(point) for point in own}

    @cache
    def index(shape: tuple[str, ...], shared: tuple[str, ...]) -> dict[str, list[int]]:
        """The places of the cells that have just the axes `shape`, by their `shared` values."""
        places = defaultdict(list)
        for place, point in enumerate(own):
            if tuple(point) == shape:
                places[frozen(pick(point, shared))].append(place)
        return places

    found = []
    for point in {frozen(point): point for point in own}.values():
        parts = {shape: pick(point, shape) for shape in shapes}
        places = sorted(
            place
            for shape, part in parts.items()
            for place in index(shape, tuple(part)).get(frozen(part), [])
        )
        if all(len(own[place]) <= len(point) for place in places):
            found.append((point, [cells[place] for place in places]))
    return sorted(found, key=lambda each: [sort_key(each[0].get(name)) for name in names])


def show(name: str, value: Any) -> str:
    if name == "tasks" and isinstance(value, list):
        return " + ".join(_task(kind) for kind in value)
    if is_number(value):
        if name == "load":
            return f"{100 * value:g}%"
        if name.endswith("_ns") or name == "rate":
            return units.quantity(value, "ns" if name.endswith("_ns") else "tasks/s", digits=6)
    return value if isinstance(value, str) else frozen(value)


def _task(kind: Json) -> str:
    sleep = f" and {show('sleep_ns', kind['sleep_ns'])} asleep" if kind.get("sleep_ns") else ""
    return f"{kind.get('weight', 1):g} × ({show('cpu_ns', kind.get('cpu_ns', 0))}{sleep})"


def short(name: str) -> str:
    """An axis's name as it stands before a value."""
    return name.removeprefix(WAIT_OPTION).removesuffix("_ns")


def describe(point: Json) -> str:
    return ", ".join(f"{short(name)} {show(name, value)}" for name, value in point.items())

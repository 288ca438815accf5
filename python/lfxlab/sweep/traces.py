"""Lets a trace from the command line take the place of a sweep's made-up load."""

from typing import Any

from lfxlab.store import Json
from lfxlab.sweep import values

MADE_UP, RECORDED = "openloop", "replay"
# What describes the made-up load. The trace says all of that.
LOAD_KEYS = (
    *("rate", "load", "saturation_of", "arrivals", "stall_ns"),
    *("tasks", "task_ns", "distribution"),
)


def _is(workload: Any, name: str) -> bool:
    items = workload if isinstance(workload, list) else [workload]
    return [values.fold(str(item)) for item in items] == [name]


def _replaying(table: Json) -> Json:
    kept = {key: value for key, value in table.items() if key not in LOAD_KEYS}
    return {**kept, "workload": RECORDED}


def substituted(top: Json, overrides: Json) -> Json:
    """The file's table, as it is unless --set gives a `file` to a sweep of nothing but openloop."""
    tables = top.get("experiment", {})
    tables = tables if isinstance(tables, list) else [tables]
    if "file" not in overrides or not all(isinstance(table, dict) for table in tables):
        return top
    tables = [values.folded(table) for table in tables]
    if not _is(overrides.get("workload", RECORDED), RECORDED) or not all(
        _is(table.get("workload", top.get("workload")), MADE_UP) for table in tables
    ):
        return top
    return {**_replaying(top), "experiment": [_replaying(table) for table in tables]}

"""A trial that was suspended, or whose clock went wrong, is no evidence about its executor."""

import sys
from collections.abc import Callable

from lfxlab.store import Json
from lfxlab.sweep import suspension

INVALID = "invalid"


def void(record: Json, reason: str | None) -> None:
    """Takes the figures from a record that has them, if there is a reason."""
    if reason and record["status"] == "ok":
        names = record["metrics"]
        record.update(metrics=dict.fromkeys(names), histogram=None, slices=None)
        record.update(null_reasons=dict.fromkeys(names, "the trial was invalid"))
        record.update(status=INVALID, reason=reason)
        record.pop("curve", None)


def suspended(record: Json, cause: str | None) -> None:
    """A suspension also explains a timeout, but not a crash or a lost task."""
    if cause and record["status"] == "timeout":
        record.update(status=INVALID, reason=cause)
    void(record, cause)


def announce_repeat(reason: str) -> None:
    print(f"{reason}; running it again", file=sys.stderr)


def measured(measure: Callable[[], Json]) -> Json:
    """The record of one process, which runs once more if it was invalid."""

    def attempt() -> Json:
        watch = suspension.Watch()
        record = measure()
        suspended(record, watch.cause())
        return record

    first = attempt()
    if first["status"] != INVALID:
        return first
    announce_repeat(first["reason"])
    return {**attempt(), "repeated_because": first["reason"]}

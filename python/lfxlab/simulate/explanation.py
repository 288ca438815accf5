"""Turns the engine's totals for each instruction and cache line into costs of source lines.

The result, in which every count is for one item and the costliest row comes first:

    {"item": "item", "task" or "round trip", "items": how many the window had,
     "per_item": {COUNTS, "locked", "syscalls", "wakes"},
     "places": [{"place": "ring.c:41", "text": that line or null, COUNTS}],
     "lines": [{"name": "bytes 0-63 of the 192 allocated at ring.c:20",
                "memory": "heap", "variable", "stack" or "thread-local",
                "origin": "ring.c:20", a variable's name or null, "size", "offset", "count", COUNTS,
                "false_sharing": null or {"place", "byte", "other_place", "other_byte"}}]}

COUNTS are "transfers", "false_transfers", "failed_cas" and "stalled_ns".
"""

from collections.abc import Iterable
from operator import itemgetter

from lfxlab.compiling.compiler import has_source_suffix
from lfxlab.simulate import metrics
from lfxlab.store import Json
from lfxlab.vm.marks import Marks

COUNTS = tuple(metrics.COUNTS.values())
# A sweep stores these for every trial. `per_item` still covers the rows that are left out.
ROWS_KEPT = 8
# More would only make records longer: the model is good to a factor, not to a digit.
DIGITS = 4
LINE_BYTES = 64


def finished(raw: Json, marks: Marks, item: str) -> Json:
    """`raw` is the engine's, and has at least one item."""

    def per_item(row: Json, keys: Iterable[str] = COUNTS) -> Json:
        return {key: float(f"{row[key] / raw['items']:.{DIGITS}g}") for key in keys}

    places: dict[str, Json] = {}
    for instruction in raw["places"]:
        place = _place(instruction["code"], marks)
        text = marks.mentioned.get(place, {}).get("text")
        row = places.setdefault(place, {"place": place, "text": text, **dict.fromkeys(COUNTS, 0)})
        for key in COUNTS:
            row[key] += instruction[key]
    return {
        "item": item,
        "items": raw["items"],
        "per_item": per_item(raw["totals"], raw["totals"]),
        "places": [{**row, **per_item(row)} for row in _costliest(list(places.values()))],
        "lines": [{**_line(row, marks), **per_item(row)} for row in _costliest(raw["lines"])],
    }


def typical(records: Iterable[Json], metric: str) -> Json | None:
    """Of the records that have an explanation, the one with the median result."""
    explained = [record for record in records if record.get("explanation")]
    explained.sort(key=lambda record: record["metrics"].get(metric) or 0)
    return explained[(len(explained) - 1) // 2] if explained else None


def sharers(line: Json) -> str:
    """The two accesses of a finished line's false sharing, in words."""
    pair, offset, size = line["false_sharing"], line["offset"], line["size"]
    first, second, of_what = pair["byte"], pair["other_byte"], " of a cache line"
    # Bytes of the block are those that offsetof gives, but one may be a neighbouring block's.
    if offset is not None and size and all(0 <= offset + each < size for each in (first, second)):
        first, second, of_what = offset + first, offset + second, ""
    return f"{pair['place']} uses byte {first} and {pair['other_place']} byte {second}{of_what}"


def _place(code: str | None, marks: Marks) -> str:
    """The machine makes some accesses itself, as for the kernel."""
    return marks.resolved(code, {}) if code else "the system"


def _costliest(rows: list[Json]) -> list[Json]:
    """By time stalled, but the worst row by each other count stays too."""
    rows = sorted(rows, key=lambda row: (-row["stalled_ns"], -row["transfers"]))
    worst = [max(rows, key=itemgetter(key)) for key in COUNTS if any(r[key] for r in rows)]
    return rows[:ROWS_KEPT] + [row for row in rows[ROWS_KEPT:] if row in worst]


def _line(row: Json, marks: Marks) -> Json:
    line = {key: row[key] for key in ("memory", "origin", "size", "offset", "count")}
    line["origin"] = row["origin"] and _origin(row["origin"], marks)
    sharing = row["false_sharing"] and {
        "place": _place(row["false_sharing"]["code"], marks),
        "byte": row["false_sharing"]["byte"],
        "other_place": _place(row["false_sharing"]["other_code"], marks),
        "other_byte": row["false_sharing"]["other_byte"],
    }
    return {"name": _name(line), **line, "false_sharing": sharing}


def _origin(mark: str, marks: Marks) -> str:
    """A header's allocation is often a helper's, so its caller follows where it was inlined."""
    place, stack = marks.resolved(mark, {}), marks.located((mark,))["stack"]
    outward = stack[stack.index(place) :] if place in stack else [place]
    in_sources = (each for each in outward if has_source_suffix(each.rpartition(":")[0]))
    caller = next(in_sources, outward[-1])
    return place if caller == place else f"{place} from {caller}"


def _name(line: Json) -> str:
    origin, size, offset = line["origin"], line["size"], line["offset"]
    if not origin:
        return f"{line['memory']} memory"
    if line["memory"] != "heap":
        return f"{line['memory']} {origin}"
    if offset is None or size is None:
        return f"memory allocated at {origin}"
    last = min(offset + LINE_BYTES, size) - 1
    return f"bytes {max(offset, 0)}-{last} of the {size} allocated at {origin}"

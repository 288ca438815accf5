"""Turns the engine's totals for each instruction and cache line into costs of source lines.

The result, in which every count is for one item and the costliest row comes first:

    {"item": "item", "task" or "round trip", "items": how many the window had,
     "per_item": {COUNTS, "locked", "syscalls", "wakes"},
     "places": [{"place": "ring.c:41", "text": that line or null, COUNTS}],
     "lines": [{"name": "bytes 0-63 of the 192 allocated at ring.c:20",
                "memory": "heap", "variable", "stack" or "thread-local",
                "origin": "ring.c:20", a variable's name or null, "size", "offset", "count", COUNTS,
                "false_sharing": null or {"place", "byte", "variable", and each with "other_"}}]}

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
# A variable's line with less of the transfers joins its others in a row, as the engine's heap does.
SHARE_FOR_OWN_ROW = 0.01
# Where queue.hpp allocates the object of a user's class, and its tokens.
_WRAPPER = "queue_calls.hpp:"
_SIDES = ("", "other_")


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
    lines = _by_variable(raw["lines"], marks, SHARE_FOR_OWN_ROW * raw["totals"]["transfers"])
    return {
        "item": item,
        "items": raw["items"],
        "per_item": per_item(raw["totals"], raw["totals"]),
        "places": [{**row, **per_item(row)} for row in _costliest(list(places.values()))],
        "lines": [{**_line(row, marks), **per_item(row)} for row in _costliest(lines)],
    }


def typical(records: Iterable[Json], metric: str) -> Json | None:
    """Of the records that have an explanation, the one with the median result."""
    explained = [record for record in records if record.get("explanation")]
    explained.sort(key=lambda record: record["metrics"].get(metric) or 0)
    return explained[(len(explained) - 1) // 2] if explained else None


def sharers(line: Json) -> str:
    """The two accesses of a finished line's false sharing, in words."""
    pair, offset, size = line["false_sharing"], line["offset"], line["size"]
    if pair["variable"] and pair["other_variable"]:
        return "{place} uses {variable} and {other_place} {other_variable}".format(**pair)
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


def _by_variable(rows: list[Json], marks: Marks, least_transfers: float) -> list[Json]:
    """The engine knows a variable's line only by an address, so an array has a row for each."""
    merged: dict[object, Json] = {}
    for number, row in enumerate(sorted(rows, key=itemgetter("false_transfers"), reverse=True)):
        if row["memory"] != "variable" or not (symbol := marks.variable(row["origin"])):
            merged[number] = row
            continue
        own = row["transfers"] >= least_transfers or symbol.size <= LINE_BYTES
        key = number if own else (symbol.name, symbol.size)
        if key in merged:  # the first has the most false sharing, and so names the accesses
            merged[key].update({k: merged[key][k] + row[k] for k in (*COUNTS, "count")})
            continue
        if pair := row["false_sharing"]:
            for side in _SIDES:
                used = marks.variable(row["origin"], row["offset"] + pair[f"{side}byte"])
                pair[f"{side}variable"] = used and str(used)
        offset = symbol.byte + row["offset"] if own else None
        merged[key] = {**row, "origin": symbol.name, "size": symbol.size, "offset": offset}
    return list(merged.values())


def _line(row: Json, marks: Marks) -> Json:
    line = {key: row[key] for key in ("memory", "origin", "size", "offset", "count")}
    line["origin"] = row["origin"] and _origin(row["origin"], marks)
    sharing: Json = {}
    for side in _SIDES if (pair := row["false_sharing"]) else ():
        sharing[f"{side}place"] = _place(pair[f"{side}code"], marks)
        sharing.update({side + key: pair.get(side + key) for key in ("byte", "variable")})
    return {"name": _name(line), **line, "false_sharing": sharing or None}


def _origin(mark: str, marks: Marks) -> str:
    """A header's allocation is often a helper's, so its caller follows where it was inlined."""
    place, stack = marks.resolved(mark, {}), marks.located((mark,))["stack"]
    if place.startswith(_WRAPPER):
        return "lfx::wrap"
    outward = stack[stack.index(place) :] if place in stack else [place]
    in_sources = (each for each in outward if has_source_suffix(each.rpartition(":")[0]))
    caller = next(in_sources, outward[-1])
    return place if caller == place else f"{place} from {caller}"


def _name(line: Json) -> str:
    origin, size, offset = line["origin"], line["size"], line["offset"]
    if not origin:
        return f"{line['memory']} memory"
    if line["memory"] == "heap":
        whole, within = f"memory allocated at {origin}", f"allocated at {origin}"
    else:
        whole, within = f"{line['memory']} {origin}", f"in {line['memory']} {origin}"
    if offset is None or size is None or line["memory"] != "heap" and size <= LINE_BYTES:
        return whole
    return f"bytes {max(offset, 0)}-{min(offset + LINE_BYTES, size) - 1} of the {size} {within}"

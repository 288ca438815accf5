"""A simulated cell as plain text. The bytes depend on the records alone, not on the terminal."""

import heapq
import statistics
import textwrap
from collections.abc import Iterator
from operator import itemgetter

from lfxlab import catalog
from lfxlab.report import units
from lfxlab.simulate import accuracy
from lfxlab.simulate.explanation import COUNTS, sharers, typical
from lfxlab.simulate.request import Request
from lfxlab.store import Json
from lfxlab.words import plural, printable, shortened

WIDTH = 100
SOURCE_WIDTH = 60
# A row, or false sharing, with less than this share of every count is only in the record.
LEAST_SHARE = 0.01
FALSE_SHARING_SHOWN = 3
# Beside the workload's own choice, where it has them.
_ALSO_SHOWN = ("p50_ns", "p99_ns", "saturated", "cpu_cores")
_HEADINGS = ["transfers", "false", "failed CAS", "stalled ns"]


def of(asked: Request, records: list[Json]) -> Iterator[str]:
    first = records[0]
    machine = first["simulated"]["machine"]
    size = f"{plural(machine['cores'], 'core')}, {plural(machine['cpus'], 'CPU')}"
    yield printable(f"SIMULATED on {machine['name']} ({size}): {asked.cell_name(first)}")
    done = [record for record in records if record["status"] == "ok"]
    if done:
        yield from _figures(asked, done)
    if len(done) < len(records):
        statuses = sorted({record["status"] for record in records} - {"ok"})
        trials = f"{len(records) - len(done)} of {plural(len(records), 'trial')}"
        yield f"No figures from {trials}: {', '.join(statuses)}."
    if median := typical(done, asked.primary(first)):
        yield from _explanation(median, len(done) > 1)


def _figures(asked: Request, done: list[Json]) -> Iterator[str]:
    workload, primary = asked.workload(done[0]), asked.primary(done[0])
    several = len(done) > 1
    rows = [["", "simulated median", "least", "most"] if several else ["", "simulated"]]
    absent = []
    for name in dict.fromkeys([primary, *workload["secondary"], *_ALSO_SHOWN]):
        values = [each for record in done if (each := record["metrics"].get(name)) is not None]
        unit = catalog.metric(asked.catalog, workload, name).get("unit", "")
        if values:
            shown = [statistics.median(values), *([min(values), max(values)] if several else [])]
            rows.append([name, *(_quantity(value, unit) for value in shown)])
        elif name == primary:
            reason = done[0]["null_reasons"].get(name)
            advice = " More --effort gives a longer window." if "samples" in str(reason) else ""
            absent.append(f"There is no {name}: {reason}.{advice}")
    if rows[1:]:
        yield ""
        yield from _aligned(rows, left=(0,))
    yield ""

    simulated, error = done[0]["simulated"], done[0]["simulated"]["error"]
    window, warmup = (_time(simulated[key] * 1e9) for key in ("window_s", "warmup_s"))
    first, last = (record["params"].get("seed") for record in (done[0], done[-1]))
    seeds = f"{len(done)} seeds from {first} to {last}, " if several else f"seed {first}, "
    caveat = "" if simulated["validated"] else " This workload itself was not validated."
    for sentence in (
        *absent,
        f"Simulated window: {window} after {warmup} of warm-up; {'' if first is None else seeds}"
        f"effort {simulated['effort']:g}, model {simulated['model']}.",
        f"{accuracy.sentence(accuracy.subject(done[0]['workload']), error)} "
        f"Draw no conclusion from a difference under {error['p90']:.3g} times.{caveat}",
    ):
        yield from _wrapped(sentence)


def _explanation(record: Json, one_of_several: bool) -> Iterator[str]:
    explanation = record["explanation"]
    totals, item = explanation["per_item"], explanation["item"]
    whose = f" in the median trial, seed {record['params'].get('seed')}" if one_of_several else ""
    yield ""
    yield from _wrapped(
        f"Simulated cost of each {item}{whose}, over {plural(explanation['items'], item)}: "
        f"{_count(totals['transfers'])} line transfers, {_count(totals['failed_cas'])} failed CAS "
        f"and {_time(totals['stalled_ns'])} stalled, with "
        f"{_count(totals['locked'])} locked instructions, {_count(totals['syscalls'])} system "
        f"calls and {_count(totals['wakes'])} wake-ups."
    )

    def matters(row: Json) -> bool:
        return any(row[key] > LEAST_SHARE * totals[key] for key in COUNTS)

    if places := list(filter(matters, explanation["places"])):
        rows = [
            [*_counts(row), row["place"], shortened(row["text"] or "", SOURCE_WIDTH)]
            for row in places
        ]
        yield ""
        yield from _aligned([[*_HEADINGS, "source line", ""], *rows], left=(4, 5))
    if lines := list(filter(matters, explanation["lines"])):
        rows = [[*_counts(row), _line_name(row)] for row in lines]
        yield ""
        yield from _aligned([[*_HEADINGS, "cache line"], *rows], left=(4,))
    for row in heapq.nlargest(FALSE_SHARING_SHOWN, lines, key=itemgetter("false_transfers")):
        if row["false_sharing"] and row["false_transfers"] > LEAST_SHARE * totals["transfers"]:
            yield ""
            yield from _wrapped(_false_sharing(row, item, totals["transfers"]))


def _line_name(row: Json) -> str:
    return str(row["name"]) + (f" ({row['count']:,} lines)" if row["count"] > 1 else "")


def _false_sharing(row: Json, item: str, transfers: float) -> str:
    return (
        f"False sharing in {row['name']}: {sharers(row)}. Such accesses to different bytes "
        f"cause {_count(row['false_transfers'])} transfers for each {item}, which is "
        f"{row['false_transfers'] / transfers:.0%} of all transfers."
    )


def _counts(row: Json) -> list[str]:
    return [f"{row[key]:.3f}" for key in COUNTS[:-1]] + [f"{row['stalled_ns']:.2f}"]


def _count(value: float) -> str:
    return units.number(value, 3 if value >= 0.1 else 2 if value >= 0.01 else 1)


def _time(ns: float) -> str:
    return _quantity(ns, "ns")


def _quantity(value: float, unit: str) -> str:
    divisor, name = units.scale(value, unit)
    is_whole = unit in ("count", "bool", "tasks", "items") and value == int(value)
    digits = f"{value:,.0f}" if is_whole else _count(value / divisor)
    return digits if unit in ("count", "bool", "ratio") else f"{digits} {name}".strip()


def _aligned(rows: list[list[str]], left: tuple[int, ...]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        cells = (
            cell.ljust(width) if at in left else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths))
        )
        yield printable("  " + "  ".join(cells)).rstrip()


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(printable(text), WIDTH, break_long_words=False, break_on_hyphens=False)

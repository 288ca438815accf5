"""The conditions that each executor really ran under, and those that were not equal."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from lfxlab.guarantees import KEYED_ORDERS, RELAXED_ORDERS, single_ends
from lfxlab.report import units
from lfxlab.report.analysis import Experiment, Group
from lfxlab.report.study import Cell, options_text
from lfxlab.report.tables import Row, Table
from lfxlab.simulate import accuracy
from lfxlab.store import Json
from lfxlab.words import listed

NOT_RECORDED = "not recorded"


def _capacity(cell: Cell) -> str:
    capacity = cell.params_in_effect.get("capacity", cell.ok[0]["params"].get("capacity", ""))
    return f"{capacity:,}" if isinstance(capacity, int) else str(capacity)


def _real_capacity(cell: Cell) -> str:
    """Empty where there is no bound, and for peers and results that do not record it."""
    capacity = cell.ok[0].get("real_capacity")
    return "" if capacity is None else f"{capacity:,}"


def _room(cell: Cell) -> str:
    return _real_capacity(cell) or _capacity(cell)


def _warmup(cell: Cell) -> str:
    extra_s = cell.ok[0].get("extra_warmup_s")
    if "warmup" not in cell.params or cell.system.simulation:
        return ""
    if extra_s is None and cell.catalog_name.startswith("jdk-"):
        extra_s = 1.5  # as in every release that did not record it
    return f"{cell.params['warmup'] + (extra_s or 0):g} s"


def _backoff(cell: Cell) -> str:
    """Empty for an executor without that option."""
    limit = (cell.ok[0].get("options") or {}).get("backoff_ns")
    return "" if limit is None else "on" if limit else "off"


def plugin_build(cell: Cell) -> Json | None:
    """The compiler and flags of the executor's plug-in, each None if unknown."""
    if not cell.spec["plugin"]:
        return None
    return (cell.queue_info or cell.peer_info).get("build") or {"compiler": None, "flags": None}


def flags_of(build: Json, cell: Cell, unknown: str) -> str:
    """Those of a plug-in that the cell ran."""
    if build["flags"] is None:
        return unknown
    level = f", but {accuracy.LEVEL} for the simulation" if cell.system.simulation else ""
    return f"{build['flags'] or 'no flags'}{level}"


def library_of(entry: Json) -> str:
    """What a queue or a peer of the catalog wraps, with its version; or empty."""
    words = [entry["library"], entry.get("library_version")] if entry.get("library") else []
    return " ".join(filter(None, words))


def _build(cell: Cell) -> str:
    wrapped = library_of(cell.queue_info)
    if build := plugin_build(cell):
        flags = flags_of(build, cell, f"flags {NOT_RECORDED}")
        return ", ".join(filter(None, [build["compiler"] or "unknown compiler", flags, wrapped]))
    if library := library_of(cell.peer_info):
        return " ".join(filter(None, [library, cell.ok[0].get("runtime_flags")]))
    return wrapped


def _slack(cell: Cell) -> str:
    slack_ns = cell.ok[0].get("timer_slack_ns")
    return "" if slack_ns is None else units.quantity(slack_ns, "ns")


def _window(cell: Cell) -> str:
    if cell.system.simulation:  # each trial has its own, and the methods give their range
        return ""
    if not (slicing := cell.ok[0].get("slicing")):
        return "whole"
    return f"{slicing['count']} × {units.quantity(slicing['slice_ns'], 'ns')}"


_COLUMNS: dict[str, Callable[[Cell], str]] = {
    "capacity": _capacity,
    "real capacity": _real_capacity,
    "boxed": lambda cell: "yes" if cell.ok[0].get("boxed") else "",
    "options": lambda cell: options_text(cell.ok[0].get("options") or {}).replace(",", ", "),
    "wait options": lambda cell: options_text(cell.wait_tuning).replace(",", ", "),
    "warm-up": _warmup,
    "window": _window,
    "timer slack": _slack,
    "built with": _build,
}


def table(experiments: Sequence[Experiment]) -> Table:
    note = (
        "Values in effect. Wait options are those that differ from the default. The real capacity "
        "is how many items fit. A boxed task travels as a pointer to a copy. Whatever names no "
        "build has that of lfx, which the methods give."
    )
    result = Table("The terms of each comparison", ["executor", *_COLUMNS], note=note)
    for experiment in experiments:
        ran = [cell for cell in experiment.cells if cell.ok and cell.catalog_name]
        rows = ((cell.executor, *(show(cell) for show in _COLUMNS.values())) for cell in ran)
        for fields in dict.fromkeys(rows):
            record = {"system": experiment.system.label, "experiment": experiment.name}
            record.update(zip(result.columns, fields))
            result.rows.append(Row(list(fields), record, experiment.title))
    return result.without()


def _names(cells: Iterable[Cell]) -> str:
    return listed(dict.fromkeys(cell.executor for cell in cells))


def _differing(subject: str, cells: list[Cell], show: Callable[[Cell], str]) -> Iterator[str]:
    having: dict[str, list[Cell]] = {}
    for cell in cells:
        if value := show(cell):
            having.setdefault(value, []).append(cell)
    if len(having) > 1:
        yield f"{subject} {'; '.join(f'{v} for {_names(some)}' for v, some in having.items())}."


def _order(cell: Cell) -> str:
    return str((cell.queue_info or cell.peer_info).get("order"))


def _ranked_by(cell: Cell) -> str:
    if not cell.values("rank_error_mean"):
        return ""
    return "by key" if _order(cell) in KEYED_ORDERS else "by age"


def _in_group(group: Group) -> Iterator[str]:
    ran = [cell for cell in group.cells if cell.ok and not cell.is_yardstick]
    if len({cell.executor for cell in ran}) < 2:
        return
    yield from _differing("The capacity is", ran, _capacity)
    if any(_room(cell) != _capacity(cell) for cell in ran):
        yield from _differing("After rounding up, the real capacity is", ran, _room)
    yield from _differing("The warm-up is", ran, _warmup)
    yield from _differing("Contention backoff is", ran, _backoff)
    if 0 < len(boxed := [cell for cell in ran if cell.ok[0].get("boxed")]) < len(ran):
        # Results that record no real capacity are from when each box was a malloc.
        if "real_capacity" in boxed[0].ok[0]:
            yield (
                f"Each task is boxed for {_names(boxed)}. For equal terms, give the other queues "
                'options = { boxed = "on" }.'
            )
        else:
            yield f"Each task is boxed, at the cost of a malloc, for {_names(boxed)}."
    for cell in ran:
        if (build := plugin_build(cell)) and "source" in build:
            yield f"{cell.executor} was compiled by lfx from {build['source']} ({_build(cell)})."
        elif build:
            advice = ": compile it with -frecord-gcc-switches" if build["flags"] is None else ""
            yield f"{cell.executor} has a build of its own ({_build(cell)}){advice}."
    if 0 < len(relaxed := [cell for cell in ran if _order(cell) in RELAXED_ORDERS]) < len(ran):
        yield f"Tasks may overtake each other in {_names(relaxed)}."
    if len({tuple(single_ends(cell.queue_info)) for cell in ran}) > 1:
        for cell in ran:
            if ends := single_ends(cell.queue_info):
                yield f"{cell.executor} takes only {listed(ends)}, which is the easier job."
    yield from _differing("Rank error and delay are", ran, _ranked_by)
    tbb = [cell for cell in ran if cell.catalog_name == "tbb" and not _slack(cell)]
    mixes = [mix for cell in tbb if isinstance(mix := cell.params.get("tasks"), list)]
    if any(kind.get("sleep_ns") for mix in mixes for kind in mix):
        yield "tbb's workers had a timer slack of 1 ns and others 50 µs, so its tasks slept less."
    if absent := [c for c in group.cells if c.peer_info and not c.ok and c.trials]:
        if absent[0].system.simulation:
            yield f"{_names(absent)} could not be simulated."
        else:
            yield f"The best peer is chosen without {_names(absent)}, which did not run."


def inequalities(experiments: Sequence[Experiment]) -> list[str]:
    """A sentence for each, after the experiments that it holds for."""
    found: dict[str, dict[str, None]] = {}
    for experiment in experiments:
        for group in experiment.groups:
            for sentence in _in_group(group):
                found.setdefault(sentence, {})[experiment.title] = None
    return [f"{', '.join(titles)}: {sentence}" for sentence, titles in found.items()]

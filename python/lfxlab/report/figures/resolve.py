"""Checks a figure's names against an experiment, whether that has run or is only planned."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from lfxlab import typos
from lfxlab.catalog import applies, is_wait_option
from lfxlab.errors import UsageError, located, unknown
from lfxlab.report import axes, units
from lfxlab.report.figures import looks
from lfxlab.report.figures.points import CURVE_METRICS, has_curve
from lfxlab.report.figures.spec import (
    BY_SERIES,
    NO_LIMITS,
    PREFIXES,
    TIME_UNITS,
    Spec,
    check_together,
    overlaid,
)
from lfxlab.report.study import Cell
from lfxlab.store import Json
from lfxlab.words import shortened

RANK_ERROR = "rank_error_mean"
_CURVE_AXES = ("load", "rate", "threads", "workers", "producers")

Systems = Sequence[Sequence[Cell]]  # an experiment's cells on each system


def known(kind: str, name: str, names: Iterable[str]) -> str:
    candidates = list(names)
    for candidate in sorted(candidates, key=lambda candidate: candidate != name):
        if candidate.lower() == name.lower():
            return candidate
    raise unknown(kind, name, candidates)


def _experiment(spec: Spec, names: Sequence[str]) -> str:
    if not spec.experiment and len(names) != 1:
        raise UsageError(f"it needs an experiment: one of {', '.join(names)}")
    return known("experiment", spec.experiment or names[0], names)


def curve_axis(systems: Systems) -> str:
    """The parameter that best makes an x axis, if any does."""
    counts = {}
    for name in dict.fromkeys(name for cells in systems for name in axes.varying(cells)):
        values = [cell.params[name] for cells in systems for cell in cells if name in cell.params]
        if all(map(axes.is_number, values)) and name != "seed":
            counts[name] = len(set(values))
    usable = [name for name in _CURVE_AXES if name in counts]
    usable += [name for name in counts if counts[name] >= 3 or is_wait_option(name)]
    if usable and usable[0] in ("load", "rate"):
        return "rate"
    return max(usable, key=lambda name: counts[name], default="")


def values_of(name: str, cells: Iterable[Cell]) -> list[Any]:
    found = {axes.frozen(c.params[name]): c.params[name] for c in cells if name in c.params}
    return sorted(found.values(), key=axes.sort_key)


def series_of(parameter: str, cells: Iterable[Cell]) -> list[str]:
    return [axes.describe({parameter: value}) for value in values_of(parameter, cells)]


def _where(wanted: Json, cells: Sequence[Cell]) -> Json:
    """A number in quotes would match nothing, and its cells would be missing without a word."""
    where = {}
    for name, allowed in wanted.items():
        numbers = filter(axes.is_number, values_of(name, cells))
        spellings = {text: n for n in numbers for text in (str(n), str(n).removesuffix(".0"))}
        items = allowed if isinstance(allowed, list) else [allowed]
        plain = [spellings.get(item, item) if isinstance(item, str) else item for item in items]
        where[name] = allowed if plain == items else plain
    return where


def _check_where(where: Json, cells: Sequence[Cell]) -> None:
    for name, allowed in where.items():
        values = values_of(name, cells)
        if values and not any(
            v == allowed or (type(allowed) is list and v in allowed) for v in values
        ):
            there = shortened(", ".join(map(str, values)))
            raise UsageError(
                f"no measured cell matches it: {name} is {there}, and never "
                f"{allowed!r}{typos.remark(str(allowed))}"
            )


def _metrics(cells: Sequence[Cell]) -> set[str]:
    """Those that were measured or, before any trial succeeds, those that will be."""
    measured = {name for cell in cells for trial in cell.ok for name in trial["metrics"]}
    return measured or {
        name
        for cell in cells
        for name in cell.workload_info.get("metrics", [cell.primary])
        if applies(cell.workload_info, name, cell.params)
    }


def _kind_and_axes(spec: Spec, systems: Systems, parameters: set[str]) -> Spec:
    cells = list(chain(*systems))
    metrics = _metrics(cells)
    if any(map(has_curve, cells)):
        parameters, metrics = parameters | {"task_ns"}, metrics | {*CURVE_METRICS}
    x_is_metric = spec.x in metrics - parameters
    kind = spec.kind or ("tradeoff" if x_is_metric else "line" if spec.x else "bar")
    usual_x = {"line": curve_axis(systems), "heatmap": "wait"}
    usual_x["tradeoff"] = RANK_ERROR if RANK_ERROR in metrics else ""
    x = spec.x or usual_x.get(kind, "")
    if (kind in usual_x) != bool(x):
        raise UsageError(f"a {kind} figure {'takes no' if x else 'needs an'} x")
    fixed_y = {"tail": "latency", "memory": "queue_bytes"}.get(kind)
    if fixed_y and spec.y:
        raise UsageError(f"a {kind} figure takes no y")
    if x == spec.series:
        raise UsageError(f"x and series are both {x!r}")
    y = fixed_y or known("metric", spec.y or cells[0].primary, metrics)
    if kind == "tradeoff":
        x = known("metric", x, metrics)
    elif x:
        x = known("axis", x, parameters)
    return replace(spec, kind=kind, x=x, y=y)


def _check_kind(spec: Spec, cells: Sequence[Cell]) -> None:
    if spec.kind == "heatmap" and (spec.xlim, spec.ylim) != (NO_LIMITS, NO_LIMITS):
        raise UsageError("a heatmap figure takes no xlim or ylim")
    if spec.kind == "bar" and spec.ylim != NO_LIMITS:
        raise UsageError("a bar figure takes no ylim: its values run along x, so set xlim")
    if spec.kind == "memory" and spec.normalize:
        raise UsageError('a memory figure takes no normalize; draw y = "queue_bytes_peak"')
    if spec.kind == "tail" and not all(0 <= end < 100 for end in spec.xlim if end is not None):
        raise UsageError("the xlim of a tail figure is in percentiles, from 0 to under 100")
    numeric = all(map(axes.is_number, values_of(spec.x, cells)))
    if spec.kind == "line" and spec.xlim != NO_LIMITS and not numeric:
        raise UsageError(f"xlim needs numbers, and {spec.x} has words; narrow it with `where`")


def _check_unit(spec: Spec, cell: Cell) -> None:
    unit = {"tail": "ns", "memory": "bytes"}.get(spec.kind) or cell.metric_info(spec.y)["unit"]
    if spec.normalize or units.scale(1e9, unit)[0] == 1:
        value = "a ratio" if spec.normalize else spec.y
        raise UsageError(f"it takes no unit, since {value} is never scaled")
    if spec.unit not in (TIME_UNITS if unit == "ns" else PREFIXES):
        choices = "ns, us, ms or s" if unit == "ns" else '"1", k, M or G'
        raise UsageError(f"unit must be {choices} for {spec.y}, not {spec.unit!r}")


def _resolved(spec: Spec, systems: Systems, drawn_with: Sequence[Cell]) -> Spec:
    """With every name as the data spells it. `drawn_with` has all of the figure's experiments."""
    cells = list(chain(*systems))
    parameters = {name for cell in cells for name in cell.params}
    parameters |= {name for axis in parameters for name in axes.RESOLVES_TO.get(axis, ())}
    spec = _kind_and_axes(spec, systems, parameters)
    _check_kind(spec, cells)
    if spec.unit:
        _check_unit(spec, cells[0])
    known("series", spec.series, parameters | {"executor"})
    executors = {cell.executor for cell in drawn_with}
    names = executors | {*series_of(spec.series, drawn_with)}
    labelled = names | {cell.catalog_name for cell in drawn_with if spec.kind == "tradeoff"}

    def series(kind: str, name: str, among: set[str]) -> str:
        prefixed = f"{axes.short(spec.series)} {name}"
        return known(kind, prefixed if prefixed in among else name, among)

    tables: Json = {}
    for key in BY_SERIES:
        with located(key):
            given = getattr(spec, key).items()
            tables[key] = {series("series", name, labelled): value for name, value in given}
    with located("normalize"):
        own = {cell.executor for cell in cells} | {*series_of(spec.series, cells)}
        reference = spec.normalize and series("series", spec.normalize, own)
    everywhere = parameters | {name for cell in drawn_with for name in cell.params}
    where = _where({known("parameter", k, everywhere): v for k, v in spec.where.items()}, cells)
    _check_where(where, cells)
    chosen = [known("executor", name, executors) for name in spec.executors]
    return replace(spec, executors=chosen, where=where, normalize=reference, **tables)


def figure(keys: Json, common: Json, experiments: Mapping[str, Systems]) -> list[Spec]:
    """One for each metric and experiment that a [[figure]] names, over the keys of [figures]."""
    asked = [
        Spec(**{**keys, "experiment": name, "y": y.lower()})
        for y in keys.get("y", [""])
        for name in keys.get("experiment", [""])
    ]
    asked = [replace(spec, experiment=_experiment(spec, list(experiments))) for spec in asked]
    cells = [cell for spec in asked for cell in chain(*experiments[spec.experiment])]
    specs = []
    for spec in asked:
        own = vars(_resolved(spec, experiments[spec.experiment], cells))
        given = (*keys, "experiment", "kind", "x", "y")
        specs.append(Spec(**overlaid(common, {key: own[key] for key in given})))
        check_together(specs[-1])
    if len(kinds := {spec.kind for spec in specs}) > 1:
        raise UsageError(f"its panels would be of several kinds: {', '.join(sorted(kinds))}")
    return specs


def shared(keys: Json, cells: Sequence[Cell], strict: bool) -> Json:
    """The keys of [figures], whose names are executors. One table may serve several sweeps."""
    names = {name for cell in cells for name in (cell.executor, cell.catalog_name)}
    names |= looks.BUILT_IN.keys()
    lowered = {name.lower() for name in names}
    tables = {}
    for key in (key for key in BY_SERIES if key in keys):
        with located(key):
            tables[key] = {
                known("executor", name, names): value
                for name, value in keys[key].items()
                if strict or name.lower() in lowered
            }
    return {**keys, **tables}

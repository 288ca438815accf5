"""What a sweep asks for, checked against what lfx-bench can run."""

import contextlib
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from lfxlab import catalog as declared
from lfxlab.errors import UsageError, located, unknown
from lfxlab.store import Json
from lfxlab.sweep import conditions, plugins, size, technique, traces, values, workloads
from lfxlab.sweep.conditions import Axes
from lfxlab.sweep.executors import NO_EXECUTOR, Executor, ExecutorFinder
from lfxlab.sweep.machine import Topology
from lfxlab.sweep.plugins import Plugin, Plugins
from lfxlab.sweep.request import Request
from lfxlab.sweep.source import Origin
from lfxlab.sweep.technique import MAX_REPETITIONS, Precision, SetLimits, Technique
from lfxlab.sweep.workloads import Workload, WorkloadFinder

FIGURE_KEYS = ("figure", "figures")
SWEEP_KEYS = (
    *("name", "description", "seed", "margin", "p99_limit_ns"),
    *("check_seconds", "experiment", *FIGURE_KEYS),
)
EXPERIMENT_KEYS = (
    *("workload", "executor", "baseline", "repetitions", "timeout", "saturation_of"),
    "keep_unbounded",
    *technique.KEYS,
)

# Standard parameters that a released workload has gained, and that no condition keeps from its
# released cells. Such a key reaches it only where no other workload could be meant.
TAKEN_SINCE_RELEASE = {"queue": ("batch",)}


@dataclass(frozen=True)
class ExperimentPlan:
    name: str
    workload: Json
    workload_plugin: Plugin | None
    executors: list[Executor]
    baseline: Executor
    saturation_of: list[Executor]
    axes: dict[str, list[Any]]
    repetitions: int
    timeout: float | None
    technique: Technique
    limits: SetLimits
    precision: Precision | None
    split_repetitions: int = 0  # extra trials of each cell; see splitting.py

    @property
    def most_repetitions(self) -> int:
        return self.precision.max_repetitions if self.precision else self.repetitions

    @property
    def most_cells(self) -> int:
        """Before any axis collapses."""
        return len(self.executors) * math.prod(map(len, self.axes.values()))


@dataclass(frozen=True)
class SweepPlan:
    name: str
    seed: int
    margin: float
    p99_limit_ns: int | None
    check_seconds: float
    experiments: list[ExperimentPlan]
    plugins: list[Plugin]
    figures: Json = field(default_factory=dict)  # as written, and not yet checked


def parse(
    request: Request, overrides: Json, loaded: Plugins, catalog: Json, topology: Topology
) -> SweepPlan:
    """`overrides` is the table that the request's --set arguments spell."""
    with located("--set"):
        overrides = values.settings(overrides)
    reader = _Reader(request, overrides, loaded, catalog, topology)
    top = traces.substituted(values.settings(request.file.table), overrides)
    reader.learn_parameters(top)
    reader.check_keys(top, SWEEP_KEYS)
    with located("--set"):
        reader.check_keys(overrides, [key for key in SWEEP_KEYS if key != "experiment"])

    tables = values.listed("experiment", top.get("experiment", {}))
    if "experiment" not in top and "workload" not in top:
        raise UsageError("there is nothing to run: add an [[experiment]] with a workload")
    if len(tables) > size.MAX_EXPERIMENTS:
        raise UsageError(f"a sweep has at most {size.MAX_EXPERIMENTS:,} experiments")
    shared = {key: value for key, value in top.items() if key not in SWEEP_KEYS}
    reader.learn_workloads(shared, tables)
    experiments = []
    for position, table in enumerate(tables, 1):
        with located(f"experiment {position}"):
            if not isinstance(table, dict):
                raise values.wrong("it", "a table under [[experiment]]", table)
            experiments += reader.experiments(shared, values.settings(table))
    for key in {**shared, **overrides}:
        if key in reader.parameters and not any(_takes(e.workload, key) for e in experiments):
            raise UsageError(f"no workload of this sweep takes {key}")
        if key in reader.parameters:
            conditions.check_use(key, [(each.workload, each.axes) for each in experiments])
    reader.check_wait_options({**shared, **overrides}, experiments)
    if request.added and not any(each.workload["uses_executor"] for each in experiments):
        raise UsageError("--add has no experiment to join: no workload here takes an executor")

    settings = {**top, **overrides}
    limit = settings.get("p99_limit_ns")
    with located("margin is a fraction, 0.05 for 5%"):
        margin = values.number("it", settings.get("margin", 0.05), 0, 0.99)
    return SweepPlan(
        name=values.text("name", settings.get("name", request.file.name)),
        seed=values.integer("seed", settings.get("seed", 1), 0),
        margin=margin,
        p99_limit_ns=None if limit is None else values.integer("p99_limit_ns", limit, 1),
        check_seconds=technique.read_check_seconds(settings),
        experiments=experiments,
        plugins=loaded.all(),
        figures={key: settings[key] for key in FIGURE_KEYS if settings.get(key, []) != []},
    )


class _Reader:
    def __init__(
        self, request: Request, overrides: Json, loaded: Plugins, catalog: Json, topology: Topology
    ) -> None:
        waiting = declared.wait_options(catalog)
        self.parameters = {
            **catalog["parameters"],
            **values.SWEEP_AXES,
            **{name: {**option, "type": "option"} for name, option in waiting.items()},
        }
        self.parameters.pop("seed", None)  # each round's seed comes from the sweep's
        self._catalog = catalog
        self._request = request
        self._overrides = overrides
        self._topology = topology
        self._executor_finder = ExecutorFinder(catalog, loaded)
        sweep_keys = {*SWEEP_KEYS, *EXPERIMENT_KEYS, *values.SWEEP_AXES}
        self._workload_finder = WorkloadFinder(catalog, loaded, sweep_keys)
        self._names: Counter[str] = Counter()
        self._cells = self._trials = 0
        self._workloads: list[Json] = []

    def learn_parameters(self, top: Json) -> None:
        """Loads the workload plug-ins first, since their parameters are keys anywhere in a file."""
        tables = [self._overrides]
        if "workload" not in self._overrides:
            listed = top.get("experiment", [])
            tables = [top, *(listed if isinstance(listed, list) else [listed])]
        for table in tables:
            items = values.folded(table).get("workload") if isinstance(table, dict) else None
            for item in filter(workloads.is_plugin, items if isinstance(items, list) else [items]):
                entry = self._workload_finder.find(item, self._origin("workload")).entry
                self.parameters = {**entry["own_parameters"], **self.parameters}

    def learn_workloads(self, shared: Json, tables: list[Any]) -> None:
        """Mistakes are left to `experiments`, which says where they are."""
        for own in (table for table in tables if isinstance(table, dict)):
            with contextlib.suppress(UsageError):
                table = {**shared, **values.folded(own), **self._overrides}
                self._workloads += [each.entry for each in self._chosen(table)]

    def _chosen(self, table: Json) -> list[Workload]:
        items = values.listed("workload", table.get("workload", "throughput"))
        found = [self._workload_finder.find(item, self._origin("workload")) for item in items]
        return list({each.entry["name"]: each for each in found}.values())

    def check_keys(self, table: Json, own_keys: list[str] | tuple[str, ...]) -> None:
        known = [*own_keys, *EXPERIMENT_KEYS, *self.parameters]
        for key in table:
            if key in SWEEP_KEYS and key not in known:
                raise UsageError(f"{key} belongs in the file, above the first [[experiment]]")
            if key not in known:
                raise unknown("key", key, known)
            for rival in table:
                if key in values.SWEEP_AXES.get(rival, {}).get("sets", []):
                    raise UsageError(f"{rival} sets {key}; give one of the two")

    def experiments(self, shared: Json, own: Json) -> list[ExperimentPlan]:
        """One experiment for each of the table's workloads."""
        self.check_keys(own, ["name", "description"])
        table = _overlaid(_overlaid(shared, own), self._overrides)
        chosen = self._chosen(table)
        first = chosen[0].entry
        for key in own:
            if key in self.parameters and not any(_takes(each.entry, key) for each in chosen):
                taken = [p for p in self.parameters if _takes(first, p)]
                listed = ", ".join(dict.fromkeys(name.split(".")[0] for name in taken))
                raise UsageError(f"{first['name']} does not take {key}; it takes {listed}")
        experiments = []
        for each in chosen:
            name = self._name(own, each.entry, len(chosen) > 1)
            meant = self._meant_for(each.entry, table, own, chosen)
            for suffix, axes in conditions.by_primary(each.entry, self._axes(each.entry, meant)):
                part = self._name({"name": f"{name}-{suffix}"}, each.entry) if suffix else name
                experiments.append(self._experiment(part, each, table, axes))
        for key in own.keys() & self.parameters.keys():
            conditions.check_use(key, [(each.workload, each.axes) for each in experiments])
        self.check_wait_options(own, experiments)
        return experiments

    def _meant_for(self, workload: Json, table: Json, own: Json, chosen: list[Workload]) -> Json:
        """The table, less any key that a released sweep file would have meant only for others."""

        def passes_by(key: str) -> bool:
            scope = [each.entry for each in chosen] if key in own else self._workloads
            return any(other["name"] != workload["name"] and _takes(other, key) for other in scope)

        late = TAKEN_SINCE_RELEASE.get(workload["name"], ())
        return {key: value for key, value in table.items() if not (key in late and passes_by(key))}

    def check_wait_options(self, table: Json, experiments: list[ExperimentPlan]) -> None:
        """An option that no strategy in use has would change nothing, and nobody would be told."""
        for key in filter(declared.is_wait_option, table):
            having = self.parameters[key]["strategies"]
            in_use = {
                wait
                for each in experiments
                if key in each.axes
                for wait in each.axes.get("wait", [self._default(each.workload, "wait")])
            }
            if in_use.isdisjoint(having):
                raise UsageError(f"{key} is an option of {', '.join(having)}, which is not in use")

    def _declaration(self, workload: Json, key: str) -> Json:
        return declared.parameter(self._catalog, workload, key) or self.parameters[key]

    def _default(self, workload: Json, key: str) -> Any:
        return workload.get("defaults", {}).get(key, self._declaration(workload, key)["default"])

    def _name(self, own: Json, workload: Json, one_of_several: bool = False) -> str:
        name: str = workload["name"]
        if "name" in own:
            name = values.text("name", own["name"]) + (f"-{name}" if one_of_several else "")
            if name in self._names:
                raise UsageError(f"another experiment is already called {name!r}")
        while name in self._names:
            self._names[workload["name"]] += 1
            name = f"{workload['name']}-{self._names[workload['name']]}"
        self._names[name] += 1
        return name

    def _axes(self, workload: Json, table: Json) -> Axes:
        return {
            key: values.axis(
                key,
                value,
                self._declaration(workload, key),
                self._topology,
                self._origin(key).folder,
            )
            for key, value in table.items()
            if key in self.parameters and _takes(workload, key)
        }

    def _experiment(self, name: str, chosen: Workload, table: Json, axes: Axes) -> ExperimentPlan:
        workload = chosen.entry
        if "ratio" in axes and "threads" not in axes:
            raise UsageError("ratio divides up threads, which is not set")
        if "threads" in axes:
            axes.setdefault("ratio", ["1:1"])
        if "saturation_of" in table and "load" not in table and "rate" not in self._overrides:
            raise UsageError("saturation_of says what a load is a fraction of, but none is set")

        executors, baseline, references = [NO_EXECUTOR], NO_EXECUTOR, []
        if workload["uses_executor"]:
            executors = self._executors(table.get("executor", "default"))
            added = self._added()
            if "rank_error_mean" in workload.get("metrics", []):
                added = [each.ranked_among(executors) for each in added]
            baseline = executors[0]
            if "baseline" in table:
                baseline = self._named("baseline", table["baseline"], executors, added)
            if baseline not in executors:
                executors.append(baseline)
            for item in values.listed("saturation_of", table.get("saturation_of", baseline.name)):
                references.append(self._named("saturation_of", item, executors, added))
            executors = list(_join({each.name: each for each in executors}, added).values())
        if values.switch("keep_unbounded", table.get("keep_unbounded", False)):
            executors = [each.kept_unbounded() for each in executors]
            references = [each.kept_unbounded() for each in references]
            baseline = baseline.kept_unbounded()

        timeout = table.get("timeout")
        repetitions = values.integer(
            "repetitions", table.get("repetitions", 10), 1, MAX_REPETITIONS
        )
        experiment = ExperimentPlan(
            name=name,
            workload=workload,
            workload_plugin=chosen.plugin,
            executors=executors,
            baseline=baseline,
            saturation_of=references,
            axes=axes,
            repetitions=repetitions,
            timeout=None if timeout is None else values.number("timeout", timeout, 0.01, 10**7),
            technique=technique.read_technique(table),
            limits=technique.read_limits(table),
            precision=technique.read_precision(table, repetitions),
            split_repetitions=technique.read_split_repetitions(table),
        )
        self._cells += experiment.most_cells
        self._trials += experiment.most_cells * (
            experiment.most_repetitions + experiment.split_repetitions
        )
        size.check(self._cells, self._trials)
        return experiment

    def _executors(self, items: Any) -> list[Executor]:
        found: dict[str, Executor] = {}
        for item in values.distinct(values.listed("executor", items)):
            _join(found, self._executor_finder.variants(item, self._origin("executor")))
            size.check(self._cells + len(found))
        return list(found.values())

    def _added(self) -> list[Executor]:
        with located("--add"):
            finder, added = self._executor_finder, self._request.added
            return [one for each in added for one in finder.variants(each.item, each.origin)]

    def _named(
        self, key: str, value: Any, executors: list[Executor], added: list[Executor]
    ) -> Executor:
        """One of the experiment's executors, or else any built-in one or plug-in."""
        name = values.text(key, value)
        # An added plug-in must not take the place of a built-in that the file asks for.
        candidates = executors + ([] if self._executor_finder.is_built_in(name) else added)
        for executor in candidates:
            if values.fold(executor.name) == values.fold(name):
                return executor
        # A source cannot be given its flags again here, so it stands for the one that has them.
        namesakes = [e for e in candidates if e.plugin and e.plugin.is_compiled_from(name)]
        if len({each.catalog_name for each in namesakes}) > 1:
            raise UsageError(f"{key}: several executors come from {name}; give the name of one")
        if namesakes:
            return namesakes[0]
        with located(key):
            try:
                return self._executor_finder.variants(name, self._origin(key))[0]
            except UsageError as error:
                if plugins.is_path(name):
                    raise
                own = ", ".join(repr(executor.name) for executor in executors)
                raise UsageError(f"{error} (this experiment has {own})") from error

    def _origin(self, key: str) -> Origin:
        request = self._request
        return request.overrides_origin if key in self._overrides else request.file.origin


def _join(found: dict[str, Executor], more: list[Executor]) -> dict[str, Executor]:
    for executor in more:
        if found.setdefault(executor.name, executor) != executor:
            raise UsageError(f"two executors are called {executor.name!r}; rename one")
    return found


def _takes(workload: Json, key: str) -> bool:
    needed = ["wait" if declared.is_wait_option(key) else key]
    if axis := values.SWEEP_AXES.get(key):
        needed = axis["sets"] + axis.get("needs", [])
    return all(name in workload["parameters"] for name in needed)


def _overlaid(lower: Json, upper: Json) -> Json:
    """Both tables; `upper` wins, also where it says the same thing another way (rate for load)."""

    def displaced(key: str) -> bool:
        sets = values.SWEEP_AXES.get(key, {}).get("sets", [])
        return any(
            other in sets or key in values.SWEEP_AXES.get(other, {}).get("sets", [])
            for other in upper
        )

    return {**{key: value for key, value in lower.items() if not displaced(key)}, **upper}

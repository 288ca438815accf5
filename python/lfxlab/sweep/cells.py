"""Expands experiments into cells, groups them around their baselines, and deals out shards."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from lfxlab import catalog as declared
from lfxlab.store import Json
from lfxlab.sweep import conditions
from lfxlab.sweep.executors import Executor
from lfxlab.sweep.machine import Topology
from lfxlab.sweep.plan import ExperimentPlan, SweepPlan
from lfxlab.sweep.plugins import Plugin

# A report sets cells side by side along these axes and the wait options, so no shard splits them.
COMPARED_AXES = ("wait", "load", "sockets", "producer_cpus", "worker_cpus")


@dataclass
class CellPlan:
    id: str
    experiment: ExperimentPlan
    executor: Executor
    params: Json
    given: list[str]
    group: str
    groups: list[str]
    shard_unit: str
    control: bool = False
    saturation: str | None = None
    unsupported: str | None = None
    # Groups that share a cell make one cluster, whose cells run beside each other.
    cluster: str = ""
    # From the dry run. Without slices, the cell has a whole window, perhaps for a reason.
    expected_s: float = field(default=0.0, compare=False)
    slices: int = 0
    whole_because: str | None = None
    cpus_in_use: tuple[int, ...] = ()
    warnings: list[str] = field(default_factory=list, compare=False)

    @property
    def is_baseline(self) -> bool:
        return self.id == self.group

    @property
    def plugins(self) -> list[Plugin]:
        return [each for each in (self.executor.plugin, self.experiment.workload_plugin) if each]

    def arguments(self) -> Json:
        return {key: self.params[key] for key in self.given}

    def label(self) -> str:
        """The executor, and the parameters that tell this cell from its experiment's others."""
        axes = self.experiment.axes
        varied = [key for key in axes if len(axes[key]) > 1 and key in self.params]
        words = [self.executor.name, *(f"{key}={spelled(self.params[key])}" for key in varied)]
        return " ".join(words) + (" (control)" if self.control else "")

    def stored(self) -> Json:
        """Its entry in the manifest."""
        plugin, workload_plugin = self.executor.plugin, self.experiment.workload_plugin
        return {
            "experiment": self.experiment.name,
            "workload": self.experiment.workload["name"],
            "executor": self.executor.name,
            "catalog_name": self.executor.catalog_name,
            "plugin": plugin.stored if plugin else None,
            "workload_plugin": workload_plugin.stored if workload_plugin else None,
            "options": self.executor.options,
            "wait_options": self.executor.wait_options,
            "params": self.params,
            "given": self.given,
            "group": self.group,
            "groups": self.groups,
            "baseline": self.is_baseline,
            "control": self.control,
            "saturation": self.saturation,
            "slices": self.slices,
            "whole_because": self.whole_because,
        }


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def spelled(value: Any) -> str:
    """A parameter's value as lfx-bench reads it."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def expand(plan: SweepPlan, catalog: Json, topology: Topology) -> list[CellPlan]:
    """Every cell of the study, in the file's order, without the controls."""
    return [cell for each in plan.experiments for cell in _expand(each, catalog, topology)]


def agree_on_slices(cells: list[CellPlan]) -> None:
    """Cells take turns only if all of their cluster can."""
    clusters: dict[str, list[CellPlan]] = {}
    for cell in cells:
        if not cell.unsupported:
            clusters.setdefault(cell.cluster, []).append(cell)
    for members in clusters.values():
        # One whose dry run crashed has no say, and will crash again either way.
        known = [cell for cell in members if cell.cpus_in_use] or members
        reason = next((cell.whole_because for cell in known if cell.whole_because), None)
        if len({cell.slices for cell in known}) > 1:
            reason = reason or "the cells would need slices of different lengths"
        cpus = {cpu for cell in known for cpu in cell.cpus_in_use} or os.sched_getaffinity(0)
        slices = 0 if reason else known[0].slices
        for cell in members:
            cell.slices, cell.whole_because, cell.cpus_in_use = slices, reason, tuple(sorted(cpus))


def shard(cells: list[CellPlan], index: int, count: int) -> list[CellPlan]:
    units = list(dict.fromkeys(cell.shard_unit for cell in cells))
    mine = set(units[index::count])
    return [cell for cell in cells if cell.shard_unit in mine]


def controls(cells: list[CellPlan], stored: Json) -> list[CellPlan]:
    """A twin of one baseline cell in each experiment: the one it already has, if any."""
    twins: dict[str, list[CellPlan]] = {}
    for cell in cells:
        if cell.is_baseline and not cell.unsupported and cell.experiment.workload["uses_executor"]:
            twin = replace(cell, id=digest(cell.id, "control"), control=True)
            twins.setdefault(cell.experiment.name, []).append(twin)
    return [next((t for t in each if t.id in stored), each[0]) for each in twins.values()]


def _expand(experiment: ExperimentPlan, catalog: Json, topology: Topology) -> list[CellPlan]:
    workload = experiment.workload
    defaults = {
        key: declared.parameter(catalog, workload, key).get("default")
        for key in workload["parameters"]
    }
    defaults = {**defaults, **workload.get("defaults", {})}
    defaults = {key: v for key, v in defaults.items() if v is not None and key != "seed"}
    wait_options = declared.wait_options(catalog)
    usual = {**defaults, **{key: option["default"] for key, option in wait_options.items()}}
    lacked = {key for executor in experiment.executors for key in executor.ignores}
    passed = {*workload["parameters"], *wait_options}
    together = {*lacked, *COMPARED_AXES, *wait_options}

    def identity(executor: Executor, point: Json) -> Json:
        # Spelling out a default changes nothing, except that a capacity then binds every queue, and
        # that a wait option then no longer follows the machine.
        return {
            key: value
            for key, value in point.items()
            if not executor.lacks(key) and (key == "capacity" or value != defaults.get(key))
        }

    def fingerprint(executor: Executor, point: Json) -> str:
        saturation = [each.name for each in experiment.saturation_of] if "load" in point else None
        what = [experiment.name, workload["name"], executor.name, executor.catalog_name]
        return digest(what, executor.tuning, identity(executor, point), saturation)

    cells: dict[str, CellPlan] = {}
    for point, unsupported in _points(experiment, defaults, topology):
        wait = point.get("wait", defaults.get("wait"))
        for key, option in wait_options.items():
            if wait not in option["strategies"]:
                point.pop(key, None)
        group = fingerprint(experiment.baseline, point)
        apart = {k: v for k, v in point.items() if k not in together}
        for executor in experiment.executors:
            key = fingerprint(executor, point)
            earlier = cells.get(key)
            # A collapsed cell is compared where the axes that it lacks have their defaults.
            if not earlier or all(point[k] == usual.get(k) for k in point if executor.lacks(k)):
                params = conditions.pruned(workload, {**defaults, **point})
                params = {k: v for k, v in params.items() if not executor.lacks(k)}
                if "load" in params:
                    params.pop("rate", None)
                cells[key] = CellPlan(
                    id=group if key == group else digest(group, key),
                    experiment=experiment,
                    executor=executor,
                    params=params,
                    given=[k for k in point if k in params and k in passed],
                    group=group,
                    groups=earlier.groups if earlier else [],
                    shard_unit=digest(experiment.name, apart),
                    unsupported=unsupported or executor.unsupported,
                )
            if group not in cells[key].groups:
                cells[key].groups.append(group)
    _mark_clusters(list(cells.values()))
    return list(cells.values())


def _mark_clusters(cells: list[CellPlan]) -> None:
    parents: dict[str, str] = {}

    def root(group: str) -> str:
        while parents.setdefault(group, group) != group:
            group = parents[group]
        return group

    for cell in cells:
        roots = {root(group) for group in cell.groups}
        parents.update(dict.fromkeys(roots, min(roots)))
    for cell in cells:
        cell.cluster = root(cell.group)


def _points(
    experiment: ExperimentPlan, defaults: Json, topology: Topology
) -> Iterator[tuple[Json, str | None]]:
    """Each combination of the axes, with the reason if this machine cannot place it."""
    for combination in itertools.product(*experiment.axes.values()):
        point = dict(zip(experiment.axes, combination))
        point = conditions.pruned(experiment.workload, point)
        if "ratio" in point:
            point["producers"], point["workers"] = _split(point["threads"], point["ratio"])
        elif "threads" in point:
            point["workers"] = point["threads"]
        unsupported = None
        if "sockets" in point:
            counts = {"producers": 1, "workers": 1, **defaults, **point}
            unsupported = _place(point, counts["producers"], counts["workers"], topology)
        yield point, unsupported


def _split(threads: int, ratio: str) -> tuple[int, int]:
    to_producers, to_workers = map(int, ratio.split(":"))
    producers = round(threads * to_producers / (to_producers + to_workers))
    producers = min(max(producers, 1), threads - 1)
    return producers, threads - producers


def _place(point: Json, producers: int, workers: int, topology: Topology) -> str | None:
    """Adds the CPU lists that `sockets` stands for, or says why there are none."""
    packages = topology.packages()
    if point["sockets"] == "cross" and len(packages) < 2:
        return "the sweep's CPUs are all in one package"
    for_producers = packages[0][:producers]
    for_workers = (packages[1] if point["sockets"] == "cross" else packages[0][producers:])[
        :workers
    ]
    if len(for_producers) < producers or len(for_workers) < workers:
        return "a package has too few CPUs to give each thread its own"
    point["producer_cpus"] = ",".join(map(str, for_producers))
    point["worker_cpus"] = ",".join(map(str, for_workers))
    return None

"""Simulates the very cells of a result, so that `lfx compare` can set the two side by side.

They come from its manifest, and not from its sweep file, whose thread counts, CPU lists and loads
would follow the simulated machine.
"""

import shlex
from pathlib import Path

from lfxlab import store
from lfxlab.errors import UsageError
from lfxlab.simulate.machines import Machine
from lfxlab.store import Json
from lfxlab.streams import say
from lfxlab.sweep import directory, technique
from lfxlab.sweep.cells import CellPlan
from lfxlab.sweep.checks import Checker
from lfxlab.sweep.executors import Executor
from lfxlab.sweep.plan import ExperimentPlan, SweepPlan
from lfxlab.sweep.plugins import Plugin, Plugins
from lfxlab.sweep.runner import Job
from lfxlab.sweep.simulating import SimulatingRunner
from lfxlab.sweep.simulation import SEEDS, Simulation
from lfxlab.sweep.source import Origin
from lfxlab.tools import Tools
from lfxlab.words import escaped

# In the batch of such a simulation: the `hardware_id` of the machine whose cells it has.
LIKE = "like"
NOT_MEASURED = "it was not measured: "


def simulate_like(
    tools: Tools,
    measured_directory: Path,
    machine: Machine,
    out_directory: Path,
    effort: float = 1.0,
    jobs: int | None = None,
) -> int:
    """Fills `out_directory`, or resumes it, and returns the exit status of `lfx sweep`.

    Each cell but the controls keeps its id, parameters, rate and plug-ins. One that was
    `unsupported` stays so, as is one that the machine cannot hold. No report is written.
    """
    measured = store.load(measured_directory)
    if "simulated" in measured.manifest:
        raise UsageError(f"{escaped(str(measured_directory))} is itself simulated")
    simulation = Simulation(tools, machine, effort, jobs)
    command = ["lfx", "compare", str(measured_directory), "--simulate", machine.name]
    job = job_like(tools, measured, simulation, shlex.join(command))
    with directory.claimed(out_directory):
        runner = SimulatingRunner(job, directory.existing(out_directory), simulation)
        say(runner.summary())
        return runner.run(out_directory)


def job_like(tools: Tools, result: store.Result, simulation: Simulation, command: str) -> Job:
    old, name = result.manifest, escaped(str(result.path))
    if not old["cells"]:
        raise UsageError(f"{name} has no cells: its sweep ended before the first trial")
    catalog = tools.catalog()
    try:
        reader = _Reader(tools, result, catalog)
        specs = {key: spec for key, spec in old["cells"].items() if not spec["control"]}
        plan = simulation.adapted(reader.plan(list(specs.values())))
        experiments = {each.name: each for each in plan.experiments}
        cells = [reader.cell(key, s, experiments[s["experiment"]]) for key, s in specs.items()]
        last = old["batches"][-1]
        origin = {key: last[key] for key in ("sweep_text", "overrides", "shard")}
        origin.update({"command": command, LIKE: last.get(LIKE, old["machine"]["hardware_id"])})
    except (KeyError, IndexError, TypeError) as error:
        raise UsageError(f"the manifest in {name} is damaged: {error!r}") from error
    simulation.dry_run(cells, lenient=True)
    build, fresh = simulation.manifest(plan, cells, catalog)
    return Job(plan, cells, {}, build, fresh, origin, Checker(tools.check, 0, plan.seed))


class _Reader:
    """Undoes `CellPlan.stored`."""

    def __init__(self, tools: Tools, result: store.Result, catalog: Json) -> None:
        self._result = result
        self._workloads = {each["name"]: each for each in catalog["workloads"]}
        self._plugins = Plugins(tools)
        self._loaded: dict[tuple[str, str], Plugin] = {}
        prefix = "" if "simulated" in result.manifest else NOT_MEASURED
        reasons = {
            t["cell"]: prefix + t["reason"] for t in result.trials if t["status"] == "unsupported"
        }
        self._unmeasured = {k: why for k, why in reasons.items() if why.startswith(NOT_MEASURED)}

    def plan(self, specs: list[Json]) -> SweepPlan:
        grouped: dict[str, list[Json]] = {}
        for spec in specs:
            grouped.setdefault(spec["experiment"], []).append(spec)
        experiments = [self._experiment(name, members) for name, members in grouped.items()]
        old = self._result.manifest
        settings = old["name"], old["seed"], old["margin"], old["p99_limit_ns"]
        return SweepPlan(*settings, 0, experiments, self._plugins.all())

    def cell(self, key: str, spec: Json, experiment: ExperimentPlan) -> CellPlan:
        placed = "sockets" not in spec["params"] or "worker_cpus" in spec["params"]
        unplaced = None if placed else NOT_MEASURED + "its threads could not be placed"
        return CellPlan(
            id=key,
            experiment=experiment,
            executor=self._executor(spec),
            params=spec["params"],
            given=spec["given"],
            group=spec["group"],
            groups=spec.get("groups", [spec["group"]]),
            shard_unit=key,
            unsupported=self._unmeasured.get(key, unplaced),
        )

    def _experiment(self, name: str, specs: list[Json]) -> ExperimentPlan:
        first = specs[0]
        plugin = self._plugin("workload", first["workload"], first.get("workload_plugin"))
        axes: dict[str, list[object]] = {}  # only for the cells' labels
        for spec in specs:
            for key in spec["given"]:
                if spec["params"][key] not in axes.setdefault(key, []):
                    axes[key].append(spec["params"][key])
        return ExperimentPlan(
            name=name,
            workload=plugin.entry if plugin else self._workloads[first["workload"]],
            workload_plugin=plugin,
            executors=list({spec["executor"]: self._executor(spec) for spec in specs}.values()),
            baseline=self._executor(next((spec for spec in specs if spec["baseline"]), first)),
            saturation_of=[],
            axes=axes,
            repetitions=SEEDS,
            timeout=None,
            technique=technique.read_technique(
                self._result.manifest.get("techniques", {}).get(name, {})
            ),
            limits=technique.read_limits({}),
            precision=None,
        )

    def _executor(self, spec: Json) -> Executor:
        return Executor(
            spec["executor"],
            spec["catalog_name"],
            options=spec["options"],
            wait_options=spec.get("wait_options", {}),
            plugin=self._plugin("executor", spec["catalog_name"], spec["plugin"]),
        )

    def _plugin(self, role: str, name: str, stored: str | None) -> Plugin | None:
        if stored and (role, name) not in self._loaded:
            origin = Origin(self._result.path.absolute(), stored=self._result)
            table = {"name": name, "plugin": stored}
            self._loaded[role, name] = self._plugins.load(role, table, origin)
        return self._loaded[role, name] if stored else None

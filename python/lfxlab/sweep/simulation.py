"""A simulated machine in this one's place: what a sweep asks of it, and its trials."""

import hashlib
import json
import os
from collections.abc import Callable, Collection, Generator, Iterable
from dataclasses import replace
from pathlib import Path

from lfxlab import store
from lfxlab.compiling import flags
from lfxlab.errors import UsageError, located
from lfxlab.running.jobs import Answer, Item, in_order
from lfxlab.simulate import accuracy, metrics
from lfxlab.simulate.engine import Simulator, usual_jobs
from lfxlab.simulate.machines import Machine
from lfxlab.simulate.machines.reading import constants
from lfxlab.store import Json
from lfxlab.sweep import build, manifest, trial
from lfxlab.sweep.build import Build
from lfxlab.sweep.cells import CellPlan
from lfxlab.sweep.machine import Cpu, Topology
from lfxlab.sweep.plan import ExperimentPlan, SweepPlan
from lfxlab.sweep.plugins import Plugin
from lfxlab.tools import Tools
from lfxlab.words import escaped

# Enough to show a cell whose result depends on its seed. More would not make the model any more
# right. --set repetitions replaces it.
SEEDS = 6

# For the estimate of a sweep's duration: a trial's CPU time at an effort of 1, and its start-up.
TRIAL_S = 1.1
TRIAL_S_PER_THREAD = 0.012
START_S = 0.15


class Simulation:
    def __init__(self, tools: Tools, simulated: Machine, effort: float, jobs: int | None) -> None:
        self.machine = simulated
        self.jobs = jobs or usual_jobs()
        layout = simulated.layout
        places = enumerate(zip(map(str, layout.core), map(str, layout.package)))
        self.topology = Topology(tuple(Cpu(n, core, each, each) for n, (core, each) in places))
        self._tools = tools
        self._simulator = Simulator(tools, simulated, effort)
        assert tools.simulator  # or Simulator would have said why not
        self._engine = tools.simulator
        self._loadable: dict[tuple[str, str], str] = {}  # what the engine gets, by name and digest
        self.label: Json = {
            "machine": simulated.describe(),
            "model": constants(self._engine)["model"],
            "effort": effort,
            "error": accuracy.errors(),
        }

    def adapted(self, plan: SweepPlan, overrides: Collection[str] = ()) -> SweepPlan:
        """Without what a file asks for because real machines are noisy.

        `overrides` are the keys of --set, which the user chose with the simulation in mind.
        """

        def adapt(each: ExperimentPlan) -> ExperimentPlan:
            most = each.repetitions if "repetitions" in overrides else SEEDS
            technique = replace(each.technique, slice_ns=0, page_draws=1, counters=False)
            repetitions = min(each.repetitions, most)
            return replace(each, repetitions=repetitions, technique=technique, precision=None)

        limits = [each.timeout for each in plan.experiments if each.timeout]
        usual = [] if "timeout" in overrides else [self._simulator.timeout_s]
        self._simulator.timeout_s = max(limits + usual)
        return replace(
            plan,
            experiments=list(map(adapt, plan.experiments)),
            check_seconds=plan.check_seconds if "check_seconds" in overrides else 0,
        )

    def manifest(self, plan: SweepPlan, cells: list[CellPlan], catalog: Json) -> tuple[Build, Json]:
        """A fresh one, and the build that it describes."""
        built = Build({build.SIMULATOR: self._engine}, self._tools.build_info(), catalog, cells)
        fresh = manifest.fresh(plan, built, catalog, self._described())
        fresh.update(format_version=store.SIMULATED_FORMAT_VERSION, simulated=self.label)
        return built, {**fresh, "catalog": metrics.added_to(fresh["catalog"])}

    def _described(self) -> Json:
        """The manifest's `machine`. It says nothing of the host, which changes no figure."""
        identity = [self.label["machine"]["sha256"], self.label["model"], self.label["effort"]]
        return {
            **dict.fromkeys(("host", "user", "kernel", "virtual", "governor", "quota")),
            "cpu": f"simulated {self.machine.name}",
            "topology": self.topology.counts(),
            "cpus": list(range(self.machine.cpus)),
            "hardware_id": hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:12],
        }

    def dry_run(self, cells: list[CellPlan], lenient: bool = False) -> None:
        """Has the engine judge the cells. If `lenient`, one that it refuses is `unsupported`."""

        def judge(cell: CellPlan) -> Json:
            with located(f"{cell.experiment.name}: {cell.label()}"):
                try:
                    return self._simulator.run([*self._flags(cell, {}), "--dry-run"])
                except UsageError as error:
                    if not lenient:
                        raise
                    return {"status": "unsupported", "reason": str(error)}

        placed = [cell for cell in cells if not cell.unsupported]
        for cell in placed:
            self._flags(cell, {})  # compiles each plug-in once, before the threads need it
        for record, cell in zip(self.each(judge, placed), placed):
            if record["status"] == "unsupported":
                cell.unsupported = record["reason"]
            else:
                threads = sum(cell.params.get(key, 0) for key in ("producers", "workers"))
                work_s = TRIAL_S + TRIAL_S_PER_THREAD * threads
                cell.expected_s = START_S + self.label["effort"] * work_s

    def record(self, cell: CellPlan, seed: int) -> Json:
        """One trial, without the keys that place it in a sweep. Safe from several threads."""
        workload = cell.experiment.workload["name"]
        label = self.label | accuracy.of_workload(self.label["error"], workload)
        if cell.unsupported:
            return trial.completed(cell, {**trial.unsupported(cell), "simulated": label})
        try:
            record = self._simulator.run(self._flags(cell, {"seed": seed}))
        except UsageError as error:  # as for a rate that the dry run could not know
            record = {"status": "failed", "reason": str(error), "simulated": label}
        record.pop("sources", None)  # the directory has them once
        return trial.completed(cell, record)

    def each(
        self, work: Callable[[Item], Answer], items: Iterable[Item]
    ) -> Generator[Answer, None, None]:
        """Works on `jobs` items at once, and answers in their order."""
        return in_order(work, items, self.jobs, self._simulator.stop)

    def _flags(self, cell: CellPlan, settings: Json) -> list[str]:
        workload = self._load(cell.experiment.workload["name"], cell.experiment.workload_plugin)
        executor = self._load(cell.executor.catalog_name, cell.executor.plugin)
        return trial.flags(cell, workload, executor, settings)

    def _load(self, name: str, plugin: Plugin | None) -> str:
        key = name, plugin.digest if plugin else ""
        if key not in self._loadable:
            self._loadable[key] = self._instrumented(name, plugin)
        return self._loadable[key]

    def _instrumented(self, name: str, plugin: Plugin | None) -> str:
        if not plugin:
            return self._simulator.plugin(name, [], Path.cwd())
        if not (compiled := plugin.compiled):
            return self._simulator.plugin(f"./{plugin.library.name}", [], plugin.library.parent)
        source = os.path.relpath(compiled.files[0].path, compiled.folder)
        words = flags.words_of(compiled.user_flags)
        library = self._simulator.plugin(source, words, compiled.folder)
        # The directory keeps the files as they were first read, so those must be the ones that run.
        if changed := next((each for each in compiled.files if not each.is_current), None):
            raise UsageError(f"{escaped(str(changed.path))} changed while the sweep was starting")
        return library

"""Runs a sweep's trials on a simulated machine: several at once, stored in the plan's order."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from lfxlab import store
from lfxlab.store import Json
from lfxlab.streams import say
from lfxlab.sweep import batches, directory, preview, progress, rates
from lfxlab.sweep.batches import Slot
from lfxlab.sweep.cells import CellPlan
from lfxlab.sweep.machine import usable_cpus
from lfxlab.sweep.runner import Job, Runner
from lfxlab.sweep.simulation import Simulation
from lfxlab.words import escaped, plural


class SimulatingRunner(Runner):
    """It runs no controls, since a cell's twin would have the same seed, and so the same bytes."""

    def __init__(self, job: Job, earlier: store.Result | None, simulation: Simulation) -> None:
        super().__init__(job, earlier)
        self._simulation = simulation

    def summary(self) -> str:
        seeds = max(cell.experiment.repetitions for cell in self.cells)
        name = f"{self._job.plan.name}, simulated on {escaped(self._simulation.machine.name)} "
        name += f"with {plural(seeds, 'seed')}"
        at_once = min(self._simulation.jobs, usable_cpus())
        checking_s = self._job.checker.expected_s(self.cells, self._manifest)
        before_s = checking_s + self._gauging_s() / min(at_once, len(self._ungauged()) or 1)
        return preview.summary(name, self.cells, self.pending(), before_s, at_once)

    def _closing(self, path: Path, counts: str) -> str:
        return f"simulated trials in {path}: {counts}"

    def _set_up(self, path: Path) -> None:
        directory.copy_machine(path, self._simulation.machine.as_file())
        directory.write_manifest(path, self._manifest)

    def _saturations(self, path: Path, gauges: list[list[CellPlan]]) -> Iterator[Json | None]:
        def gauge(runs: list[CellPlan]) -> Json | None:
            return rates.saturation(runs, lambda run, n: self._gauged(run, self._record(run, n)))

        if gauges:
            say("simulating saturation")
        return self._simulation.each(gauge, gauges)

    def _run(self, path: Path, slots: list[Slot]) -> None:
        def timed(slot: Slot) -> tuple[Slot, Json, float]:
            began = time.monotonic()
            record = self._record(slot.cell, slot.round)
            return slot, record, time.monotonic() - began

        with (
            progress.tracking(slots, "simulated trials", self._simulation.jobs) as tracker,
            closing(self._simulation.each(timed, slots)) as answers,
        ):
            for awaited in slots:
                tracker.starting(awaited)
                slot, record, wall_s = next(answers)
                self._store(path, [(slot, record)])
                tracker.finished(slot, record, wall_s)

    def _record(self, cell: CellPlan, round_number: int) -> Json:
        return self._simulation.record(cell, batches.round_seed(self._job.plan.seed, round_number))

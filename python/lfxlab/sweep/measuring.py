"""Runs a sweep's trials on this machine, one set or whole window at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from lfxlab import store
from lfxlab.running.process import run_bench
from lfxlab.store import Json
from lfxlab.streams import say
from lfxlab.sweep import (
    batches,
    calibration,
    cells,
    directory,
    preview,
    progress,
    rates,
    splitting,
    trial,
    turns,
    validity,
)
from lfxlab.sweep.batches import Slot
from lfxlab.sweep.calibration import WORK_RATE
from lfxlab.sweep.cells import CellPlan
from lfxlab.sweep.runner import Job, Runner
from lfxlab.words import duration, plural


class MeasuringRunner(Runner):
    def __init__(self, job: Job, earlier: store.Result | None, bench: Path) -> None:
        super().__init__(job, earlier)
        self._bench = bench
        self.cells += cells.controls(job.cells, self._manifest["cells"])
        self._splits = list(earlier.splits) if earlier else []

    def summary(self) -> str:
        before_s = self._gauging_s() + self._job.checker.expected_s(self.cells, self._manifest)
        text = preview.summary(self._job.plan.name, self.cells, self.pending(), before_s)
        if extra := self._pending_splits():
            seconds = sum(slot.cell.expected_s for slot in extra)
            text += f"; then {plural(len(extra), 'extra trial')}, about {duration(seconds)}"
        return text

    def _pending_splits(self) -> list[Slot]:
        return splitting.pending(self.cells, self._trials, self._splits, self._job.plan.seed)

    def _explain(self, path: Path) -> bool:
        if slots := self._pending_splits():
            say(f"{plural(len(slots), 'extra trial')}, to see where the time goes")
            directory.prepare_splits(path)
            with progress.tracking(slots) as tracker:
                for slot in slots:
                    tracker.starting(slot)
                    record = self._measure_split(path, slot)
                    tracker.finished(slot, record, record["wall_s"])
        if failed := sum(each["status"] in store.FAILURES for each in self._splits):
            say(f"{plural(failed, 'extra trial')} went wrong; see {store.SPLITS}")
        return not failed

    def _measure_split(self, path: Path, slot: Slot) -> Json:
        whole = replace(slot.cell, slices=0)
        command = [*self._command(path, whole, slot.round), splitting.FLAG]
        record = trial.measure_whole(self._bench, whole, command)
        self._job.build.check_unchanged()
        self._splits.append(splitting.stored(slot, record, len(self._manifest["batches"]) - 1))
        directory.append_trials(path, self._splits[-1:], store.SPLITS)
        return record

    def _closing(self, path: Path, counts: str) -> str:
        disturbed = sum(bool(each.get("disturbed")) for each in self._trials)
        return f"trials in {path}: {counts}; {disturbed:,} disturbed"

    def _set_up(self, path: Path) -> None:
        directory.write_manifest(path, self._manifest)
        if not self._manifest.get(WORK_RATE) and any(map(calibration.is_needed, self.cells)):
            self._manifest[WORK_RATE] = calibration.measure(self._bench)
            directory.write_manifest(path, self._manifest)

    def _saturations(self, path: Path, gauges: list[list[CellPlan]]) -> Iterator[Json | None]:
        def attempt(run: CellPlan, number: int) -> Json:
            command = self._command(path, run, number)
            outcome = None if run.unsupported else run_bench(command, trial.timeout_s(run))
            return trial.record_of(run, trial.now(), outcome)

        def measure(run: CellPlan, number: int) -> Json:
            return self._gauged(run, validity.measured(lambda: attempt(run, number)))

        for runs in gauges:
            say(f"{runs[0].experiment.name}: measuring saturation")
            yield rates.saturation(runs, measure)

    def _run(self, path: Path, slots: list[Slot]) -> None:
        with progress.tracking(slots) as tracker:
            for _, cluster in groupby(slots, lambda slot: (slot.round, slot.cell.cluster)):
                for finished in self._measure(path, list(cluster), tracker):
                    self._store(path, finished)
                    for slot, record in finished:
                        tracker.finished(slot, record, record["wall_s"])

    def _measure(
        self, path: Path, slots: list[Slot], tracker: progress.Tracker
    ) -> Iterator[list[tuple[Slot, Json]]]:
        """One round of one cluster: each whole window, and each set, as it ends."""
        bench, number, cluster = self._bench, slots[0].round, slots[0].cell.cluster
        for slot in slots:
            if not slot.cell.slices:
                tracker.starting(slot)
                command = self._command(path, slot.cell, number)
                yield [(slot, trial.measure_whole(bench, slot.cell, command))]
        if sliced := [slot for slot in slots if slot.cell.slices]:
            tracker.starting(sliced[0], beside=len(sliced) - 1)
            baselines = {cell.id: cell for cell in self.cells if cell.is_baseline and cell.slices}
            seed = f"{self._job.plan.seed} {number} {cluster}"
            yield from turns.Conductor(
                bench, lambda cell: self._command(path, cell, number), baselines, sliced, seed
            ).sets()

    def _command(self, path: Path, cell: CellPlan, round_number: int) -> list[str]:
        settings = {"seed": batches.round_seed(self._job.plan.seed, round_number)}
        if calibration.is_needed(cell):
            settings[WORK_RATE] = self._manifest[WORK_RATE]
        return trial.command_line(self._bench, cell, settings, path)

"""Brings a result directory up to what a study asks for, whether by measuring or by simulating."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lfxlab import store
from lfxlab.errors import EXIT_FAILED, EXIT_OK
from lfxlab.store import Json
from lfxlab.streams import say
from lfxlab.sweep import batches, directory, manifest, rates, shortage, trial, validity
from lfxlab.sweep.batches import Slot
from lfxlab.sweep.build import Build
from lfxlab.sweep.cells import CellPlan
from lfxlab.sweep.checks import Checker
from lfxlab.sweep.plan import SweepPlan
from lfxlab.words import listed, plural


@dataclass(frozen=True)
class Job:
    """Everything about a sweep that does not depend on what its directory holds."""

    plan: SweepPlan
    cells: list[CellPlan]
    gauges: dict[str, list[CellPlan]]
    build: Build
    manifest: Json
    origin: Json  # the keys of a batch that say what asked for it
    checker: Checker

    @property
    def is_simulated(self) -> bool:
        return "simulated" in self.manifest


class Runner(ABC):
    def __init__(self, job: Job, earlier: store.Result | None) -> None:
        self._job = job
        self._manifest = job.manifest
        self._trials = list(earlier.trials) if earlier else []
        if earlier:
            self._manifest = manifest.continued(
                earlier.path, earlier.manifest, job.manifest, job.plan
            )
        self.cells = list(job.cells)

    @abstractmethod
    def summary(self) -> str:
        """The sweep's size and duration."""

    @abstractmethod
    def _set_up(self, path: Path) -> None:
        """Writes the manifest, and whatever all trials depend on."""

    @abstractmethod
    def _saturations(self, path: Path, gauges: list[list[CellPlan]]) -> Iterator[Json | None]:
        """What `rates.saturation` makes of each."""

    @abstractmethod
    def _run(self, path: Path, slots: list[Slot]) -> None:
        """Runs these trials, and gives them to `_store`."""

    @abstractmethod
    def _closing(self, path: Path, counts: str) -> str:
        """The last line, around the number of trials with each status."""

    def _explain(self, path: Path) -> bool:
        """Runs any extra trials, after all that count. False if one went wrong."""
        return True

    def pending(self) -> list[Slot]:
        """The trials still to run, a new batch's included."""
        planned = self._manifest["batches"]
        if batch := batches.extension(self.cells, planned, self._trials):
            planned = [*planned, batch]
        return batches.pending(self.cells, planned, self._trials, self._job.plan.seed)

    def run(self, path: Path) -> int:
        """Runs what is missing. The caller holds the directory's lock."""
        for key in ("command", "sweep_text"):
            self._manifest.setdefault(key, self._job.origin[key])
        self._set_up(path)
        for plugin in self._job.plan.plugins:
            directory.copy_plugin(path, plugin)
        ungauged = self._ungauged()
        self._gauge(path)
        runnable = rates.apply(self.cells, self._manifest["rates"])
        newly_rated = [cell for cell in runnable if cell.saturation in ungauged]
        for line in shortage.warnings(newly_rated, self._job.is_simulated):
            say(line)
        left_out = len(self.cells) - len(runnable)
        self.cells = runnable
        self._add_batch(path)
        for check in self._job.checker.run(self.cells, self._manifest, path):
            self._job.build.check_unchanged()
            self._manifest.setdefault("checks", []).append(check)
            directory.write_manifest(path, self._manifest)

        if slots := self.pending():
            directory.prepare_trials(path)
            self._run(path, slots)
        while slots := self._further_round():
            loose = dict.fromkeys(slot.cell.experiment.name for slot in slots)
            say(f"not yet as precise as asked, so another round of {listed(loose)}")
            directory.prepare_trials(path)
            self._run(path, slots)

        explained = self._explain(path)

        statuses = Counter(each["status"] for each in self._trials)
        counts = [f"{count:,} {status}" for status, count in statuses.most_common()]
        say(self._closing(path, ", ".join(counts) or "none"))
        if left_out:
            say(f"{plural(left_out, 'cell')} did not run, for want of a saturation rate")
        owed = batches.extension(self.cells, self._manifest["batches"], self._trials)
        if short := bool(statuses[validity.INVALID] and owed):
            say("invalid trials count for nothing, and the same command makes them up")
        failed = statuses.keys() & store.FAILURES or not explained
        return EXIT_FAILED if left_out or short or failed else EXIT_OK

    def _ungauged(self) -> dict[str, list[CellPlan]]:
        return {k: runs for k, runs in self._job.gauges.items() if k not in self._manifest["rates"]}

    def _gauging_s(self) -> float:
        gauges = [run for runs in self._ungauged().values() for run in runs]
        return rates.SAMPLES * sum(run.expected_s for run in gauges)

    def _gauge(self, path: Path) -> None:
        ungauged = self._ungauged()
        for entry, key in zip(self._saturations(path, list(ungauged.values())), ungauged):
            if entry:
                unit = "simulated tasks/s" if self._job.is_simulated else "tasks/s"
                say(f"  {entry['executor']} saturates at {entry['tasks_per_s']:,.0f} {unit}")
                self._manifest["rates"][key] = entry
                directory.write_manifest(path, self._manifest)

    def _gauged(self, run: CellPlan, record: Json) -> Json:
        self._job.build.check_unchanged()
        if record["status"] != "ok":
            say(f"{record['status']}: saturation of {run.executor.name}: {record['reason']}")
        return record

    def _add_batch(self, path: Path) -> None:
        if batch := batches.extension(self.cells, self._manifest["batches"], self._trials):
            origin = self._job.origin
            self._manifest["batches"].append({**batch, "started": trial.now(), **origin})
            self._manifest["cells"].update({cell.id: cell.stored() for cell in self.cells})
            self._manifest.update(command=origin["command"], sweep_text=origin["sweep_text"])
            directory.write_manifest(path, self._manifest)

    def _further_round(self) -> list[Slot]:
        """One more round, in the last batch, of whatever is not yet as precise as was asked."""
        if not any(cell.experiment.precision for cell in self.cells):
            return []
        from lfxlab.sweep import precision  # brings in scipy

        planned = self._manifest["batches"]
        number = batches.next_round(planned, self._trials)
        loose = precision.unsettled(self.cells, self._trials, self._manifest["precision"])
        slots = [Slot(cell, len(planned) - 1, number) for cell in loose]
        return batches.shuffled(slots, self._job.plan.seed)

    def _store(self, path: Path, finished: list[tuple[Slot, Json]]) -> None:
        """One whole window, or one set."""
        self._job.build.check_unchanged()
        number = len(self._trials)  # no other set begins at this line
        records = [self._placed(slot, record, number) for slot, record in finished]
        directory.append_trials(path, records)
        self._trials += [_remembered(slot, each) for (slot, _), each in zip(finished, records)]

    def _placed(self, slot: Slot, record: Json, set_number: int) -> Json:
        return {
            "cell": slot.cell.id,
            "experiment": slot.cell.experiment.name,
            "batch": slot.batch,
            "round": slot.round,
            "set": set_number if slot.cell.slices else None,
            "anchor": slot.anchor,
            "control": slot.cell.control,
            "host": self._manifest["machine"]["host"],
            "hashes": self._job.build.used_by(slot.cell),
            **record,
        }


def _remembered(slot: Slot, record: Json) -> Json:
    """What the rest of the sweep needs of a trial. There may be a million of them."""
    keys = ["cell", "round", "set", "anchor", "status", "disturbed"]
    keys += ["metrics", "slices"] if slot.cell.experiment.precision else []
    return {key: record.get(key) for key in keys}

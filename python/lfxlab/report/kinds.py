"""Latency and slowdown for each kind of task, from the trials that have `kinds`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lfxlab import samples
from lfxlab.report import axes, records, simulation, units
from lfxlab.report.analysis import Experiment
from lfxlab.report.study import Cell, label_of
from lfxlab.report.tables import Row, Table
from lfxlab.stats import Estimate
from lfxlab.store import Json

STEM = "kinds"
TRIALS = "trials-by-kind.csv"
# The figures that the table shows, each with its heading and its unit.
_SHOWN = {
    "p50_ns": ("p50 latency", "ns"),
    "p99_ns": ("p99 latency", "ns"),
    "p999_ns": ("p99.9 latency", "ns"),
    "slowdown_p50": ("p50 slowdown", ""),
    "slowdown_p99": ("p99 slowdown", ""),
    "slowdown_p999": ("p99.9 slowdown", ""),
}
NOT_ON_PAPER = ("tasks", "service time", "p50 latency", "p99.9 latency", "p99.9 slowdown")
_COUNTED = ("offered", "missed", "service_ns")


@dataclass(frozen=True)
class Kind:
    """One kind of task in one cell."""

    cell: Cell
    place: int  # among the cell's kinds, since two entries of a mix may share a name
    name: str
    trials: list[Json]  # its entry in each

    def values(self, metric: str) -> list[float]:
        found = (trial["metrics"].get(metric) for trial in self.trials)
        return [value for value in found if value is not None]

    def estimate(self, metric: str) -> Estimate | None:
        """None unless every trial has the figure: those that missed tasks are the worst ones."""
        values = self.values(metric)
        return self.cell.summarise(values) if len(values) == len(self.trials) else None

    def shown(self, metric: str, unit: str) -> str:
        if estimate := self.estimate(metric):
            return units.measured(estimate, unit)
        lacking = len(self.trials) - len(self.values(metric))
        reasons = [trial["null_reasons"].get(metric, "") for trial in self.trials]
        if any("missed" in reason for reason in reasons):
            return f"missed in {sum('missed' in each for each in reasons)}/{len(self.trials)}"
        if lacking < len(self.trials) and samples.too_few(self.trials, metric):
            return f"too few in {lacking}/{len(self.trials)}"
        return units.ABSENT


def of(cell: Cell) -> list[Kind]:
    found: dict[tuple[int, str], list[Json]] = {}
    for trial in cell.ok:
        for place, entry in enumerate(trial.get("kinds") or []):
            found.setdefault((place, entry["name"]), []).append(entry)
    return [Kind(cell, place, name, trials) for (place, name), trials in found.items()]


def _identity(cell: Cell) -> Json:
    names = {"system": cell.system.label, "experiment": cell.experiment, "executor": cell.executor}
    return {**names, "cell": cell.id, "control": cell.control}


def _row(experiment: Experiment, kind: Kind) -> Row:
    cell = kind.cell
    point = axes.pick(cell.params, experiment.varying)
    offered, missed, service = (kind.estimate(metric) for metric in _COUNTED)
    fields = [
        cell.executor,
        axes.describe(point),
        f"{offered.value:,.0f}" if offered else units.ABSENT,
        f"{missed.value:,.0f}" if missed else units.ABSENT,
        units.quantity(service.value, "ns") if service else units.ABSENT,
        *(kind.shown(metric, unit) for metric, (_, unit) in _SHOWN.items()),
    ]
    record = {**_identity(cell), **point, "kind": kind.name, "trials": len(kind.trials)}
    for metric in (*_COUNTED, *_SHOWN):
        record.update(records.estimate_fields(metric, kind.estimate(metric)))
    return Row(fields, record, section=f"{experiment.title}: {kind.name}")


def table(experiments: Sequence[Experiment]) -> Table:
    """A section for each kind, so that the executors stand side by side."""
    rows = []
    for experiment in experiments:
        kinds = [kind for cell in experiment.cells for kind in of(cell)]
        kinds.sort(key=lambda kind: (kind.place, kind.name))
        rows += [_row(experiment, kind) for kind in kinds]
    columns = ["executor", "settings", "tasks", "missed", "service time"]
    whole = Table("Each kind of task", [*columns, *(name for name, _ in _SHOWN.values())], rows)
    return whole.without()


def trial_records(cells: Sequence[Cell]) -> Iterator[Json]:
    """A row for each kind in each trial. trials.csv has the rest, by cell, batch and round."""
    for cell in cells:
        for trial in cell.ok:
            for entry in trial.get("kinds") or []:
                record = {
                    **_identity(cell),
                    "sweep_batch": trial["batch"],
                    "round": trial["round"],
                    "time": trial.get("time"),
                    "kind": entry["name"],
                    **entry["metrics"],
                }
                yield simulation.labelled(record, label) if (label := label_of([cell])) else record

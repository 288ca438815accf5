"""The report's tables, in a form that the page, the terminal, Markdown and LaTeX all draw."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from lfxlab import samples
from lfxlab.report import axes, records, simulation, units
from lfxlab.report.analysis import Experiment, Group, Match
from lfxlab.report.service import Answer
from lfxlab.report.study import Cell, Study, differences
from lfxlab.stats import MIN_TRIALS
from lfxlab.store import FAILURES, Json
from lfxlab.words import listed, plural

LEGEND = f"Medians and ratios with [95% intervals]; (a range)* rests on under {MIN_TRIALS} trials."

# Only an instrumented build has these; empty columns are dropped.
COUNTS = ("locked_per_task", "failed_cas_per_task", "syscalls_per_task")


@dataclass(frozen=True)
class Row:
    fields: list[str]
    record: Json  # the same, unrounded, for CSV
    section: str = ""  # a heading over consecutive rows
    tone: str = ""  # the verdict, for colour


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[Row] = field(default_factory=list)
    note: str = LEGEND
    label: str = ""  # if simulated

    def labelled(self, label: str) -> "Table":
        """As a table of simulated figures, unless the label is empty. A first label stays."""
        if self.label or not label:
            return self
        rows = [replace(row, record=simulation.labelled(row.record, label)) for row in self.rows]
        note = self.note.replace(LEGEND, simulation.LEGEND)
        return replace(self, rows=rows, note=note, label=label)

    def without(self, *names: str) -> "Table":
        """Without these columns, and without those that are empty."""
        kept = [
            index
            for index, name in enumerate(self.columns)
            if name not in names
            and any(r.fields[index] not in ("", units.ABSENT) for r in self.rows)
        ]
        rows = [Row([r.fields[i] for i in kept], r.record, r.section, r.tone) for r in self.rows]
        return replace(self, columns=[self.columns[index] for index in kept], rows=rows)


def median(cell: Cell, metric: str) -> str:
    estimate = cell.estimate(metric)
    if estimate is None:
        return units.ABSENT
    divisor, unit = units.scale(estimate.value, cell.metric_info(metric)["unit"])
    if metric in COUNTS:
        return units.number(estimate.value)
    if metric == "failed_ops":
        return f"{estimate.value:.1%}"
    if unit in ("count", "tasks"):
        return f"{estimate.value:,.0f}"
    return f"{units.number(estimate.value / divisor)} {unit}".removesuffix("ratio").strip()


def value(experiment: Experiment, cell: Cell) -> str:
    return units.measured(cell.estimate(experiment.metric), experiment.unit)


def named(group: Group, cell: Cell) -> str:
    return group.names[cell] + (f" ({', '.join(cell.caveats)})" if cell.caveats else "")


def relation(verdict: str, rival: str) -> str:
    """A verdict that cannot be taken for the rival's own."""
    words = {"better": "than", "worse": "than", "equivalent": "to", "inconclusive": "against"}
    return f"{verdict} {words[verdict]} {rival}" if verdict in words else verdict


def _direction(experiment: Experiment) -> str:
    better = experiment.cells[0].metric_info(experiment.metric)["better"]
    return experiment.metric_title + ("" if better == "none" else f", {better} is better")


def heading(experiment: Experiment) -> str:
    return f"{experiment.title}: {_direction(experiment)}"


def _measurements(experiment: Experiment) -> Table:
    """A workload without executors compares nothing, and every metric of it is a result."""
    table = Table(experiment.title, ["measurement", "median", "trials"])
    for cell in experiment.cells:
        point = axes.pick(cell.params, experiment.varying)
        for metric in cell.workload_info["metrics"]:
            if estimate := cell.estimate(metric):
                unit, count = cell.metric_info(metric)["unit"], len(cell.values(metric))
                record = {**point, "metric": metric, "unit": unit, "trials": count}
                record.update(records.estimate_fields("median", estimate))
                fields = [cell.metric_title(metric), units.measured(estimate, unit), str(count)]
                table.rows.append(Row(fields, record, axes.describe(point)))
    return table


def results(experiment: Experiment) -> Table:
    if not experiment.cells[0].catalog_name:
        return _measurements(experiment)
    workload = experiment.cells[0].workload_info
    counts = () if experiment.system.simulation else COUNTS  # it has a table of its own for those
    # A metric that only some cells can have gets no column where none has it.
    secondary = [
        metric
        for metric in (*workload["secondary"], *counts)
        if metric not in workload.get("conditions", {})
        or any(cell.values(metric) for cell in experiment.cells)
    ]
    columns = ["executor", experiment.metric_title, "to baseline", "verdict"]
    columns += map(experiment.cells[0].metric_title, secondary)
    table = Table(heading(experiment), [*columns, "CPU", "CPU per task", "trials", "notes"])

    def add(name: str, cell: Cell, match: Match | None, section: str) -> None:
        record = records.cell_record(experiment, cell, match)
        fields = [name, value(experiment, cell), units.times(match.ratio if match else None)]
        fields += [record["verdict"], *(median(cell, metric) for metric in secondary)]
        fields += [median(cell, experiment.cpu_metric)]
        fields += [median(cell, "cpu_ns_per_task"), str(len(cell.ok)), record["notes"]]
        table.rows.append(Row(fields, record, section, record["verdict"]))

    for group in experiment.groups:
        for cell in [*group.ranking, *(c for c in group.cells if c not in group.ranking)]:
            add(group.names[cell], cell, group.to_baseline.get(cell), group.label)
        for match in experiment.controls:
            if match.rival is group.baseline:
                add("(control)", match.cell, match, group.label)
    return table.without()


def where(experiment: Experiment, group: Group) -> Json:
    return {"system": experiment.system.label, "experiment": experiment.name, **group.point}


def conditions(experiment: Experiment, group: Group) -> str:
    params = (group.baseline or group.cells[0]).params
    return group.label or axes.describe(axes.pick(params, ("producers", "workers"))) or "all"


def short_of_samples(experiments: Sequence[Experiment]) -> list[str]:
    """A sentence for each experiment whose primary metric needed longer trials."""
    sentences = []
    for each in experiments:
        trials = [trial for cell in each.cells for trial in cell.ok]
        if short := samples.too_few(trials, each.metric):
            remedy = "--effort, and seconds if need be" if each.system.simulation else "seconds"
            sentences.append(
                f"{each.title}: too few samples for the {each.metric_title} in {short:,} of "
                f"{plural(len(trials), 'trial')}. Raise {remedy}."
            )
    return sentences


def side_by_side(study: Study, experiments: Sequence[Experiment]) -> Table:
    labels = [system.label for system in study.systems]
    first, *others = (system.results[0].manifest for system in study.systems)
    apart = [
        f"{label.capitalize()} differs from {labels[0]} in {listed(changes)}."
        for label, other in zip(labels[1:], others)
        if (changes := differences(first, other))
    ]
    table = Table("The systems side by side", ["executor", *labels], [], " ".join([*apart, LEGEND]))
    if len(labels) < 2:
        return table
    for name in dict.fromkeys(experiment.name for experiment in experiments):
        versions = [experiment for experiment in experiments if experiment.name == name]
        cells = [cell for experiment in versions for cell in experiment.cells]
        shown = axes.varying(cells)
        found: dict[tuple[str, str], dict[str, Cell]] = {}
        for cell in cells:
            key = (axes.describe(axes.pick(cell.params, shown)), cell.executor)
            found.setdefault(key, {})[cell.system.label] = cell
        for (point, executor), by_system in sorted(found.items(), key=lambda item: item[0][0]):
            record: Json = {"experiment": name, "conditions": point, "executor": executor}
            fields = [executor]
            for label in labels:
                here = by_system.get(label)
                estimate = here.estimate(here.primary) if here else None
                record.update(records.estimate_fields(label.replace(" ", "_"), estimate))
                fields.append(units.measured(estimate, versions[0].unit))
            section = f"{name}: {_direction(versions[0])}" + (f"; {point}" if point else "")
            table.rows.append(Row(fields, record, section))
    return table


def candidates(answer: Answer) -> Table:
    table = Table(answer.question, ["configuration", "p99 latency", "pool CPU", "meets it?"])
    for candidate in answer.candidates:
        fields = [candidate.name, units.measured(candidate.latency, "ns")]
        fields += [units.measured(candidate.cost, "cores")]
        refusal = "unknown" if candidate.undecided else "no"
        fields += [f"{refusal}: {candidate.objection}" if candidate.objection else "yes"]
        record = {
            "configuration": candidate.name,
            **records.estimate_fields("p99_ns", candidate.latency),
            **records.estimate_fields("pool_cpu_cores", candidate.cost),
            "meets": not candidate.objection,
            "objection": candidate.objection,
        }
        table.rows.append(Row(fields, record))
    return table.labelled(answer.label)


def _troubles(cell: Cell) -> Iterator[tuple[str, str]]:
    for trial in cell.trials:
        if trial["status"] != "ok":
            yield trial["status"], trial.get("reason") or ""
        elif trial["metrics"].get(cell.primary) is None:
            yield f"no {cell.primary}", (trial.get("null_reasons") or {}).get(cell.primary, "")
        elif trial["metrics"].get("saturated"):
            yield "saturated", "the backlog kept growing"


def failures(study: Study, experiments: Sequence[Experiment]) -> Table:
    columns = ["experiment", "executor", "conditions", "status", "trials", "reason"]
    table = Table("Failures, missing values and unsupported cells", columns, note="")
    varying = {(e.system, e.name): e.varying for e in experiments}
    for cell in study.cells:
        point = axes.pick(cell.params, varying.get((cell.system, cell.experiment), []))
        for (status, reason), count in Counter(_troubles(cell)).items():
            name = cell.executor + (" (control)" if cell.control else "")
            fields = [cell.experiment, name, axes.describe(point), status]
            fields += [f"{count} of {len(cell.trials)}", reason]
            record = {"system": cell.system.label, **dict(zip(columns, fields)), "trials": count}
            tone = "worse" if status in FAILURES else ""
            table.rows.append(Row(fields, record, cell.system.label, tone))
    table.rows.sort(key=lambda row: (row.section, not row.tone))
    return table

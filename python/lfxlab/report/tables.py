"""The report's tables, in a form that the page, the terminal, Markdown and LaTeX all draw."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from lfxlab import samples
from lfxlab.report import axes, records, simulation, units
from lfxlab.report.analysis import Experiment, Group, Match, guarantee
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


def _median(cell: Cell, metric: str) -> str:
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


def _value(experiment: Experiment, cell: Cell) -> str:
    return units.measured(cell.estimate(experiment.metric), experiment.unit)


def _named(group: Group, cell: Cell) -> str:
    return group.names[cell] + (f" ({', '.join(cell.caveats)})" if cell.caveats else "")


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
        fields = [name, _value(experiment, cell), units.times(match.ratio if match else None)]
        fields += [record["verdict"], *(_median(cell, metric) for metric in secondary)]
        fields += [_median(cell, experiment.cpu_metric)]
        fields += [_median(cell, "cpu_ns_per_task"), str(len(cell.ok)), record["notes"]]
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


def _passed_over(group: Group, chosen: Cell, among: Sequence[Cell]) -> str:
    """Names those that lost their place to a failure or an overload, and not to a slower median."""
    medians = {cell: e.value for cell in among if (e := cell.estimate(cell.primary))}
    sign = 1 if chosen.higher_is_better else -1
    ahead = [c for c in medians if not c.sound and sign * medians[c] > sign * medians[chosen]]
    return ", ".join(_named(group, cell) for cell in ahead)


def _unranked_note(group: Group, chosen: Cell, among: Sequence[Cell]) -> str:
    names = _passed_over(group, chosen, among)
    return f"; not ranked, though its median is better: {names}" if names else ""


def _outcome(group: Group) -> str:
    if group.lead is None:
        return "the only one that ran soundly"
    rival = group.names[group.lead.rival]
    wording = {"better": f"wins; next is {rival}", "equivalent": f"equivalent to {rival}"}
    return wording.get(group.lead.verdict, f"no clear winner; next is {rival}")


def findings(experiments: Sequence[Experiment]) -> Table:
    table = Table(
        "Which is best where",
        ["conditions", "best median", "result", "outcome", "to next", "to baseline"]
        + ["CPU", "guarantee"],
    )
    for experiment in experiments:
        for group in experiment.groups:
            if not group.to_baseline or not any(cell.ok for cell in group.cells):
                continue
            section = heading(experiment)
            if not group.ranking:
                fields = [
                    conditions(experiment, group),
                    "none",
                    "",
                    "none ran soundly: see the failures",
                ]
                table.rows.append(Row(fields + [""] * 4, where(experiment, group), section))
                continue
            best, lead = group.ranking[0], group.lead
            match = group.to_baseline.get(best)
            to_baseline = "is the baseline" if best is group.baseline else units.ABSENT
            if match:
                to_baseline = f"{units.times(match.ratio)} {match.rival.executor}: {match.verdict}"
            cost = [_median(best, name) for name in (experiment.cpu_metric, "cpu_ns_per_task")]
            fields = [conditions(experiment, group), _named(group, best), _value(experiment, best)]
            outcome = _outcome(group) + _unranked_note(group, best, group.cells)
            fields += [outcome, units.times(lead.ratio if lead else None), to_baseline]
            fields += [cost[0] if cost[1] == units.ABSENT else f"{cost[0]}, {cost[1]} a task"]
            record = {
                **where(experiment, group),
                "best": group.names[best],
                "metric": experiment.metric,
                **records.estimate_fields("median", best.estimate(experiment.metric)),
                "outcome": outcome,
                "next": group.names[lead.rival] if lead else "",
                **records.match_fields(lead),
                **records.estimate_fields("to_baseline", match.ratio if match else None),
                **records.estimate_fields("cpu_cores", best.estimate(experiment.cpu_metric)),
                "guarantee": guarantee(best),
            }
            tone = lead.verdict if lead else ""
            table.rows.append(Row([*fields, guarantee(best)], record, section, tone))
    return table


def _told_apart(group: Group) -> tuple[list[Cell], list[Cell]]:
    """The ranked cells that none beats by more than the model's error, and the others."""

    def beaten(cell: Cell) -> bool:
        ahead = group.ranking[: group.ranking.index(cell)]
        pairs = (rival.contrast(cell, cell.primary) for rival in ahead)
        return any(pair and pair.p_different == 0 for pair in pairs)

    behind = list(filter(beaten, group.ranking))
    return [cell for cell in group.ranking if cell not in behind], behind


def simulated_findings(experiments: Sequence[Experiment]) -> Table:
    """Names are in alphabetical order, since the order of close medians is no finding."""
    note = f"An executor is behind if another beats it by more than the model's error. {LEGEND}"
    table = Table("What the model tells apart", ["conditions", "outcome", "behind"], note=note)
    for experiment in experiments:
        for group in experiment.groups:
            if not group.to_baseline or not any(cell.ok for cell in group.cells):
                continue
            front, behind = (sorted(_named(group, c) for c in part) for part in _told_apart(group))
            wins = bool(group.lead and group.lead.verdict == "better")
            if wins:
                outcome = f"{front[0]} wins, at {_value(experiment, group.ranking[0])}"
            elif len(front) > 1:
                outcome = f"no verdict between {listed(front)}: within the model's error"
            else:
                outcome = f"only {front[0]} ran soundly" if front else "none ran soundly"
            if group.ranking:
                outcome += _unranked_note(group, group.ranking[0], group.cells)
            fields = [conditions(experiment, group), outcome, ", ".join(behind)]
            record = {**where(experiment, group), "metric": experiment.metric}
            record.update(winner=front[0] if wins else "", outcome=outcome, behind=fields[2])
            table.rows.append(Row(fields, record, heading(experiment), "better" if wins else ""))
    return table


def peers(experiments: Sequence[Experiment]) -> Table:
    table = Table(
        "default against the best peer",
        ["conditions", "default", "best peer", "its result", "ratio", "verdict"]
        + ["CPU, default / peer", "peer's guarantee", "peers in the race"],
    )
    for experiment in experiments:
        for group in experiment.groups:
            if not (match := group.to_peer):
                continue
            ours, peer = match.cell, match.rival
            verdict = match.verdict if ours.sound else ", ".join(ours.caveats)
            verdict += _unranked_note(group, peer, [c for c in group.cells if c.peer_info])
            cost = " / ".join(_median(cell, experiment.cpu_metric) for cell in (ours, peer))
            fields = [conditions(experiment, group), _value(experiment, ours), _named(group, peer)]
            fields += [_value(experiment, peer), units.times(match.ratio), verdict]
            record = {
                **where(experiment, group),
                "metric": experiment.metric,
                **records.estimate_fields("default", ours.estimate(experiment.metric)),
                "best_peer": group.names[peer],
                **records.estimate_fields("peer", peer.estimate(experiment.metric)),
                **records.match_fields(match),
                "outcome": verdict,
                "default_notes": "; ".join(ours.caveats),
                "peer_notes": "; ".join(peer.caveats),
                "peers": ", ".join(group.names[cell] for cell in group.peers),
            }
            section = heading(experiment)
            fields += [cost, guarantee(peer), record["peers"]]
            table.rows.append(Row(fields, record, section, match.verdict))
    return table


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


def headlines(experiments: Sequence[Experiment]) -> list[str]:
    """A sentence for each experiment: who wins how often, and how default fares against peers."""
    sentences = []
    for experiment in experiments:
        leads = [group.lead for group in experiment.groups if group.lead]
        if not leads:
            continue
        settings = [g for g in experiment.groups if g.to_baseline and any(c.ok for c in g.cells)]
        wins = Counter(lead.cell.executor for lead in leads if lead.verdict == "better")
        parts = [f"{name} wins {count}" for name, count in wins.most_common()]
        if open_count := len(settings) - wins.total():
            lack = "no clear winner"
            if experiment.system.simulation:
                lack = "no verdict, as no lead there exceeds the model's error"
            parts.append(f"{open_count} {'has' if open_count == 1 else 'have'} {lack}")
        sentence = f"{experiment.title}: of {plural(len(settings), 'setting')}, "
        sentence += ", ".join(parts) + "."
        matches = [group.to_peer for group in experiment.groups if group.to_peer]
        verdicts = Counter(m.verdict if m.cell.sound else "without a sound result" for m in matches)
        raced = sorted({cell.executor for group in experiment.groups for cell in group.peers})
        if verdicts:
            counts = ", ".join(
                f"{verdict} in {count}" for verdict, count in sorted(verdicts.items())
            )
            sentence += f" Against the best peer (of {', '.join(raced)}), default is {counts}."
        for group in settings:
            if group.ranking and (names := _passed_over(group, group.ranking[0], group.cells)):
                place = conditions(experiment, group)
                sentence += f" Not ranked ({place}), though its median is better: {names}."
        sentences.append(sentence)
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

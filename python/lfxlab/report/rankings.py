"""The tables of who is best in each setting, and of `default` against the best peer."""

from collections.abc import Sequence

from lfxlab.report import records, units
from lfxlab.report.analysis import Experiment, Group, Match, guarantee
from lfxlab.report.study import Cell
from lfxlab.report.tables import (
    LEGEND,
    Row,
    Table,
    conditions,
    heading,
    median,
    named,
    relation,
    value,
    where,
)
from lfxlab.words import listed


def passed_over(group: Group, chosen: Cell, among: Sequence[Cell]) -> list[Cell]:
    """Those that lost their place to a failure or an overload, and not to a slower median."""
    medians = {cell: e.value for cell in among if (e := cell.estimate(cell.primary))}
    sign = 1 if chosen.higher_is_better else -1
    return [c for c in medians if not c.sound and sign * medians[c] > sign * medians[chosen]]


def _unranked_note(group: Group, chosen: Cell, among: Sequence[Cell]) -> str:
    names = ", ".join(named(group, cell) for cell in passed_over(group, chosen, among))
    return f"; not ranked, though its median is better: {names}" if names else ""


def _outcome(group: Group) -> str:
    if group.lead is None:
        return "the only one that ran soundly"
    rival = group.names[group.lead.rival]
    wording = {"better": f"wins; next is {rival}", "equivalent": f"equivalent to {rival}"}
    return wording.get(group.lead.verdict, f"no clear winner; next is {rival}")


def _to_baseline(match: Match | None) -> str:
    if not match:
        return units.ABSENT
    return f"{units.times(match.ratio)}, {relation(match.verdict, match.rival.executor)}"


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
            to_baseline = "is the baseline" if best is group.baseline else _to_baseline(match)
            cost = [median(best, name) for name in (experiment.cpu_metric, "cpu_ns_per_task")]
            fields = [conditions(experiment, group), named(group, best), value(experiment, best)]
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


def told_apart(group: Group) -> tuple[list[Cell], list[Cell]]:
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
            front, behind = (sorted(named(group, c) for c in part) for part in told_apart(group))
            wins = bool(group.lead and group.lead.verdict == "better")
            if wins:
                outcome = f"{front[0]} wins, at {value(experiment, group.ranking[0])}"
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
            cost = " / ".join(median(cell, experiment.cpu_metric) for cell in (ours, peer))
            fields = [conditions(experiment, group), value(experiment, ours), named(group, peer)]
            fields += [value(experiment, peer), units.times(match.ratio), verdict]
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

"""Why each simulated cell is as fast as it is: its counts for an item, and where they arise."""

from collections.abc import Sequence

from lfxlab.report import records, units
from lfxlab.report.analysis import Experiment, Group
from lfxlab.report.study import Cell
from lfxlab.report.tables import Row, Table, conditions, where
from lfxlab.simulate.explanation import sharers, typical
from lfxlab.store import Json

# No experiment's table can have this name, since theirs have no underscore.
STEM = "why_simulated"
SOURCE, MEMORY, SHARING = "source lines", "cache lines", "falsely shared"
# How many source lines and cache lines a row names. trials.jsonl has more.
NAMED = 2
# A line with a smaller share of the stalled time, or of the transfers, is not worth naming.
LEAST_SHARE = 0.05

_COUNTS = {
    "transfers_per_item": "transfers",
    "false_sharing_per_item": "false sharing",
    "failed_cas_per_item": "failed CAS",
    "stalled_ns_per_item": "stalled",
}
_NOTE = (
    "Medians for each item, or each task of a pool: cache line transfers, those of them that were "
    "false sharing, failed CAS, and the time that all threads stalled. Lines are those of the "
    "median seed, with their share of the stalled time. The validation does not cover these counts."
)


def _costliest(rows: list[Json], key: str, stalled_ns: float) -> str:
    return "; ".join(
        f"{row[key]} ({row['stalled_ns'] / stalled_ns:.0%})"
        for row in rows[:NAMED]
        if row["stalled_ns"] > LEAST_SHARE * stalled_ns
    )


def _falsely_shared(lines: list[Json], transfers: float) -> str:
    shared = (line for line in lines if line["false_sharing"])
    worst = max(shared, key=lambda line: float(line["false_transfers"]), default=None)
    if not worst or worst["false_transfers"] <= LEAST_SHARE * transfers:
        return ""
    return f"{worst['name']}: {sharers(worst)}"


def _row(experiment: Experiment, group: Group, cell: Cell, explanation: Json) -> Row:
    record = {**where(experiment, group), "executor": group.names[cell]}
    fields = [group.names[cell]]
    for metric in _COUNTS:
        estimate = cell.estimate(metric)
        record.update(records.estimate_fields(metric, estimate))
        value = estimate.value if estimate else 0
        fields.append(units.quantity(value, "ns") if "_ns" in metric else f"{value:,.2f}")
    totals = explanation["per_item"]
    causes = {
        "source_lines": _costliest(explanation["places"], "place", totals["stalled_ns"]),
        "cache_lines": _costliest(explanation["lines"], "name", totals["stalled_ns"]),
        "falsely_shared": _falsely_shared(explanation["lines"], totals["transfers"]),
    }
    section = f"{experiment.title}; {conditions(experiment, group)}"
    return Row([*fields, *causes.values()], record | causes, section)


def table(experiments: Sequence[Experiment], last_only: bool = False) -> Table:
    """With `last_only`, of each experiment's last setting, which has the most threads."""
    columns = ["executor", *_COUNTS.values(), SOURCE, MEMORY, SHARING]
    result = Table("Where the simulated time goes", columns, note=_NOTE)
    for experiment in experiments:
        for group in experiment.groups[-1:] if last_only else experiment.groups:
            for cell in group.cells:
                if trial := typical(cell.ok, cell.primary):
                    result.rows.append(_row(experiment, group, cell, trial["explanation"]))
    return result.without()

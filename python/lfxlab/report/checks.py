"""What each executor declares, beside what the checker observed of the build that was measured."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from lfxlab import guarantees
from lfxlab.guarantees import FAIL, INCONCLUSIVE, PASS, PROPERTIES
from lfxlab.report import units
from lfxlab.report.analysis import Experiment
from lfxlab.report.study import Cell
from lfxlab.report.tables import Row, Table
from lfxlab.store import Json
from lfxlab.words import listed, shortened

# No experiment's table can have this name, since theirs have no underscore.
STEM = "declared_observed"
NOT_CHECKED = "not checked"

# Of several checks of one queue, a failure counts, and otherwise the longest that was conclusive.
_WEIGHT = {INCONCLUSIVE: 0, PASS: 1, FAIL: 2}


@dataclass(frozen=True)
class Checked:
    cell: Cell  # any one of the executor's
    check: Json | None

    @property
    def verdict(self) -> str:
        return guarantees.verdict(self.check) if self.check else NOT_CHECKED

    @property
    def report(self) -> Json | None:
        return self.check["report"] if self.check else None

    @property
    def findings(self) -> list[str]:
        return list(guarantees.failures(self.report)) if self.report else []

    @property
    def outcome(self) -> str:
        if not self.check:
            kind = "no queue" if self.cell.is_plugin else "a peer"
            return NOT_CHECKED + (f", as it is {kind}" if self.cell.peer_info else "")
        if not self.report:
            return "the checker gave no answer"
        words = {PASS: "passed a check", FAIL: "FAILED a check"}
        return f"{words.get(self.verdict, 'an inconclusive check')} of {self.check['seconds']:g} s"


def _check_of(cell: Cell) -> Json | None:
    """All results of a system have one build of each queue, so any of their checks will do."""
    found = (
        check
        for result in cell.system.results
        for check in result.manifest.get("checks", [])
        if guarantees.is_of(check, cell.catalog_name, cell.spec["options"])
    )
    ranked = sorted(found, key=lambda check: (_WEIGHT[guarantees.verdict(check)], check["seconds"]))
    return ranked[-1] if ranked else None


def of(cells: Iterable[Cell]) -> list[Checked]:
    """One for each executor that ran. Two experiments may give one name to different queues."""
    distinct = {
        (cell.system, cell.executor, cell.catalog_name, cell.options): cell
        for cell in cells
        if (cell.queue_info or cell.peer_info) and not cell.is_yardstick
        if any(trial["status"] != "unsupported" for trial in cell.trials)
    }
    return [Checked(cell, _check_of(cell)) for cell in distinct.values()]


def _everyone(experiments: Sequence[Experiment]) -> list[Checked]:
    return of(cell for experiment in experiments for cell in experiment.cells)


def _name(cell: Cell) -> str:
    return cell.executor + (f" on {cell.system.label}" if cell.system.label else "")


def failures(experiments: Sequence[Experiment]) -> list[str]:
    return [
        f"{_name(each.cell)}: {finding}"
        for each in _everyone(experiments)
        for finding in each.findings
    ]


def overview(experiments: Sequence[Experiment]) -> list[str]:
    """A sentence for each verdict."""
    everyone = _everyone(experiments)
    openings = {
        FAIL: "Failed the check",
        INCONCLUSIVE: "The check was inconclusive, which is no pass",
        NOT_CHECKED: "Not checked, so only declared",
        PASS: "Passed the check, which is evidence and not proof",
    }
    return [
        f"{opening}: {listed(dict.fromkeys(names))}."
        for verdict, opening in openings.items()
        if (names := [_name(each.cell) for each in everyone if each.verdict == verdict])
    ]


def _declared(cell: Cell) -> Iterator[str]:
    for each in PROPERTIES:
        if cell.peer_info:
            yield cell.peer_info.get(each.name, units.ABSENT)
            continue
        try:
            yield each.declared(cell.queue_info)
        except KeyError:  # a catalog need not have recorded it
            yield units.ABSENT


def _observed(checked: Checked) -> list[str]:
    if not checked.report:
        return [checked.verdict] * len(PROPERTIES)
    return [each.observed(checked.cell.queue_info, checked.report) for each in PROPERTIES]


def table(experiments: Sequence[Experiment]) -> Table:
    note = (
        "Observed by lfx check while no trial ran, on the same build and options. A pass is "
        "evidence and not proof. Wait-free and seq_cst are not tested here, but by lfx explore; "
        "starvation is tested only where the order is relaxed."
    )
    names = [each.name for each in PROPERTIES]
    title = "What each executor declares, and what was observed"
    result = Table(title, ["source", *names], [], note)
    for checked in _everyone(experiments):
        cell, check = checked.cell, checked.check or {}
        identity: Json = {"system": cell.system.label, "executor": cell.executor}
        identity.update(options=cell.options, check=checked.verdict)
        identity.update(check_seconds=check.get("seconds"))
        details = "; ".join(checked.findings) or check.get("reason")
        section = f"{shortened(_name(cell))}: {checked.outcome}"
        for source, fields, tone in (
            ("declared", list(_declared(cell)), ""),
            ("observed", _observed(checked), "worse" if checked.verdict == FAIL else ""),
        ):
            record = {**identity, "source": source, **dict(zip(names, fields)), "details": details}
            result.rows.append(Row([source, *fields], record, section, tone))
    return result

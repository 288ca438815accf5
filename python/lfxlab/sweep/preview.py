"""What a sweep says before it runs: its size and duration, and what it cannot show."""

from collections import Counter

from lfxlab import terminal
from lfxlab.sweep.batches import Slot
from lfxlab.sweep.cells import CellPlan, spelled
from lfxlab.words import duration, plural


def print_cells(cells: list[CellPlan], slots: list[Slot]) -> None:
    console = terminal.console()
    trials = Counter(slot.cell.id for slot in slots)
    for name, members in _by_experiment(cells).items():
        experiment = members[0].experiment
        fixed = [f"{key}={spelled(v[0])}" for key, v in experiment.axes.items() if len(v) == 1]
        console.print(" ".join([f"{name}: {experiment.workload['name']}", *fixed]), style="bold")
        table = terminal.table("cell", "trials", "time", "note")
        for cell in members:
            notes = ["baseline"] if cell.is_baseline else []
            if cell.unsupported:
                notes.append(f"unsupported: {cell.unsupported}")
            elif cell.slices:
                notes.append(plural(cell.slices, "slice"))
            elif cell.whole_because:
                notes.append(f"whole window: {cell.whole_because}")
            time = f"{trials[cell.id] * cell.expected_s:.1f} s"
            table.add_row(cell.label(), str(trials[cell.id]), time, "; ".join(notes))
        console.print(table)
        console.print()


def summary(
    name: str, cells: list[CellPlan], slots: list[Slot], before_s: float, at_once: int = 1
) -> str:
    seconds = before_s + sum(slot.cell.expected_s for slot in slots) / at_once
    text = f"{name}: {plural(len(cells), 'cell')}, "
    text += f"{plural(len(slots), 'trial')} to run, about {duration(seconds)}"
    budget_s = sum(
        (cell.experiment.most_repetitions - cell.experiment.repetitions) * cell.expected_s
        for cell in cells
    )
    return text + (f", and up to {duration(budget_s)} more for precision" if budget_s else "")


def power_warnings(cells: list[CellPlan]) -> list[str]:
    """The experiments in which even a clean separation would not survive Holm's correction."""
    from lfxlab.stats import min_repetitions  # brings in scipy

    warnings = []
    for name, members in _by_experiment(cells).items():
        # A cell that lacks an axis meets the baseline once in each group that it stands for.
        rivals = [c for c in members if not (c.is_baseline or c.control or c.unsupported)]
        compared = sum(len(cell.groups) for cell in rivals)
        experiment = members[0].experiment
        repetitions = experiment.most_repetitions
        paired = experiment.precision or all(cell.slices for cell in rivals)
        if compared and repetitions < (needed := min_repetitions(1 if paired else compared)):
            warnings.append(
                f"warning: {name}: {plural(repetitions, 'repetition')} cannot reach "
                f"significance with {plural(compared, 'comparison')}; {needed} can"
            )
    return warnings


def _by_experiment(cells: list[CellPlan]) -> dict[str, list[CellPlan]]:
    experiments: dict[str, list[CellPlan]] = {}
    for cell in cells:
        experiments.setdefault(cell.experiment.name, []).append(cell)
    return experiments

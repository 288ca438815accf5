"""The progress bar. It draws only between trials, so that it never competes with one."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Column

from lfxlab import terminal
from lfxlab.store import FAILURES, Json
from lfxlab.sweep.batches import Slot
from lfxlab.sweep.validity import INVALID
from lfxlab.words import duration


class Tracker:
    def __init__(self, bar: Progress, slots: list[Slot], noun: str, at_once: int) -> None:
        self._bar = bar
        self._noun = noun
        self._at_once = at_once
        self._total = len(slots)
        self._task = bar.add_task("", total=len(slots), left="")
        self._remaining = Counter(slot.cell.id for slot in slots)
        self._seconds = {slot.cell.id: slot.cell.expected_s for slot in slots}
        self._left_s = sum(slot.cell.expected_s for slot in slots)
        self._done = 0
        self._round: int | None = None

    def starting(self, slot: Slot, beside: int = 0) -> None:
        left = f"{duration(max(0.0, self._left_s) / self._at_once)} left"
        if not self._bar.console.is_terminal and slot.round != self._round:
            self._bar.console.print(
                f"round {slot.round}: {self._done}/{self._total} {self._noun}, {left}"
            )
        self._round = slot.round
        label = f"{slot.cell.experiment.name}: {slot.cell.label()}"
        label += f", and {beside} beside it" if beside else ""
        self._bar.update(self._task, description=label, left=left, refresh=True)

    def finished(self, slot: Slot, trial: Json, wall_s: float) -> None:
        cell = slot.cell
        if trial["status"] in (*FAILURES, INVALID):
            what = f"{cell.experiment.name}: {cell.label()}"
            self._bar.console.print(f"{trial['status']}: {what}: {trial['reason']}")
        if slot.anchor:
            return
        # The cell's later trials are now expected to take as long as this one did.
        self._left_s -= self._remaining[cell.id] * self._seconds[cell.id]
        self._remaining[cell.id] -= 1
        self._seconds[cell.id] = wall_s
        self._left_s += self._remaining[cell.id] * self._seconds[cell.id]
        self._done += 1
        self._bar.advance(self._task)


@contextmanager
def tracking(slots: list[Slot], noun: str = "trials", at_once: int = 1) -> Iterator[Tracker]:
    console = terminal.console(stderr=True)
    bar = Progress(
        BarColumn(bar_width=20),
        MofNCompleteColumn(),
        TextColumn(noun + ", {task.fields[left]}"),
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
        console=console,
        auto_refresh=False,
        transient=True,
        expand=True,
    )
    with ExitStack() as stack:
        if console.is_terminal:
            stack.enter_context(bar)
        yield Tracker(bar, slots, noun, at_once)

"""The extra trials that say where a cell's time goes. They are stored apart, and judge nothing."""

from lfxlab.store import Json
from lfxlab.sweep import batches
from lfxlab.sweep.batches import Slot
from lfxlab.sweep.cells import CellPlan
from lfxlab.sweep.validity import INVALID

FLAG = "--time-split"
# What a report needs of one. Its histogram, for one, would be most of the file.
KEPT = ("time", "status", "reason", "metrics", "split", "queue_counters", "disturbed", "crowded")


def pending(cells: list[CellPlan], trials: list[Json], stored: list[Json], seed: int) -> list[Slot]:
    """In shuffled rounds. A cell whose every trial went wrong has nothing to explain."""
    done = {(each["cell"], each["round"]) for each in stored if each["status"] != INVALID}
    hopeless = {t["cell"] for t in trials} - {t["cell"] for t in trials if t["status"] == "ok"}
    slots = [
        Slot(cell, 0, number)
        for cell in cells
        if not (cell.control or cell.unsupported or cell.id in hopeless)
        for number in range(cell.experiment.split_repetitions)
        if (cell.id, number) not in done
    ]
    return batches.shuffled(slots, seed)


def stored(slot: Slot, record: Json, batch: int) -> Json:
    place = {"cell": slot.cell.id, "batch": batch, "round": slot.round}
    return place | {key: record[key] for key in KEPT if key in record}

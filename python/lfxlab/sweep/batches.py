"""Which trials a directory still needs, and the order in which they run."""

import random
from collections import Counter
from dataclasses import dataclass

from lfxlab.store import Json
from lfxlab.sweep.cells import CellPlan
from lfxlab.sweep.validity import INVALID


@dataclass(frozen=True)
class Slot:
    """One trial's place in the plan."""

    cell: CellPlan
    batch: int
    round: int
    anchor: bool = False  # a further trial of a baseline, beside a set that would lack it


def extension(cells: list[CellPlan], batches: list[Json], trials: list[Json]) -> Json | None:
    """The batch that brings every cell to its repetitions; None if the earlier ones do."""
    counted = (t for t in trials if not t.get("anchor") and t["status"] != INVALID)
    planned = Counter(trial["cell"] for trial in counted)
    planned.update(slot.cell.id for slot in _open(cells, batches, trials))
    rounds = Counter({cell.id: cell.experiment.repetitions for cell in cells}) - planned
    if not rounds:
        return None

    # New trials are compared with a baseline, and judged by a control, from the same rounds.
    longest: Counter[str] = Counter()
    for cell in cells:
        longest[cell.experiment.name] = max(longest[cell.experiment.name], rounds[cell.id])
    for cell in cells:
        if cell.control:
            rounds[cell.id] = longest[cell.experiment.name]
        rounds[cell.group] = max(rounds[cell.group], rounds[cell.id])

    return {
        "batch": len(batches),
        "first_round": next_round(batches, trials),
        "rounds": dict(+rounds),
        "targets": {cell.experiment.name: cell.experiment.repetitions for cell in cells},
    }


def pending(
    cells: list[CellPlan], batches: list[Json], trials: list[Json], seed: int
) -> list[Slot]:
    """The unfinished trials that the sweep still asks for, in seeded shuffled rounds."""
    return shuffled(_open(cells, batches, trials), seed)


def next_round(batches: list[Json], trials: list[Json]) -> int:
    """The first that no batch has planned, and that `precision` has not added to one."""
    ends = [batch["first_round"] + max(batch["rounds"].values()) for batch in batches]
    return max([*ends, *(trial["round"] + 1 for trial in trials)], default=0)


def shuffled(slots: list[Slot], seed: int) -> list[Slot]:
    """By rounds. In each, the cells of a cluster stay together, and within it those of a group."""

    # Each draws its own place, so that resuming leaves the order as it was.
    def place(slot: Slot) -> list[float]:
        names = (f"cluster {slot.cell.cluster}", f"group {slot.cell.group}", slot.cell.id)
        return [slot.round, *(_draw(seed, slot.round, name) for name in names)]

    return sorted(slots, key=place)


def round_seed(seed: int, number: int) -> int:
    """The seed of a round's workloads, which gives all its cells the same arrivals and tasks."""
    return 1 + int(_draw(seed, number, "workload") * (2**31 - 1))


def _open(cells: list[CellPlan], batches: list[Json], trials: list[Json]) -> list[Slot]:
    finished = {(trial["cell"], trial["round"]) for trial in trials}
    # A cell that sat out some rounds cannot make them up, as nothing would interleave with it.
    current = max((trial["round"] for trial in trials), default=0)
    slots = []
    for batch in batches:
        for cell in cells:
            if cell.id not in batch["rounds"]:
                continue
            # Asking for fewer repetitions than the batch was planned for cuts it short.
            surplus = max(0, batch["targets"][cell.experiment.name] - cell.experiment.repetitions)
            end = batch["first_round"] + batch["rounds"][cell.id] - surplus
            for number in range(max(batch["first_round"], current), end):
                if (cell.id, number) not in finished:
                    slots.append(Slot(cell, batch["batch"], number))
    return slots


def _draw(seed: int, number: int, purpose: str) -> float:
    return random.Random(f"{seed} {number} {purpose}").random()

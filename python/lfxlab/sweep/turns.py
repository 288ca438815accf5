"""Runs the cells of a cluster in sets: alive together, and one at a time. See docs/pairing.md."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from lfxlab.running import process
from lfxlab.store import FAILURES, Json
from lfxlab.sweep import disturbance, headroom, probe, suspension, trial, validity
from lfxlab.sweep.batches import Slot
from lfxlab.sweep.cells import CellPlan
from lfxlab.sweep.headroom import Headroom
from lfxlab.words import listed

# Of the memory and threads that are free, the share that a set may take.
HEADROOM_SHARE = 0.5

OUT_OF_TURN = "its set ran out of turn: something other than the sweep stopped or continued {}"


@dataclass
class _Member:
    slot: Slot
    child: process.Child
    time: str
    alive: bool  # and in step with its turns
    readings: list[bytes] = field(default_factory=list)


def balanced_order(count: int, cycle: int) -> list[int]:
    """A row of a Williams design: over 2 * count cycles, each member has every place equally often,
    and follows every other equally often (Williams, 1949). Every other row mirrors the one before,
    which cancels a steady drift.
    """
    steps = [(place + 1) // 2 * (1 if place % 2 else -1) for place in range(count)]
    row = [(step + cycle // 2) % count for step in steps]
    return row[::-1] if cycle % 2 else row


def _allowance(cell: CellPlan) -> Headroom:
    limits, free = cell.experiment.limits, headroom.read()
    return Headroom(
        min(limits.memory_bytes or sys.maxsize, int(HEADROOM_SHARE * free.memory_bytes)),
        min(limits.threads, int(HEADROOM_SHARE * free.threads)),
    )


class Conductor:
    """Runs one round of one cluster."""

    def __init__(
        self,
        bench: Path,
        command_of: Callable[[CellPlan], list[str]],
        baselines: dict[str, CellPlan],
        slots: list[Slot],
        seed: str,
    ) -> None:
        self._bench = bench
        self._command_of = command_of
        self._baselines = baselines  # by group; only those that can run
        self._waiting = list(slots)
        self._random = random.Random(seed)

    def sets(self) -> Iterator[list[tuple[Slot, Json]]]:
        """Each set's records, once it has ended. A set with an invalid trial runs once more."""
        repeating = None
        while self._waiting:
            waiting = list(self._waiting)
            records = self._run_set()
            invalid = [each["reason"] for _, each in records if each["status"] == validity.INVALID]
            if repeating:
                records = [(s, {**each, "repeated_because": repeating}) for s, each in records]
                repeating = None
            elif invalid:
                repeating = invalid[0]
                validity.announce_repeat(repeating)
                # A crash or a lost task stands, or running again would hide it.
                records = [(slot, each) for slot, each in records if each["status"] in FAILURES]
                ended = [slot for slot, _ in records]
                self._waiting = [slot for slot in waiting if slot not in ended]
            if records:
                yield records

    def _run_set(self) -> list[tuple[Slot, Json]]:
        watch = suspension.Watch()
        first = self._waiting[0].cell
        before = disturbance.read()
        with ExitStack() as stack:
            prober = stack.enter_context(probe.probing(self._bench, first.cpus_in_use))
            members = self._gather(stack)
            self._random.shuffle(members)
            for cycle in range(first.slices):
                for index in balanced_order(len(members), cycle):
                    if (member := members[index]).alive:
                        member.readings.append(prober.read())
                        member.alive = member.child.take_turn()
            for member in members:
                if member.alive and member.child.take_turn():
                    member.alive = False
                    while member.child.take_turn():
                        pass
            outcomes = [member.child.finish() for member in members]
            cpu_s = prober.finish() + sum(outcome.cpu_s for outcome in outcomes)
        load = disturbance.between(before, disturbance.read(), set(first.cpus_in_use), cpu_s)

        records, strays = [], []
        all_turns_s = sum(member.child.own_s for member in members)
        for member, outcome in zip(members, outcomes):
            record = trial.record_of(member.slot.cell, member.time, outcome)
            if record["status"] in ("ok", validity.INVALID) and not member.alive:
                strays.append(member.slot.cell.executor.name)
            record.update(disturbance.shared(load, member.child.own_s / all_turns_s))
            records.append((member.slot, {**record, "probe": prober.stored(member.readings)}))
        for _, record in records:
            validity.suspended(record, watch.cause())
            # Any slice may hold the suspension, or another's turn.
            validity.void(record, OUT_OF_TURN.format(listed(strays)) if strays else None)
            validity.void(record, probe.nonsense(record["probe"]))
        return records

    def _gather(self, stack: ExitStack) -> list[_Member]:
        """Starts and warms up cells while they fit, and then any baseline that they still lack."""
        allowance = _allowance(self._waiting[0].cell)
        members: list[_Member] = []
        sizes: list[Headroom] = []

        def start(slot: Slot) -> None:
            if slot in self._waiting:
                self._waiting.remove(slot)
            time, command = trial.now(), self._command_of(slot.cell)
            child = stack.enter_context(process.started(command, trial.timeout_s(slot.cell)))
            members.append(_Member(slot, child, time, child.take_turn(first=True)))
            sizes.append(headroom.used_by(child.process.pid))

        def fits(slot: Slot) -> bool:
            """A process that has not started yet is taken to be as large as the largest."""
            slots = [*(member.slot for member in members), slot]
            count = len(slots) + len(self._lacking(slots))
            return count <= 2 or (
                count <= slot.cell.experiment.limits.processes
                and all(
                    sum(used) + (count - len(members)) * max(used) <= limit
                    for used, limit in zip(zip(*sizes), allowance)
                )
            )

        while self._waiting and fits(self._waiting[0]):
            start(self._waiting[0])
        for slot in self._lacking([member.slot for member in members]):
            start(slot)
        return members

    def _lacking(self, slots: list[Slot]) -> list[Slot]:
        """The baselines that these need beside them. One that has already run is an anchor."""
        present = {slot.cell.id for slot in slots}
        groups = dict.fromkeys(slot.cell.group for slot in slots)
        due = {slot.cell.id: slot for slot in self._waiting}
        return [
            due.get(group) or replace(slots[0], cell=self._baselines[group], anchor=True)
            for group in groups
            if group in self._baselines and group not in present
        ]

"""Runs lfx-simulate, and finishes its records.

A finished record is lfx-bench's, with the executor as the user typed it, and these besides:

    "simulated": {"machine": Machine.describe(), "model": 1, "effort": 1.0,
                  "warmup_s", "window_s": simulated seconds, absent or null if nothing ran,
                  "error", "validated": as accuracy.of_workload() gives them}
    "explanation": as explanation.py describes it; only if the status is ok and an item was done
    "metrics": also those of metrics.py, each null with a reason if there is no explanation

Its status is ok, unsupported, invalid or failed, or as in a sweep `crashed` or `timeout` if the
engine itself died or never ended. It holds no mark, and no path of the cache.
"""

import json
import math
import resource
import signal
import threading
from contextlib import suppress
from pathlib import Path

from lfxlab import files
from lfxlab.errors import EXIT_USAGE, UsageError, starting
from lfxlab.running import process
from lfxlab.running.process import Child, Outcome
from lfxlab.simulate import accuracy, explanation, metrics
from lfxlab.simulate.machines import Machine
from lfxlab.simulate.plugins import Plugins
from lfxlab.store import Json
from lfxlab.sweep.machine import usable_cpus
from lfxlab.tools import Tools
from lfxlab.vm.marks import Marks, Module, without_marks

# The engine ends a livelock itself, the same way on any host, and should do so before this. The
# limit is for a loop that it cannot see. CPU time does not pass while other trials have the CPU.
CPU_LIMIT_BASE_S = 120
CPU_LIMIT_S_PER_EFFORT = 60
_NEARLY = 0.9  # the kernel enforces the limit by ticks, and reports the time exactly
# The engine's explanation has a row for every instruction that ever stalled.
MAX_RECORD_BYTES = 64 * 2**20
# Each trial holds up to seven of this process's file descriptors, of which it often has 1,024.
MAX_JOBS = 128


def usual_jobs() -> int:
    """How many trials to run at once."""
    return min(usable_cpus(), MAX_JOBS)


class Simulator:
    def __init__(
        self, tools: Tools, machine: Machine, effort: float = 1.0, timeout_s: float | None = None
    ) -> None:
        """`timeout_s` is the CPU time after which a trial counts as endless."""
        self._plugins = Plugins(tools)
        self.machine = machine
        self.effort = effort
        self.timeout_s = timeout_s or CPU_LIMIT_BASE_S + CPU_LIMIT_S_PER_EFFORT * effort
        self._described = machine.describe()
        self._errors = accuracy.errors()
        file = files.in_memory("machine", json.dumps(machine.for_engine()).encode())
        engine = str(self._plugins.target.engine)
        self._command = [engine, "--machine", str(file), "--effort", repr(effort)]
        self._modules: dict[str, Module] = {}  # each remembers the lines that it has looked up
        self._naming = threading.Lock()
        self._children: set[Child] = set()
        self._stopped = False
        self._starting = threading.Lock()  # guards those two

    def plugin(self, name_or_path: str, flags: list[str], folder: Path) -> str:
        """What to give `run` for this executor or workload. Paths start from `folder`.

        Code that cannot be simulated is no error here: its records will be `unsupported`.
        """
        return self._plugins.prepare(name_or_path, flags, folder)

    def run(self, arguments: list[str]) -> Json:
        """One trial, from lfx-bench's flags; or with --dry-run, none. Safe from several threads.

        Raises UsageError if the engine refuses the flags.
        """
        outcome = self._outcome(arguments)
        if outcome.status == EXIT_USAGE and not outcome.answer:
            message = (outcome.printed or outcome.ending()).removeprefix("lfx-simulate: ")
            raise UsageError(self._plugins.as_typed(without_marks(message)))
        record = _parsed(outcome) or self._record_of_death(arguments, outcome)
        self._plugins.restore(record, arguments)
        record["simulated"] = {
            "effort": self.effort,
            **record.get("simulated", {}),
            "machine": self._described,
            **accuracy.of_workload(self._errors, record["workload"]),
        }
        self._explain(record, accuracy.ITEMS.get(record["workload"], "task"))
        return record

    def stop(self) -> None:
        """Ends the trials of all threads. Their `run`, and any later, raises KeyboardInterrupt."""
        with self._starting:
            self._stopped = True
            for child in self._children:
                child.abort()

    def _outcome(self, arguments: list[str]) -> Outcome:
        command = [*self._command, *arguments]
        with (
            starting(command[0]),
            process.started(command, math.inf, answer_bytes=MAX_RECORD_BYTES) as child,
        ):
            _limit(child.process.pid, math.ceil(self.timeout_s))
            try:
                with self._starting:
                    self._children.add(child)
                    if self._stopped:
                        child.abort()
                outcome = child.finish()
            finally:
                with self._starting:
                    self._children.discard(child)
        if self._stopped:
            raise KeyboardInterrupt
        return outcome

    def _record_of_death(self, arguments: list[str], outcome: Outcome) -> Json:
        """A dry run still knows what the cell was, unless loading it is what kills the engine."""
        cell = "--dry-run" not in arguments and _parsed(self._outcome([*arguments, "--dry-run"]))
        record = cell or {"params": {}, "options": {}}
        record.pop("expected_s", None)
        record.update(status="crashed", reason=f"the simulator died: {outcome.ending()}")
        # It may be the process of the engine's pilot trial that met the limit.
        if outcome.status == -signal.SIGXCPU or outcome.cpu_s >= _NEARLY * self.timeout_s:
            record["status"] = "timeout"
            record["reason"] = (
                f"the simulation had not ended after {math.ceil(self.timeout_s)} s of CPU time. "
                "A thread may be in a loop that it never leaves, which `lfx explore` can find; "
                "if it is only slow, a sweep's `timeout` sets this limit"
            )
        return {**record, "metrics": {}, "null_reasons": {}, "histogram": None}

    def _explain(self, record: Json, item: str) -> None:
        raw = record.pop("explanation", None) or {}
        paths: list[str] = raw["modules"] if raw else record.pop("modules", [])
        reason = record.get("reason") or ""
        with self._naming:
            for path in paths:
                self._modules.setdefault(path, Module(path, self._plugins.is_users(path)))
            modules = [self._modules[path] for path in paths]
            marks = Marks(modules, json.dumps([raw, reason]), portable=True)
            if reason:
                record["reason"] = self._plugins.as_typed(marks.resolved(reason, {}))
            if record["status"] == "ok" and raw.get("items"):
                record["explanation"] = explanation.finished(raw, marks, item)
        if "metrics" not in record:  # a dry run
            return
        per_item = record.get("explanation", {}).get("per_item", {})
        absence = f"no {item} was done" if record["status"] == "ok" else "the trial has no figures"
        for name, count in metrics.COUNTS.items():
            record["metrics"][name] = per_item.get(count)
            if count not in per_item:
                record["null_reasons"][name] = absence


def _limit(pid: int, cpu_s: int) -> None:
    """The kernel then ends it with SIGXCPU, and writes no core file."""
    with suppress(ProcessLookupError):
        for kind, most in ((resource.RLIMIT_CPU, cpu_s), (resource.RLIMIT_CORE, 0)):
            _, hard = resource.prlimit(pid, kind)
            unlimited = hard == resource.RLIM_INFINITY
            resource.prlimit(pid, kind, (most if unlimited else min(most, hard), hard))


def _parsed(outcome: Outcome) -> Json | None:
    """The engine's own record, if its end bears that out."""
    record = outcome.answered("status")
    return None if record and outcome.status and record["status"] == "ok" else record

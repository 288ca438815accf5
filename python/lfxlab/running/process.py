"""Runs processes under a watchdog, so that nothing they start outlives them or this command."""

import json
import math
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from lfxlab.running import stopping
from lfxlab.running.capture import Capture, cause_first

# Leads the trial's process group and kills it when its input closes, which the kernel sees to
# however the sweep ends, kill -9 included.
GUARD = ["/bin/sh", "-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0"]

# Of all that a child prints, what is kept for the reason of a crash.
PRINTED_TAIL_BYTES = 2000
# A record with 2,048 threads, 2,000 slices and a full histogram is well under this.
MAX_ANSWER_BYTES = 4 * 2**20

# The watchdog counts a timeout in so many steps. A frozen container gets no signal, but however
# long it stands still, that takes only one of them.
TIMEOUT_STEPS = 8

# A scheduler or a shutdown sends these to every process of a job, in no particular order.
STOP_SIGNALS = (*stopping.REQUESTS, signal.SIGKILL)
STOP_GRACE_S = 1.0


@dataclass(frozen=True)
class Outcome:
    status: int  # the exit status, or minus the signal
    timed_out_s: float | None
    stopped: bool  # by something other than the sweep
    answer: bytes | None  # None if it was too long
    printed: str  # its end, with the likely cause of a death first
    printed_bytes: int
    cpu_s: float
    answer_limit: int = MAX_ANSWER_BYTES

    def answered(self, *keys: str) -> dict[str, Any] | None:
        """Its answer, if that is a JSON object with these keys."""
        try:
            found = json.loads(self.answer or b"")
        except ValueError:
            return None
        return found if isinstance(found, dict) and found.keys() >= set(keys) else None

    def ending(self, detail: str = "") -> str:
        """What became of a process that did not do as asked, and its last words."""
        if self.timed_out_s:
            how = f"still running after {self.timed_out_s:.3g} s"
        elif self.status < 0:
            how = f"signal {-self.status}, {signal.strsignal(-self.status)}"
        elif self.answer is None:
            how = f"it wrote over {self.answer_limit / 2**20:g} MiB of results"
        else:
            how = f"exit status {self.status}{detail}"
        return f"{how}: {self.printed}" if self.printed else how


class Child:
    """An lfx-bench process. Only the time for which the sweep waits on it counts as its own."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        group: int,
        captures: tuple[Capture, Capture],
        timeout_s: float,
    ) -> None:
        self.process = process
        self.own_s = 0.0
        self._group = group
        self._answer, self._printed = captures
        self._timeout_s = self._left_s = timeout_s
        self._timed_out = self._aborted = False
        self._cpu_s = 0.0

    def renew_timeout(self) -> None:
        self._left_s = self._timeout_s

    @contextmanager
    def watched(self, awaited: int = 0) -> Iterator[None]:
        """It is not to blame for the time that the sweep itself was suspended, as by Ctrl-Z."""
        if math.isinf(self._timeout_s):  # with no alarm to set, any thread may wait for it
            yield
            return
        step_s = self._timeout_s / TIMEOUT_STEPS
        started = stepped = time.monotonic()

        def count() -> None:
            nonlocal stepped
            earlier, stepped = stepped, time.monotonic()
            self._left_s -= min(stepped - earlier, step_s)

        def step(*_: object) -> None:
            count()
            if self._left_s <= 0 and not self._event(awaited | os.WNOHANG):
                self._kill()

        signal.signal(signal.SIGALRM, step)
        signal.setitimer(signal.ITIMER_REAL, step_s, step_s)
        try:
            stopping.raise_if_dropped()
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            count()
            self.own_s += stepped - started

    def abort(self) -> None:
        """From any thread, for as long as the `started` that gave it lasts."""
        self._aborted = True
        os.killpg(self._group, signal.SIGKILL)

    def _kill(self) -> None:
        self._timed_out = True
        os.kill(self.process.pid, signal.SIGKILL)

    def _event(self, awaited: int = 0) -> os.waitid_result | None:
        # Sleeps rather than polls, which would disturb the trial. WNOWAIT keeps the process id
        # ours for as long as the watchdog may use it.
        return os.waitid(os.P_PID, self.process.pid, awaited | os.WEXITED | os.WNOWAIT)

    def take_turn(self, first: bool = False) -> bool:
        """Lets it run until it stops itself, with all its threads. False if it ended instead."""
        with self.watched(os.WSTOPPED):
            if self._left_s <= 0:
                self._kill()
            elif not first:
                os.kill(self.process.pid, signal.SIGCONT)
            event = self._event(os.WSTOPPED)
        return event is not None and event.si_code == os.CLD_STOPPED

    def finish(self) -> Outcome:
        """Waits for its end, and collects what it wrote."""
        stopped = False
        with self.watched():
            while (event := self._event(os.WSTOPPED)) and event.si_code == os.CLD_STOPPED:
                stopped = True
                os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOHANG)  # seen now
        self.reap()
        status = self.process.returncode
        timed_out = self._timed_out and status == -signal.SIGKILL
        if -status in STOP_SIGNALS and not (timed_out or self._aborted):
            time.sleep(STOP_GRACE_S)  # if the sweep is being stopped too, this was no crash
        os.killpg(self._group, signal.SIGKILL)  # what it started would hold its pipes open
        answer, printed = self._answer.kept(), self._printed.kept()
        return Outcome(
            status,
            self._timeout_s if timed_out else None,
            stopped,
            answer if self._answer.total <= self._answer.limit else None,
            cause_first(printed.decode(errors="backslashreplace").strip()),
            self._printed.total,
            self._cpu_s,
            self._answer.limit,
        )

    def reap(self) -> None:
        if self.process.returncode is None:
            os.kill(self.process.pid, signal.SIGKILL)
            self._event()
            with stopping.postponed():  # or a second call would kill an id that is no longer ours
                _, status, usage = os.wait4(self.process.pid, 0)
                self.process.returncode = os.waitstatus_to_exitcode(status)
            self._cpu_s = usage.ru_utime + usage.ru_stime


@contextmanager
def started(
    command: list[str],
    timeout_s: float,
    piped: bool = False,
    recorded: bool = True,
    answer_bytes: int = MAX_ANSWER_BYTES,
) -> Iterator[Child]:
    """Its answer is what it writes for --record, or if it is not `recorded`, its output."""
    answer, printed = Capture(answer_bytes), Capture(PRINTED_TAIL_BYTES)
    descriptor = answer.sink.fileno()
    record = ["--no-table", "--record", f"/proc/self/fd/{descriptor}"] if recorded else []
    with ExitStack() as stack:
        with answer.sink, printed.sink:
            group = stack.enter_context(process_group())
            process = subprocess.Popen(
                [*command, *record],
                stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                stdout=subprocess.PIPE if piped else subprocess.DEVNULL if record else descriptor,
                stderr=printed.sink,
                pass_fds=[descriptor] if recorded else [],
                process_group=group,
                # Google Benchmark's settings are for `lfx bench`, and mean nothing to a sweep.
                env={k: v for k, v in os.environ.items() if not k.startswith("BENCHMARK_")},
            )
            child = Child(stack.enter_context(process), group, (answer, printed), timeout_s)
            stack.callback(child.reap)
        yield child


def run_bench(
    command: list[str],
    timeout_s: float,
    recorded: bool = True,
    answer_bytes: int = MAX_ANSWER_BYTES,
) -> Outcome:
    with started(command, timeout_s, recorded=recorded, answer_bytes=answer_bytes) as child:
        return child.finish()


@contextmanager
def process_group() -> Iterator[int]:
    guard = subprocess.Popen(GUARD, stdin=subprocess.PIPE, process_group=0)
    try:
        yield guard.pid
    finally:
        os.killpg(guard.pid, signal.SIGKILL)
        guard.communicate()

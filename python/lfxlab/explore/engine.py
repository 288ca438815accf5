"""Runs lfx-explore under a watchdog."""

import json
from dataclasses import dataclass, field

from lfxlab.errors import EXIT_USAGE, UsageError, starting
from lfxlab.explore.refusal import EngineFailure, NoSuchCase
from lfxlab.running.process import run_bench
from lfxlab.store import Json
from lfxlab.tools import Explorer

PHASES = ("order", "progress", "pool")
DEFAULT_SECONDS = 25.0

# The engine looks at the clock only between executions, and shrinks a failure after its time is
# up. These leave room for both on a crowded machine; --timeout replaces them.
GRACE_S = 60.0
SLOWEST_EXECUTION_S = 0.05
# A trace has at most 60,000 events, of a few hundred bytes each.
MAX_REPORT_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Request:
    queue: str  # as typed
    flags: list[str] = field(default_factory=list)  # the compiler's
    options: list[str] = field(default_factory=list)
    phases: list[str] = field(default_factory=list)
    case: str = ""
    seed: int = 1
    seconds: float = DEFAULT_SECONDS
    executions: int | None = None
    token: str | None = None
    timeout: float | None = None

    @property
    def watchdog_s(self) -> float:
        if self.timeout or self.token is not None:
            return self.timeout or GRACE_S
        if self.executions:
            return GRACE_S + min(self.executions * SLOWEST_EXECUTION_S, 1e7)
        return GRACE_S + 2 * self.seconds


def run(explorer: Explorer, queue: str, request: Request) -> Json:
    """`queue` is a built-in's name or an instrumented object's path. The report has marks."""
    settings = {
        "options": ",".join(request.options),
        "phase": ",".join(request.phases),
        "case": request.case,
        "seed": request.seed,
        "seconds": request.seconds,
        "executions": request.executions,
        "replay": request.token,
    }
    words = [f"--{name}={value}" for name, value in settings.items() if value is not None]
    command = [str(explorer.engine), *words, "--", queue]
    with starting(explorer.engine):
        done = run_bench(command, request.watchdog_s, False, MAX_REPORT_BYTES)
    if done.timed_out_s:
        raise EngineFailure(
            f"the engine hung, and was ended ({done.ending()}). The queue may loop or wait where "
            "it takes no step; if the machine is only slow, raise --timeout"
        )
    if done.status == EXIT_USAGE and not done.answer and done.printed:
        if done.printed.startswith("no case has"):
            raise NoSuchCase(f"--case takes part of the name of a case, not {request.case!r}")
        raise UsageError(done.printed)
    try:
        report: Json = json.loads(done.answer or b"")
    except ValueError:
        raise EngineFailure(f"the engine died with no report ({done.ending()})") from None
    return report

"""Reads the machine's state, in a process of its own that knows no executor."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lfxlab.errors import UsageError
from lfxlab.running import process
from lfxlab.store import Json

# Each further CPU lengthens a reading, and every slice stores one.
MAX_CPUS = 8
TIMEOUT_S = 600  # for each reading
MAX_READING_BYTES = 4096


class Probe:
    def __init__(self, child: process.Child, cpus: list[int]) -> None:
        self._child = child
        self._cpus = cpus

    def read(self) -> bytes:
        """One reading, left unparsed so that the next slice follows at once."""
        requests, answers = self._child.process.stdin, self._child.process.stdout
        assert requests and answers
        self._child.renew_timeout()
        with self._child.watched(), suppress(BrokenPipeError):
            os.write(requests.fileno(), b"\n")
            if answer := answers.readline(MAX_READING_BYTES):
                return answer
        cause = self._child.finish().ending()
        raise UsageError(f"cannot probe the machine: {cause}. Finished trials are kept")

    def stored(self, readings: list[bytes]) -> Json:
        """A trial's `probe`."""
        parsed = [json.loads(reading) for reading in readings]
        columns = {key: [each[key] for each in parsed] for key in ("line_ns", "step_ns")}
        return {"cpus": self._cpus, **columns}

    def finish(self) -> float:
        """Ends it, and returns the CPU time that it took."""
        assert self._child.process.stdin
        self._child.process.stdin.close()
        return self._child.finish().cpu_s


def nonsense(stored: Json) -> str | None:
    """Why a trial's readings cannot be true. Each spans microseconds, so none is 0."""
    times = [*stored["line_ns"], *(step for steps in stored["step_ns"] for step in steps)]
    if all(time is None or 0 < time < math.inf for time in times):
        return None
    return "the probe's clock stood still or went backwards"


def sample(cpus: Iterable[int]) -> list[int]:
    """The CPUs to probe: all, or some that are spread evenly from the first to the last."""
    ordered = sorted(cpus)
    if len(ordered) <= MAX_CPUS:
        return ordered
    return [ordered[step * (len(ordered) - 1) // (MAX_CPUS - 1)] for step in range(MAX_CPUS)]


@contextmanager
def probing(bench: Path, cpus: Iterable[int]) -> Iterator[Probe]:
    chosen = sample(cpus)
    command = [str(bench), "--probe-machine", ",".join(map(str, chosen))]
    with process.started(command, TIMEOUT_S, piped=True) as child:
        probe = Probe(child, chosen)
        probe.read()  # waits for its start, and warms its code
        yield probe

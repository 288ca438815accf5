"""Notices that the sweep itself stood still. lfx-bench does the same for a trial."""

import signal
import time

# The two clocks are the same but for suspensions; this allows for their rounding.
ROUNDING_NS = 1_000_000

_continued = 0


def _count(*_: object) -> None:
    global _continued
    _continued += 1


class Watch:
    def __init__(self) -> None:
        signal.signal(signal.SIGCONT, _count)
        self._continued = _continued
        # The order of the clocks makes this an upper bound, and the later one a lower bound.
        awake_ns = time.monotonic_ns()
        self._asleep_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME) - awake_ns

    def cause(self) -> str | None:
        """Why what was measured since the watch began is not valid."""
        asleep_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME) - time.monotonic_ns()
        if asleep_ns > self._asleep_ns + ROUNDING_NS:
            return "the machine was suspended during the trial"
        if _continued != self._continued:
            return "the sweep was suspended during the trial"
        return None

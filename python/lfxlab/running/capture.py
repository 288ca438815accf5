"""Keeps a bounded part of what a child writes, however much that is, and none of it on disk."""

import os
import re
import signal
import threading

PIPE_BYTES = 2**16
# After the child's group has been killed, only a daemon that left it can still hold the pipe.
STRAGGLER_S = 1.0

# How lfx-bench and `assert`, a sanitizer, C++ and the JVM begin the line that says what happened.
CAUSE = re.compile(r"(lfx-bench: |SUMMARY: |what\(\): |(?<=^#  )SIG[A-Z]+ ).*", re.MULTILINE)


class Capture:
    """The last `limit` bytes that went into a pipe. Its thread sleeps while the child is quiet."""

    def __init__(self, limit: int) -> None:
        self.total = 0
        self.limit = limit
        self._kept = bytearray()
        source, descriptor = os.pipe()
        self.sink = open(descriptor, "wb")  # close it once the child has it
        self._thread = threading.Thread(target=self._drain, args=[source], daemon=True)
        # A signal that this thread took would not end the main thread's wait.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self._thread.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _drain(self, source: int) -> None:
        while data := os.read(source, PIPE_BYTES):
            self.total += len(data)
            self._kept += data
            del self._kept[: -self.limit]
        os.close(source)

    def kept(self) -> bytes:
        self._thread.join(STRAGGLER_S)
        return bytes(self._kept)


def cause_first(printed: str) -> str:
    """A dying process's output, led by the line that most likely says why: by default its last."""
    if not (found := CAUSE.search(printed) or re.search(r".+\Z", printed)):
        return ""
    rest = printed.replace(found[0], "", 1).strip()
    return f"{found[0].strip()}\nIt also printed:\n{rest}" if rest else found[0]

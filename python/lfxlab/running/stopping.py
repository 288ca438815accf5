"""Turns a request to stop into a KeyboardInterrupt, at whatever moment it comes."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from select import PIPE_BUF

REQUESTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_dropped = False


def listen() -> None:
    for request in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(request) != signal.SIG_IGN:  # nohup's choice stands
            signal.signal(request, signal.default_int_handler)
    sys.unraisablehook = _remember


def _remember(event: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised in a finalizer, such as Popen's."""
    global _dropped
    if event.exc_type is KeyboardInterrupt:
        _dropped = True
    else:
        sys.__unraisablehook__(event)


def raise_if_dropped() -> None:
    if _dropped:
        raise KeyboardInterrupt


@contextmanager
def postponed() -> Iterator[list[int]]:
    """For steps that must not be parted. Gives the requests so far, which interrupt at its end.

    A signal mask would not do: whichever thread takes a signal, Python interrupts the main one.
    """
    came: list[int] = []
    heeded = [each for each in REQUESTS if signal.getsignal(each) is signal.default_int_handler]
    if threading.current_thread() is not threading.main_thread():
        heeded = []
    try:
        for request in heeded:
            signal.signal(request, lambda number, _: came.append(number))
        yield came
    finally:
        for request in heeded:
            signal.signal(request, signal.default_int_handler)
        if came:
            raise KeyboardInterrupt


class Wakeup:
    """A sleep of the main thread that no signal can slip past.

    A wait for a lock goes on, and the handler does not run, if the signal came just before it or
    went to another thread. The kernel prefers the main thread, but a thread that unblocks signals,
    as it does on starting a process, takes one that is still pending.
    """

    def __init__(self) -> None:
        self._source, self._sink = os.pipe()
        os.set_blocking(self._sink, False)
        signal.set_wakeup_fd(self._sink, warn_on_full_buffer=False)

    def wake(self) -> None:
        with suppress(BlockingIOError):  # a full pipe wakes it too
            os.write(self._sink, b"\0")

    def sleep(self) -> None:
        """Until there has been a signal or a `wake` since the last sleep."""
        os.read(self._source, PIPE_BUF)


@cache
def wakeup() -> Wakeup:
    """A process can have only one."""
    return Wakeup()

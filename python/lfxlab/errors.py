"""Exit statuses, and the error that a user can put right."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from lfxlab import typos
from lfxlab.files import WriteError
from lfxlab.words import escaped

EXIT_OK = 0
EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_REGRESSION = 3
EXIT_INTERRUPTED = 130
EXIT_READER_LEFT = 141  # as after SIGPIPE


class UsageError(Exception):
    """Bad usage or input. The command prints the message and exits with EXIT_USAGE."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = sorted(set(known))
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    if nearest:
        advice = f"did you mean {nearest[0]!r}?"
    elif names:
        advice = "choose from " + ", ".join(names)
    else:
        advice = "there are none to choose from"
    return UsageError(f"unknown {kind} {name!r}{typos.remark(name)}; {advice}")


def explained(error: OSError) -> str:
    """One line with the file and the cause."""
    cause = error.strerror or str(error)
    if error.filename is None:
        return cause
    verb = "cannot write to " if isinstance(error, WriteError) else ""
    return f"{verb}{escaped(str(error.filename))}: {cause}"


@contextmanager
def starting(program: object) -> Iterator[None]:
    """Names the program that the system would not run."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot run {escaped(str(program))}: {error.strerror}") from error


@contextmanager
def located(place: str) -> Iterator[None]:
    """Says where in the input an error lies."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from error

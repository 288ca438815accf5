"""Standard output and error that neither stop the work when they fail, nor fail unnoticed."""

import codecs
import io
import os
import select
import sys
from typing import Any, TextIO

from lfxlab.files import WriteError

# Where the locale lacks them, "3 µs" must not become "3 ?s".
_PLAIN = {"µ": "u", "×": "x", "±": "+/-", "–": "-"}
_SPELL = "lfx-spell"


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    char = error.object[error.start]
    return _PLAIN.get(char, ascii(char)[1:-1]), error.start + 1


class Stream(io.FileIO):
    """Keeps its first error, and drops what follows. A sweep is worth more than its log."""

    def __init__(self, descriptor: int, title: str) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._title = title
        self.failure: WriteError | None = None

    def write(self, data: Any) -> int:
        while not self.failure:
            try:
                written: int | None = super().write(data)
                if written is not None:
                    return written
                select.select([], [self], [])  # a parent left the pipe non-blocking
            except OSError as error:
                self.failure = WriteError(error.errno, error.strerror, self._title)
        return len(data)


def say(message: str) -> None:
    """A line about the work in hand. Standard output is kept for its results."""
    print(message, file=sys.stderr)


def _text(stream: Stream, before: TextIO | None) -> TextIO:
    encoding = before.encoding if before else "utf-8"
    return io.TextIOWrapper(io.BufferedWriter(stream), encoding, _SPELL, line_buffering=True)


def guard() -> list[Stream]:
    """Takes over sys.stdout and sys.stderr. The caller looks for their failures at its end."""
    # The next file to be opened would take a closed stream's number, and get its text. Writing to
    # a closed stdout still fails; closing stderr is a way to silence it.
    for number, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            os.open(os.devnull, os.O_WRONLY if number == 2 else os.O_RDONLY)
    codecs.register_error(_SPELL, _spell)
    output, errors = Stream(1, "standard output"), Stream(2, "standard error")
    sys.stdout, sys.stderr = _text(output, sys.stdout), _text(errors, sys.stderr)
    return [output, errors]

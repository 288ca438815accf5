"""Terminal output in which users' names stay plain text."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lfxlab.words import printable

# Wide enough that no row wraps in a file or a pipe, where rows are read by grep.
UNWRAPPED_WIDTH = 1000


def console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else UNWRAPPED_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(screen: Console, text: str, style: str = "") -> None:
    screen.print(Text(printable(text), style), soft_wrap=True)


def table(*columns: str) -> Table:
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in columns:
        result.add_column(column, overflow="fold")
    return result

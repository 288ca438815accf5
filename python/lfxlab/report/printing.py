"""Prints a report's table on the terminal."""

from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.console import Console

from lfxlab.report.tables import Table
from lfxlab.terminal import say

GAP = 2
_TONES = {"better": "green", "worse": "red"}


def _widths(table: Table) -> list[int]:
    columns = zip(table.columns, *(row.fields for row in table.rows))
    return [max(map(cell_len, column)) + GAP for column in columns]


def show(screen: Console, table: Table) -> None:
    """A row too wide for the screen folds between its fields, so that no number is cut."""
    if sum(_widths(table)) - GAP > screen.width:
        table = table.without("CPU")
    widths = _widths(table)

    def print_row(fields: list[str], style: str) -> None:
        line = ""
        for field, width in zip(fields, widths):
            if line.strip() and cell_len(line) + width - GAP > screen.width:
                say(screen, line.rstrip(), style)
                line = " " * 2 * GAP
            line += set_cell_size(field, width)
        if line.strip():
            say(screen, line.rstrip(), style)

    screen.print()
    say(screen, table.title, "bold")
    if table.label:
        say(screen, table.label, "yellow")
    print_row(table.columns, "dim")
    for section, rows in groupby(table.rows, lambda row: row.section):
        if section:
            say(screen, f"{section}:", "italic")
        for row in rows:
            print_row(row.fields, _TONES.get(row.tone, ""))

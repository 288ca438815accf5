"""Reads the latency between each pair of CPUs, from a triangle or a full matrix."""

import csv
import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

from lfxlab.errors import UsageError, located
from lfxlab.sweep import values
from lfxlab.words import plural

MAX_CPUS = 1024  # the engine's limit
# Outside these, the unit is probably not the nanosecond.
LEAST_NS, MOST_NS = 1, 100_000
# The two directions of a pair are averaged. Further apart than this factor, one is a mistake.
MOST_ASYMMETRY = 1.5
DECIMALS = 2

Matrix = tuple[tuple[float, ...], ...]  # symmetric, with 0 on the diagonal
# Where a row was written, and its cells, of which an empty one is None.
_Row = tuple[str, list[Any]]


def latency(key: str, value: Any) -> float:
    return round(values.number(key, value, LEAST_NS, MOST_NS), DECIMALS)


def from_arrays(rows: list[Any]) -> Matrix:
    if not rows:
        raise UsageError("it has no rows")
    for cpu, row in enumerate(rows[: MAX_CPUS + 1]):
        if not isinstance(row, list):
            raise values.wrong(f"row {cpu + 1}", "a list of numbers", row)
    return _matrix([(f"row {cpu + 1}", row) for cpu, row in enumerate(rows) if row != []])


def from_csv(text: str) -> Matrix:
    """As core-to-core-latency --csv writes it, or as a spreadsheet saves that."""
    lines = text.splitlines()
    if len(lines) > 4 * MAX_CPUS or max(map(len, lines), default=0) > 32 * MAX_CPUS:
        raise _too_many()
    lines = ["" if re.match(r"\s*#\s", line) else line for line in lines]
    last = next((line for line in reversed(lines) if re.search(r"\d", line)), "")
    delimiter = next((each for each in ";\t" if each in last.strip(" ")), ",")
    if delimiter not in last and re.search(r"\d +\d", last):  # as numpy.savetxt writes it
        delimiter = " "
    table = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(f"line {table.line_num}", cells) for cells in table if "".join(cells).strip()]
    except csv.Error as error:
        raise UsageError(f"line {table.line_num}: {error}") from error
    rows = list(dropwhile(lambda row: _is_title(row[1], delimiter), rows))
    if rows and _is_header(rows[0][1]):
        rows = rows[1:]
    elif rows and _is_header(rows[0][1][1:]):  # after a corner, so the rows are headed too
        rows = [(place, cells[1:]) for place, cells in rows[1:] if "".join(cells[1:]).strip()]
    if not rows:
        raise UsageError("it has no latencies")
    _check_size(rows)
    rows = _mirrored([(place, [_cell(c, delimiter) for c in cells]) for place, cells in rows])
    matrix = _matrix(rows)
    # A triangle that lost its last row looks like one with a separator after each row, but it
    # has an odd number of CPUs.
    is_triangle = len(rows) < len(matrix)
    if is_triangle and (columns := len(rows[-1][1])) > len(matrix) + (len(matrix) % 2 == 0):
        raise UsageError(
            f"it has {columns} columns but rows for only {plural(len(matrix), 'CPU')}; "
            "is its end missing? If not, delete the empty columns"
        )
    return matrix


def _is_title(cells: list[str], delimiter: str) -> bool:
    """Words in the first cell alone, such as a spreadsheet's `sep=;`."""
    return isinstance(_cell(cells[0], delimiter), str) and not "".join(cells[1:]).strip()


def _is_header(cells: list[str]) -> bool:
    """Whether they are the CPUs' numbers, from 0 or from 1."""
    numbers = [re.sub(r"^[A-Za-z_ ]+", "", cell).strip() for cell in cells]
    counted = [str(cpu) for cpu in range(len(cells) + 1)]
    return len(cells) > 1 and numbers in (counted[:-1], counted[1:])


def _mirrored(rows: list[_Row]) -> list[_Row]:
    """An upper triangle as a full matrix; any other as it is. Its last row may have been blank."""
    cpus = len(rows[0][1])
    if not any(rows[0][1][1:]) or any(any(row[: n + 1]) for n, (_, row) in enumerate(rows)):
        return rows
    if len(rows) not in (cpus - 1, cpus) or any(len(row) != cpus for _, row in rows):
        return rows
    rows = [*rows, ("", [None] * cpus)][:cpus]
    return [
        (place, [above[cpu] for _, above in rows[:cpu]] + row[cpu:])
        for cpu, (place, row) in enumerate(rows)
    ]


def _cell(text: str, delimiter: str) -> float | str | None:
    text = text.strip()
    if text.lower() in ("", "nan", "-"):
        return None
    try:
        # Where a comma does not part the cells, it is a decimal comma.
        return float(text if delimiter == "," else text.replace(",", "."))
    except ValueError:
        return text


def _too_many() -> UsageError:
    return UsageError(f"it is larger than a matrix of {MAX_CPUS} CPUs, the most that lfx simulates")


def _check_size(rows: Sequence[_Row]) -> None:
    if len(rows) > MAX_CPUS or any(len(cells) > MAX_CPUS + 1 for _, cells in rows):
        raise _too_many()


def _matrix(rows: list[_Row]) -> Matrix:
    """CPU 0's row of a triangle is empty, so it is not among the `rows`."""
    _check_size(rows)
    if not rows or rows[0][1][0] not in (None, 0):
        rows = [("", []), *rows]
        _check_size(rows)
    full = any(cell is not None for cell in rows[0][1][1:])
    read = [_row(row, cpu, len(rows), full) for cpu, row in enumerate(rows)]
    for cpu, row in enumerate(read):
        for other in range(cpu):
            here, back = row[other], read[other][cpu] if full else row[other]
            if max(here, back) > MOST_ASYMMETRY * min(here, back):
                raise UsageError(
                    f"{rows[cpu][0]}, column {other + 1}: CPU {cpu} is {here:g} ns from CPU "
                    f"{other}, but {rows[other][0]} has {back:g} ns for the way back"
                )
            row[other] = read[other][cpu] = round((here + back) / 2, DECIMALS)
    return tuple(map(tuple, read))


def _row(row: _Row, cpu: int, cpus: int, full: bool) -> list[float]:
    place, cells = row
    read = [0.0] * cpus
    for other, cell in enumerate([*cells, *[None] * (cpus - len(cells))]):
        needed = other != cpu and other < (cpus if full else cpu)
        if needed and type(cell) in (int, float) and LEAST_NS <= cell <= MOST_NS:
            read[other] = cell
        elif needed or cell not in (None, 0):
            with located(f"{place}, column {other + 1}"):
                _refuse(cell, cpu, other, cpus, needed)
    return read


def _refuse(cell: Any, cpu: int, other: int, cpus: int, needed: bool) -> None:
    if cell is None:
        raise UsageError(f"the latency between CPUs {cpu} and {other} is missing")
    if needed or isinstance(cell, str):
        latency("a latency in ns", cell)
    raise UsageError(
        f"CPU {cpu} has a value too many. Its row holds the latencies to the CPUs before it, or "
        f"to all {cpus} with 0 for itself; decimals take a point"
    )

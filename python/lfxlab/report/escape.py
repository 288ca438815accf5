"""Keeps users' names as text in each format that a report writes."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lfxlab.store import Json
from lfxlab.words import printable

_LATEX = {
    **{char: "\\" + char for char in "&%$#_"},
    # Commands rather than \{ and \}, which BibTeX would count as braces.
    "{": r"\textbraceleft{}",
    "}": r"\textbraceright{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # After a row's \\, these would be read as its arguments.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "µ": r"$\mu$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "–": r"\textendash{}",
}
_OGONEK = "\u0328"


def _latex_char(char: str) -> str:
    if char in _LATEX:
        return _LATEX[char]
    parts = unicodedata.normalize("NFD", char)
    accented = ord(char) < 0x180 and parts[0].isascii() and _OGONEK not in parts
    # pdfLaTeX stops at a character that its default fonts lack, so such a one is spelt out.
    return char if accented or char in "ßæÆøØłŁœŒ" else f"{{[}}U+{ord(char):04X}{{]}}"


def latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", "".join(map(_latex_char, printable(text))))


def markdown(text: str) -> str:
    special = r"[\\`*|<>&~$#]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[])"
    return re.sub(special, r"\\\g<0>", printable(text))


def file_stem(text: str, taken: set[str]) -> str:
    """A safe file name that is not yet in `taken`, to which it is added."""
    base = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:80] or "unnamed"
    stem, copies = base, 1
    while stem in taken:
        copies += 1
        stem = f"{base}-{copies}"
    taken.add(stem)
    return stem


def _csv_field(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run this as a formula.
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return json.dumps(value) if isinstance(value, (bool, list, dict)) else value


def write_csv(path: Path, records: Iterable[Json], columns: Sequence[str]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerow(map(_csv_field, columns))
        writer.writerows([_csv_field(record.get(name)) for name in columns] for record in records)


def columns_of(records: Iterable[Json]) -> list[str]:
    return list(dict.fromkeys(name for record in records for name in record))

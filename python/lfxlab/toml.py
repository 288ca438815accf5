"""Reads the TOML that users write. tomllib alone decides what is valid; this says why not."""

import codecs
import re
import tomllib
from typing import Any

from lfxlab import typos
from lfxlab.errors import UsageError
from lfxlab.store import Json
from lfxlab.words import escaped, shortened

# Several mixes of tasks in an experiment are 6 deep. Far deeper, and Python's stack overflows.
MAX_DEPTH = 32

# A string of any of the four kinds, or a comment.
TOKEN = re.compile(r'''"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*''')
_PLACE = re.compile(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)
# tomllib's time and memory grow with the square of a dotted key's parts.
_LONG_KEY = re.compile(rf"(?<![\w-])(?:[\w-]++[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}")
_TOO_DEEP = f"it is nested over {MAX_DEPTH} deep, which is the limit"


def decode(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise UsageError("it is UTF-16; save the file as UTF-8") from error
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"line {line} is not UTF-8; save the file as UTF-8") from error


def table(text: str) -> Json:
    try:
        return _load(text)
    except ValueError as error:
        line, column, cause = _fault(text, error)
        content = shortened(escaped(text.split("\n")[line - 1].strip()))
        raise UsageError(f"line {line}, column {column}: {cause} (in `{content}`)") from error


def value(spelled: str) -> Any:
    text = f"value = {spelled}"
    try:
        return _load(text)["value"]
    except ValueError as error:
        cause = _fault(text, error)[2]
        raise UsageError(f"{shortened(escaped(spelled))} is not a TOML value: {cause}") from error


def _load(text: str) -> Json:
    if _LONG_KEY.search(_masked(text)):
        raise UsageError(_TOO_DEEP)
    try:
        loaded = tomllib.loads(text)
    except RecursionError as error:
        raise UsageError(_TOO_DEEP) from error
    level: list[Any] = [loaded]
    for _ in range(MAX_DEPTH + 1):
        nested = (each for each in level if isinstance(each, (dict, list)))
        level = [item for e in nested for item in (e.values() if isinstance(e, dict) else e)]
    if level:
        raise UsageError(_TOO_DEEP)
    return loaded


def _masked(text: str) -> str:
    """The same places, with strings as underscores and comments as spaces."""
    return TOKEN.sub(lambda t: re.sub(r"[^\n]", " " if t[0][0] == "#" else "_", t[0]), text)


def _fault(text: str, error: ValueError) -> tuple[int, int, str]:
    """The line, the column and the cause."""
    text = text.replace("\r\n", "\n")
    lines = text.split("\n")
    place = _PLACE.fullmatch(str(error))
    if not place:  # the one error without a place is that of Python's int()
        endless = re.search(r"\d[\d_]{99}", _masked(text))
        return text.count("\n", 0, endless.start() if endless else 0) + 1, 1, "a number is too long"
    number = int(place[2] or len(text.rstrip("\n").split("\n")))
    line, bare = lines[number - 1], _masked(text).split("\n")[number - 1]
    column = int(place[3] or len(line) + 1)

    if "\r" in line:
        return number, line.index("\r") + 1, "a line ends in CR alone; save it with LF or CRLF"
    if "\0" in line:
        return number, line.index("\0") + 1, "a NUL, as in UTF-16; save the file as UTF-8"
    suspects = [at for at, char in enumerate(bare) if typos.is_foreign(char)]
    suspects += [at for at in range(column - 1, len(line))[:1] if typos.is_foreign(line[at])]
    # A curly quote that should have closed a string is inside one.
    suspects += [at for at, char in enumerate(line) if typos.is_quote(char) and bare[at] != " "]
    if suspects and not (bare[suspects[0]].isalpha() and _advice(bare, place[1])):
        return number, suspects[0] + 1, typos.character(line[suspects[0]])
    return number, column, _advice(bare, place[1]) or f"not valid TOML: {place[1]}"


def _advice(bare: str, complaint: str) -> str | None:
    """On a line whose strings and comments are masked."""
    _, equals, given = (part.strip() for part in bare.partition("="))
    if bare.lstrip().startswith(("```", "~~~")):
        return "a Markdown fence; delete this line and its partner"
    if bare.lstrip().startswith(("//", ";")):
        return "a comment starts with #"
    if complaint.startswith("Cannot overwrite"):
        return "this key is set twice"
    if complaint.startswith("Cannot declare"):
        return "a table that is repeated takes [[double brackets]]"
    if not equals and re.match(r"\s*[\w-]+\s*:", bare):
        return "a key is followed by =, not by a colon"
    if complaint.startswith("Invalid initial character for a key") and given.endswith(("{", ",")):
        return "a table in { braces } must stay on one line"
    if advice := typos.number(given):
        return advice
    if given.lower() in ("true", "false"):
        return "true and false are in lower case" if not given.islower() else None
    if "," in given and not re.search(r"[\[\]{}]", given):
        return "a list takes [brackets]"
    if complaint == "Invalid value" and re.search(r"(?<![\w.])[^\W\d_]", given):
        return 'text takes "quotes"'
    if re.fullmatch(r"\d+(:|\.\.|\*)[\w*/+-]+", given):
        return 'a ratio, a range or a count of CPUs takes "quotes"'
    return None

"""Names what word processors, web pages and other countries' habits put into typed text."""

import re
import unicodedata
from typing import Any

_QUOTES = "\u201c\u201d\u201e\u201f\u2018\u2019\u201a\u201b\u00ab\u00bb\u2033\u2032\u00b4"
_DIGITS = r"[+-]?\d+"


def is_quote(char: str) -> bool:
    return char in _QUOTES


def is_foreign(char: str) -> bool:
    """Whether it could be no part of TOML outside a string or a comment."""
    return not (char.isascii() and char.isprintable()) and char not in "\t\n"


def _plain(char: str) -> str | None:
    """What was probably meant by it: empty for nothing, and None if there is no telling."""
    category = unicodedata.category(char)
    if category in ("Cf", "Cc"):
        return ""
    if is_quote(char):
        return '"'
    if category == "Pd" or char == "\u2212":
        return "-"
    if char in "\u00d7\u2026":
        return "*" if char == "\u00d7" else ".."
    same = unicodedata.normalize("NFKC", char)
    return same if same.isascii() else None


def character(char: str) -> str:
    """Its number and name, and what to do about it."""
    name = f"U+{ord(char):04X} {unicodedata.name(char, '')}".strip()
    if (plain := _plain(char)) is None:
        return name
    return f"{name}; " + {"": "delete it", " ": "type a plain space"}.get(plain, f"type {plain}")


def remark(text: str) -> str:
    """For a message that quotes the text: the first character that only passes for plain ASCII."""
    odd = next((c for c in text if not c.isascii() and _plain(c) is not None), None)
    return f" (it has {character(odd)})" if odd else ""


def number(text: str) -> str | None:
    """Advice on text that a person would read as a number, and TOML does not."""
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}([, '.]\d{3}){2,}|[+-]?[1-9]\d{0,2}[ ']\d{3}", text):
        return f"write it without separators, or with _: {re.sub(r'[^0-9+-]', '_', text)}"
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        return f"a number has no comma: write {text.replace(',', '')} or {text.replace(',', '.')}"
    if re.fullmatch(rf"{_DIGITS},\d+", text):
        return f"decimals take a point, not a comma: {text.replace(',', '.')}"
    if re.fullmatch(rf"[+-]?\.\d+|{_DIGITS}\.", text):
        return f"a point needs a digit on each side: {float(text)}"
    if re.fullmatch(r"0\d+", text):
        return "a number has no leading zero, and no comma between its thousands"
    if parts := re.fullmatch(rf"({_DIGITS}(?:\.\d+)?) ?%", text):
        return f"write a fraction: {float(parts[1]) / 100:g}"
    if re.fullmatch(rf"{_DIGITS}(\.\d+)? ?([nuµμm]?s|sec|min|[kKMG]i?B?)", text):
        return "a number takes no unit: keys that end in _ns are nanoseconds, other times seconds"
    return None


def instead_of_number(value: Any) -> str | None:
    """Advice on a value that stands where one number should."""
    if isinstance(value, list):  # --set parts a value at its commas
        digits = all(re.fullmatch(r"\d+", str(item)) for item in value)
        return number(",".join(map(str, value))) if digits else None
    if not isinstance(value, str):
        return None
    if advice := number(value.strip()):
        return advice
    quoted = re.fullmatch(rf"{_DIGITS}[\d_]*(\.\d+)?([eE]{_DIGITS})?", value.strip(), re.ASCII)
    return "write it without the quotes" if quoted else None

"""Text as a figure draws it. Only what the user wrote for a figure with `math` is ever math."""

import re
import textwrap
from dataclasses import dataclass

from matplotlib.mathtext import MathTextParser

from lfxlab.errors import UsageError
from lfxlab.words import printable

MAX_LINES = 4
_DOLLAR = re.compile(r"(?<!\\)\$")
_WORD = re.compile(r"(?:\\\$|\$(?:\\.|[^$])*\$|\S)+")


def check_math(text: str) -> None:
    dollars = len(_DOLLAR.findall(text))
    if dollars % 2:
        raise UsageError(f"{text!r} has a $ that nothing closes; a dollar sign is \\$")
    if not text.isprintable():
        raise UsageError(f"{text!r} has a control character; put math in 'single quotes'")
    try:
        if dollars:
            MathTextParser("path").parse(text)
    except (ValueError, RecursionError) as error:
        cause = re.sub(r"^\w+: |\s*\(at char.*", "", str(error).strip().splitlines()[-1])
        raise UsageError(f"{text!r} is not math that Matplotlib can set: {cause}") from error


def _filled(text: str, width: int) -> str:
    """Breaks lines outside the math, and counts a command as one character."""
    lines: list[str] = []
    for word in _WORD.findall(text):
        joined = f"{lines[-1]} {word}" if lines else word
        if lines and len(re.sub(r"\\[a-zA-Z]+", "x", re.sub(r"[${}^_]", "", joined))) <= width:
            lines[-1] = joined
        else:
            lines.append(word)
    return "\n".join(lines)


@dataclass(frozen=True)
class Wording:
    math: bool

    def literal(self, text: str) -> str:
        """Makes a name from the data fit to stand among the user's own words."""
        return text.replace("$", r"\$") if self.math else text

    def drawn(self, text: str, width: float | None = None, whole: bool = False) -> str:
        """Takes the user's words, or literal ones, and wraps them at `width` characters.

        Unless it must be `whole`, a long text is cut short.
        """
        text = printable(text)
        if width is None:
            return text
        if self.math and "$" in text:
            return _filled(text, int(width))
        if whole:
            return textwrap.fill(text, int(width), break_long_words=False, break_on_hyphens=False)
        return textwrap.fill(text, max(int(width), 2), max_lines=MAX_LINES, placeholder="…")

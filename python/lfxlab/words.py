"""Text for people, which sweeps and reports word alike."""

from collections.abc import Iterable


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def duration(seconds: float) -> str:
    whole = round(seconds)
    if whole < 60:
        return f"{whole} s"
    if whole < 3600:
        return f"{whole // 60} min {whole % 60} s"
    return f"{whole // 3600} h {whole % 3600 // 60} min"


def shortened(text: str, width: int = 100) -> str:
    """For a message that quotes a value of any size."""
    return text if len(text) <= width else text[: width - 3] + "..."


def escaped(text: str) -> str:
    """A file's name on one line, with what cannot be seen written as in a shell's $'...'."""

    def spelled(char: str) -> str:
        if "\udc80" <= char <= "\udcff":  # how Python holds a byte that is not UTF-8
            return f"\\x{ord(char) & 0xFF:02x}"
        return char if char.isprintable() else ascii(char)[1:-1]

    return "".join(map(spelled, text))


def escaped_lines(text: str) -> str:
    """The same for a message, which keeps its line breaks."""
    return "\n".join(map(escaped, text.split("\n")))


def printable(text: str) -> str:
    """One line, without the control characters that would steer a terminal or break XML."""
    return "".join(char if char.isprintable() else " " for char in text)

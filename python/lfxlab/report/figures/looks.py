"""How each series is drawn: a symbol and a hatch of its own, so that colour is never needed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lfxlab.report.figures import palette

# Each marker, with the hatch that stands for it on a bar. Lines only: in an SVG, a hatch of dots
# takes 250 kB.
_HATCHES = {
    **{"o": "", "s": "/////", "^": "\\\\\\\\\\", "D": "xxxx", "v": "///---", "P": "++++"},
    **{"X": "|||||", "<": "-----", ">": "||", "p": "\\\\", "d": "\\\\\\|||", "*": "//"},
}
# Matplotlib's fill styles. On a bar, each is a pair of shades for the ground and the hatch.
FILLS = ("full", "none", "left", "bottom", "right", "top")
_SYMBOLS = [(marker, fill) for fill in FILLS for marker in _HATCHES]
DASHES: dict[str, Any] = {
    "solid": "-",
    "dashed": (0, (4, 1.5)),
    "dotted": (0, (1, 1)),
    "dashdot": (0, (4, 1, 1, 1)),
    "short": (0, (2, 2)),
    "long": (0, (8, 1.5)),
    "dashdotdot": (0, (4, 1, 1, 1, 1, 1)),
}


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    fill: str
    dash: str
    pattern: tuple[str, str]  # a bar's hatch, and the fill that gives its shades
    prominent: bool = False

    @property
    def symbol(self) -> tuple[str, str]:
        return self.marker, self.fill


def _look(colour: str, marker: str, fill: str, dash: str) -> Look:
    return Look(colour, marker, fill, dash, (_HATCHES[marker], fill))


# Papers have printed these, so a new name takes a free symbol and changes no other. The colours
# are farthest apart, by palette.distance, among names that shipped sweeps draw together.
BUILT_IN = {
    "default": _look("#0072b2", "o", "full", "solid"),
    "linked": _look("#e69f00", "s", "full", "dashed"),
    "ring": _look("#009e73", "^", "full", "dotted"),
    "ck": _look("#663399", "D", "full", "dashdot"),
    "vyukov": _look("#006600", "v", "full", "short"),
    "scq": _look("#80004d", "P", "full", "long"),
    "wcq": _look("#cc6600", "X", "full", "dashdotdot"),
    "lprq": _look("#661a00", "<", "full", "dashed"),
    "lcrq": _look("#4dccff", ">", "full", "dotted"),
    "steal": _look("#006666", "p", "full", "dashdot"),
    "rcu": _look("#cc80e6", "d", "full", "short"),
    "mutex": _look("#000000", "s", "none", "long"),
    "tbb": _look("#cc79a7", "^", "none", "dashdotdot"),
    "glib": _look("#669900", "D", "none", "dashed"),
    "moodycamel": _look("#56b4e9", "v", "none", "dotted"),
    "jdk-forkjoin": _look("#004d00", "P", "none", "dashdot"),
    "openmp": _look("#009999", "X", "none", "short"),
    "asio": _look("#004d80", "<", "none", "long"),
    "rayon": _look("#00801a", ">", "none", "dashdotdot"),
    "taskflow": _look("#b366cc", "p", "none", "dashed"),
    "jboss": _look("#660033", "d", "none", "dotted"),
    "deque": _look("#33cc80", "o", "none", "dashdot"),
    "faa": _look("#b34d99", "*", "none", "short"),
    "jdk-linked": _look("#ff8066", "s", "left", "long"),
    "jdk-array": _look("#80cccc", "o", "left", "dashdotdot"),
    "jdk-handoff": _look("#99cc4d", "p", "left", "dashed"),
    "ring-fair": _look("#cc4d80", "^", "left", "dotted"),
    "ck-yield": _look("#4d99ff", "D", "left", "dashdot"),
    "handoff": _look("#99cc99", "v", "left", "short"),
    "handoff-fair": _look("#4db3b3", "P", "left", "long"),
    "priority": _look("#33334d", "X", "left", "dashdotdot"),
    "delay": _look("#e6664d", "<", "left", "dashed"),
    "multiqueue": _look("#1a3399", ">", "left", "dotted"),
    "segmented": _look("#ff80b3", "*", "left", "dashdot"),
    "xenium-kfifo": _look("#ff9999", "d", "left", "short"),
    "boost": _look("#e66680", "s", "bottom", "long"),
    "tbb-queue": _look("#004d4d", "^", "bottom", "dashdotdot"),
    "moodycamel-queue": _look("#4d99cc", "v", "bottom", "dashed"),
    "atomic-queue": _look("#1a8066", "D", "bottom", "dotted"),
    "xenium-ms": _look("#e699ff", "o", "bottom", "dashdot"),
    "xenium-ramalhete": _look("#4db34d", "p", "bottom", "short"),
    "xenium-vyukov": _look("#4d1a66", "X", "bottom", "long"),
    "leased": _look("#3366cc", "<", "bottom", "dashed"),
    "openmp-llvm": _look("#b3801a", "P", "bottom", "dashdotdot"),
}
# The user's own executor, if the report is about one.
SUBJECT = _look("#b2182b", "*", "full", "solid")
# For series that are no executors, before any colour is computed.
_IN_TURN = ("#0072b2", "#e69f00", "#009e73", "#b2182b", "#56b4e9", "#000000", "#cc79a7")


def _free_symbol(beside: Sequence[Look], elsewhere: Iterable[Look]) -> tuple[str, str]:
    near, shapes = Counter(look.symbol for look in beside), {look.marker for look in beside}
    far = {SUBJECT.symbol, *(look.symbol for look in elsewhere)}
    return min(_SYMBOLS, key=lambda symbol: (near[symbol], symbol in far, symbol[0] in shapes))


def _free_colour(beside: Sequence[Look], elsewhere: Iterable[Look]) -> str:
    if not beside:
        return palette.farthest([SUBJECT.colour, *(look.colour for look in elsewhere)])
    return palette.farthest([SUBJECT.colour, *(look.colour for look in beside)])


def of_values(names: Iterable[str], executors: Mapping[str, Look]) -> dict[str, Look]:
    """For the values of a parameter, in turn. The executors keep their looks."""
    looks: dict[str, Look] = {}
    for place, name in enumerate(dict.fromkeys(names)):
        colour = _IN_TURN[place] if place < len(_IN_TURN) else _free_colour([*looks.values()], [])
        dash = list(DASHES)[place % len(DASHES)]
        looks[name] = _look(colour, *_SYMBOLS[place % len(_SYMBOLS)], dash)
    colours = {name: look.colour for name, look in executors.items()}
    symbols = {name: look.symbol for name, look in executors.items()}
    return customised({**looks, **executors}, colours, symbols, {})


def of_executors(experiments: Sequence[Sequence[str]], subject: str | None) -> dict[str, Look]:
    """Takes each experiment's executors. One that is not built in differs most from its rivals."""
    rivals: dict[str, list[Sequence[str]]] = {}
    for names in experiments:
        for name in names:
            rivals.setdefault(name, []).append(names)
    looks = {name: BUILT_IN[name] for name in rivals if name in BUILT_IN}
    if subject:
        looks[subject] = replace(looks.get(subject, SUBJECT), prominent=True)
    for name in (name for name in rivals if name not in looks):
        met = dict.fromkeys(other for names in rivals[name] for other in names)
        beside = [looks[other] for other in met if other in looks]
        dashes = Counter(look.dash for look in beside)
        dash = min(list(DASHES)[1:], key=dashes.__getitem__)
        colour = _free_colour(beside, looks.values())
        looks[name] = _look(colour, *_free_symbol(beside, looks.values()), dash)
    return looks


def recoloured(looks: Mapping[str, Look], cycle: Sequence[str]) -> dict[str, Look]:
    """In a style's own colours, as far as they go, with the first for the prominent series."""
    order = sorted(looks, key=lambda name: not looks[name].prominent)
    return customised(looks, dict(zip(order, dict.fromkeys(cycle))), {}, {})


def customised(
    looks: Mapping[str, Look],
    colours: Mapping[str, str],
    markers: Mapping[str, tuple[str, str]],
    dashes: Mapping[str, str],
) -> dict[str, Look]:
    """With the user's choices. A series whose colour or symbol was given away gets another."""
    found = {}
    for name, look in looks.items():
        marker, fill = markers.get(name, look.symbol)
        colour, dash = colours.get(name, look.colour), dashes.get(name, look.dash)
        found[name] = replace(look, colour=colour, marker=marker, fill=fill, dash=dash)
    given_colours = [colours[name] for name in looks if name in colours]
    given_symbols = [markers[name] for name in looks if name in markers]
    for name, look in found.items():
        near = (palette.distance(look.colour, other) < palette.ALIKE for other in given_colours)
        if name not in colours and any(near):
            found[name] = look = replace(look, colour=_free_colour([*found.values()], []))
        if name not in markers and look.symbol in given_symbols:
            marker, fill = _free_symbol([*found.values()], [])
            found[name] = replace(look, marker=marker, fill=fill)
    return found

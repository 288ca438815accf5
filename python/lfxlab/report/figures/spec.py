"""What a figure shows and how, and the keys with which a user says so."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from matplotlib import colors as colour_names
from matplotlib.markers import MarkerStyle

from lfxlab import typos
from lfxlab.errors import UsageError, located, unknown
from lfxlab.report import axes
from lfxlab.report.figures import looks, wording
from lfxlab.store import Json

COLUMN_INCHES = 3.33
WIDTHS = {"column": COLUMN_INCHES, "page": 7.0}
KINDS = ("line", "bar", "tail", "heatmap", "tradeoff", "memory")
SERIES_A_PANEL = 12
MAX_PANELS = 24
MIN_PANEL_INCHES = 1.0
OUTSIDE = ("below", "above", "right", "none")
INSIDE = (
    *("best", "upper left", "upper center", "upper right", "center left", "center"),
    *("center right", "lower left", "lower center", "lower right"),
)
# Whether each is drawn unless the user says. The label of a simulation is not among them.
ANNOTATIONS = {
    **dict.fromkeys(("intervals", "values", "daggers", "boundaries", "gridlines"), True),
    **dict.fromkeys(("hatching", "point_labels", "bands", "unity", "panel_titles"), True),
    "omissions": True,
    "letters": False,
}
AUTO = "auto"
TIME_UNITS = {"ns": 1.0, "us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9}
PREFIXES = {"1": 1.0, "k": 1e3, "m": 1e6, "g": 1e9}
UNITS = {**TIME_UNITS, **PREFIXES}

Limits = tuple[float | None, float | None]
NO_LIMITS: Limits = (None, None)


@dataclass(frozen=True)
class Spec:
    name: str
    experiment: str = ""
    kind: str = ""
    x: str = ""
    y: str = ""
    series: str = "executor"
    executors: list[str] = field(default_factory=list)
    where: Json = field(default_factory=dict)
    normalize: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    colors: dict[str, str] = field(default_factory=dict)
    markers: dict[str, tuple[str, str]] = field(default_factory=dict)
    dashes: dict[str, str] = field(default_factory=dict)
    title: str = ""
    xlabel: str = ""
    ylabel: str = ""
    math: bool = False
    unit: str = ""
    xscale: str = ""
    yscale: str = ""
    xlim: Limits = NO_LIMITS
    ylim: Limits = NO_LIMITS
    width: float = COLUMN_INCHES
    height: float = 0.0  # of one row of panels; 0 suits it to the kind
    columns: int = 0  # 0 is as many as fit
    same_scale: bool = False
    series_per_panel: int = SERIES_A_PANEL
    legend: str = "below"
    legend_columns: int = 0
    annotations: dict[str, bool] = field(default_factory=dict)
    style: dict[str, str] = field(default_factory=dict)  # the settings that the files hold

    def shows(self, annotation: str) -> bool:
        return self.annotations.get(annotation, ANNOTATIONS[annotation])

    def name_of(self, series: str) -> str:
        """As Wording.drawn takes it."""
        return self.labels.get(series, wording.Wording(self.math).literal(series))

    @property
    def value_axis(self) -> str:
        return "x" if self.kind == "bar" else "y"

    def limits(self, axis: str) -> Limits:
        return self.xlim if axis == "x" else self.ylim


def _wrong(key: str, expected: str, value: Any) -> UsageError:
    advice = typos.instead_of_number(value)
    return UsageError(f"{key} must be {expected}, not {value!r}{f'; {advice}' if advice else ''}")


def _typed(kind: type, expected: str) -> Callable[[str, Any], Any]:
    def check(key: str, value: Any) -> Any:
        if not isinstance(value, kind):
            raise UsageError(f"{key} must be {expected}, not {value!r}")
        return value

    return check


_text, _table = _typed(str, "a string"), _typed(dict, "a table")
_switch = _typed(bool, "true or false")


def _word(key: str, value: Any) -> str:
    return str(_text(key, value).lower())


def _choice(choices: Iterable[str], key: str, value: Any) -> str:
    word = _word(key, value).replace("centre", "center")
    if word not in choices:
        raise unknown(key, value, choices)
    return word


def _names(key: str, value: Any) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise UsageError(f"{key} must be a list of names, not {value!r}")
    return value


def _one_or_more(key: str, value: Any) -> list[str]:
    names = _names(key, value) if isinstance(value, list) else [_text(key, value)]
    return list(dict.fromkeys(names)) or [""]


def _inches(key: str, value: Any) -> float:
    inches = WIDTHS.get(value.lower()) if key == "width" and isinstance(value, str) else value
    if inches is None or not axes.is_number(inches) or not 1 <= inches <= 20:
        words = ', "column" or "page"' if key == "width" else ""
        raise _wrong(key, f"1 to 20 inches{words}", value)
    return float(inches)


def _count(least: int, most: int, key: str, value: Any) -> int:
    if type(value) is not int or not least <= value <= most:
        raise _wrong(key, f"a whole number from {least} to {most}", value)
    return value


def _where(key: str, value: Any) -> Any:
    try:
        json.dumps(_table(key, value), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{key} takes finite numbers and text, not {value!r}") from error
    return value


def _limits(key: str, value: Any) -> Limits:
    if not isinstance(value, list) or len(value) != 2:
        raise UsageError(f'{key} must be [LOW, HIGH], where either may be "{AUTO}", not {value!r}')
    for end in value:
        if end != AUTO and not (axes.is_number(end) and abs(end) < 1e100):
            raise _wrong(f"each end of {key}", f'a finite number or "{AUTO}"', end)
    low, high = (None if end == AUTO else float(end) for end in value)
    if low is not None and high is not None and (low > high or math.isclose(low, high)):
        raise UsageError(f"{key} must go from low to high, not {value!r}")
    return low, high


def _colour(key: str, value: Any) -> str:
    if not colour_names.is_color_like(word := _word(key, value)) or word == "none":
        raise UsageError(f'{value!r} is no colour; write "#RRGGBB", or a name such as "teal"')
    return str(colour_names.to_hex(word))


def _marker(key: str, value: Any) -> tuple[str, str]:
    """Matplotlib's letter or its name for it, and perhaps a fill: "s", "square hollow"."""
    shapes = {name: code for code, name in MarkerStyle.markers.items() if isinstance(code, str)}
    shapes = {**shapes, **{code: code for code in shapes.values()}, "none": "", "nothing": ""}
    shape, _, fill = _text(key, value).strip().partition(" ")
    if shape not in shapes:
        raise unknown("marker", shape, filter(None, shapes))
    fill = _choice(("hollow", *looks.FILLS), "fill", fill.strip() or "full")
    return shapes[shape], "none" if fill == "hollow" else fill


def _dash(key: str, value: Any) -> str:
    short = {"-": "solid", "--": "dashed", ":": "dotted", "-.": "dashdot"}
    return short.get(_text(key, value)) or _choice(looks.DASHES, "dash", value)


def _by_series(check: Callable[[str, Any], Any], key: str, value: Any) -> Json:
    if not isinstance(value, dict):
        raise UsageError(f"{key} must be a table of strings, by series, not {value!r}")
    with located(key):
        return {name: check(name, each) for name, each in value.items()}


def _annotations(key: str, value: Any) -> dict[str, bool]:
    if isinstance(value, bool):
        return dict.fromkeys(ANNOTATIONS, value)
    with located(key):
        given = _table("it", value).items()
        if any(name.lower().startswith("simulat") for name, _ in given):
            raise UsageError("nothing removes the label of a simulated figure")
        return {_choice(ANNOTATIONS, "annotation", name): _switch(name, on) for name, on in given}


def _legend(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return "below" if value else "none"
    return _choice(OUTSIDE + INSIDE, key, value)


# Those that [figures] can give to every figure.
_SHARED_KEYS: dict[str, Callable[[str, Any], Any]] = {
    "labels": partial(_by_series, _text),
    "colors": partial(_by_series, _colour),
    "markers": partial(_by_series, _marker),
    "dashes": partial(_by_series, _dash),
    "math": _switch,
    "width": _inches,
    "height": _inches,
    "series_per_panel": partial(_count, 2, 24),
    "legend": _legend,
    "legend_columns": partial(_count, 1, 24),
    "annotations": _annotations,
    "style": _one_or_more,
}
_KEYS: dict[str, Callable[[str, Any], Any]] = {
    **_SHARED_KEYS,
    **dict.fromkeys(("name", "normalize", "title", "xlabel", "ylabel"), _text),
    **dict.fromkeys(("x", "series"), _word),
    **dict.fromkeys(("experiment", "y"), _one_or_more),
    **dict.fromkeys(("xscale", "yscale"), partial(_choice, ("linear", "log"))),
    **dict.fromkeys(("xlim", "ylim"), _limits),
    "kind": partial(_choice, KINDS),
    "unit": partial(_choice, UNITS),
    "executors": _names,
    "where": _where,
    "columns": partial(_count, 1, MAX_PANELS),
    "same_scale": _switch,
}
BY_SERIES = ("labels", "colors", "markers", "dashes")


def checked(table: Json, shared: bool = False) -> Json:
    """A [[figure]], or with `shared` the [figures], with each value as a Spec holds it."""
    known, given = _SHARED_KEYS if shared else _KEYS, {}
    table = {key.lower(): value for key, value in table.items()}
    for key, value in table.items():
        if key in _KEYS and key not in known:
            raise UsageError(f"{key} belongs in a [[figure]]")
        if key not in known:
            raise unknown("key", key, known)
        if key in BY_SERIES and isinstance(value, list):
            names = _names("executors", table.get("executors", []))
            if len(names) != len(value):
                raise UsageError(
                    f"{key} must be a table by series, or a list as long as `executors`, "
                    f"not {value!r}"
                )
            value = dict(zip(names, value))
        given[key] = known[key](key, value)
    return given


def overlaid(lower: Json, upper: Json) -> Json:
    """Tables are merged entry by entry."""
    both = (key for key in lower.keys() & upper.keys() if isinstance(lower[key], Mapping))
    return {**lower, **upper, **{key: {**lower[key], **upper[key]} for key in both}}


def check_together(spec: Spec) -> None:
    """Finds the mistakes that lie in no single key, and that need no data."""
    if spec.math:
        for text in (spec.title, spec.xlabel, spec.ylabel, *spec.labels.values()):
            wording.check_math(text)
    for axis, scale in (("x", spec.xscale), ("y", spec.yscale)):
        if scale == "log" and any(end is not None and end <= 0 for end in spec.limits(axis)):
            raise UsageError(f"{axis}lim must be above 0, since {axis}scale is log")
    if spec.width < MIN_PANEL_INCHES * spec.columns:
        raise UsageError(
            f"{spec.columns} columns need a width of {MIN_PANEL_INCHES * spec.columns:g} inches, "
            f"and it has {spec.width:g}"
        )
    seen: dict[Any, str] = {}
    for name in (name for name in spec.colors if name in spec.markers):
        twin = seen.setdefault((spec.colors[name], spec.markers[name], spec.dashes.get(name)), name)
        if twin != name:
            raise UsageError(f"{twin!r} and {name!r} have the same colour, marker and dash")

"""The Matplotlib settings under which a figure is drawn: lfx's own, and a user's style on top."""

import logging
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager

from lfxlab import toml
from lfxlab.errors import UsageError, explained, located, unknown
from lfxlab.words import escaped

Settings = Mapping[str, str]

MAX_BYTES = 1 << 18
FONT_POINTS = 8
_SPARE_FONT = "DejaVu Sans"  # it comes with Matplotlib, and has µ, † and →
_FILE_ENDINGS = (".mplstyle", "matplotlibrc")
_DEFAULTS = {
    "font.size": FONT_POINTS,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": "#dddddd",
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 0.9,
    "legend.labelspacing": 0.3,
    "legend.borderpad": 0.2,
    "lines.linewidth": 1,
    "lines.markersize": 4.5,
    "lines.markeredgewidth": 0.7,
    "svg.fonttype": "none",
}
# As multiples of font.size, so that they follow a style that sets only that.
_SIZES = {"figure.titlesize": 9 / 8, "legend.fontsize": 7 / 8}
_SIZES |= {"xtick.labelsize": 7 / 8, "ytick.labelsize": 7 / 8}
# No style changes these.
_FIXED: dict[str, Any] = {
    "text.usetex": False,
    "pdf.fonttype": 42,  # embedded TrueType: publishers refuse the default, Type 3
    "pdf.use14corefonts": False,
    "savefig.bbox": "standard",  # "tight" would change the width
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.dpi": 144,  # these two only measure text
    "text.hinting": "none",
    "svg.hashsalt": "lfx",  # the same ids each time
}
_OF_THE_HOST = re.compile(r"backend.*|interactive|toolbar|timezone|(webagg|tk|docstring)\..*")
_LINE = re.compile(r'([^:#]*)(:?)((?:"[^"]*"|[^#])*)')


def is_file(name: str) -> bool:
    return name.endswith(_FILE_ENDINGS)


def _shipped(name: str) -> Path:
    """Not the styles in the user's own configuration, which another machine would lack."""
    folder = Path(matplotlib.get_data_path(), "stylelib")
    styles = {path.stem: path for path in folder.glob("[!_]*.mplstyle")}
    if name not in styles:
        raise UsageError(f"{unknown('name', name, styles)} (a file's name ends in .mplstyle)")
    return styles[name]


def _parse(text: str) -> dict[str, str]:
    """Matplotlib's own reader would pass over a bad line, and draw something else."""
    settings = {}
    for number, line in enumerate(text.splitlines(), 1):
        key, colon, value = (part.strip() for part in _LINE.findall(line)[0])
        value = value[1:-1] if re.fullmatch(r'".*"', value) else value
        if not (key or colon) or _OF_THE_HOST.fullmatch(key):
            continue
        with located(f"line {number}"):
            if not colon:
                raise UsageError(f"expected `key: value`, not {line.strip()!r}")
            if key not in matplotlib.rcParamsDefault:
                raise unknown("setting", key, matplotlib.rcParamsDefault)
            try:
                accepted = matplotlib.RcParams({key: value})[key]
            except ValueError as error:
                hint = "" if value else '; # starts a comment, so write a colour as "#RRGGBB"'
                raise UsageError(f"{str(error).removeprefix('Key ')}{hint}") from error
            if key == "text.usetex" and accepted:
                raise UsageError(
                    "text.usetex would run every name through LaTeX; for math, set "
                    "math = true in the figure, and for a serif font, font.family: STIXGeneral"
                )
        settings[key] = value
    return settings


def read(name: str, folder: Path) -> dict[str, str]:
    """A file in `folder`, or a style that comes with Matplotlib."""
    with located(f"style {escaped(name)}"):
        try:
            with (folder / name if is_file(name) else _shipped(name)).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(explained(error)) from error
        if len(data) > MAX_BYTES:
            raise UsageError(f"a style is at most {MAX_BYTES >> 10} KiB")
        return _parse(toml.decode(data))


def as_file(settings: Settings) -> str:
    quoted = {k: f'"{v}"' if "#" in v and '"' not in v else v for k, v in settings.items()}
    return "".join(f"{key}: {value}\n" for key, value in quoted.items())


def colour_cycle(settings: Settings) -> list[str]:
    """Empty unless the style has colours of its own."""
    if "axes.prop_cycle" not in settings:
        return []
    with applied(settings):
        colours = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", [])
    return [matplotlib.colors.to_hex(colour) for colour in colours]


def check_font(settings: Settings) -> None:
    with applied(settings):
        own = [name for name in matplotlib.rcParams["font.family"] if name != _SPARE_FONT]
        family, font = ", ".join(own), font_manager.FontProperties(family=own or [_SPARE_FONT])
        family += f" ({settings[key]})" if (key := f"font.{family}") in settings else ""
        try:
            path = font_manager.findfont(font, fallback_to_default=False)
        except ValueError as error:
            raise UsageError(f"the style's font is not installed: {family}") from error
    if str(path).lower().endswith(".otf"):
        raise UsageError(f"the style's font is OpenType, and a PDF needs TrueType: {family}")


def font_scale() -> float:
    """The size of the font in effect, over lfx's own."""
    return float(matplotlib.rcParams["font.size"] / FONT_POINTS)


@contextmanager
def applied(settings: Settings, math: bool = False) -> Iterator[None]:
    for noisy in ("fontTools", "matplotlib.font_manager", "matplotlib.mathtext"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|cmr10 font should")
        rc = matplotlib.rcParams
        matplotlib.rcdefaults()  # a user's matplotlibrc must not change the result
        # A result may be opened with another Matplotlib than the one that read its style.
        own = {key: value for key, value in settings.items() if key in rc}
        points = float(own.get("font.size", FONT_POINTS))
        rc.update({**_DEFAULTS, **{key: points * share for key, share in _SIZES.items()}})
        rc.update(own)
        if "font.family" in own:
            rc["font.family"] = [*rc["font.family"], _SPARE_FONT]
        rc.update({**_FIXED, "text.parse_math": math})
        if math and not rc["mathtext.fontset"].startswith("dejavu"):
            rc["svg.fonttype"] = "path"  # a browser lacks these fonts, whose codes are their own
        yield

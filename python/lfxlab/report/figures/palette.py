"""How far apart two colours are to a reader who may confuse red and green."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from matplotlib.colors import to_hex, to_rgb

# Björn Ottosson's Oklab: from linear sRGB to cone responses, and from their cube roots to L, a, b.
_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
_LAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])
# Red against green counts for little, since the commonest colour blindness hides it.
_WEIGHTS = (1, 0.4, 1)
# Darker colours pass for black, paler ones fade on white paper, and stronger ones do not print.
_LIGHTNESS, _MAX_CHROMA = (0.33, 0.8), 0.17
# Colours that are nearer than this pass for one.
ALIKE = 0.03


def _oklab(colours: Sequence[str]) -> Any:
    rgb = np.array([to_rgb(colour) for colour in colours])
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    return np.cbrt(linear @ _CONES.T) @ _LAB.T


def _distances(rows: Any, columns: Any) -> Any:
    return np.linalg.norm((rows[:, None] - columns[None]) * _WEIGHTS, axis=2)


def distance(first: str, second: str) -> float:
    return float(_distances(_oklab([first]), _oklab([second]))[0, 0])


@cache
def _printable() -> tuple[list[str], Any]:
    colours = [to_hex(rgb) for rgb in product(np.linspace(0, 1, 11), repeat=3)]
    lab = _oklab(colours)
    fits = (_LIGHTNESS[0] < lab[:, 0]) & (lab[:, 0] < _LIGHTNESS[1])
    fits &= np.hypot(lab[:, 1], lab[:, 2]) < _MAX_CHROMA
    return [colour for colour, kept in zip(colours, fits) if kept], lab[fits]


def farthest(taken: Sequence[str]) -> str:
    """The printable colour that is least like any of these."""
    colours, lab = _printable()
    return colours[int(_distances(lab, _oklab([*taken, "white"])).min(axis=1).argmax())]

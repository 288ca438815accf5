"""Fills in the templates. Each format escapes every value by itself, so that none is missed."""

from collections.abc import Callable
from functools import cache
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import jinja2

from lfxlab.report import escape

_ESCAPES: dict[str, Callable[[str], str]] = {
    ".md": escape.markdown,
    ".tex": escape.latex,
    ".bib": escape.latex,
}


def _sections(rows: list[Any]) -> list[tuple[str, list[Any]]]:
    return [(section, list(inside)) for section, inside in groupby(rows, attrgetter("section"))]


@cache
def _environment(suffix: str) -> jinja2.Environment:
    to_text = _ESCAPES.get(suffix, str)
    braces = suffix in (".tex", ".bib")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=suffix == ".html",
        finalize=(lambda value: to_text(str(value))) if suffix in _ESCAPES else None,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        variable_start_string="<<" if braces else "{{",
        variable_end_string=">>" if braces else "}}",
    )
    environment.filters["sections"] = _sections
    return environment


def render(template: str, **values: Any) -> str:
    return _environment(Path(template).suffix).get_template(template).render(**values)

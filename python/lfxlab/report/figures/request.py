"""The figures that a user asks for, in a sweep file or a --figures file, and their stored form."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lfxlab import toml
from lfxlab.errors import UsageError, located, unknown
from lfxlab.report.figures import spec, stylesheet
from lfxlab.store import Json
from lfxlab.words import escaped

EACH, SHARED = "figure", "figures"
# In a manifest: the two tables as the sweep file has them, and `styles`, by their files' names.
STORED = "figures"


@dataclass(frozen=True)
class Request:
    origin: str  # for messages
    shared: Json = field(default_factory=dict)
    figures: list[Json] = field(default_factory=list)
    styles: dict[str, dict[str, str]] = field(default_factory=dict)


def _parse(document: Json, origin: str, style: Callable[[str], dict[str, str]]) -> Request:
    entries, common = document.get(EACH, []), document.get(SHARED, {})
    if not isinstance(entries, list) or not all(type(entry) is dict for entry in entries):
        raise UsageError(f"{origin}: expected one [[{EACH}]] table for each figure")
    if not isinstance(common, dict):
        raise UsageError(f"{origin}: [{SHARED}] is one table; each figure is a [[{EACH}]]")
    styles: dict[str, dict[str, str]] = {}

    def keys(table: Json, shared: bool) -> Json:
        given, settings = spec.checked(table, shared), {}
        for name in (name for name in given.get("style", []) if name):
            own = style(name)
            if styles.setdefault(Path(name).name, own) != own:
                raise UsageError(f"two styles are called {Path(name).name!r}; rename one")
            settings.update(own)
        return {**given, "style": settings}

    with located(f"{origin}, [{SHARED}]"):
        shared = keys(common, True)
    figures = []
    for number, entry in enumerate(entries, 1):
        with located(f"{origin}, figure {number}"):
            figures.append({"name": f"figure-{number}", **keys(entry, False)})
    return Request(origin, shared, figures, styles)


def check_fonts(asked: Request) -> None:
    for keys in (asked.shared, *asked.figures):
        with located(asked.origin):
            stylesheet.check_font(spec.overlaid(asked.shared, keys)["style"])


def of_file(document: Json, path: Path) -> Request:
    """Takes the file's tables. A style is found from the file's own folder."""
    origin = escaped(str(path))
    asked = _parse(document, origin, lambda name: stylesheet.read(name, path.parent))
    check_fonts(asked)
    return asked


def of_manifest(manifest: Json) -> Request:
    stored, origin = manifest.get(STORED, {}), f"the sweep {manifest['name']!r}"

    def style(name: str) -> dict[str, str]:
        if Path(name).name not in stored.get("styles", {}):
            raise UsageError(f"the result has no copy of the style {name!r}")
        return dict(stored["styles"][Path(name).name])

    return _parse(stored, origin, style)


def load(path: Path) -> Request:
    """Reads a --figures file."""
    with located(str(path)):
        document = toml.table(toml.decode(path.read_bytes()))
    for key in sorted(document.keys() - {EACH, SHARED}):
        raise UsageError(f"{path}: {unknown('key', key, [EACH, SHARED])}")
    if not any(document.values()):
        raise UsageError(f"{path}: expected one [[{EACH}]] table for each figure")
    return of_file(document, path)


def with_styles_in(folder: Path, text: str, styles: Mapping[str, stylesheet.Settings]) -> str:
    """Writes the style files into `folder`, and returns TOML that finds them there."""
    files = [name for name in styles if stylesheet.is_file(name) and name == Path(name).name]
    for name in files:
        (folder / name).write_text(stylesheet.as_file(styles[name]), encoding="utf-8")

    def local(token: str) -> str:
        name = "" if token.startswith("#") else Path(toml.value(token)).name
        return json.dumps(name, ensure_ascii=False) if name in files else token

    return toml.TOKEN.sub(lambda token: local(token[0]), text) if files else text

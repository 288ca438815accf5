"""Checks a sweep file's figures against the cells that it will run, before any does."""

import math
from pathlib import Path

from lfxlab.errors import UsageError, located
from lfxlab.report import axes, study
from lfxlab.report.figures import panels, request, resolve
from lfxlab.report.figures.spec import MAX_PANELS, Spec, check_together
from lfxlab.report.study import Cell
from lfxlab.store import Json, Result


def _panel_count(spec: Spec, cells: list[Cell]) -> int:
    """If every cell succeeds."""
    chosen = [cell for cell in cells if panels.wanted(spec, cell)]
    if not chosen:
        raise UsageError("no cell matches both `executors` and `where`")
    count = 0
    for _, there in axes.divided(chosen, panels.dividing(spec, axes.varying(cells))):
        parts = math.ceil(len({panels.series_name(spec, c) for c in there}) / spec.series_per_panel)
        count += parts * (1 if spec.series == "executor" else len({c.executor for c in there}))
    return count


def _check_sources(spec: Spec, cells: list[Cell]) -> None:
    if spec.kind == "memory" and not any(cell.params.get("bytes") == "on" for cell in cells):
        raise UsageError('a memory figure needs `bytes = "on"` in its experiment')


def checked(tables: Json, path: Path, planned: Json) -> Json:
    """Returns what the manifest keeps. `planned` is a manifest that has all of the cells."""
    asked = request.of_file(tables, path)
    cells = study.join([Result(path, planned, [])]).cells
    experiments: dict[str, list[Cell]] = {}
    for cell in cells:
        experiments.setdefault(cell.experiment, []).append(cell)
    with located(f"{asked.origin}, [{request.SHARED}]"):
        shared = resolve.shared(asked.shared, cells, strict=True)
        check_together(Spec("", **shared))
    for keys in asked.figures:
        with located(f"{asked.origin}, figure {keys['name']!r}"):
            specs = resolve.figure(keys, shared, {name: [own] for name, own in experiments.items()})
            for spec in specs:
                _check_sources(spec, experiments[spec.experiment])
            count = sum(_panel_count(spec, experiments[spec.experiment]) for spec in specs)
            if count > MAX_PANELS:
                raise panels.too_many(count)
    return {**tables, "styles": asked.styles}

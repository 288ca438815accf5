"""The looks of one study's series, which hold in all of its figures."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from lfxlab.report.figures import looks, resolve, stylesheet
from lfxlab.report.figures.looks import Look
from lfxlab.report.figures.spec import Spec
from lfxlab.report.study import Study


@dataclass(frozen=True)
class Wardrobe:
    study: Study
    shared: Spec  # what [figures] says

    @cached_property
    def _executors(self) -> dict[str, Look]:
        experiments: dict[str, dict[str, None]] = {}
        for cell in self.study.cells:
            experiments.setdefault(cell.experiment, {})[cell.executor] = None
        # A trade-off joins variants under their queue's name, which may not have run as itself.
        queues = dict.fromkeys(cell.catalog_name for cell in self.study.cells if cell.catalog_name)
        together = [list(names) for names in experiments.values()]
        found = looks.of_executors([*together, *([name] for name in queues)], self.study.subject)
        for cell in reversed(self.study.cells):
            if cell.is_plugin and not any(cell.catalog_name in names for names in together):
                found[cell.catalog_name] = found[cell.executor]
        return found

    def looks(self, spec: Spec, names: Iterable[str]) -> dict[str, Look]:
        """For the series of one figure."""
        names, everyone = list(names), self._executors
        if spec.series != "executor":
            # An executor that lacks the parameter is a series beside its values.
            lacking = {name: everyone[name] for name in names if name in everyone}
            everyone = looks.of_values(resolve.series_of(spec.series, self.study.cells), lacking)
        shared = self.shared
        common, own = map(stylesheet.colour_cycle, (shared.style, spec.style))
        everyone = looks.recoloured(everyone, common)
        everyone = looks.customised(everyone, shared.colors, shared.markers, shared.dashes)
        drawn = {name: everyone[name] for name in names}
        drawn = looks.recoloured(drawn, own if own != common else [])
        return looks.customised(drawn, spec.colors, spec.markers, spec.dashes)

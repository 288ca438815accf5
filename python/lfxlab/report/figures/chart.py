"""Everything that a figure shows, and the same as rows of a table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from lfxlab.report import simulation
from lfxlab.report.figures.looks import Look
from lfxlab.report.figures.points import Point, Tradeoff
from lfxlab.report.figures.spec import Spec
from lfxlab.store import Json


@dataclass(frozen=True)
class View:
    """One metric of one experiment. A grid may have several."""

    spec: Spec
    unit: str
    better: str
    x_title: str
    y_title: str
    x_unit: str  # where x is a metric
    systems: int


@dataclass(frozen=True)
class Series:
    name: str
    points: list[Point]
    executors: set[str]


@dataclass(frozen=True)
class Panel:
    view: View
    title: str
    heading: str  # the title, as Wording.drawn takes it
    series: list[Series]
    boundaries: dict[float, str]

    @property
    def points(self) -> list[Point]:
        return [point for series in self.series for point in series.points]


@dataclass(frozen=True)
class Chart:
    spec: Spec
    section: str
    caption: str
    panels: list[Panel]
    looks: Mapping[str, Look]
    note: str  # what it leaves out, as Wording.drawn takes it
    label: str  # if simulated

    @property
    def points(self) -> list[Point]:
        return [point for panel in self.panels for point in panel.points]

    def records(self) -> Iterator[Json]:
        for number, panel in enumerate(self.panels, 1):
            for row in _rows(number, panel):
                if self.label:
                    row["interval"] = "range over seeds"
                yield simulation.labelled(row, self.label)


def _rows(number: int, panel: Panel) -> Iterator[Json]:
    spec = panel.view.spec
    x_name = {"tail": "percentile", "memory": "time_s"}.get(spec.kind, spec.x)
    for series in panel.series:
        for point in series.points:
            ratio = {"normalized_to": spec.normalize, "pairing": point.pairing}
            yield {
                "panel": number,
                "conditions": panel.title,
                spec.series: series.name,
                "label": spec.labels.get(series.name, series.name),
                **({x_name: point.x} if x_name else {}),
                **(_tradeoff_fields(x_name, point) if isinstance(point, Tradeoff) else {}),
                "metric": spec.y,
                "unit": panel.view.unit,
                **(ratio if spec.normalize else {}),
                "normalized" if spec.normalize else "median": point.estimate.value,
                "low": point.estimate.low,
                "high": point.estimate.high,
                "interval": "range" if point.estimate.exploratory else "95%",
                "trials": point.trials,
                "notes": point.caveats,
            }


def _tradeoff_fields(x: str, point: Tradeoff) -> Json:
    fields = {f"{x}_low": point.x_estimate.low, f"{x}_high": point.x_estimate.high}
    upper = {} if point.x_upper is None else {f"{x}_upper": point.x_upper}
    return {**fields, **upper, "point": point.executor}

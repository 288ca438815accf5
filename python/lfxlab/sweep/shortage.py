"""The percentiles that a sweep's trials will have too few samples for, told before they run."""

import math

from lfxlab import samples
from lfxlab.sweep.cells import CellPlan
from lfxlab.words import plural

# Random arrivals fall short of their mean by this many deviations once in some 30,000 trials.
DEVIATIONS = 4


def _per_second(cell: CellPlan) -> float | None:
    """The most samples that a second can give, where the parameters decide that."""
    params = cell.params
    if cell.unsupported or cell.experiment.workload_plugin or "seconds" not in params:
        return None
    if "rate" in params:
        return float(params["rate"])
    if params.get("gap_ns"):
        return float(params.get("burst", 1) * params.get("producers", 1) * 1e9 / params["gap_ns"])
    return None


def _enough(cell: CellPlan, metric: str) -> float:
    """The expected count at which every trial has the samples."""
    needed = samples.needed(metric)
    if cell.params.get("arrivals") != "poisson":
        return needed
    return (DEVIATIONS / 2 + math.sqrt(DEVIATIONS**2 / 4 + needed)) ** 2


def _rounded_up(seconds: float) -> float:
    """To two digits."""
    step = 10.0 ** (math.floor(math.log10(seconds)) - 1)
    return math.ceil(round(seconds / step, 6)) * step


def _line(metric: str, rates: list[tuple[CellPlan, float]], simulated: bool) -> str | None:
    short = [(c, rate) for c, rate in rates if rate * c.params["seconds"] < _enough(c, metric)]
    if not short:
        return None
    experiment = short[0][0].experiment
    fewest = min(rate * cell.params["seconds"] for cell, rate in short)
    seconds = _rounded_up(max(_enough(cell, metric) / rate for cell, rate in short))
    # Without its primary metric an experiment has no verdict; the others are only columns.
    level = "warning" if metric == experiment.workload["primary"] else "note"
    chance = "" if fewest < samples.needed(metric) else ", by chance in some trials"
    # A simulated window is only as long as its effort allows.
    about, more = ("at most", ", and raise --effort if need be") if simulated else ("about", "")
    return (
        f"{level}: {experiment.name}: too few samples for a {samples.title(metric)} in "
        f"{plural(len(short), 'cell')}{chance}: it takes {samples.needed(metric):,}, and a trial "
        f"gets {about} {fewest:,.0f}. Set seconds to at least {seconds:g}{more}"
    )


def warnings(cells: list[CellPlan], simulated: bool) -> list[str]:
    """A cell with a `load` is judged only once it has its rate."""
    experiments: dict[str, list[tuple[CellPlan, float]]] = {}
    for cell in cells:
        if not cell.control and (rate := _per_second(cell)):
            experiments.setdefault(cell.experiment.name, []).append((cell, rate))
    lines = [
        _line(metric, rates, simulated)
        for rates in experiments.values()
        for metric in rates[0][0].experiment.workload.get("metrics", [])
        if samples.is_percentile(metric)
    ]
    return [line for line in lines if line]

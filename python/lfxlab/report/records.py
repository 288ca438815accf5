"""trials.csv and summary.csv: the unrounded numbers."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lfxlab.report import escape, simulation
from lfxlab.report.analysis import Experiment, Match, guarantee
from lfxlab.report.study import Cell, Study, label_of, options_text
from lfxlab.stats import Estimate
from lfxlab.store import Json

_IDENTITY = ["system", "experiment", "workload", "executor", "options", "cell", "control"]
_TRIAL_KEYS = ["sweep_batch", "round", "set", "anchor", "time", "host", "status", "reason"]
_LOAD_KEYS = ["disturbed", "other_cpu_s", "steal_s", "wall_s", "boxed"]
_LOAD_KEYS += ["throttled_s", "thermal_events", "timer_slack_ns", "page_draws", "real_capacity"]
# Present even when nothing measured them, so that a script can rely on the columns.
_STANDARD_METRICS = ["tasks_per_s", "p50_ns", "p99_ns"]


def _model_fields(cell: Cell) -> Json:
    if not (error := cell.model_error):
        return {}
    numbers = {f"model_error_{key}": error[key] for key in ("median", "p90")}
    return simulation.labelled(numbers, label_of([cell]))


def _leading_columns(cells: Iterable[Cell]) -> list[str]:
    return [*escape.columns_of(map(_model_fields, cells)), *_IDENTITY]


def _identity(cell: Cell) -> Json:
    values = (cell.system.label, cell.experiment, cell.workload, cell.executor, cell.options)
    return _model_fields(cell) | dict(zip(_IDENTITY, (*values, cell.id, cell.control)))


def _param_columns(params: Json) -> Json:
    """The column `ratio` is the ratio to the baseline, so the parameter goes by another name."""
    return {"thread_ratio" if key == "ratio" else key: value for key, value in params.items()}


def estimate_fields(name: str, estimate: Estimate | None) -> Json:
    values = (estimate.value, estimate.low, estimate.high) if estimate else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), values))


def match_fields(match: Match | None) -> Json:
    return {
        **estimate_fields("ratio", match.ratio if match else None),
        "verdict": match.verdict if match else "",
        "p_holm": match.judgement.p_holm if match and match.judgement else None,
    }


def cell_record(experiment: Experiment, cell: Cell, match: Match | None) -> Json:
    estimate = cell.estimate(cell.primary)
    record = {
        **_identity(cell),
        **_param_columns(cell.params_in_effect),
        **_model_fields(cell),  # whatever the parameters are called
        "guarantee": guarantee(cell),
        "trials": len(cell.ok),
        "failed": len(cell.failures),
        "disturbed": sum(1 for trial in cell.trials if trial.get("disturbed")),
        "metric": cell.primary,
        "unit": experiment.unit,
        **estimate_fields("median", estimate),
        "exploratory": estimate.exploratory if estimate else None,
        "baseline": match.rival.executor if match else cell.executor if cell.baseline else "",
        **match_fields(match),
        "paired": bool(match and match.contrast and match.contrast.paired),
        "noise_floor": experiment.noise,
        "notes": "; ".join(cell.caveats),
    }
    if cell.wait_options:
        record["wait_options"] = options_text(cell.wait_options)
    if cell.baseline and not match:
        record["verdict"] = "baseline"
    for metric in escape.columns_of(trial["metrics"] for trial in cell.ok):
        # A workload names its own metrics, and none may overwrite another column.
        column = metric
        while record.keys() & estimate_fields(column, None):
            column = f"measured_{column}"
        record.update(estimate_fields(column, cell.estimate(metric)))
    return record


def write_summary(path: Path, study: Study, experiments: Sequence[Experiment]) -> None:
    records = []
    for experiment in experiments:
        for group in experiment.groups:
            records += [
                cell_record(experiment, cell, group.to_baseline.get(cell))
                for cell in group.cells
                if cell.spec["group"] == group.id
            ]
        records += [cell_record(experiment, match.cell, match) for match in experiment.controls]
    params = escape.columns_of(_param_columns(cell.params) for e in experiments for cell in e.cells)
    leading = _leading_columns(study.cells)
    columns = list(dict.fromkeys([*leading, *params, *escape.columns_of(records)]))
    escape.write_csv(path, records, columns)


def write_trials(path: Path, study: Study) -> None:
    trials = [trial for cell in study.cells for trial in cell.trials]
    asked = [_param_columns(cell.params) for cell in study.cells]
    params = escape.columns_of([*asked, *(trial.get("params") or {} for trial in trials)])
    metrics = escape.columns_of(trial.get("metrics") or {} for trial in trials)
    waiting = ["wait_options"] if any(trial.get("wait_options") for trial in trials) else []
    leading = _leading_columns(study.cells)
    taken = {*leading, *params, *_TRIAL_KEYS, *_LOAD_KEYS, "wait_options"}
    named = {name: f"measured_{name}" if name in taken else name for name in metrics}

    def records() -> Iterator[Json]:
        for cell in study.cells:
            identity = _identity(cell)
            for trial in cell.trials:
                yield {
                    **_param_columns(cell.params),
                    **(trial.get("params") or {}),
                    **{named[name]: value for name, value in (trial.get("metrics") or {}).items()},
                    **{key: trial.get(key) for key in _TRIAL_KEYS + _LOAD_KEYS},
                    "sweep_batch": trial["batch"],  # `batch` is the size of a bulk submit
                    **{key: options_text(trial.get(key) or {}) for key in waiting},
                    **identity,
                }

    columns = [*leading, *params, *_TRIAL_KEYS, *_STANDARD_METRICS, *named.values(), *_LOAD_KEYS]
    escape.write_csv(path, records(), list(dict.fromkeys([*columns, *waiting])))

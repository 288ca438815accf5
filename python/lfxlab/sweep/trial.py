"""Runs lfx-bench on a cell and makes a record of it, however it ends."""

from datetime import datetime, timezone
from pathlib import Path

from lfxlab.catalog import WAIT_OPTION, is_wait_option
from lfxlab.errors import EXIT_USAGE, UsageError
from lfxlab.running.process import Outcome, run_bench
from lfxlab.store import Json
from lfxlab.sweep import disturbance, machine, probe, validity
from lfxlab.sweep.cells import CellPlan, spelled
from lfxlab.sweep.plugins import Plugin
from lfxlab.sweep.values import SWEEP_AXES

# The watchdog's default. Slow is not hung: a collapsed queue may take long to drain its backlog.
TIMEOUT_BASE_S = 60
TIMEOUT_FACTOR = 10

# Starting a process and storing its record.
OVERHEAD_S = 0.03
# For the estimate of a sweep's duration: a reading and a change of turn; a draw of pages.
TURN_S = 0.0008
PAGE_DRAW_S = 0.005

READINGS_A_SIDE = 7
WARNING = "lfx-bench: warning: "


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


def dry_run(bench: Path, cell: CellPlan) -> None:
    """Has lfx-bench judge the cell without running it, and notes how it would run."""
    if cell.unsupported:
        return
    command = [*_command(bench, cell, {}, None), *_turn_flags(cell), "--dry-run"]
    outcome = run_bench(command, cell.experiment.timeout or TIMEOUT_BASE_S)
    if outcome.status == EXIT_USAGE:
        raise UsageError(f"{cell.experiment.name}: {cell.label()}: {outcome.printed}")
    # A crash here is no mistake in the file. It will happen again in the trials, as data.
    record = outcome.answered("status") or {}
    if record.get("status") == "unsupported":
        cell.unsupported = record["reason"]
        if plugin := cell.executor.plugin:  # lfx-bench knows it by a path, perhaps in the cache
            cell.unsupported = record["reason"].replace(str(plugin.library), cell.executor.name)
        return
    lines = outcome.printed.splitlines()
    cell.warnings = [line.removeprefix(WARNING) for line in lines if line.startswith(WARNING)]
    cell.slices = (record.get("slicing") or {}).get("count", 0)
    cell.whole_because = record.get("whole_because")
    if "cpus_in_use" in record:
        cell.cpus_in_use = tuple(machine.members(record["cpus_in_use"]))
    window = cell.params.get("seconds", 0) + cell.params.get("warmup", 0)
    draws = min(cell.slices, cell.experiment.technique.page_draws)
    turns_s = cell.slices * TURN_S + draws * PAGE_DRAW_S
    cell.expected_s = record.get("expected_s", window) + OVERHEAD_S + turns_s


def command_line(bench: Path, cell: CellPlan, settings: Json, directory: Path) -> list[str]:
    return _command(bench, cell, settings, directory) + (_turn_flags(cell) if cell.slices else [])


def timeout_s(cell: CellPlan) -> float:
    return cell.experiment.timeout or TIMEOUT_BASE_S + TIMEOUT_FACTOR * cell.expected_s


def measure_whole(bench: Path, cell: CellPlan, command: list[str]) -> Json:
    """The record of a whole window, with the machine's state before and after its process."""
    if cell.unsupported:
        unmeasured = {"wall_s": 0.0, "other_cpu_s": 0.0, "steal_s": 0.0, "disturbed": False}
        return {**record_of(cell, now(), None), **unmeasured}
    return validity.measured(lambda: _whole_window(bench, cell, command))


def _whole_window(bench: Path, cell: CellPlan, command: list[str]) -> Json:
    with probe.probing(bench, cell.cpus_in_use) as prober:
        readings = [prober.read() for _ in range(READINGS_A_SIDE)]
        time, before = now(), disturbance.read()
        outcome = run_bench(command, timeout_s(cell))
        after = disturbance.read()
        readings += [prober.read() for _ in range(READINGS_A_SIDE)]
    load = disturbance.between(before, after, set(cell.cpus_in_use), outcome.cpu_s)
    record = {**record_of(cell, time, outcome), **load, "probe": prober.stored(readings)}
    validity.void(record, probe.nonsense(record["probe"]))
    return record


def record_of(cell: CellPlan, time: str, outcome: Outcome | None) -> Json:
    """Without the keys that place it in a sweep. An unsupported cell has no outcome."""
    if not outcome:
        return completed(cell, {"time": time, **unsupported(cell)})
    answer = {**judged(outcome), "printed_bytes": outcome.printed_bytes}
    return completed(cell, {"time": time, **answer})


def unsupported(cell: CellPlan) -> Json:
    return {"status": "unsupported", "reason": cell.unsupported}


def completed(cell: CellPlan, answer: Json) -> Json:
    """With every key that a reader expects, however little the process said."""
    record: Json = {
        "params": cell.params,
        "options": cell.executor.options,
        "wait_options": None,
        "boxed": False,
        "metrics": {},
        "null_reasons": {},
        "cpus": {"producers": [], "workers": []},
        "histogram": None,
        **answer,
    }
    own_axes = {k: v for k, v in cell.params.items() if k in SWEEP_AXES or is_wait_option(k)}
    # A plug-in goes by the sweep's name for it, and not by its own or its path.
    names = {"workload": cell.experiment.workload["name"], "executor": cell.executor.name}
    return {**record, **names, "params": {**record["params"], **own_axes}}


def _turn_flags(cell: CellPlan) -> list[str]:
    technique = cell.experiment.technique
    flags = ["--take-turns", str(technique.slice_ns), "--page-draws", str(technique.page_draws)]
    return flags if technique.slice_ns else []


def _command(bench: Path, cell: CellPlan, settings: Json, directory: Path | None) -> list[str]:
    """With a result directory, it runs the copies of the plug-ins that are stored there."""

    def path(plugin: Plugin | None, otherwise: str) -> str:
        if not plugin:
            return otherwise
        return str(directory.absolute() / plugin.stored if directory else plugin.library)

    experiment, executor = cell.experiment, cell.executor
    workload = path(experiment.workload_plugin, experiment.workload["name"])
    loaded = path(executor.plugin, executor.catalog_name)
    return [str(bench), *flags(cell, workload, loaded, settings)]


def flags(cell: CellPlan, workload: str, loaded: str, settings: Json) -> list[str]:
    """`workload` and `loaded`, the executor, are each a name or a shared object's path.

    `settings` are parameters that are no part of the cell, for the workloads that take them.
    """
    experiment, executor = cell.experiment, cell.executor
    command = ["--workload", workload]
    command += ["--timer-slack-ns", str(experiment.technique.timer_slack_ns)]
    command += ["--counters", "on" if experiment.technique.counters else "off"]
    if experiment.workload["uses_executor"]:
        command += ["--executor", loaded]
    for key, value in cell.arguments().items():
        if is_wait_option(key):
            command += ["--wait-option", f"{key.removeprefix(WAIT_OPTION)}={value}"]
        else:
            command += [f"--{key}", spelled(value)]
    for key, value in executor.options.items():
        command += ["--option", f"{key}={value}"]
    for key, value in executor.wait_options.items():
        command += ["--wait-option", f"{key}={value}"]
    for key, value in settings.items():
        if key in experiment.workload["parameters"]:
            command += [f"--{key}", spelled(value)]
    return command


def judged(outcome: Outcome) -> Json:
    """The process's own record if its end bears that out; otherwise what became of it."""
    record = outcome.answered("status")
    if outcome.timed_out_s:
        record = {"status": "timeout", "reason": outcome.ending()}
    elif not record or outcome.status < 0 or (outcome.status and record["status"] == "ok"):
        status = "failed" if outcome.status == EXIT_USAGE else "crashed"
        record = {"status": status, "reason": outcome.ending("" if record else " and no record")}
    if outcome.stopped:
        validity.suspended(record, "the trial was suspended: its process was stopped")
    return record

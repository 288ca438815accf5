"""Is each experiment fit to publish? The verdicts, and their reasons."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lfxlab import stats
from lfxlab.guarantees import FAIL, INCONCLUSIVE
from lfxlab.report import checks
from lfxlab.report.analysis import Experiment
from lfxlab.report.simulation import Simulation
from lfxlab.report.study import Cell, System
from lfxlab.report.tables import Row, Table
from lfxlab.report.terms import plugin_build
from lfxlab.report.units import ABSENT, noise
from lfxlab.running.capture import PIPE_BYTES
from lfxlab.store import Json
from lfxlab.sweep.compilation import is_optimised
from lfxlab.words import plural

# Above this share of disturbed trials, the medians themselves are suspect.
DISTURBED_SHARE = 0.2
STEAL_SHARE = 0.01
# Beyond twice the window and this, a trial was starved, or suspended before lfx could tell.
OVERRUN_S = 0.5
# With a noise floor above this, even a difference that matters to everyone is lost in it.
NOISE_LIMIT = 0.25

VERDICTS = {
    "unfit": "Not fit to publish",
    "caveats": "Fit to publish with caveats",
    "fit": "Fit to publish",
}


@dataclass(frozen=True)
class Reason:
    text: str
    disqualifies: bool = False


def _level(reasons: Sequence[Reason]) -> str:
    if any(reason.disqualifies for reason in reasons):
        return "unfit"
    return "caveats" if reasons else "fit"


@dataclass(frozen=True)
class Fitness:
    system: System
    shared: list[Reason]  # these hold for every experiment
    own: dict[Experiment, list[Reason]]

    @property
    def reasons(self) -> list[Reason]:
        """All of them, the worst first. One that is not shared names its experiments."""
        holders: dict[Reason, list[str]] = {}
        for experiment, reasons in self.own.items():
            for reason in reasons:
                holders.setdefault(reason, []).append(experiment.name)
        named = [Reason(f"{', '.join(n)}: {r.text}", r.disqualifies) for r, n in holders.items()]
        return sorted([*self.shared, *named], key=lambda reason: not reason.disqualifies)

    def level_of(self, experiment: Experiment) -> str:
        return _level([*self.shared, *self.own[experiment]])

    @property
    def level(self) -> str:
        return _level(self.reasons)

    def words(self, level: str) -> str:
        if self.system.simulation and level != "unfit":
            return "Fit to publish only as a simulation"
        return VERDICTS[level]

    @property
    def verdict(self) -> str:
        unfit = sum(self.level_of(experiment) == "unfit" for experiment in self.own)
        if 0 < unfit < len(self.own):
            return f"{VERDICTS['unfit']}: {unfit} of {len(self.own)} experiments"
        return self.words(self.level)


def _build(system: System) -> Iterator[Reason]:
    build = system.build
    if build["buildtype"] not in ("release", "debugoptimized"):
        if not {"-O2", "-O3"} & set(str(build["flags"]).split()):
            yield Reason(f"Debug build: the build type is {build['buildtype']}, not release.", True)
    if system.sanitizer:
        yield Reason(f"Sanitizer build ({system.sanitizer}).", True)
    if build.get("instrumented"):
        yield Reason("Instrumented build: counting slows every task, so cite no speed.", True)


def _source(system: System) -> Iterator[Reason]:
    build = system.build
    if build["dirty"]:
        yield Reason("Dirty tree: no commit identifies the code that ran.", True)
    elif build["commit"] in (None, "", "unknown"):
        yield Reason("No commit is recorded; only the version identifies the code.")


def _machine(system: System) -> Iterator[Reason]:
    machine = system.machine
    if machine["virtual"]:
        yield Reason(
            f"Virtual machine ({machine['virtual']}): wake-ups cost more than on bare hardware, "
            "and the topology may not be the real one."
        )
    if machine["quota"] is not None:
        throttles = machine["quota"] < len(machine["cpus"])
        effect = ": threads can be throttled in mid-trial." if throttles else "."
        yield Reason(
            f"CPU quota of {machine['quota']:g} on {plural(len(machine['cpus']), 'CPU')}{effect}",
            throttles,
        )
    if machine["governor"] not in (None, "performance"):
        yield Reason(f"The frequency governor is {machine['governor']}, not performance.")


def _model(model: Simulation, cells: Sequence[Cell]) -> Iterator[Reason]:
    yield Reason(f"These are a model's predictions for {model.hardware}.")
    yield from map(Reason, model.validation(cell.workload for cell in cells))
    if model.effort < 1:
        yield Reason(f"An effort of {model.effort:g} gives shorter windows than were validated.")


def _steal(system: System) -> Iterator[Reason]:
    trials = [trial for trial in system.trials if trial["status"] != "unsupported"]
    available = sum(trial.get("wall_s") or 0 for trial in trials) * len(system.machine["cpus"])
    stolen = sum(trial.get("steal_s") or 0 for trial in trials)
    if stolen > STEAL_SHARE * available > 0:
        yield Reason(f"Steal time: the hypervisor took {stolen / available:.1%} of the CPU time.")


def _load(cells: Sequence[Cell]) -> Iterator[Reason]:
    trials = [t for cell in cells for t in cell.trials if t["status"] != "unsupported"]
    for key, cause in (
        ("disturbed", "Other load disturbed"),
        ("throttled_s", "A CPU quota held back"),
        ("thermal_events", "Heat throttled the CPUs in"),
    ):
        if count := sum(1 for trial in trials if trial.get(key)):
            yield Reason(
                f"{cause} {count:,} of {plural(len(trials), 'trial')}; they are kept.",
                count > DISTURBED_SHARE * len(trials),
            )


def _overran(trial: Json) -> bool:
    asked = (trial.get("params") or {}).get("seconds")
    return bool(asked and (trial["metrics"].get("window_s") or 0) > 2 * asked + OVERRUN_S)


def _validity(cells: Sequence[Cell]) -> Iterator[Reason]:
    trials = [t for cell in cells for t in cell.trials if t["status"] != "unsupported"]
    total = plural(len(trials), "trial")
    if invalid := [trial for cell in cells for trial in cell.invalid]:
        yield Reason(
            f"Invalid, and left out: {len(invalid):,} of {total} ({invalid[0]['reason']}).",
            len(invalid) > DISTURBED_SHARE * len(trials),
        )
    if repeated := [t["repeated_because"] for t in trials if t.get("repeated_because")]:
        yield Reason(f"Run a second time: {len(repeated):,} of {total} ({repeated[0]}).")
    if overran := sum(_overran(trial) for cell in cells for trial in cell.ok):
        yield Reason(f"The window lasted far too long in {overran:,} of {total}; they are kept.")
    if noisy := sum(t.get("printed_bytes", 0) > PIPE_BYTES for cell in cells for t in cell.ok):
        yield Reason(
            f"A plug-in printed over {PIPE_BYTES // 1024} KiB in {noisy:,} of {total}, "
            "which may be part of what they measured."
        )
    if idle := sum(cell.idle for cell in cells if not cell.control):
        yield Reason(f"No task finished in any window of {plural(idle, 'cell')}.")


def _plugins(cells: Sequence[Cell]) -> Iterator[Reason]:
    builds = {cell.executor: plugin_build(cell) for cell in cells if cell.ok}
    builds.update({cell.workload: cell.workload_info.get("build") for cell in cells if cell.ok})
    for name, build in builds.items():
        if build and build["flags"] is not None and not is_optimised(build["flags"]):
            yield Reason(f"The plug-in {name} was compiled without optimisation.", True)


def _checks(cells: Sequence[Cell]) -> Iterator[Reason]:
    for each in checks.of(cells):
        name = each.cell.executor
        if each.verdict == FAIL:
            yield Reason(f"{name} failed its check, so it is not what it declares.", True)
        elif each.verdict == INCONCLUSIVE:
            yield Reason(f"The check of {name} was inconclusive: raise check_seconds.")


def _is_crowded(cell: Cell, cpus: int) -> bool:
    """A workload without a `producers` parameter may still submit; that thread is not counted."""
    counts = [cell.params.get(name, 0) for name in ("producers", "workers")]
    return bool((sum(counts) or cell.params.get("threads", 0)) > cpus)


def _coverage(experiment: Experiment, controls: Sequence[Cell]) -> Iterator[Reason]:
    cells = experiment.cells
    total, model = plural(len(cells), "cell"), experiment.system.simulation
    cpus = model.topology["threads"] if model else len(experiment.system.machine["cpus"])
    if not any(cell.ok for cell in cells):
        yield Reason("No trial has succeeded.", True)
    if crowded := sum(1 for cell in cells if cell.ok and _is_crowded(cell, cpus)):
        effect = "rest on the model's scheduler" if model else "measure the scheduler too"
        yield Reason(
            f"Oversubscription: {crowded} of {total} run more threads than {plural(cpus, 'CPU')}, "
            f"and so {effect}."
        )
    if not model and (short := sum(0 < len(cell.ok) < stats.MIN_TRIALS for cell in cells)):
        yield Reason(
            f"Too few trials: {short} of {total} have under {stats.MIN_TRIALS}, "
            "so they show a range and are exploratory.",
            True,
        )
    if failed := sum(len(cell.failures) for cell in [*cells, *controls]):
        yield Reason(f"{plural(failed, 'trial')} failed, crashed or timed out.")
    if waiting := sum(1 for cell in cells if not cell.trials):
        yield Reason(f"Unfinished: {waiting} of {total} have no trial yet.")


def _completeness(system: System, experiments: Sequence[Experiment]) -> Iterator[Reason]:
    begun = {experiment.name for experiment in experiments}
    if not begun:
        yield Reason("No trial has succeeded.", True)
    elif waiting := sorted({cell.experiment for cell in system.cells} - begun):
        yield Reason(f"Unfinished: no trial yet in {', '.join(waiting)}.")
    shards: dict[tuple[str, int], set[int]] = {}
    for result in system.results:
        for batch in result.manifest["batches"]:
            if batch["shard"]:
                index, count = batch["shard"]
                shards.setdefault((result.manifest["name"], count), set()).add(index)
    for (_, count), present in shards.items():
        if len(present) < count:
            yield Reason(f"Only {len(present)} of {count} shards are here.")


def _resolution(experiment: Experiment) -> Iterator[Reason]:
    matches = [m for group in experiment.groups for m in group.to_baseline.values() if m.ratio]
    if not matches or experiment.system.simulation:
        return
    needed = stats.min_repetitions(len(matches))
    paired = any(match.contrast and match.contrast.paired for match in matches)
    if not paired and stats.MIN_TRIALS <= max(len(match.cell.ok) for match in matches) < needed:
        yield Reason(
            f"Too few trials: its {len(matches)} comparisons need {needed} a cell before any can "
            "get a verdict.",
            True,
        )
    if target := experiment.cells[0].precision.get("target"):
        reaches = [m.ratio.high / m.ratio.value - 1 for m in matches if m.ratio and m.ratio.value]
        if loose := sum(reach > target for reach in reaches):
            yield Reason(
                f"{loose} of {plural(len(matches), 'ratio')} did not reach the precision of "
                f"{100 * target:g}%."
            )
    floor = experiment.noise
    if floor is None:
        yield Reason("No control gave a value, so the noise floor is unknown.")
    elif any(match.verdict in ("better", "worse") for match in experiment.controls):
        yield Reason("Noisy control: the baseline differs from itself.", True)
    elif floor > NOISE_LIMIT:
        text = f"Noisy control: the noise floor is {noise(floor)}, above {NOISE_LIMIT:.0%}."
        yield Reason(text, True)
    elif floor > experiment.cells[0].margin:
        yield Reason(f"Noisy control: the noise floor is {noise(floor)}, above the margin.")


def _own(experiment: Experiment) -> list[Reason]:
    controls = [match.cell for match in experiment.controls]
    reasons = [*_checks(experiment.cells), *_load([*experiment.cells, *controls])]
    reasons += _plugins(experiment.cells)
    reasons += _validity([*experiment.cells, *controls])
    return [*reasons, *_coverage(experiment, controls), *_resolution(experiment)]


def assess(system: System, experiments: Sequence[Experiment]) -> Fitness:
    own = [experiment for experiment in experiments if experiment.system is system]
    if system.simulation:  # the host's speed and noise are no part of it
        shared = [*_model(system.simulation, system.cells), *_source(system)]
    else:
        shared = [*_build(system), *_source(system), *_machine(system), *_steal(system)]
    shared += _completeness(system, own)
    return Fitness(system, shared, {experiment: _own(experiment) for experiment in own})


def table(assessed: Sequence[Fitness]) -> Table:
    columns = ["experiment", "verdict", "noise floor", "pairing"]
    result = Table("Each experiment", columns, note="")
    for fitness in assessed:
        for experiment in fitness.own:
            level = fitness.level_of(experiment)
            sliced = {bool(cell.ok[0].get("slices")) for cell in experiment.cells if cell.ok}
            pairing = " and ".join("slices" if each else "whole windows" for each in sorted(sliced))
            if fitness.system.simulation:
                pairing = ""
            record = {"system": fitness.system.label, "experiment": experiment.name}
            record.update(fitness=level, pairing=pairing)
            reasons = " ".join(each.text for each in [*fitness.shared, *fitness.own[experiment]])
            floor = ABSENT if experiment.noise is None else noise(experiment.noise)
            result.rows.append(
                Row(
                    [experiment.title, fitness.words(level), floor, pairing],
                    {**record, "noise_floor": experiment.noise, "reasons": reasons},
                    tone="worse" if level == "unfit" else "",
                )
            )
    return result.without() if assessed[0].system.simulation else result

"""The methods paragraph and the citation, filled in from the manifest."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from lfxlab import stats
from lfxlab.guarantees import FAIL, INCONCLUSIVE, PASS
from lfxlab.report import checks, simulation
from lfxlab.report.simulation import Simulation
from lfxlab.report.study import Cell, Study, System
from lfxlab.report.terms import flags_of, library_of, plugin_build
from lfxlab.words import plural


@dataclass(frozen=True)
class Citation:
    name: str
    version: str
    commit: str
    date: str
    data_hash: str
    label: str  # if simulated


def _listed(values: Iterable[Any]) -> str:
    return ", ".join(sorted({str(value) for value in values}))


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return f"{ordered[0]:g}" if ordered[0] == ordered[-1] else f"{ordered[0]:g} to {ordered[-1]:g}"


def _commit(system: System) -> str:
    changed = " with uncommitted changes" if system.build["dirty"] else ""
    return f"{system.build['commit'] or 'unknown'}{changed}"


def hardware(system: System) -> str:
    if system.simulation:
        return system.simulation.hardware
    machine = system.machine
    topology = machine["topology"]
    parts = [plural(topology["packages"], "socket"), plural(topology["cores"], "core")]
    parts += [plural(topology["threads"], "hardware thread"), plural(topology["numa"], "NUMA node")]
    return f"{machine['cpu']} ({', '.join(parts)})"


def _setting(system: System) -> str:
    machine, build = system.machine, system.build
    manifests = [result.manifest for result in system.results]
    hosts = len({manifest["machine"]["host"] for manifest in manifests})
    kind = f"virtual machine ({machine['virtual']})" if machine["virtual"] else "machine"
    text = f"We measured with lfx {build['version']} (commit {_commit(system)}) on "
    text += f"{hosts} hosts, each a {kind}" if hosts > 1 else f"a {kind}"
    text += f" with {hardware(system)}, running kernel "
    text += _listed(manifest["machine"]["kernel"] for manifest in manifests)
    if machine["governor"]:
        text += f" with the {machine['governor']} frequency governor"
    if machine["quota"] is not None:
        text += f", under a quota of {machine['quota']:g} CPUs"
    text += f". It was a {build['buildtype']} build by {build['compiler']}"
    if build["flags"]:
        text += f" with the flags {build['flags']}"
    if system.sanitizer:
        text += f" and the sanitizer {system.sanitizer}"
    libraries = [f"{name} {version}" for name, version in build["libraries"].items() if version]
    text += f", using {', '.join(libraries)}." if libraries else "."
    return text


def _simulated_setting(system: System, model: Simulation) -> str:
    text = (
        f"With lfx {system.build['version']} (commit {_commit(system)}) we ran the executors' own "
        f"source, instrumented by {system.build['compiler']}, on {model.hardware}, under version "
        f"{model.model} of its model of cache coherence."
    )
    if credit := model.machine["credit"]:
        text += f" The machine's data: {credit.rstrip('.')}."
    return " ".join([text, *model.validation(cell.workload for cell in system.cells)])


def _system(system: System) -> str:
    text = _simulated_setting(system, system.simulation) if system.simulation else _setting(system)
    wrapped = {cell.catalog_name: library_of(cell.queue_info) for cell in system.cells if cell.ok}
    text += "".join(f" The queue {name} is that of {by}." for name, by in wrapped.items() if by)
    return f"{system.label.capitalize()}: {text}" if system.label else text


def _pairing(study: Study, cells: list[Cell]) -> str:
    text = ""
    if sliced := [cell.ok[0] for cell in cells if cell.ok[0].get("slicing")]:
        lengths = _span(round(trial["slicing"]["slice_ns"] / 1e6, 1) for trial in sliced)
        text += (
            f" In {len(sliced):,} of them the window was cut into slices of {lengths} ms: "
            "configurations that were compared were alive together, and ran one at a time in a "
            "balanced order."
        )
        if (draws := max(trial.get("page_draws", 1) for trial in sliced)) > 1:
            text += f" Each process went through up to {draws} sets of physical pages."
    if states := [state for system in study.systems for state in system.states.fair]:
        shares = "; ".join(f"{state.readings}, {state.share:.0%} of the time" for state in states)
        text += (
            " A probe beside each slice or window timed a cache line's round trip and a step of "
            f"eight additions on the CPUs in use, and found {plural(len(states), 'main state')} "
            f"({shares})."
        )
    if targets := [f"{100 * cell.precision['target']:g}%" for cell in cells if cell.precision]:
        text += (
            f" Groups were repeated until their ratios were within {_listed(targets)} or their "
            "budget was spent, with intervals by Stein's two-stage method."
        )
    return text


def _conditions(cells: list[Cell]) -> str:
    firsts = [cell.ok[0] for cell in cells]
    text = ""
    if slacks := [trial["timer_slack_ns"] for trial in firsts if "timer_slack_ns" in trial]:
        text += f" All threads of a trial had the same timer slack ({_span(slacks)} ns)."
    if hosted := [trial for trial in firsts if trial.get("extra_warmup_s")]:
        text += f" {_listed(trial['executor'] for trial in hosted)} warmed up "
        text += f"{_span(trial['extra_warmup_s'] for trial in hosted)} s longer"
        flags = _listed(trial["runtime_flags"] for trial in hosted if trial["runtime_flags"])
        text += f", with the flags {flags}." if flags else "."
    return text + _plugins(cells)


def _plugins(cells: list[Cell]) -> str:
    text = ""
    builds = {cell.executor: plugin_build(cell) for cell in cells}
    builds.update({cell.workload: cell.workload_info.get("build") for cell in cells})
    for name, build in builds.items():
        if build and build["compiler"]:
            flags = flags_of(build, cells[0], "unrecorded flags")
            text += f" The plug-in {name} was built by {build['compiler']} with {flags}."
    return text


def _checks(study: Study) -> str:
    queues = [each for each in checks.of(study.cells) if each.cell.queue_info]
    if not (seconds := [each.check["seconds"] for each in queues if each.check]):
        return ""
    outcomes = {PASS: "passed", FAIL: "failed", INCONCLUSIVE: "had no verdict"}
    outcomes[checks.NOT_CHECKED] = "did not get one"
    parts = [
        f"{names} {outcome}"
        for verdict, outcome in outcomes.items()
        if (names := _listed(each.cell.executor for each in queues if each.verdict == verdict))
    ]
    return (
        f" Apart from the trials, each queue had a check of {_span(seconds)} s against its "
        f"declared guarantees: {'; '.join(parts)}."
    )


def _order(cells: list[Cell]) -> str:
    if not (polls := [count for cell in cells for count in cell.values("logged_polls")]):
        return ""
    span = " to ".join(f"{count:,.0f}" for count in sorted({min(polls), max(polls)}))
    return (
        f" Rank errors and delays come from a separate run of {span} polls in each trial, with "
        "both ends of every call stamped, and count only the inversions that are certain; speeds "
        "include no logging."
    )


def _procedure(study: Study) -> str:
    cells = [cell for cell in study.cells if cell.ok and not cell.control]
    if not cells:
        return "No trial succeeded."
    text = f"Each of {plural(len(cells), 'configuration')} has "
    text += f"{_span(len(cell.ok) for cell in cells)} trials, each in a new process"
    for name, phrase in (("seconds", ", measuring for {} s"), ("warmup", " after {} s of warm-up")):
        if values := [cell.params[name] for cell in cells if name in cell.params]:
            text += phrase.format(_span(values))
    text += ". Trials ran in rounds, each in a shuffled order "
    text += f"(seed {_listed(result.manifest['seed'] for result in study.results)})."
    text += _pairing(study, cells) + _conditions(cells) + _order(cells) + _checks(study)
    trials = [trial for cell in study.cells for trial in cell.trials]
    disturbed = sum(1 for trial in trials if trial.get("disturbed"))
    failed = sum(len(cell.failures) for cell in study.cells)
    text += f" Of {plural(len(trials), 'trial')}, {failed:,} failed and {disturbed:,} were "
    text += "flagged as disturbed by other load; "
    invalid = sum(len(cell.invalid) for cell in study.cells)
    repeated = sum(1 for trial in trials if trial.get("repeated_because"))
    if not invalid and not repeated:
        return text + "no successful trial was discarded."
    return text + (
        f"because of a suspension or a faulty clock, {repeated:,} replaced a first attempt and "
        f"{invalid:,} were left out. No other trial was discarded."
    )


def _statistics(study: Study) -> str:
    text = "We report medians over trials with distribution-free 95% confidence intervals"
    if any(0 < len(cell.ok) < stats.MIN_TRIALS for cell in study.cells):
        text += f" (with under {stats.MIN_TRIALS} trials, the range: those results are exploratory)"
    text += "; percentiles are taken within each trial and never averaged."
    baselines = _listed(
        cell.executor for cell in study.cells if cell.baseline and cell.catalog_name
    )
    if not baselines:
        return text
    margins = _listed(f"{100 * cell.margin:g}%" for cell in study.cells)
    ways = {
        True: "geometric means of one ratio for each round, with Student's t interval and test",
        False: "Hodges-Lehmann estimates over trials of the same batch, with the Mann-Whitney "
        "test (exact up to 10,000 pairs of trials)",
    }
    used = {cell.paired for cell in study.cells if cell.ok} or {False}
    how = ways[True] + " where trials were paired, and otherwise " + ways[False]
    text += (
        f" Ratios to the baseline ({baselines}) are {how if len(used) > 1 else ways[used.pop()]}. "
        "Verdicts are two-sided at the 5% level, with Holm's correction within each experiment and "
        f"an equivalence margin of {margins}."
    )
    if any(cell.control and cell.ok for cell in study.cells):
        text += (
            " The baseline also ran against itself in each round, which gives the noise floor; "
            "these controls have one Holm's correction over all experiments."
        )
    return text


def _subject(study: Study) -> str:
    kind = "a plug-in" if study.subject in study.plugins else "which is part of the suite"
    text = f"The executor under study is {study.subject}, {kind}."
    if study.label:
        return text
    return text + (
        " It is said to beat the best of several rivals only if it beats each of them; for any "
        "other verdict against the best, the p-value is multiplied by their number."
    )


def _simulated_procedure(study: Study) -> str:
    cells = [cell for cell in study.cells if cell.ok and not cell.control]
    if not cells:
        return "No trial succeeded."
    runs = [trial["simulated"] for cell in cells for trial in cell.ok]
    window, warmup = (
        _span(float(f"{1e3 * run[key]:.2g}") for run in runs) for key in ("window_s", "warmup_s")
    )
    trials = sum(len(cell.trials) for cell in study.cells)
    failed = sum(len(cell.failures) for cell in study.cells)
    return (
        f"Each of {plural(len(cells), 'configuration')} was simulated with "
        f"{_span(len(cell.ok) for cell in cells)} of the seeds that follow from the sweep's "
        f"({_listed(result.manifest['seed'] for result in study.results)}), for {window} ms of "
        f"simulated time after {warmup} ms of warm-up (effort "
        f"{_span(run['effort'] for run in runs)}). A seed fixes the workload's choices and the "
        f"model's jitter, and so the result.{_plugins(cells)}{_checks(study)} Of "
        f"{plural(trials, 'trial')}, {failed:,} failed; none was discarded. We report medians "
        f"with {simulation.SEEDS}. A ratio is the median over all pairs of seeds. It gets a "
        "verdict only if every pair differs by more than the 90th percentile of that error, and no "
        "two configurations are called equivalent."
    )


def paragraph(study: Study) -> str:
    parts = [*map(_system, study.systems)]
    if study.label:
        parts = [study.label, *parts, _simulated_procedure(study)]
    else:
        parts += [_procedure(study), _statistics(study)]
    if study.subject:
        parts.append(_subject(study))
    if len(study.systems) > 1:
        parts.append("Trials from different systems were never pooled.")
    return " ".join(parts)


def citation(study: Study) -> Citation:
    started = [batch["started"] for r in study.results for batch in r.manifest["batches"]]
    return Citation(
        name=study.name,
        version=_listed(system.build["version"] for system in study.systems),
        commit=_listed(map(_commit, study.systems)),
        date=max(started, default="")[:10],
        data_hash=study.data_hash,
        label=study.label,
    )

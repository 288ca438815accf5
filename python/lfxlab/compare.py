"""`lfx compare`: the same cells in two results, and whether the second is a regression.

A simulation beside a real run is a test of the model instead.
"""

import argparse
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from lfxlab import files, stats, store, terminal
from lfxlab.errors import EXIT_FAILED, EXIT_OK, EXIT_REGRESSION, UsageError
from lfxlab.report import (
    axes,
    escape,
    fitness,
    methods,
    model_check,
    printing,
    records,
    simulation,
    study,
    units,
)
from lfxlab.report.analysis import Experiment, Match, analyse, judge_together
from lfxlab.report.like_states import LikeStates
from lfxlab.report.study import Cell
from lfxlab.report.tables import LEGEND, Row, Table, short_of_samples
from lfxlab.store import Json
from lfxlab.words import escaped, listed, plural

REGRESSION = "regression"
FAILS = "fails in B"
NO_VALUE = "no value in B"
OTHER_WORK = "work_rate differs"
OTHER_STATE = "inconclusive: the machine's state differs"
OTHER_MODEL = "worse, on another simulated machine"
_INCIDENTAL = {"seconds", "warmup", "seed", "work_rate"}


@dataclass(frozen=True)
class Side:
    path: Path
    system: study.System
    experiments: list[Experiment]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("before", type=Path, metavar="DIR_A", help="the result to compare with")
    # With nargs="?", argparse would no longer take DIR_B after a flag.
    add("after", type=Path, metavar="DIR_B", help="the result to judge").required = False
    add("--margin", type=float, metavar="FRACTION", help="default: that of DIR_A's sweep")
    add("--csv", type=Path, metavar="FILE", help="also write the unrounded rows here")
    add(
        "--simulate",
        metavar="MACHINE",
        help="in place of DIR_B, test the model: simulate DIR_A's cells on MACHINE, or on `here`, "
        "which is measured first",
    )
    add("--out", type=Path, metavar="DIR", help="for that simulation; default: in DIR_A")
    add("--effort", metavar="X", help="a factor on the work of a simulated trial; default: 1")


def _side(path: Path) -> Side:
    store.check_folder(path)
    loaded = study.load([path])
    return Side(path, loaded.systems[0], analyse(loaded))


def _key(cell: Cell) -> str:
    """What a cell asks for. How long it ran does not matter, and a load's rate is checked later."""
    params = axes.chosen(cell.params)
    asked = {name: params[name] for name in params.keys() - _INCIDENTAL}
    if not cell.spec.get("workload_plugin"):
        # An older result lacks the parameters added since, whose defaults mean what it did.
        asked = {k: v for k, v in asked.items() if v != cell.parameter_info(k).get("default")}
    for name, value in asked.items():
        if value and cell.parameter_info(name).get("is_file"):
            asked[name] = Path(value).name
    options = [cell.spec["options"], cell.wait_options]
    return axes.frozen([cell.workload, cell.executor, options, asked])


def _partner(cell: Cell, candidates: list[Cell]) -> Cell | None:
    """Where a sweep measures the same thing more than once, the nearest in name and length."""

    def distance(other: Cell) -> list[bool]:
        return [other.experiment != cell.experiment, other.params != cell.params]

    return min(candidates, key=distance) if candidates else None


def _partners(experiment: Experiment, side: Side) -> Iterator[tuple[Cell, Cell, Experiment]]:
    """Each cell that the other side has too, with its partner there and that one's experiment."""
    alike: dict[str, list[Cell]] = {}
    homes: dict[Cell, Experiment] = {}
    for other in side.experiments:
        for cell in other.cells:
            alike.setdefault(_key(cell), []).append(cell)
            homes[cell] = other
    for cell in experiment.cells:
        if partner := _partner(cell, alike.get(_key(cell), [])):
            yield cell, partner, homes[partner]


def _rates_differ(first: Cell, second: Cell, margin: float) -> bool:
    rates = [cell.params.get("rate") or 1 for cell in (first, second)]
    return bool(max(rates) > (1 + margin) * min(rates))


def _work_rates(match: Match, margin: float) -> tuple[float, float] | None:
    """A's and B's calibrations, if they alone could take a ratio halfway to the margin."""
    before, after = (cell.estimate("work_rate") for cell in (match.rival, match.cell))
    if not before or not after:
        return None
    rates = before.value, after.value
    return rates if max(rates) > (1 + margin / 2) * min(rates) else None


def _notes(match: Match, margin: float, drift: float) -> str:
    sides = {"A": match.rival, "B": match.cell}
    notes = [f"{name}: {note}" for name, cell in sides.items() for note in cell.caveats]
    if rates := _work_rates(match, margin):
        notes.append(f"{OTHER_WORK}: {rates[0]:.4g} in A, {rates[1]:.4g} in B")
    if drift > margin:
        notes.append(f"the probe's readings are {units.number(100 * drift, 2)}% apart")
    if match.cell.ok and match.rival.ok:
        for key in ("timer_slack_ns", "counters", "runtime_flags"):
            if match.cell.ok[0].get(key) != match.rival.ok[0].get(key):
                notes.append(f"{key} differs")
    builds = {cell.manifest["hashes"].get(f"workload:{cell.workload}") for cell in sides.values()}
    if len(builds) > 1:
        notes.append("the workload's plug-in differs")
    entries = [cell.queue_info or cell.peer_info for cell in sides.values()]
    if len({bool(entry.get("plugin")) for entry in entries}) > 1:
        notes.append("the executor is a plug-in in one, and built in in the other")
    elif all("source" in entry.get("build", {}) for entry in entries):
        if len({entry["digest"] for entry in entries}) > 1:
            notes.append("the executor's source, flags or compiler differ")
    return "; ".join(notes)


def _verdict(match: Match, margin: float, noise: float | None, alike: bool, drift: float) -> str:
    after, before = match.cell, match.rival
    if after.failures:
        return "fails in both" if before.failures else FAILS
    if not after.ok or not before.ok:
        return "not measured in " + ("B" if before.ok else "A" if after.ok else "either")
    if _rates_differ(after, before, margin):
        return "inconclusive: offered rates differ"
    if before.sound and not after.values(after.primary):
        return NO_VALUE
    if match.verdict not in ("better", "worse") or match.ratio is None:
        return match.verdict
    # The whole interval must lie beyond what the machine's own change could explain.
    if alike and drift and 1 / (1 + drift) <= match.ratio.high and match.ratio.low <= 1 + drift:
        return OTHER_STATE
    if match.verdict == "better":
        return match.verdict
    if not alike:
        return OTHER_MODEL if after.model_error else "worse, on other hardware"
    ratio = match.ratio.value
    change = max(ratio, 1 / ratio if ratio else math.inf) - 1
    return REGRESSION if change > max(margin, noise or 0) else "worse, within noise"


def _noise(experiment: Experiment, states: LikeStates, margin: float) -> float | None:
    """The controls' floor without pairing, since two results have none between them."""
    pairs = [states.contrast(match.cell, match.rival, margin)[0] for match in experiment.controls]
    return max((stats.noise_floor(pair.ratio) for pair in pairs if pair), default=None)


def _table(
    experiment: Experiment, before: Side, states: LikeStates, margin: float, alike: bool
) -> Table:
    matches, drifts, involved = [], {}, {experiment}
    for cell, partner, home in _partners(experiment, before):
        contrast, drifts[cell] = states.contrast(cell, partner, margin)
        matches.append(Match(cell, partner, contrast))
        involved.add(home)
    if experiment.cells[0].metric_info(experiment.metric)["better"] != "none":
        judge_together(matches)
    label = study.label_of(cell for match in matches for cell in (match.rival, match.cell))
    floors = [] if label else [_noise(each, states, margin) for each in involved]
    noise = max((floor for floor in floors if floor is not None), default=None)
    title = f"{experiment.name}: {experiment.metric_title}"
    if matches and not label:
        title += f"; noise floor {units.noise(noise)}"
        needed = stats.min_repetitions(len(matches))
        if needed > max(min(len(match.cell.ok), len(match.rival.ok)) for match in matches):
            title += f"; too few trials: a verdict needs about {needed} on each side"
    table = Table(title, ["executor", "A", "B", "B / A", "verdict", "notes"])
    for match in matches:
        point = axes.pick(match.cell.params, experiment.varying)
        sides = {"a": match.rival, "b": match.cell}
        estimates = {name: cell.estimate(experiment.metric) for name, cell in sides.items()}
        verdict = _verdict(match, margin, noise, alike, drifts[match.cell])
        notes = _notes(match, margin, drifts[match.cell])
        fields = [match.cell.executor]
        fields += [units.measured(estimate, experiment.unit) for estimate in estimates.values()]
        record: Json = {"experiment": experiment.name, "executor": match.cell.executor, **point}
        record["metric"] = experiment.metric
        for name, estimate in estimates.items():
            record.update(records.estimate_fields(name, estimate))
        record.update(records.match_fields(match), verdict=verdict, noise_floor=noise, notes=notes)
        record["state_drift"] = drifts[match.cell] if states.probed else None
        tone = "worse" if verdict in (REGRESSION, FAILS, NO_VALUE) else verdict
        fields += [units.times(match.ratio), verdict, notes]
        table.rows.append(Row(fields, record, axes.describe(point), tone))
    order = {name: n for n, name in enumerate(dict.fromkeys(row.section for row in table.rows))}
    table.rows.sort(key=lambda row: order[row.section])
    return table.labelled(label)


def _introduction(before: Side, after: Side) -> list[str]:
    lines = []
    for name, side in (("A", before), ("B", after)):
        build = side.system.build
        lines.append(
            f"{name}: {escaped(str(side.path))}: lfx {build['version']} ({build['commit']}) "
            f"on {methods.hardware(side.system)}"
        )
        reasons = fitness.assess(side.system, side.experiments).reasons
        lines += [f"   {reason.text}" for reason in reasons if reason.disqualifies]
        lines += [f"   {sentence}" for sentence in short_of_samples(side.experiments)]
    return lines


def _preamble(before: Side, after: Side, states: LikeStates, alike: bool) -> list[str]:
    lines = _introduction(before, after)
    if after.system.simulation:
        lines.append("Both are simulated: a difference within the model's error gets no verdict.")
    elif states.probed:
        lines.append(
            "A and B were not interleaved. Each B / A is from trials in like states of the "
            "machine, where there are enough; a change that the probe cannot see is part of it."
        )
    else:
        lines.append(
            "A and B were not interleaved, and not both probed: whatever changed on the machine "
            "between the two runs is part of every ratio, and outside its interval."
        )
    manifests = [side.system.results[0].manifest for side in (before, after)]
    if changed := study.differences(*manifests):
        lines.append(f"They differ in {listed(changed)}.")
    if not alike and after.system.simulation:
        lines.append("The two machines are shown side by side, and no regression is called.")
    elif not alike:
        lines.append(
            "They ran on different hardware, or under another quota or governor: they are shown "
            "side by side, and no regression is called."
        )
    return lines


def _rows(compared: list[Table], before: Side, after: Side, csv: Path | None) -> list[Json]:
    """Also writes them, if asked."""
    rows = [row.record for table in compared for row in table.rows]
    if not rows:
        kind = "" if before.system.simulation or after.system.simulation else "measured "
        raise UsageError(f"{before.path} and {after.path} have no {kind}cell in common")
    if csv:
        with files.in_place(csv):
            escape.write_csv(csv, rows, escape.columns_of(rows))
    return rows


def _show(screen: Console, preamble: list[str], compared: list[Table]) -> None:
    for line in preamble:
        terminal.say(screen, line)
    for table in compared:
        if table.rows:
            printing.show(screen, table.without())
    screen.print()


def _say_unmatched(screen: Console, before: Side, after: Side) -> None:
    keys = [{_key(c) for c in side.system.cells if not c.control} for side in (before, after)]
    for name, alone in (("A", keys[0] - keys[1]), ("B", keys[1] - keys[0])):
        if alone:
            terminal.say(screen, f"Not compared: {plural(len(alone), 'cell')} only in {name}.")


def _judge(before: Side, after: Side, margin: float, csv: Path | None) -> int:
    manifests = [side.system.results[0].manifest for side in (before, after)]
    alike = study.same_hardware(*manifests)
    states = LikeStates(before.system, after.system)
    compared = [_table(each, before, states, margin, alike) for each in after.experiments]
    rows = _rows(compared, before, after, csv)

    screen = terminal.console()
    _show(screen, _preamble(before, after, states, alike), compared)
    terminal.say(screen, simulation.LEGEND if after.system.simulation else LEGEND)
    _say_unmatched(screen, before, after)
    if unequal := sum(OTHER_WORK in row["notes"] for row in rows):
        terminal.say(
            screen,
            f"In {plural(unequal, 'cell')} {OTHER_WORK}, so the same task_ns is not the same work. "
            "To make it so, sweep B again with --set work_rate= and A's value.",
        )
    verdicts = Counter(row["verdict"] for row in rows)
    counts = "; ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    basis = "Simulated" if after.system.simulation else f"With a margin of {100 * margin:g}%"
    terminal.say(screen, f"{basis}: {counts}.", "bold")
    if verdicts[REGRESSION]:
        return EXIT_REGRESSION
    return EXIT_FAILED if verdicts[FAILS] or verdicts[NO_VALUE] else EXIT_OK


def _test_model(before: Side, after: Side, margin: float, csv: Path | None) -> int:
    real, simulated = (after, before) if before.system.simulation else (before, after)
    model = simulated.system.simulation
    assert model
    by_experiment = [
        [
            model_check.Twins(each, cell, partner, _rates_differ(cell, partner, margin))
            for cell, partner, _ in _partners(each, simulated)
        ]
        for each in real.experiments
    ]
    everyone = [twins for some in by_experiment for twins in some]
    states = model_check.states_of(real.system)
    compared = [model_check.cells_table(some, states) for some in by_experiment if some]
    _rows(compared, before, after, csv)

    screen = terminal.console()
    purpose = "A simulation beside a real run tests the model, not the code: it has no verdicts."
    _show(screen, [*_introduction(before, after), purpose], compared)
    terminal.say(screen, f"Measured: {LEGEND} Simulated: medians with {simulation.SEEDS}.")
    _say_unmatched(screen, before, after)
    printing.show(screen, model_check.summary_table(everyone, states, model))
    screen.print()
    for line in model_check.remarks(everyone, states, model):
        terminal.say(screen, line)
    for warning in model_check.warnings(real.system, simulated.system, model):
        terminal.say(screen, f"warning: {warning}", "bold yellow")
    return EXIT_OK


def _simulate(args: argparse.Namespace, before: Side) -> Path:
    """Returns the new result."""
    if before.system.simulation:
        raise UsageError(
            f"--simulate tests the model against a real run, and {before.path} is simulated"
        )
    from lfxlab.simulate import twin  # the sweep's modules load only when they are needed

    return twin.simulate(args, before.system.machine)


def run(args: argparse.Namespace) -> int:
    if args.margin is not None and not 0 < args.margin < 1:
        raise UsageError(
            f"--margin is a fraction between 0 and 1, such as 0.05, not {args.margin:g}"
        )
    if (args.after is None) == (args.simulate is None):
        raise UsageError("compare DIR_A with either DIR_B or --simulate MACHINE")
    if args.after and (args.out or args.effort):
        raise UsageError(f"{'--out' if args.out else '--effort'} needs --simulate MACHINE")
    before = _side(args.before)
    after = _side(args.after or _simulate(args, before))
    margin = args.margin or before.system.results[0].manifest["margin"]
    one_is_real = bool(before.system.simulation) != bool(after.system.simulation)
    return (_test_model if one_is_real else _judge)(before, after, margin, args.csv)

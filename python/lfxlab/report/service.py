"""The answer of a service sweep: the cheapest configuration that meets the latency limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from lfxlab import samples, stats
from lfxlab.catalog import is_wait_option
from lfxlab.report import axes, units
from lfxlab.report.analysis import DEFAULT_WAIT, Experiment, guarantee, is_default, waits_by_default
from lfxlab.report.study import Cell, label_of, options_text
from lfxlab.words import plural

LATENCY = "p99_ns"
COST = "pool_cpu_cores"
PASSES = "trace_passes"
# What the user can choose. Every other axis describes the load, and gets an answer of its own.
SETTINGS = ("wait", "capacity", "workers", "pin", "worker_cpus")
TOO_FEW = "too few samples for a p99"
NEAR_LIMIT = "p99 within the model's error of the limit"


@dataclass(frozen=True)
class Candidate:
    cell: Cell
    name: str
    latency: stats.Estimate | None
    cost: stats.Estimate | None
    objection: str  # empty if it meets the limit

    @property
    def undecided(self) -> bool:
        """Whether only the size of its samples, or the model's error, stands against it."""
        if self.objection == NEAR_LIMIT:
            return True
        return self.objection.startswith(TOO_FEW) and len(self.cell.caveats) == 1


@dataclass(frozen=True)
class Answer:
    question: str
    headline: str
    detail: str
    code: str  # empty if there is nothing to recommend
    candidates: list[Candidate]
    label: str  # if simulated


def _is_setting(name: str) -> bool:
    return name in SETTINGS or is_wait_option(name)


def _caveats(cell: Cell) -> list[str]:
    """The cell's own, with the cause of a missing p99 where that is the size of the sample."""
    share = f"in {samples.too_few(cell.ok, LATENCY)}/{len(cell.trials)}"
    return [f"{TOO_FEW} {share}" if c == f"no {LATENCY} {share}" else c for c in cell.caveats]


def _objection(cell: Cell, limit: float) -> str:
    latency = cell.estimate(LATENCY)
    if cell.count("rejected"):
        return f"rejected tasks in {cell.count('rejected')}/{len(cell.trials)}"
    if cell.caveats:
        return ", ".join(_caveats(cell))
    if latency is None or cell.estimate(COST) is None:
        return "p99 or CPU not measured"
    if error := cell.model_error:
        if latency.low / error["p90"] <= limit <= latency.high * error["p90"]:
            return NEAR_LIMIT
    if latency.value > limit:
        return "p99 over the limit"
    return "p99 not shown to be under the limit" if latency.high > limit else ""


def _c_string(text: str) -> str:
    plain = set(range(0x20, 0x7F)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'


def _c_configuration(cell: Cell) -> str:
    params = {**cell.params, **cell.ok[0]["params"]}
    lines = [f"lfx_pool_config config = lfx_fixed({params.get('workers', 1)});"]
    if cell.spec["plugin"]:
        path = _c_string(f"./{cell.spec['plugin']}")
        lines.append("config.queue = NULL; /* so that lfx_pool_create fails if the load does */")
        lines.append(f"lfx_queue_load({path}, &config.queue, NULL);")
    else:
        lines.append(f"config.queue = lfx_queue_find({_c_string(cell.catalog_name)});")
    capacity = 0 if cell.queue_info["order"] == "handoff" else params.get("capacity", "unbounded")
    lines.append(f"config.capacity = {'LFX_UNBOUNDED' if capacity == 'unbounded' else capacity};")
    if cell.options:
        lines.append(f"config.queue_options = {_c_string(cell.options)};")
    lines.append(f"config.wait = LFX_WAIT_{params.get('wait', DEFAULT_WAIT).upper()};")
    if cell.wait_tuning:
        lines.append(f"config.wait_options = {_c_string(options_text(cell.wait_tuning))};")
    if (pin := params.get("worker_cpus") or params.get("pin", "none")) != "none":
        lines.append(f"config.pin = {_c_string(str(pin))};")
    if cell.queue_info["order"] in ("priority", "delay"):
        lines.append("/* This queue also needs config.key: each task's rank or due time. */")
    return "\n".join(lines) + "\n"


def _facts(candidate: Candidate) -> str:
    return (
        f"p99 {units.measured(candidate.latency, 'ns')} "
        f"for {units.measured(candidate.cost, 'cores')}"
    )


def _as_cheap(candidate: Candidate, other: Candidate) -> bool:
    pair = candidate.cell.contrast(other.cell, COST)
    return pair is not None and pair.ratio.low <= 1


def _cheapest(options: list[Candidate]) -> Candidate:
    """The first, unless the default queue ties with it: noise is no reason to change queues."""
    tied = (c for c in options if is_default(c.cell) and _as_cheap(c, options[0]))
    return next(tied, options[0])


def _ties(choice: Candidate, meeting: list[Candidate]) -> str:
    close = [c.name for c in meeting if c is not choice and _as_cheap(c, choice)]
    return f" Not measurably dearer: {'; '.join(close)}." if close else ""


def _without_a_choice(candidates: list[Candidate]) -> tuple[str, str]:
    """That none meets the limit is a finding, which a p99 that was never measured is not."""
    if short := [c for c in candidates if c.undecided]:
        return f"No answer: {TOO_FEW}", (
            f"A p99 takes {samples.needed(LATENCY):,} tasks in a trial, and {len(short):,} of "
            f"{plural(len(candidates), 'configuration')} had fewer. Raise seconds."
        )
    if not any(c.cell.ok for c in candidates):
        return "No answer: no trial succeeded", "The table of failures says why."
    timed = [(c.latency.value, n) for n, c in enumerate(candidates) if c.latency]
    if not timed:
        first = candidates[0]
        return "None meets it", f"No configuration gave a p99. For {first.name}: {first.objection}."
    closest = candidates[min(timed)[1]]
    detail = f"The lowest p99 is that of {closest.name}: {_facts(closest)}; "
    return "None meets it", f"{detail}{closest.objection}."


def _choose(candidates: list[Candidate]) -> tuple[Candidate | None, str, str]:
    """The recommendation, the headline and the explanation. `candidates` are cheapest first."""
    meeting = [candidate for candidate in candidates if not candidate.objection]
    if candidates[0].cell.model_error:
        detail = (
            f"The p99 is under the limit by more than the model's error in {len(meeting):,} of "
            f"{plural(len(candidates), 'configuration')}. Measure before you choose."
        )
        return None, "No recommendation from a simulation", detail
    if not meeting:
        return None, *_without_a_choice(candidates)
    defaults = [c for c in candidates if is_default(c.cell) and waits_by_default(c.cell)]
    default = next((candidate for candidate in defaults if not candidate.objection), None)
    if default is None:
        best = _cheapest(meeting)
        detail = f"It meets the limit with no rejections: {_facts(best)}."
        if defaults:
            finding = "could not be judged" if defaults[0].undecided else "does not"
            detail += f" The default {finding}: {defaults[0].objection}."
        return best, f"Use {best.name}", detail + _ties(best, meeting)
    contrasts = [(c, c.cell.contrast(default.cell, COST)) for c in meeting if c is not default]
    rivals = [(candidate, contrast) for candidate, contrast in contrasts if contrast]
    judgements = stats.judge([(contrast, False) for _, contrast in rivals])
    cheaper = {c: j.ratio for (c, _), j in zip(rivals, judgements) if j.verdict == "better"}
    if cheaper:
        best = _cheapest(list(cheaper))
        detail = (
            f"It meets the limit with no rejections: {_facts(best)}. That is "
            f"{units.times(cheaper[best])} the CPU of the default, which meets it too."
        )
        return best, f"Use {best.name}", detail + _ties(best, meeting)
    detail = f"The default meets the limit with no rejections: {_facts(default)}. "
    if all(judgement.verdict == "worse" for judgement in judgements):
        detail += "No other that meets it takes as little CPU."
        return default, "Keep the default", detail
    detail += "No other that meets it takes measurably less CPU."
    return default, "No measurable difference: keep the default", detail


def _plays_a_trace(cell: Cell) -> bool:
    return PASSES in cell.workload_info.get("metrics", []) and "speed" in cell.params


def _load(experiment: Experiment, cell: Cell) -> str:
    varied = [name for name in experiment.varying if not _is_setting(name)]
    if not _plays_a_trace(cell):
        return f"at {axes.describe(axes.pick(cell.params, ['rate', *varied]))}"
    trace = PurePath(cell.params.get("file") or "the built-in synthetic trace").name
    point = {**axes.pick(cell.params, ["speed", *varied]), "speed": f"{cell.params['speed']:g}"}
    point.pop("file", None)
    return f"on {trace} at {axes.describe(point)}"


def _coverage(cells: list[Cell]) -> str:
    """An answer for a part of a trace must not pass for one about all of it."""
    least = min((passes for cell in cells for passes in cell.values(PASSES)), default=1)
    if least >= 1:
        return ""
    share = f"{min(100 * least, 99.9):.3g}%"
    return f" The window held only {share} of the trace's tasks. Raise seconds to play them all."


def _answer(experiment: Experiment, cells: list[Cell], limit: float) -> Answer:
    named = ["wait", *filter(_is_setting, experiment.varying)]
    candidates = [
        Candidate(
            cell,
            f"queue {cell.executor}, {axes.describe(axes.pick(cell.params, named))}".rstrip(", "),
            cell.estimate(LATENCY),
            cell.estimate(COST),
            _objection(cell, limit),
        )
        for cell in cells
    ]
    candidates.sort(key=lambda c: (bool(c.objection), c.cost.value if c.cost else float("inf")))
    choice, headline, detail = _choose(candidates)
    if choice:
        detail = f"{detail.strip()} The queue declares: {guarantee(choice.cell)}."
        if len(choice.cell.ok) < stats.MIN_TRIALS:
            detail += f" This is exploratory: it rests on under {stats.MIN_TRIALS} trials."
    detail += _coverage(cells)
    question = (
        f"Least CPU for a p99 within {units.quantity(limit, 'ns', digits=6)} "
        f"{_load(experiment, cells[0])} ({experiment.title})"
    )
    code = _c_configuration(choice.cell) if choice else ""
    return Answer(question, headline, detail, code, candidates, label_of(cells))


def answers(experiments: Sequence[Experiment]) -> list[Answer]:
    found = []
    for experiment in experiments:
        limit = experiment.cells[0].manifest.get("p99_limit_ns")
        cells = [
            cell
            for cell in experiment.cells
            if cell.queue_info and ("rate" in cell.params or _plays_a_trace(cell))
        ]
        if limit is None or not cells:
            continue
        load = [name for name in experiment.varying if not _is_setting(name)]
        found += [_answer(experiment, members, limit) for _, members in axes.divided(cells, load)]
    return found

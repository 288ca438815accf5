"""Every comparison in a study: with the baseline, the runner-up, the best peer and the rest."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from lfxlab import stats
from lfxlab.guarantees import single_ends
from lfxlab.report import axes
from lfxlab.report.study import Cell, Study, System
from lfxlab.store import Json

DEFAULT_QUEUE = "default"
DEFAULT_WAIT = "adaptive"


@dataclass(eq=False)
class Match:
    """One cell against another. Without a judgement they could not be compared fairly."""

    cell: Cell
    rival: Cell
    contrast: stats.Contrast | None
    judgement: stats.Judgement | None = None

    @property
    def ratio(self) -> stats.Estimate | None:
        return self.contrast.ratio if self.contrast else None

    @property
    def verdict(self) -> str:
        if self.judgement:
            return self.judgement.verdict
        return "inconclusive" if self.cell.ok else ""


@dataclass(eq=False)
class Group:
    """The cells that ran under the same conditions."""

    id: str
    point: Json
    cells: list[Cell]
    names: dict[Cell, str]
    baseline: Cell | None
    to_baseline: dict[Cell, Match] = field(default_factory=dict)
    ranking: list[Cell] = field(default_factory=list)  # the sound cells, best first
    lead: Match | None = None
    to_peer: Match | None = None  # of `default`, whatever the subject
    peers: list[Cell] = field(default_factory=list)  # those ranked, best first
    subject: Cell | None = None  # the cell that the report is about
    subject_to_peer: Match | None = None
    subject_to_rest: Match | None = None  # against the best of all the others

    @property
    def label(self) -> str:
        return axes.describe(self.point)


@dataclass(eq=False)
class Experiment:
    name: str
    system: System
    cells: list[Cell]  # without the controls
    varying: list[str]
    groups: list[Group]
    controls: list[Match]

    @property
    def title(self) -> str:
        return f"{self.name} on {self.system.label}" if self.system.label else self.name

    @property
    def metric(self) -> str:
        return self.cells[0].primary

    @property
    def metric_title(self) -> str:
        return self.cells[0].metric_title(self.metric)

    @property
    def unit(self) -> str:
        return str(self.cells[0].metric_info(self.metric)["unit"])

    @property
    def settings(self) -> list[Group]:
        """The groups that ran and compare executors."""
        return [g for g in self.groups if g.to_baseline and any(cell.trials for cell in g.cells)]

    @property
    def cpu_metric(self) -> str:
        """An open loop's generator is busy whatever the pool does, so it is left out."""
        is_open = "rate" in self.cells[0].params or self.cells[0].workload == "replay"
        return "pool_cpu_cores" if is_open else "cpu_cores"

    @property
    def fixed(self) -> Json:
        """The parameters that are the same wherever they apply."""
        ran = [cell for cell in self.cells if cell.ok] or self.cells
        # A peer without a capacity says in its trials which one it has.
        each = [{**(c.ok[0]["params"] if c.ok else {}), **c.params_in_effect} for c in ran]
        merged = {name: used[name] for cell, used in zip(ran, each) for name in cell.params}
        # A simulation takes the lengths as upper bounds.
        unused = ("seed", "seconds", "warmup") if self.system.simulation else ("seed",)
        return {
            name: value
            for name, value in merged.items()
            if value not in (None, "", [])
            and name not in unused
            and all(used.get(name, value) == value for used in each)
        }

    @property
    def noise(self) -> float | None:
        if self.system.simulation:
            return None
        floors = [stats.noise_floor(match.ratio) for match in self.controls if match.ratio]
        return max(floors, default=None)


def judge_together(matches: Iterable[Match | None]) -> None:
    """Fills in the judgements of one family of comparisons."""
    family = [
        (match, match.contrast)
        for match in matches
        if match and match.contrast and match.cell.complete and match.rival.complete
    ]
    judgements = stats.judge([(pair, match.cell.higher_is_better) for match, pair in family])
    for (match, _), judgement in zip(family, judgements):
        if match.cell.sound or judgement.verdict == "worse":
            match.judgement = judgement


def _match(cell: Cell, rival: Cell) -> Match:
    return Match(cell, rival, cell.contrast(rival, cell.primary))


def against_best(
    cell: Cell,
    rivals: Sequence[Cell],
    contrast_with: Callable[[Cell], stats.Contrast | None] | None = None,
) -> Match:
    """`rivals` come best first. The contrast is on the primary metric, unless another is given."""
    contrasts = [
        contrast_with(rival) if contrast_with else cell.contrast(rival, cell.primary)
        for rival in rivals
    ]
    shared = [contrast for contrast in contrasts if contrast]
    if len(shared) < len(rivals):
        # Some rival never ran beside this cell, so no test can cover them all.
        best = contrasts[0]
        return Match(cell, rivals[0], best and replace(best, p_different=1.0, p_equivalent=1.0))
    return Match(cell, rivals[0], stats.against_best(shared, cell.higher_is_better))


def _rank(group: Group) -> list[Cell]:
    sound = [cell for cell in group.cells if cell.sound]
    estimates = {cell: cell.estimate(cell.primary) for cell in sound}
    scores: dict[Cell, float] = {
        cell: estimate.value for cell, estimate in estimates.items() if estimate
    }
    apart = len({frozenset(cell.batches) for cell in sound}) > 1
    if (apart and not sound[0].system.simulation) or all(c.paired for c in sound):
        # The machine changes between trials and batches; the baseline beside them cancels that.
        ratios = {cell: match.ratio for cell, match in group.to_baseline.items()}
        relative = {cell: ratio.value for cell, ratio in ratios.items() if ratio}
        if all(cell in relative or cell is group.baseline for cell in sound):
            scores = {cell: relative.get(cell, 1.0) for cell in sound}
    return sorted(scores, key=scores.__getitem__, reverse=group.cells[0].higher_is_better)


def is_default(cell: Cell) -> bool:
    return cell.catalog_name == DEFAULT_QUEUE and not cell.options and not cell.wait_options


def waits_by_default(cell: Cell) -> bool:
    return cell.params.get("wait") in (None, DEFAULT_WAIT) and not cell.wait_tuning


def _cell_of(subject: str | None, cells: list[Cell]) -> Cell | None:
    """A group can hold several, which wait in different ways."""
    ours = [c for c in cells if c.trials and (c.executor == subject if subject else is_default(c))]
    return min(ours, key=lambda cell: not waits_by_default(cell)) if ours else None


def _against_peers(cell: Cell | None, group: Group) -> Match | None:
    # Few peers can be simulated, and the model may not tell which of those is the best.
    if not cell or cell.system.simulation:
        return None
    peers = [peer for peer in group.peers if peer.catalog_name != cell.catalog_name]
    return against_best(cell, peers) if peers else None


def _group(group_id: str, cells: list[Cell], varying: list[str], subject: str | None) -> Group:
    baseline = next((c for c in cells if c.baseline and c.spec["group"] == group_id), None)
    point = axes.pick((baseline or cells[0]).params, varying)
    inner = [name for name in varying if name not in point]
    extras = {cell: axes.describe(axes.pick(cell.params, inner)) for cell in cells}
    names = {c: f"{c.executor} ({extra})" if extra else c.executor for c, extra in extras.items()}
    group = Group(group_id, point, cells, names, baseline, subject=_cell_of(subject, cells))
    if cells[0].metric_info(cells[0].primary)["better"] == "none":
        return group
    if baseline:
        group.to_baseline = {cell: _match(cell, baseline) for cell in cells if cell is not baseline}
    group.ranking = [cell for cell in _rank(group) if not cell.is_yardstick]
    if len(group.ranking) > 1:
        group.lead = against_best(group.ranking[0], group.ranking[1:])
    group.peers = [cell for cell in group.ranking if cell.peer_info]
    group.to_peer = _against_peers(_cell_of(None, cells), group)
    group.subject_to_peer = _against_peers(group.subject, group)
    if group.subject and (rest := [cell for cell in group.ranking if cell is not group.subject]):
        group.subject_to_rest = against_best(group.subject, rest)
    return group


def _experiment(
    name: str, system: System, everything: list[Cell], subject: str | None
) -> Experiment:
    cells = [cell for cell in everything if not cell.control]
    varying = axes.varying(cells)
    members: dict[str, list[Cell]] = {}
    for cell in cells:
        for group_id in cell.spec["groups"]:
            members.setdefault(group_id, []).append(cell)
    owned = {cell.spec["group"] for cell in cells}
    ordered = sorted(
        (_group(key, found, varying, subject) for key, found in members.items() if key in owned),
        key=lambda group: [axes.sort_key(group.point.get(n)) for n in varying],
    )
    twins = {group.id: group.baseline for group in ordered if group.baseline}
    controls = [
        _match(cell, twins[cell.spec["group"]])
        for cell in everything
        if cell.control and cell.spec["group"] in twins
    ]
    judge_together(match for group in ordered for match in group.to_baseline.values())
    judge_together(group.lead for group in ordered)
    judge_together(group.to_peer for group in ordered)
    judge_together(group.subject_to_peer for group in ordered)
    judge_together(group.subject_to_rest for group in ordered)
    for group in ordered:
        if group.lead and group.lead.cell is group.subject:  # one claim gets one verdict
            group.subject_to_rest = group.lead
    return Experiment(name, system, cells, varying, ordered, controls)


def analyse(study: Study) -> list[Experiment]:
    members: dict[tuple[str, str], dict[System, list[Cell]]] = {}
    for cell in study.cells:
        by_system = members.setdefault((cell.experiment, cell.workload), {})
        by_system.setdefault(cell.system, []).append(cell)
    experiments = [
        _experiment(name, system, cells, study.subject)
        for (name, _), by_system in members.items()
        for system, cells in by_system.items()
        if any(cell.trials and not cell.control for cell in cells)
    ]
    # Any one control can make its system unfit to publish, so together they are one family.
    for system in study.systems:
        judge_together(match for e in experiments if e.system is system for match in e.controls)
    return experiments


def guarantee(cell: Cell) -> str:
    """The order and progress guarantee that the executor declares, as it was run."""
    if cell.queue_info:
        offer, poll = cell.queue_info["offer_progress"], cell.queue_info["poll_progress"]
        if cell.ok and cell.ok[0].get("boxed"):  # taking a block of boxes is only lock-free
            offer, poll = (each.replace("wait-free", "lock-free") for each in (offer, poll))
        progress = offer if offer == poll else f"{offer} offer, {poll} poll"
        return ", ".join([cell.queue_info["order"], progress, *single_ends(cell.queue_info)])
    return f"{cell.peer_info['order']}, {cell.peer_info['progress']}" if cell.peer_info else ""

"""Result directories joined into one study: which trials belong together, and which never do."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from lfxlab import catalog, first_catalog, pairing, stats, store
from lfxlab.errors import UsageError, located
from lfxlab.report import corrections, simulation, units
from lfxlab.report.simulation import Simulation
from lfxlab.report.states import State, States
from lfxlab.simulate import accuracy
from lfxlab.store import Json, Result
from lfxlab.sweep.validity import INVALID
from lfxlab.sweep.values import choice


@dataclass(eq=False)
class System:
    """One build on one kind of hardware. Trials are pooled only inside a system."""

    results: list[Result]
    label: str = ""  # empty when the study has no other system
    cells: list["Cell"] = field(default_factory=list)
    rounds: list[pairing.Rounds] = field(default_factory=list)  # for each result

    @property
    def machine(self) -> Json:
        return dict(self.results[0].manifest["machine"])

    @cached_property
    def simulation(self) -> Simulation | None:
        return simulation.of(self.results[0].manifest)

    @property
    def topology(self) -> dict[str, int]:
        return self.simulation.topology if self.simulation else dict(self.machine["topology"])

    @property
    def build(self) -> Json:
        return dict(self.results[0].manifest["build"])

    @property
    def sanitizer(self) -> str:
        """Empty for a build without one."""
        name = self.build["sanitizer"] or ""
        return "" if name == "none" else name

    @property
    def trials(self) -> list[Json]:
        return [trial for cell in self.cells for trial in cell.trials]

    @property
    def sets(self) -> list[list[Json]]:
        """The successful trials that ran beside each other. A whole window is a set of one."""
        together = [list(each.values()) for rounds in self.rounds for each in rounds.sets.values()]
        alone = [[trial] for cell in self.cells for trial in cell.ok if trial.get("set") is None]
        return together + alone

    @cached_property
    def states(self) -> States:
        return States(self.sets)


@dataclass(eq=False)
class Cell:
    id: str
    system: System
    manifest: Json
    catalog: Json
    experiment: str
    trials: list[Json] = field(default_factory=list)
    splits: list[Json] = field(default_factory=list)  # extra trials, which enter no verdict
    # The trials that succeeded, by directory and batch: each list was interleaved with its peers.
    batches: dict[tuple[int, int], list[Json]] = field(default_factory=dict)
    _estimates: dict[str, stats.Estimate | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.spec: Json = self.manifest["cells"][self.id]
        self.workload: str = self.spec["workload"]
        self.executor: str = self.spec["executor"] or self.workload
        self.catalog_name: str = self.spec["catalog_name"] or ""
        self.params: Json = self.spec["params"]
        self.options = options_text(self.spec["options"])
        self.wait_options: Json = self.spec.get("wait_options", {})
        self.baseline: bool = self.spec["baseline"]
        self.control: bool = self.spec["control"]
        self.margin: float = self.manifest["margin"]
        self.precision: Json = self.manifest.get("precision", {}).get(self.spec["experiment"], {})

    def _listed(self, section: str, name: str) -> Json:
        entries = self.catalog[section]
        return next((entry for entry in entries if entry["name"] == name), {})

    @cached_property
    def queue_info(self) -> Json:
        return self._listed("queues", self.catalog_name)

    @cached_property
    def peer_info(self) -> Json:
        return {} if self.queue_info else self._listed("peers", self.catalog_name)

    @cached_property
    def workload_info(self) -> Json:
        return self._listed("workloads", self.workload)

    @property
    def is_yardstick(self) -> bool:
        """Bare fetch-and-add is there to look at, and is no queue that anyone could choose."""
        return self.catalog_name == "faa"

    @property
    def is_plugin(self) -> bool:
        """Whether the executor is the user's own, and nothing that lfx ships."""
        return bool(self.spec["plugin"])

    @property
    def was_added(self) -> bool:
        """Whether it is a plug-in whose file was given to `lfx sweep --add`."""
        added = (each for batch in self.manifest["batches"] for each in batch.get("added", []))
        file = (self.queue_info or self.peer_info).get("file")
        return any(each["executor"] == file for each in added)

    @property
    def model_error(self) -> Json | None:
        """The validation's, if the cell is simulated."""
        model = self.system.simulation
        return model.errors[accuracy.subject(self.workload)] if model else None

    @property
    def primary(self) -> str:
        return catalog.primary(self.workload_info, self.params)

    def metric_info(self, metric: str) -> Json:
        declared = catalog.metric(self.catalog, self.workload_info, metric)
        return declared or {"unit": "", "better": "none"}

    def parameter_info(self, name: str) -> Json:
        return catalog.parameter(self.catalog, self.workload_info, name)

    def metric_title(self, metric: str) -> str:
        return self.metric_info(metric).get("title") or units.title(metric)

    def axis_title(self, name: str) -> str:
        return self.parameter_info(name).get("title") or units.title(name)

    @cached_property
    def wait_tuning(self) -> Json:
        """The wait options that it was given, by its executor or an axis, and are no default."""
        on_axes = {
            option["name"]: self.params[key]
            for key, option in catalog.wait_options(self.catalog).items()
            if self.params.get(key, option["default"]) != option["default"]
        }
        return {**self.wait_options, **on_axes}

    @property
    def higher_is_better(self) -> bool:
        return bool(self.metric_info(self.primary)["better"] == "higher")

    @cached_property
    def ok(self) -> list[Json]:
        return [trial for batch in self.batches.values() for trial in batch]

    @cached_property
    def failures(self) -> list[Json]:
        blameless = ("ok", "unsupported", INVALID)
        return [trial for trial in self.trials if trial["status"] not in blameless]

    @cached_property
    def invalid(self) -> list[Json]:
        """Their cause lies outside the executor, so the others are still a fair sample."""
        return [trial for trial in self.trials if trial["status"] == INVALID]

    @cached_property
    def idle(self) -> bool:
        """Whether no task finished in any of its windows."""
        return bool(self.values("completed")) and not self.count("completed")

    @cached_property
    def params_in_effect(self) -> Json:
        """What ran may differ from what was asked: a bounded queue cannot be unbounded."""
        params = dict(self.params)
        for key in params:
            used = [trial["params"][key] for trial in self.ok if key in trial["params"]]
            if used and all(value == used[0] for value in used):
                params[key] = used[0]
        return params

    @cached_property
    def paired(self) -> bool:
        """Whether it meets a rival round by round, as slices allow and a stopping rule needs."""
        if self.system.simulation:
            return False
        return bool(self.precision) or all(trial.get("slices") for trial in self.ok or [{}])

    def values(self, metric: str) -> list[float]:
        return _values(self.ok, metric)

    def summarise(self, values: Sequence[float]) -> stats.Estimate:
        """From one value for each trial."""
        return (stats.median_range if self.system.simulation else stats.median_interval)(values)

    def estimate(self, metric: str) -> stats.Estimate | None:
        if metric not in self._estimates:
            values = self.values(metric)
            self._estimates[metric] = self.summarise(values) if values else None
        return self._estimates[metric]

    def count(self, metric: str) -> int:
        """In how many trials this counter or flag was set."""
        return sum(1 for value in self.values(metric) if value)

    def values_in(self, state: State) -> list[float]:
        """Of the primary metric, from each trial's slices in that state."""
        held = ((trial, self.system.states.slices(trial).get(state)) for trial in self.ok)
        found = (pairing.value(trial, self.primary, chosen) for trial, chosen in held if chosen)
        return [value for value in found if value is not None]

    def estimate_in(self, state: State) -> stats.Estimate | None:
        values = self.values_in(state)
        return stats.median_interval(values) if values else None

    def ratios(self, reference: "Cell", metric: str, state: State | None = None) -> list[float]:
        """This cell over `reference`, for each round that they share."""
        select = self.system.states.selector(state) if state else pairing.all_slices
        sources = sorted({source for source, _ in self.batches.keys() & reference.batches.keys()})
        return [
            ratio
            for source in sources
            for ratio in self.system.rounds[source].ratios(self.id, reference.id, metric, select)
        ]

    def contrast(self, reference: "Cell", metric: str) -> stats.Contrast | None:
        """This cell over `reference`, from the rounds or the batches that they share."""
        if self.idle and reference.idle:
            return None  # 0 beside 0 is no evidence that they are alike
        if self.model_error and reference.model_error:
            error = max(self.model_error["p90"], reference.model_error["p90"])
            return stats.simulated_contrast(self.values(metric), reference.values(metric), error)
        if self.paired and reference.paired:
            ratios = self.ratios(reference, metric)
            if stats.can_pair(ratios):
                return stats.paired_contrast(ratios, self.margin, self.precision.get("pilot"))
        strata = [
            (_values(trials, metric), _values(reference.batches.get(batch, []), metric))
            for batch, trials in self.batches.items()
        ]
        return stats.contrast(strata, self.margin)

    def contrast_in(self, reference: "Cell", state: State) -> stats.Contrast | None:
        ratios = self.ratios(reference, self.primary, state)
        if not stats.can_pair(ratios) or (self.idle and reference.idle):
            return None
        return stats.paired_contrast(ratios, self.margin, self.precision.get("pilot"))

    @cached_property
    def complete(self) -> bool:
        """Whether every trial gave a value. Those that survive a failure are no fair sample."""
        return not self.failures and 0 < len(self.values(self.primary)) == len(self.ok)

    @cached_property
    def sound(self) -> bool:
        """Whether it can win: latency is cheap for an executor that turns its load away."""
        overloaded = self.primary.endswith("_ns") and self.count("saturated") + self.count("missed")
        return self.complete and not overloaded

    @cached_property
    def caveats(self) -> list[str]:
        statuses = Counter(trial["status"] for trial in self.trials if trial["status"] != "ok")
        if not self.trials or set(statuses) == {"unsupported"}:
            return ["unsupported" if self.trials else "not run"]
        if self.ok:
            del statuses[INVALID]  # no objection to the cell; the report's fitness counts them
        counts = {
            **statuses,
            f"no {self.primary}": len(self.ok) - len(self.values(self.primary)),
            "saturated": self.count("saturated"),
            "missed tasks": self.count("missed"),
            "starved chains": self.count("starved_chains"),
            "log cut short": self.count("log_cut_short"),
        }
        return [f"{what} in {n}/{len(self.trials)}" for what, n in counts.items() if n]


def label_of(cells: Iterable[Cell]) -> str:
    """What must stand beside any figure of these cells; empty if they were measured."""
    return simulation.label(
        (cell.system.label, cell.system.simulation, cell.workload)
        for cell in cells
        if cell.system.simulation
    )


def options_text(options: Json) -> str:
    return ",".join(f"{key}={value}" for key, value in options.items())


def _values(trials: list[Json], metric: str) -> list[float]:
    found = (trial["metrics"].get(metric) for trial in trials)
    return [float(value) for value in found if value is not None]


@dataclass(frozen=True)
class Study:
    name: str
    systems: list[System]
    chosen: str | None = None  # the subject that the command named

    @property
    def results(self) -> list[Result]:
        return [result for system in self.systems for result in system.results]

    @cached_property
    def cells(self) -> list[Cell]:
        return [cell for system in self.systems for cell in system.cells]

    @cached_property
    def label(self) -> str:
        return label_of(self.cells)

    @cached_property
    def plugins(self) -> list[str]:
        """The user's own executors, in the sweep's order. Added ones lead, and baselines trail."""
        own = [cell for cell in self.cells if cell.is_plugin and cell.trials]
        baselines = {cell.executor for cell in own if cell.baseline}
        own.sort(key=lambda cell: (not cell.was_added, cell.executor in baselines))
        return list(dict.fromkeys(cell.executor for cell in own))

    @cached_property
    def subject(self) -> str | None:
        """The label of the executor that the report is about. With None, that is `default`."""
        return self.chosen or next(iter(self.plugins), None)

    def about(self, name: str | None) -> "Study":
        """With the subject that --subject names, if it names one."""
        if name is None:
            return self
        labels = dict.fromkeys(cell.executor for cell in self.cells if cell.catalog_name)
        with located("--subject"):
            return replace(self, chosen=choice("executor", name, list(labels)))

    @cached_property
    def data_hash(self) -> str:
        """SHA-256 of trials.jsonl; of several, that of their sorted digests, one to a line."""
        digests = sorted(
            {hashlib.sha256(store.read_trial_bytes(r.path)).hexdigest() for r in self.results}
        )
        if len(digests) == 1:
            return digests[0]
        return hashlib.sha256("".join(f"{digest}\n" for digest in digests).encode()).hexdigest()


def same_hardware(first: Json, second: Json) -> bool:
    """Whether two manifests describe machines that should measure alike."""
    ours, theirs = simulation.of(first), simulation.of(second)
    if ours or theirs:  # the host does not matter
        return len({each and (each.machine["sha256"], each.model) for each in (ours, theirs)}) == 1
    keys = ("hardware_id", "cpu", "topology", "quota", "governor")
    return all(first["machine"].get(key) == second["machine"].get(key) for key in keys)


_ROLES = (("executor", "catalog_name", "plugin"), ("workload", "workload", "workload_plugin"))


def _identity(manifest: Json) -> Json:
    """Whatever else makes trials measure another thing, by a name that a reader knows."""
    build, peers = manifest["build"], manifest["catalog"]["peers"]
    used = {cell["catalog_name"] for cell in manifest["cells"].values()}
    queues = [queue for queue in manifest["catalog"]["queues"] if queue["name"] in used]
    model = manifest.get("simulated") or {}
    return {
        **{f"the simulation's {key}": model.get(key) for key in ("model", "effort", "error")},
        **{name.replace(":", " ", 1): each for name, each in manifest["hashes"].items()},
        **{f"the version of {name}": each for name, each in build.get("libraries", {}).items()},
        **{f"the version of {peer['name']}": peer.get("library_version") for peer in peers},
        **{f"the version of {queue['name']}": queue.get("library_version") for queue in queues},
        **{f"the flags of {name}": each for name, each in build.get("runtime_flags", {}).items()},
        **{
            f"{key} in {name}": each
            for name, technique in manifest.get("techniques", {}).items()
            for key, each in technique.items()
        },
        # A plug-in may have taken the name of a built-in that is newer than the sweep file.
        **{
            f"what the {role} {cell[name]} is": bool(cell.get(key))
            for cell in manifest["cells"].values()
            for role, name, key in _ROLES
        },
        # One that a result lacks, such as a preloaded allocator, differs too.
        "the list of libraries": sorted(n for n in manifest["hashes"] if n.startswith("library:")),
    }


def differences(first: Json, second: Json) -> list[str]:
    """What keeps the trials of two manifests apart."""
    ours, theirs = _identity(first), _identity(second)
    found = [name for name in ours if name in theirs and ours[name] != theirs[name]]
    machine = "the simulated machine" if simulation.of(first) else "the hardware or its limits"
    return found if same_hardware(first, second) else [machine, *found]


def _order(result: Result) -> tuple[str, ...]:
    """Independent of the command line's order, so that the same data gives the same report."""
    manifest = result.manifest
    batches = [(str(batch["shard"]), batch["started"]) for batch in manifest["batches"]]
    machine = manifest["machine"]
    return (machine["hardware_id"], manifest["name"], str(batches), str(machine["host"]))


def _fill(system: System, several_sweeps: bool) -> None:
    cells: dict[tuple[str, str], Cell] = {}
    seen: set[tuple[object, ...]] = set()
    for source, result in enumerate(system.results):
        name = result.manifest["name"]
        declared = corrections.catalog(first_catalog.completed(result.manifest["catalog"]))
        for cell_id, spec in result.manifest["cells"].items():
            experiment = f"{name}: {spec['experiment']}" if several_sweeps else spec["experiment"]
            cell = cells.setdefault(
                (name, cell_id), Cell(cell_id, system, result.manifest, declared, experiment)
            )
            if cell.baseline != spec["baseline"] or cell.margin != result.manifest["margin"]:
                raise UsageError(
                    f"cannot join {result.path}: another run of {name!r} has a different "
                    "baseline or margin; report them one at a time, or use lfx compare"
                )
            if cell.params.get("rate") != spec["params"].get("rate"):
                raise UsageError(
                    f"cannot join {result.path}: another run of {name!r} resolved the same load "
                    "to a different rate; report them one at a time, or use lfx compare"
                )
        kept = []
        for trial in result.trials:
            # A directory given twice, or beside its copy, must not double the evidence.
            identity = tuple(trial.get(key) for key in ("cell", "batch", "round", "time", "host"))
            if system.simulation:  # nor must a seed that was simulated twice
                identity = (name, trial["cell"], trial["round"], result.manifest["seed"])
            if identity in seen:
                continue
            seen.add(identity)
            cell = cells[name, trial["cell"]]
            trial = corrections.trial(trial, cell.workload)
            kept.append(trial)
            cell.trials.append(trial)
            if trial["status"] == "ok":
                cell.batches.setdefault((source, trial["batch"]), []).append(trial)
        for extra in result.splits:
            if extra not in cells[name, extra["cell"]].splits:
                cells[name, extra["cell"]].splits.append(extra)
        system.rounds.append(pairing.Rounds(kept))
    system.cells = list(cells.values())


def join(results: Sequence[Result]) -> Study:
    simulation.refuse_mixtures(results)
    systems: list[System] = []
    for result in sorted(results, key=_order):
        for system in systems:
            if not any(differences(other.manifest, result.manifest) for other in system.results):
                system.results.append(result)
                break
        else:
            systems.append(System([result]))
    names = sorted({result.manifest["name"] for result in results})
    for number, system in enumerate(systems, 1):
        system.label = f"system {number}" if len(systems) > 1 else ""
        _fill(system, len(names) > 1)
    return Study(" + ".join(names), systems)


def load(directories: Sequence[Path]) -> Study:
    results = [store.load(path) for path in {path.resolve(): path for path in directories}.values()]
    try:
        return join(results)
    except (KeyError, TypeError) as error:
        where = ", ".join(str(path) for path in directories)
        raise UsageError(f"a manifest in {where} is damaged: {error!r}") from error

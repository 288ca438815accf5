"""What a simulated result was simulated on, and the label that each of its outputs carries."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lfxlab.errors import UsageError
from lfxlab.simulate import accuracy
from lfxlab.store import Json, Result
from lfxlab.words import escaped, listed, plural

# The CSV column that holds the label.
COLUMN = "simulated"
OPENING = "Simulated, not measured,"
SEEDS = "the range over seeds, which is not the uncertainty: that is the model's error"
LEGEND = (
    f"Medians and ratios with (low, high)*, {SEEDS}. "
    "A verdict needs every pair of seeds to differ by more than its 90% figure."
)


@dataclass(frozen=True)
class Simulation:
    """A manifest's `simulated`."""

    machine: Json
    model: int
    effort: float
    errors: dict[str, Json]  # by subject

    @property
    def name(self) -> str:
        return str(self.machine["name"])

    @property
    def topology(self) -> dict[str, int]:
        """As a measured machine's."""
        keys = {"packages": "packages", "cores": "cores", "threads": "cpus"}
        return {key: self.machine[own] for key, own in keys.items()}

    @property
    def hardware(self) -> str:
        nouns = {"packages": "socket", "dies": "die", "cores": "core", "cpus": "hardware thread"}
        parts = ", ".join(plural(self.machine[key], noun) for key, noun in nouns.items())
        return f"a simulated {self.machine['title'] or self.name} ({parts})"

    def validation(self, workloads: Iterable[str]) -> list[str]:
        """A sentence for each error that applies to them."""
        subjects = dict.fromkeys(map(accuracy.subject, workloads))
        return [accuracy.sentence(each, self.errors[each]) for each in subjects]


def of(manifest: Json) -> Simulation | None:
    if not (stored := manifest.get("simulated")):
        return None
    return Simulation(stored["machine"], stored["model"], stored["effort"], stored["error"])


def label(parts: Iterable[tuple[str, Simulation, str]]) -> str:
    """For figures from these sources: each is a name or "", a simulation and a workload."""
    machines: dict[str, None] = {}
    errors: dict[str, None] = {}
    untested: dict[str, None] = {}
    for name, simulation, workload in parts:
        about = accuracy.subject(workload)
        if workload not in accuracy.VALIDATED:
            untested[workload] = None
        machines[simulation.name + (f" ({name})" if name else "")] = None
        errors[f"for {about}s: {accuracy.brief(simulation.errors[about])}"] = None
    if not machines:
        return ""
    text = f"{OPENING} on {listed(machines)}. Model error {'; '.join(errors)}."
    return f"{text} Not validated for {listed(untested)}." if untested else text


def labelled(record: Json, text: str) -> Json:
    """A row of a CSV file. The label comes first, and no column of the same name displaces it."""
    return {COLUMN: text} | record | {COLUMN: text} if text else record


def refuse_mixtures(results: Sequence[Result]) -> None:
    """Within one directory, store.load does."""
    kinds = {of(result.manifest) is not None: escaped(str(result.path)) for result in results}
    if len(kinds) > 1:
        raise UsageError(
            f"cannot join {kinds[True]}, which is simulated, with {kinds[False]}, which is "
            "measured. Report them one at a time, or set them side by side with lfx compare"
        )

"""Which CPUs share a core, a die and a package: as a file lists them, or as it counts them."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from lfxlab.errors import UsageError
from lfxlab.simulate.machines.matrix import MAX_CPUS, Matrix

MAX_CORES = 256  # the engine's limit

# Each count, outermost first, with the distance between CPUs that it parts.
COUNTS = {
    "packages": "other_package",
    "dies_per_package": "same_package",
    "cores_per_die": "same_die",
    "threads_per_core": "same_core",
}


@dataclass(frozen=True)
class Layout:
    """For each CPU. Ids count from 0 over the whole machine, in the order of their first CPUs."""

    package: tuple[int, ...]
    die: tuple[int, ...]
    core: tuple[int, ...]

    @staticmethod
    def of(package: Iterable[int], die: Iterable[int], core: Iterable[int]) -> "Layout":
        """A die's number may start again in each package, and a core's in each die."""
        places = list(zip(package, die, core, strict=True))
        layout = Layout(*(_numbered(place[:depth] for place in places) for depth in (1, 2, 3)))
        check_size(len(places), len(set(layout.core)))
        return layout

    def distance(self, one: int, other: int) -> str:
        if self.core[one] == self.core[other]:
            return "same_core"
        if self.die[one] == self.die[other]:
            return "same_die"
        return "same_package" if self.package[one] == self.package[other] else "other_package"


@dataclass(frozen=True)
class Shape:
    """A regular machine: all of COUNTS, and a latency for each distance that it has."""

    counts: dict[str, int]
    latency_ns: dict[str, float]

    def layout(self) -> Layout:
        """Numbered as Linux does on x86: one CPU of every core, and then their siblings."""
        packages, dies, cores, threads = (self.counts[key] for key in COUNTS)
        check_size(math.prod(self.counts.values()), packages * dies * cores)
        core = list(range(packages * dies * cores)) * threads
        return Layout.of((c // cores // dies for c in core), (c // cores for c in core), core)

    def matrix(self) -> Matrix:
        layout = self.layout()
        cpus = range(len(layout.core))
        return tuple(
            tuple(0.0 if a == b else self.latency_ns[layout.distance(a, b)] for b in cpus)
            for a in cpus
        )


def check_size(cpus: int, cores: int) -> None:
    for count, noun, limit in ((cores, "cores", MAX_CORES), (cpus, "CPUs", MAX_CPUS)):
        if count > limit:
            raise UsageError(f"it has {count:,} {noun}, and the most that lfx simulates is {limit}")


def _numbered(keys: Iterable[Hashable]) -> tuple[int, ...]:
    ids: dict[Hashable, int] = {}
    return tuple(ids.setdefault(key, len(ids)) for key in keys)

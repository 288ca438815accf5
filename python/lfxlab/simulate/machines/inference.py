"""Finds cores, dies and packages in a latency matrix, however its CPUs are numbered.

CPUs are clustered by their mean latency (average linkage), which a few wild pairs do not upset.
Where the next merger is much slower than the last, the clusters so far are a level of the machine.
The figures that tell the levels apart are read off core-to-core-latency's published results. A
machine file overrules them by stating its counts or its [cpus].
"""

from collections import Counter
from dataclasses import dataclass

from scipy.cluster.hierarchy import fcluster, linkage

from lfxlab.errors import UsageError
from lfxlab.simulate.machines.layout import Layout
from lfxlab.simulate.machines.matrix import Matrix

# Mergers within a mesh rise by less than this, and those between sockets by 2 or more.
GAP = 1.5
# SMT siblings on x86 are 4 to 12 ns apart, and no two cores are nearer than 15.
SIBLINGS_NS = 14
MOST_THREADS = 8
# Slower siblings still show, if every CPU has exactly one and there are so many pairs.
FEWEST_PAIRS = 4
# The cores of an AMD die are at most some 27 ns apart, and those of a whole Xeon 35 or more.
DIE_NS = 31
SOCKETS = (2, 4, 8)


@dataclass(frozen=True)
class _Level:
    group: list[int]  # of each CPU
    within_ns: float  # the slowest merger that made the groups

    @property
    def sizes(self) -> list[int]:
        return list(Counter(self.group).values())

    def __len__(self) -> int:
        return len(set(self.group))


def infer(latency_ns: Matrix, counts: dict[str, int]) -> Layout:
    """Each of layout.COUNTS that is given is taken as a fact, and the matrix must show it."""
    cpus = len(latency_ns)
    pairs = [ns for cpu, row in enumerate(latency_ns) for ns in row[cpu + 1 :]]
    tree = linkage(pairs, "average") if pairs else None
    heights = tree[:, 2].tolist() if pairs else []

    def cut(groups: int) -> _Level:
        if groups >= cpus:
            return _Level(list(range(cpus)), 0)
        within_ns = heights[cpus - groups - 1]
        return _Level(fcluster(tree, within_ns, "distance").tolist(), within_ns)

    def stated(key: str, groups: float) -> _Level:
        level = cut(max(1, int(groups)))
        if len(level) != groups or len(set(level.sizes)) > 1:
            raise _not_shown(key, counts[key], cpus)
        return level

    levels = [cut(cpus - i) for i in range(1, cpus - 1) if heights[i] >= GAP * heights[i - 1]]
    cores = next(filter(_are_cores, reversed(levels)), cut(cpus))
    if "threads_per_core" in counts:
        cores = stated("threads_per_core", cpus / counts["threads_per_core"])

    # One core that stands apart is noise, or a core of another kind.
    levels = [level for level in levels if _fewest_cores(level, cores) > 1]
    dies = levels[0] if levels else cut(1)
    packages = levels[-1] if levels and _are_packages(levels[-1]) else cut(1)
    if "cores_per_die" in counts:
        dies = stated("cores_per_die", len(cores) / counts["cores_per_die"])
        packages = min(packages, dies, key=len)
    if "packages" in counts:
        packages = stated("packages", counts["packages"])
    if "dies_per_package" in counts and "cores_per_die" not in counts:
        dies = stated("dies_per_package", len(packages) * counts["dies_per_package"])

    layout = Layout.of(packages.group, dies.group, cores.group)
    found = [1, *(len(set(ids)) for ids in (layout.package, layout.die, layout.core)), cpus]
    keys = ("packages", "dies_per_package", "cores_per_die", "threads_per_core")
    for key, outer, inner in zip(keys, found, found[1:]):
        if key in counts and outer * counts[key] != inner:
            raise _not_shown(key, counts[key], cpus)
    return layout


def _are_cores(level: _Level) -> bool:
    if level.within_ns <= SIBLINGS_NS:
        return max(level.sizes) <= MOST_THREADS
    return set(level.sizes) == {2} and len(level) >= FEWEST_PAIRS


def _are_packages(level: _Level) -> bool:
    return len(level) in SOCKETS and len(set(level.sizes)) == 1 and level.within_ns > DIE_NS


def _fewest_cores(level: _Level, cores: _Level) -> int:
    return min(Counter(group for group, _ in set(zip(level.group, cores.group))).values())


def _not_shown(key: str, count: int, cpus: int) -> UsageError:
    return UsageError(
        f"{key} is {count}, but the latencies of its {cpus} CPUs do not group them so; "
        "correct the counts, or list each CPU's place under [cpus]"
    )

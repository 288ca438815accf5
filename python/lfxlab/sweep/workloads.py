"""The workloads that a sweep file names: built in, or plug-ins."""

from dataclasses import dataclass
from typing import Any

from lfxlab.errors import UsageError, unknown
from lfxlab.store import Json
from lfxlab.sweep import plugins, values
from lfxlab.sweep.plugins import Plugin, Plugins
from lfxlab.sweep.source import Origin

# A report's CSV files put each parameter in a column of its name, beside these.
REPORT_COLUMNS = frozenset(
    """a a_low a_high b b_low b_high baseline best best_peer boxed cell conditions control cpu_cores
    cpu_cores_low cpu_cores_high default default_low default_high default_notes disturbed executor
    experiment exploratory failed guarantee high host interval label low median median_low
    median_high metric next noise_floor notes options other_cpu_s outcome p_holm panel peer peer_low
    peer_high peer_notes percentile ratio ratio_low ratio_high reason round status steal_s
    sweep_batch system thread_ratio time to_baseline to_baseline_low to_baseline_high trials unit
    verdict wait_options wall_s workload anchor fitness paired set state thermal_events
    throttled_s real_capacity subject subject_notes rival rival_is rival_median rival_notes
    """.split()
)


@dataclass(frozen=True)
class Workload:
    entry: Json  # in the catalog
    plugin: Plugin | None = None


def is_plugin(item: Any) -> bool:
    return isinstance(item, dict) or (isinstance(item, str) and plugins.is_path(item))


class WorkloadFinder:
    def __init__(self, catalog: Json, loaded: Plugins, sweep_keys: set[str]) -> None:
        self._built_in = {entry["name"]: entry for entry in catalog["workloads"]}
        self._plugins = loaded
        self._sweep_keys = sweep_keys

    def find(self, item: Any, origin: Origin) -> Workload:
        if not is_plugin(item):
            name = values.choice("workload", item, [*self._built_in])
            self._plugins.names.use("workload", name, built_in=True)
            return Workload(self._built_in[name])
        table = values.folded(item) if isinstance(item, dict) else {"plugin": item}
        keys = ["name", "plugin", "flags"]
        for key in table.keys() - keys:
            raise unknown("workload key", key, keys)
        if "plugin" not in table:
            raise UsageError("a workload that is a table needs a plugin")
        plugin = self._plugins.load("workload", table, origin)
        for name in plugin.entry["own_parameters"]:
            if name in self._sweep_keys | REPORT_COLUMNS:
                kind = "a key of sweep files" if name in self._sweep_keys else "a report's column"
                raise UsageError(
                    f"{table['plugin']}: its parameter {name} has the name of {kind}; rename it"
                )
        return Workload(plugin.entry, plugin)

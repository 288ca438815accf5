"""The metrics that only a simulation has. An item is a task, except in the workload `queue`."""

import copy

from lfxlab.store import Json

# Each metric's key among an explanation's counts, its unit, its title and its help.
_ROWS = {
    "transfers_per_item": (
        "transfers",
        "count",
        "line transfers per item",
        "Simulated moves of a cache line between cores, for each item or task",
    ),
    "false_sharing_per_item": (
        "false_transfers",
        "count",
        "false sharing per item",
        "Those simulated line transfers whose two cores used different bytes of the line",
    ),
    "failed_cas_per_item": (
        "failed_cas",
        "count",
        "failed CAS per item",
        "Simulated compare-and-swaps that failed, for each item or task",
    ),
    "stalled_ns_per_item": (
        "stalled_ns",
        "ns",
        "time stalled per item",
        "Simulated time that all threads together waited for cache lines, for each item or task",
    ),
}
COUNTS = {name: row[0] for name, row in _ROWS.items()}
METRICS: dict[str, Json] = {
    name: {"unit": unit, "better": "lower", "help": text, "title": title, "standard": True}
    for name, (_, unit, title, text) in _ROWS.items()
}


def added_to(catalog: Json) -> Json:
    """A copy of the catalog, in which every workload has them."""
    catalog = copy.deepcopy(catalog)
    catalog["metrics"].update(copy.deepcopy(METRICS))
    for workload in catalog["workloads"]:
        workload["metrics"] += [name for name in METRICS if name not in workload["metrics"]]
    return catalog

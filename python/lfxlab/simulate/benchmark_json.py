"""Simulated trials in Google Benchmark's JSON, for the tools that read lfx-bench's.

Those match rows by name. Every name here begins with "simulated", so none meets a measured row.
"""

import json

from lfxlab import catalog
from lfxlab.simulate import accuracy
from lfxlab.simulate.request import Request
from lfxlab.store import Json
from lfxlab.tools import Tools


def of(tools: Tools, asked: Request, records: list[Json]) -> Json:
    first, build = records[0], tools.build_info()
    machine = first["simulated"]["machine"]
    name = f"simulated:{machine['name']}/{asked.cell_name(first)}"
    context = {
        **{f"lfx_{key}": build[key] for key in ("version", "commit", "dirty")},
        **{f"lfx_{key}": first[key] for key in ("simulated", "params", "options")},
    }
    rows = [
        {
            "name": name,
            "family_index": 0,
            "per_family_instance_index": 0,
            "run_name": name,
            "run_type": "iteration",
            "repetitions": len(records),
            "repetition_index": number,
            "threads": 1,
            "iterations": 1,
            "time_unit": "ns",
            **_figures(asked, record),
        }
        for number, record in enumerate(records)
    ]
    # As in lfx-bench's, where the library takes only strings.
    strings = {key: v if isinstance(v, str) else json.dumps(v) for key, v in context.items()}
    return {"context": strings, "benchmarks": rows}


def _figures(asked: Request, record: Json) -> Json:
    if record["status"] != "ok":
        message = f"{record['status']}: {record['reason']}"
        return {"error_occurred": True, "error_message": message, "real_time": 0, "cpu_time": 0}
    label = f"simulated; model error: {accuracy.brief(record['simulated']['error'])}"
    return {
        **{name: float(value) for name, value in record["metrics"].items() if value is not None},
        "real_time": _headline_ns(asked, record),
        "cpu_time": (record["metrics"].get("cpu_s") or 0) * 1e9,
        "label": label if record["simulated"]["validated"] else f"{label}; workload not validated",
    }


def _headline_ns(asked: Request, record: Json) -> float:
    """The primary metric as a time, by the rule of headline_seconds in bench/cli/session.c."""
    name = asked.primary(record)
    declared = catalog.metric(asked.catalog, asked.workload(record), name)
    value: float = record["metrics"][name] or 0
    if value <= 0 or declared["better"] not in ("higher", "lower"):
        return float(record["simulated"]["window_s"] * 1e9)
    if declared["better"] == "higher":
        return 1e9 / value
    return value if declared["unit"] == "ns" else value * 1e9

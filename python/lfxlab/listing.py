"""`lfx list`: what this build can run."""

import argparse
import json
import tomllib
from pathlib import Path

from rich.table import Table

from lfxlab import terminal
from lfxlab.catalog import wait_options
from lfxlab.compiling.arguments import NO_SOURCE
from lfxlab.compiling.compiler import compile_plugin, is_source
from lfxlab.errors import EXIT_OK, UsageError
from lfxlab.simulate import machines
from lfxlab.store import Json
from lfxlab.tools import Tools
from lfxlab.words import plural

# What a queue may declare beyond the columns, by its key in the catalog.
TRAITS = {
    "single_producer": "single producer",
    "single_consumer": "single consumer",
    "rounds_up": "rounds its capacity up",
    "may_starve": "may starve an item",
    "one_word": "one word",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")
    parser.add_argument(
        "--executor", metavar="PLUGIN", type=Path, help="list this queue or executor as well"
    )
    parser.add_argument("--workload", metavar="PLUGIN", type=Path, help="list this workload too")


def run(args: argparse.Namespace) -> int:
    tools: Tools = args.tools
    named = {role: path for role in ("executor", "workload") if (path := getattr(args, role))}
    if args.flags and not any(map(is_source, named.values())):
        raise UsageError(NO_SOURCE)
    catalog = tools.catalog(**{r: _library(tools, path, args.flags) for r, path in named.items()})
    catalog["sweeps"] = [
        {
            "name": name,
            "path": str(path),
            "summary": tomllib.loads(path.read_text("utf-8-sig")).get("description", ""),
        }
        for name, path in tools.shipped_sweeps().items()
    ]
    catalog["machines"] = machines.summaries(tools)
    if args.json:
        print(json.dumps(catalog, indent=2))
        return EXIT_OK

    console = terminal.console()
    for table in (
        _queues(catalog),
        _peers(catalog),
        _summaries("wait", catalog["wait_strategies"]),
        _wait_options(catalog),
        _summaries("workload", catalog["workloads"]),
        _parameters(catalog),
        _summaries("sweep", catalog["sweeps"]),
        _machines(catalog),
    ):
        console.print(table)
        console.print()
    return EXIT_OK


def _library(tools: Tools, plugin: Path, flags: list[str]) -> Path:
    if is_source(plugin):
        return compile_plugin(tools, plugin, flags, Path.cwd()).library
    return plugin.absolute()


def _queues(catalog: Json) -> Table:
    table = terminal.table("queue", "order", "offer", "poll", "capacity", "about")
    for queue in catalog["queues"]:
        kinds = [kind for kind in ("bounded", "unbounded") if queue.get(kind)]
        options = ", ".join(option["name"] for option in queue.get("options", []))
        notes = _traits(queue) + ([f"options: {options}"] if options else [])
        table.add_row(
            queue["name"],
            queue.get("order"),
            queue.get("offer_progress"),
            queue.get("poll_progress"),
            "either" if len(kinds) == 2 else "".join(kinds) or "none",
            _about(queue) + (f" ({'; '.join(notes)})" if notes else ""),
        )
    return table


def _traits(queue: Json) -> list[str]:
    traits = [phrase for key, phrase in TRAITS.items() if queue.get(key)]
    if limit := queue.get("max_threads"):
        traits.append(f"at most {plural(limit, 'thread')}")
    if library := queue.get("library"):
        traits.append(f"wraps {library} {queue.get('library_version') or ''}".strip())
    return traits


def _peers(catalog: Json) -> Table:
    table = terminal.table("peer", "order", "progress", "about")
    for peer in catalog["peers"]:
        table.add_row(peer["name"], peer.get("order"), peer.get("progress"), _about(peer))
    return table


def _about(executor: Json) -> str:
    if executor["available"]:
        return str(executor["summary"])
    if executor.get("adapter"):
        return f"MISSING: needs {executor['package']}; run scripts/build-adapters"
    return f"MISSING: build with {executor['package']} installed"


def _wait_options(catalog: Json) -> Table:
    table = terminal.table("wait option", "of", "default", "about")
    for option in wait_options(catalog).values():
        strategies = ", ".join(option["strategies"])
        table.add_row(option["name"], strategies, str(option["default"]), option["help"])
    return table


def _parameters(catalog: Json) -> Table:
    table = terminal.table("parameter", "of", "default", "about")
    rows = [("", name, each) for name, each in catalog["parameters"].items() if each["standard"]]
    for workload in catalog["workloads"]:
        rows += [(workload["name"], k, v) for k, v in workload["own_parameters"].items()]
    for owner, name, parameter in rows:
        choices = ", ".join(parameter["choices"])
        about = parameter["help"] + (f" ({choices})" if choices else "")
        table.add_row(name, owner, str(parameter["default"]), about)
    return table


def _machines(catalog: Json) -> Table:
    counts = ("cpus", "cores", "dies", "packages")
    table = terminal.table("machine to simulate", *counts, "about")
    for machine in catalog["machines"]:
        table.add_row(machine["name"], *(str(machine[key]) for key in counts), machine["title"])
    return table


def _summaries(kind: str, entries: list[Json]) -> Table:
    table = terminal.table(kind, "about")
    for entry in entries:
        table.add_row(entry["name"], entry["summary"])
    return table

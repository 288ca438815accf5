"""The command line of `lfx bench --simulate`: lfx-bench's flags, and two more."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lfxlab import catalog
from lfxlab.compiling import arguments as sources
from lfxlab.compiling.compiler import compile_plugin, is_source
from lfxlab.errors import UsageError, unknown
from lfxlab.store import Json
from lfxlab.tools import Tools
from lfxlab.words import escaped, listed

MIN_EFFORT, MAX_EFFORT = 0.01, 1000
MAX_REPETITIONS = 1000

# Only spelled in full, so that every abbreviation means what it does in a measurement.
_OWN = ("simulate", "effort")
_SWITCHES = ("no-table", "time-split", "dry-run", "list", "build-info", "help")
_PASSED_ON = ("workload", "executor", "option", "wait-option", "timer-slack-ns")
_REFUSED = {
    "take-turns": "a simulated machine has no changing state for trials to share",
    "page-draws": "simulated memory has no physical pages",
    "probe-machine": "`lfx machine` measures this machine",
    "counters": "there are no hardware counters, and the explanation has the model's counts",
    "plugin-sources": "give the source itself, such as --executor ./mine.c",
    "time-split": "the explanation says where the simulated time goes",
    "trace": "the virtual machine records no timeline",
    "list": "`lfx list` names the queues, workloads and machines",
    "build-info": "give it alone",
}
# Of Google Benchmark's flags, those that work here, and the values of any that has a choice.
_FORMATS = ("console", "json")
_BENCHMARK = {"repetitions": (), "out": (), "format": _FORMATS, "out_format": _FORMATS}


@dataclass
class Request:
    catalog: Json
    compiler_flags: list[str]
    machine: str = ""
    effort: float = 1.0
    help: bool = False
    dry_run: bool = False
    table: bool = True
    record: str | None = None
    repetitions: int = 1
    format: str = "console"
    out: str = ""
    out_format: str = "json"
    plugins: dict[str, str] = field(default_factory=dict)  # the executor and workload, as typed
    settings: list[tuple[str, str]] = field(default_factory=list)  # the other flags of the cell

    def workload(self, record: Json) -> Json:
        """A plug-in is the last in the catalog, and may have a built-in's name."""
        named = [each for each in self.catalog["workloads"] if each["name"] == record["workload"]]
        return dict((named or self.catalog["workloads"])[-1])

    def primary(self, record: Json) -> str:
        return catalog.primary(self.workload(record), record["params"])

    def cell_name(self, record: Json) -> str:
        """As in lfx-bench's table, but with the options too."""
        settings = (f"{name.replace('-', '_')}:{value}" for name, value in self.settings)
        return "/".join([record["workload"], record["executor"], *settings])


def parse(tools: Tools, arguments: list[str]) -> Request | None:
    """None if the word --simulate is a flag's value, or a parameter of a plug-in workload."""
    words, compiler_flags = sources.split(arguments)
    known = tools.catalog(workload=_workload_library(tools, words, compiler_flags))
    parameters = {
        name.replace("_", "-") for each in known["workloads"] for name in each["parameters"]
    }
    if "simulate" in parameters:
        return None
    given = list(_flags(words, {*parameters, *_SWITCHES, *_PASSED_ON, *_REFUSED, "record"}))
    if all(name != "simulate" for name, _ in given):
        return None
    request = Request(known, compiler_flags)
    for name, value in given:
        if name in ("effort", "machine", "constants") and name in parameters:
            raise UsageError(
                f"the workload's parameter {name} has the name of a flag of the simulator; "
                "rename it to set it in a simulation"
            )
        _take(request, name, value)
    if compiler_flags and not any(is_source(Path(each)) for each in request.plugins.values()):
        raise UsageError(sources.NO_SOURCE)
    return request


def _workload_library(tools: Tools, words: list[str], compiler_flags: list[str]) -> Path | None:
    """A plug-in's parameters are flags too."""
    if not (place := sources.plugin_places(words).get("workload")):
        return None
    typed = words[place[0]].removeprefix(place[1])
    if is_source(Path(typed)):
        return compile_plugin(tools, Path(typed), compiler_flags, Path.cwd()).library
    return Path(typed).absolute() if sources.names_a_file(typed) else None


def _flags(words: list[str], known: set[str]) -> Iterator[tuple[str, str]]:
    """As getopt_long reads them for lfx-bench, with each name in full and with dashes."""
    rest = iter(words)
    for word in rest:
        flag, equals, value = ("--help" if word == "-h" else word).partition("=")
        if word == "--":
            if next(rest, None) is not None:
                raise UsageError(sources.NO_SOURCE)
        elif not flag.startswith("--"):
            hint = f"; {sources.FLAGS_GO_LAST}" if sources.is_compilers(word) else ""
            raise UsageError(f"unexpected argument {word!r}{hint}")
        elif flag.startswith("--benchmark_"):
            yield flag[2:], value
        elif (name := _in_full(flag, known)) in _SWITCHES:
            if equals:
                raise UsageError(f"--{name} takes no value")
            yield name, ""
        elif equals or (following := next(rest, None)) is not None:
            yield name, value if equals else str(following)
        else:
            raise UsageError(f"--{name} lacks its value; see `lfx bench --simulate --help`")


def _in_full(flag: str, known: set[str]) -> str:
    start = flag[2:].replace("_", "-")
    if start in (*known, *_OWN):
        return start
    matches = sorted(name for name in known if name.startswith(start))
    if len(matches) > 1:
        raise UsageError(f"{escaped(flag)} could be any of {listed(f'--{m}' for m in matches)}")
    if not matches:
        raise unknown("flag", flag, (f"--{name}" for name in (*known, *_OWN)))
    return matches[0]


def _take(request: Request, name: str, value: str) -> None:
    # As in a measurement, a workload's own parameter of this name comes first.
    is_own = name == "trace" and any(name in w["parameters"] for w in request.catalog["workloads"])
    if name in _REFUSED and not is_own:
        raise UsageError(f"--{name} means nothing in a simulation: {_REFUSED[name]}")
    if name == "help" or name == "simulate" and value in ("--help", "-h"):
        request.help = True
    elif name == "simulate":
        if not value or value.startswith("--"):
            raise UsageError("--simulate needs a machine; `lfx list` names the shipped ones")
        request.machine = value
    elif name == "effort":
        request.effort = effort(value)
    elif name == "dry-run":
        request.dry_run = True
    elif name == "no-table":
        request.table = False
    elif name == "record":
        request.record = value
    elif name in ("executor", "workload"):
        request.plugins[name] = value
    elif name.startswith("benchmark_"):
        _take_benchmark_flag(request, name.removeprefix("benchmark_"), value)
    else:
        request.settings.append((name, value))


def _take_benchmark_flag(request: Request, name: str, value: str) -> None:
    flag = f"--benchmark_{escaped(name)}"
    if name not in _BENCHMARK:
        raise UsageError(
            f"{flag} means nothing in a simulation, which Google Benchmark does not run; "
            f"{listed(f'--benchmark_{each}' for each in _BENCHMARK)} work"
        )
    if not value:
        raise UsageError(f"{flag} is written {flag}=VALUE")
    if _BENCHMARK[name] and value not in _BENCHMARK[name]:
        raise UsageError(f"in a simulation, {flag} must be console or json, not {value!r}")
    if name != "repetitions":
        setattr(request, name, value)
    elif value.isdecimal() and len(value) < 10 and 1 <= int(value) <= MAX_REPETITIONS:
        request.repetitions = int(value)
    else:
        raise UsageError(f"{flag} must be an integer from 1 to {MAX_REPETITIONS}, not {value!r}")


def effort(word: str) -> float:
    try:
        factor = float(word)
    except ValueError:
        factor = math.nan
    if not MIN_EFFORT <= factor <= MAX_EFFORT:
        raise UsageError(
            f"--effort must be a number from {MIN_EFFORT} to {MAX_EFFORT}, not {word!r}"
        )
    return factor

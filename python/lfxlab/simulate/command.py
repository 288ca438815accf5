"""`lfx bench --simulate`: runs a cell's trials, and writes what was asked for."""

import json
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

from lfxlab import files
from lfxlab.errors import EXIT_FAILED, EXIT_OK
from lfxlab.running.jobs import in_order
from lfxlab.simulate import benchmark_json, machines, request, text
from lfxlab.simulate.engine import Simulator, usual_jobs
from lfxlab.simulate.request import Request
from lfxlab.store import Json
from lfxlab.tools import Tools
from lfxlab.words import escaped_lines

HELP = """\
usage: lfx bench --simulate MACHINE [--effort X] [--workload W] [--executor E]
                 [--PARAMETER VALUE]... [-- COMPILER FLAG...]

Runs a cell's own code on simulated cores, and explains where the time goes.

  --simulate MACHINE  a name from `lfx list`, a machine file, or a latency matrix as CSV
  --effort X          a factor on the work of a trial, and so on its simulated window; 1 if
                      left out. --seconds and --warmup are only upper bounds
  --seed N            the same seed gives the same bytes
  --record FILE       append one line of JSON for each repetition
  --no-table          print nothing, for the sake of the record
  --dry-run           check and resolve the parameters, and run nothing
  --benchmark_repetitions=N         N trials, with seeds that follow each other
  --benchmark_format=json           Google Benchmark's JSON in place of the table
  --benchmark_out=FILE              that JSON in a file; --benchmark_out_format=console for text

A plug-in must be given as source. `lfx bench --help` has the workloads and their parameters."""


def run(tools: Tools, arguments: list[str]) -> int | None:
    """None if the arguments ask for a measurement after all."""
    asked = request.parse(tools, arguments)
    if not asked:
        return None
    if asked.help:
        print(HELP)
        return EXIT_OK
    folder = Path.cwd()
    simulator = Simulator(tools, machines.load(tools, asked.machine, folder), asked.effort)
    cell = [f"--{name}={value}" for name, value in asked.settings]
    for role, typed in asked.plugins.items():
        cell.append(f"--{role}={simulator.plugin(typed, asked.compiler_flags, folder)}")
    (resolved,) = in_order(simulator.run, [[*cell, "--dry-run"]], 1, simulator.stop)

    with ExitStack() as stack:
        # Opened first, so that a bad path costs no simulation.
        log = None if asked.record is None else _opened(stack, asked.record, "a")
        if asked.dry_run:
            _write(log or sys.stdout, _line(resolved))
            return EXIT_FAILED if _failed(resolved) else EXIT_OK
        out = _opened(stack, asked.out, "w") if asked.out else None
        records = _trials(simulator, asked, cell, resolved, log)
        if out:
            _write(out, _formatted(tools, asked, records, asked.out_format))
        if asked.table:
            sys.stdout.write(_formatted(tools, asked, records, asked.format))
    return EXIT_FAILED if any(map(_failed, records)) else EXIT_OK


def _trials(
    simulator: Simulator, asked: Request, cell: list[str], resolved: Json, log: IO[str] | None
) -> list[Json]:
    seeds: list[list[str]] = [[]] * asked.repetitions
    if (first := resolved["params"].get("seed")) is not None:
        seeds = [[f"--seed={first + number}"] for number in range(asked.repetitions)]
    records: list[Json] = []
    trials = [[*cell, *seed] for seed in seeds]
    with closing(in_order(simulator.run, trials, usual_jobs(), simulator.stop)) as answers:
        for record in answers:
            if log:
                _write(log, _line(record))
            if record["status"] != "ok" and all(record["reason"] != r["reason"] for r in records):
                reason = escaped_lines(record["reason"])
                print(f"lfx: simulated trial: {record['status']}: {reason}", file=sys.stderr)
            records.append(record)
    return records


def _failed(record: Json) -> bool:
    return record["status"] not in ("ok", "unsupported", "invalid")


def _formatted(tools: Tools, asked: Request, records: list[Json], form: str) -> str:
    if form == "json":
        return json.dumps(benchmark_json.of(tools, asked, records), indent=2) + "\n"
    return "".join(f"{line}\n" for line in text.of(asked, records))


def _line(record: Json) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"


def _opened(stack: ExitStack, name: str, mode: str) -> IO[str]:
    with files.writing(Path(name)):
        file = open(name, mode, encoding="utf-8")
    stack.callback(files.writing(Path(name))(file.close))
    return file


def _write(file: IO[str], data: str) -> None:
    with files.writing(Path(str(file.name))):
        file.write(data)
        file.flush()

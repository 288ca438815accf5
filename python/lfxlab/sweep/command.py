"""`lfx sweep`: its arguments, and the order of its steps."""

import argparse
import os
import re
import shlex
import sys
from collections.abc import Callable
from contextlib import nullcontext
from copy import copy
from functools import partial
from pathlib import Path

from lfxlab import store
from lfxlab.compiling.arguments import NO_SOURCE
from lfxlab.errors import EXIT_INTERRUPTED, EXIT_OK, UsageError, explained, located
from lfxlab.running import stopping
from lfxlab.simulate import machines
from lfxlab.simulate.engine import MAX_JOBS
from lfxlab.simulate.request import effort as read_effort
from lfxlab.sweep import (
    build,
    cells,
    directory,
    like,
    machine,
    manifest,
    plan,
    preview,
    rates,
    request,
    shortage,
    source,
    trial,
    values,
)
from lfxlab.sweep.build import Build
from lfxlab.sweep.cells import CellPlan
from lfxlab.sweep.checks import Checker
from lfxlab.sweep.measuring import MeasuringRunner
from lfxlab.sweep.plugins import Plugins
from lfxlab.sweep.request import Request
from lfxlab.sweep.runner import Job, Runner
from lfxlab.sweep.simulating import SimulatingRunner
from lfxlab.sweep.simulation import Simulation
from lfxlab.tools import Tools
from lfxlab.words import escaped

RESUME = "Finished trials are kept, and the same command resumes"

# Takes a job, and what its directory holds.
RunnerOf = Callable[[Job, store.Result | None], Runner]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sweep", metavar="FILE", help="a sweep file, a shipped sweep's name, or a result to replay"
    )
    parser.add_argument("--out", metavar="DIR", type=Path, help="the result directory")
    parser.add_argument(
        "--dry-run", action="store_true", help="print the cells and the duration, and run nothing"
    )
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="replace a key throughout the file, as in --set workers=1,2,4",
    )
    parser.add_argument(
        "--add",
        metavar="EXECUTOR",
        action="append",
        default=[],
        help="join a plug-in, a queue or a peer to every experiment; may be repeated",
    )
    parser.add_argument("--cpus", metavar="LIST", help="use only these CPUs, as in 0-7,64-71")
    parser.add_argument(
        "--shard", metavar="I/N", type=_shard, help="run part I of N, counting from 0"
    )
    parser.add_argument("--no-report", action="store_true", help="stop after the last trial")
    group = parser.add_argument_group("simulating")
    group.add_argument(
        "--simulate",
        metavar="MACHINE",
        help="a name from `lfx list`, a machine file, or a latency matrix as CSV",
    )
    group.add_argument(
        "--effort", metavar="X", help="a factor on the work of a simulated trial; default: 1"
    )
    group.add_argument(
        "--jobs", metavar="N", type=int, help="trials at once; default: one for each CPU here"
    )


def run(args: argparse.Namespace) -> int:
    if not args.out and not args.dry_run:
        raise UsageError("say where the results go with --out DIR, or look first with --dry-run")
    stopping.listen()
    if args.cpus is not None:
        with located("the simulator runs on real CPUs") if args.simulate else nullcontext():
            machine.confine(args.cpus)

    requests = request.from_arguments(args)
    replayed = requests[0].file.origin.stored
    simulation = _simulation(args, replayed)
    runner_of: RunnerOf = partial(MeasuringRunner, bench=args.tools.bench)
    if simulation:
        runner_of = partial(SimulatingRunner, simulation=simulation)
    if simulation and replayed and like.LIKE in replayed.manifest["batches"][-1]:
        if args.set or args.add or args.shard:
            raise UsageError(
                f"{escaped(args.sweep)} has the cells of a measured result, and keeps them; "
                "leave out --set, --add and --shard"
            )
        prepared = [like.job_like(args.tools, replayed, simulation, shlex.join(args.argv))]
    else:
        prepared = [_prepare(args, each, simulation) for each in requests]
    jobs = [job for job in prepared if job.cells]
    if not jobs:
        print(f"{prepared[0].plan.name}: the sweep has too few parts to give this shard one")
        return EXIT_OK
    if args.dry_run:
        for job in jobs:
            _preview(job, directory.existing(args.out) if args.out else None, runner_of)
        return EXIT_OK

    try:
        return _sweep(jobs, args.out, runner_of, report=not args.no_report)
    except KeyboardInterrupt:
        print(f"lfx: interrupted. {RESUME}", file=sys.stderr)
        return EXIT_INTERRUPTED
    except OSError as error:
        if os.path.exists(args.out / store.MANIFEST):
            raise UsageError(f"{explained(error)}. {RESUME}") from error
        raise


def _simulation(args: argparse.Namespace, replayed: store.Result | None) -> Simulation | None:
    """None to measure. A simulated result is replayed on its own machine, with its own effort."""
    label = replayed.manifest.get("simulated", {}) if replayed else {}
    if args.simulate is not None:
        chosen = machines.load(args.tools, args.simulate, Path.cwd())
    elif replayed and label:
        copied = str(replayed.path / store.MACHINE)
        chosen = machines.load(args.tools, copied, Path.cwd())
        if chosen.describe() != label["machine"]:
            raise UsageError(
                f"{escaped(copied)} is no longer the machine that was simulated; "
                "to simulate it as it is now, give it to --simulate"
            )
    elif args.effort is None and args.jobs is None:
        return None
    else:
        flag = "--effort" if args.jobs is None else "--jobs"
        raise UsageError(f"{flag} is for a simulation; add --simulate MACHINE")
    effort = label.get("effort", 1.0) if args.effort is None else read_effort(args.effort)
    jobs = None if args.jobs is None else values.integer("--jobs", args.jobs, 1, MAX_JOBS)
    return Simulation(args.tools, chosen, effort, jobs)


def _preview(job: Job, earlier: store.Result | None, runner_of: RunnerOf) -> None:
    runner = runner_of(job, earlier)
    preview.print_cells(runner.cells, runner.pending())
    print(runner.summary(), flush=True)
    if not job.is_simulated:  # whose verdicts rest on the model's error, and not on a test
        _warn(preview.power_warnings(runner.cells))
    _warn(_doubts(job, earlier))


def _warn(lines: list[str]) -> None:
    for line in lines:
        print(line, file=sys.stderr)


def _doubts(job: Job, earlier: store.Result | None) -> list[str]:
    """What the sweep is asked for, and will not be able to answer."""
    gauged = earlier.manifest["rates"] if earlier else {}
    rated = rates.apply([copy(cell) for cell in job.cells], gauged)
    lines = shortage.warnings(rated, job.is_simulated)
    lines += dict.fromkeys(
        f"warning: {cell.experiment.name}: {text}" for cell in job.cells for text in cell.warnings
    )
    if job.plan.p99_limit_ns and not any(
        "rate" in each.workload["parameters"] or "trace_passes" in each.workload.get("metrics", [])
        for each in job.plan.experiments
    ):
        lines.append("warning: p99_limit_ns will get no answer: it needs a workload with a rate")
    return lines


def _shard(argument: str) -> tuple[int, int]:
    parts = re.fullmatch(r"(\d+)/(\d+)", argument)
    if not parts or int(parts[1]) >= int(parts[2]):
        raise argparse.ArgumentTypeError(f"{argument!r} is not I/N with I from 0 to N-1")
    return int(parts[1]), int(parts[2])


def _prepare(args: argparse.Namespace, asked: Request, simulation: Simulation | None) -> Job:
    """Finds every mistake in the file before anything runs or is written."""
    tools: Tools = args.tools
    loaded = Plugins(tools)
    catalog = tools.catalog()
    topology = simulation.topology if simulation else machine.read_topology()
    overrides = source.overrides(asked.overrides, catalog["parameters"])
    _warn(source.comma_warnings(args.set, catalog["parameters"]))
    with located(escaped(str(asked.file.path))):
        parsed = plan.parse(asked, overrides, loaded, catalog, topology)
        if args.flags and not loaded.took(tuple(args.flags)):
            raise UsageError(f"{NO_SOURCE}, to --add or --set. In the file, write them as `flags`")
        if simulation:
            parsed = simulation.adapted(parsed, overrides)
        every_cell = cells.expand(parsed, catalog, topology)
        chosen = cells.shard(every_cell, *(asked.shard or (0, 1)))
        _dry_run(tools, chosen, simulation)
        if not simulation:
            cells.agree_on_slices(chosen)
        gauges = rates.gauges(chosen, catalog)
        for runs in gauges.values():
            _dry_run(tools, runs, simulation)
            if all(gauge.unsupported for gauge in runs):
                raise UsageError(
                    f"{runs[0].experiment.name}: cannot measure the saturation of "
                    f"{runs[0].executor.name}: {runs[0].unsupported}"
                )

    if simulation:
        built, fresh = simulation.manifest(parsed, chosen, catalog)
    else:
        info = tools.build_info()
        built = Build(build.measuring(tools.bench, info), info, catalog, chosen)
        fresh = manifest.fresh(parsed, built, catalog, machine.describe(topology))
    if replayed := asked.file.origin.stored:  # its latest figures, whichever batch this is
        fresh.update({key: v for key, v in replayed.manifest.items() if key == "figures"})
    elif parsed.figures:
        from lfxlab.report.figures import preflight  # matplotlib is slow to load

        planned = {**fresh, "cells": {cell.id: cell.stored() for cell in every_cell}}
        fresh["figures"] = preflight.checked(parsed.figures, asked.file.path, planned)
    origin = {"command": shlex.join(args.argv), **asked.stored()}
    checker = Checker(tools.check, parsed.check_seconds, parsed.seed)
    return Job(parsed, chosen, gauges, built, fresh, origin, checker)


def _dry_run(tools: Tools, planned: list[CellPlan], simulation: Simulation | None) -> None:
    if simulation:
        simulation.dry_run(planned)
    else:
        for cell in planned:
            trial.dry_run(tools.bench, cell)


def _sweep(jobs: list[Job], out: Path, runner_of: RunnerOf, report: bool) -> int:
    with directory.claimed(out):
        status = EXIT_OK
        for job in jobs:
            earlier = directory.existing(out)
            runner = runner_of(job, earlier)
            _warn([runner.summary(), *_doubts(job, earlier)])
            status = max(status, runner.run(out))
        if report:
            from lfxlab.report.command import write_report  # matplotlib loads after the trials

            write_report(out)
    return status

"""Simulates points, and searches for the constants with which they come out best."""

import hashlib
import json
import math
import shlex
import statistics
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from validate_points import FOLDER, Point

from lfxlab.errors import UsageError, unknown
from lfxlab.running.jobs import in_order
from lfxlab.simulate import machines
from lfxlab.simulate.engine import Simulator, usual_jobs
from lfxlab.store import Json
from lfxlab.tools import Tools

Costs = dict[str, float]

# So that one failed simulation does not hide what a constant does to the others.
WORST_FACTOR = 20


class Model:
    def __init__(self, tools: Tools, effort: float = 1.0, jobs: int | None = None) -> None:
        if not tools.simulator:
            raise UsageError("this build of lfx has no simulator")
        self._tools, self._effort = tools, effort
        self._jobs = jobs or usual_jobs()
        self._constants = subprocess.check_output([tools.simulator, "--constants"])

    def constant(self, name: str) -> Json:
        """Its default, min and max."""
        known: dict[str, Json] = json.loads(self._constants)["costs"]
        if name not in known:
            raise unknown("constant", name, known)
        return known[name]

    def machine(self, point: Point, costs: Costs) -> machines.Machine:
        machine = machines.load(self._tools, point.machine, FOLDER)
        return replace(machine, costs={**machine.costs, **costs})

    def inputs(self, machine: machines.Machine) -> str:
        declared = json.loads(self._constants)
        defaults = {name: each["default"] for name, each in declared["costs"].items()}
        text = json.dumps([declared["model"], defaults, machine.for_engine()], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def simulate(self, points: Sequence[Point], costs: Costs) -> Iterator[Point]:
        """The points with their simulated values, in order. `costs` override the machines'."""
        simulators = {
            name: Simulator(self._tools, self.machine(point, costs), self._effort)
            for name, point in {point.machine: point for point in points}.items()
        }
        plugins = {
            (machine, name, flags): simulators[machine].plugin(name, shlex.split(flags), FOLDER)
            for machine, name, flags in {(p.machine, p.executor, p.compiler_flags) for p in points}
        }

        def one(point: Point) -> Point:
            simulator = simulators[point.machine]
            executor = plugins[point.machine, point.executor, point.compiler_flags]
            record = simulator.run(["--executor", executor, *shlex.split(point.flags)])
            return replace(_with_figure(point, record), inputs=self.inputs(simulator.machine))

        def stop() -> None:
            for simulator in simulators.values():
                simulator.stop()

        yield from in_order(one, points, self._jobs, stop)


def _with_figure(point: Point, record: Json) -> Point:
    if record["status"] == "unsupported":
        return replace(point, simulated=math.nan, reason=record["reason"])
    if record["status"] != "ok":
        return replace(point, simulated=0.0, reason=f"{record['status']}: {record['reason']}")
    if (value := record["metrics"][point.metric]) is None:
        return replace(point, simulated=math.nan, reason=record["null_reasons"][point.metric])
    return replace(point, simulated=float(f"{value:.4g}"), reason="")


def loss(points: Sequence[Point]) -> float:
    """The root mean square of the factors' logarithms, as a factor."""
    factors = (min(p.prediction.factor, WORST_FACTOR) for p in points)
    return math.exp(math.sqrt(statistics.fmean(math.log(each) ** 2 for each in factors)))


def descend(
    error: Callable[[Costs], float], start: Costs, limits: dict[str, Json], step: float, rounds: int
) -> Costs:
    """Coordinate descent: each constant moves by the factor `step` for as long as that helps, and
    each round takes half as long a step as the one before."""
    best, least = start, error(start)
    for _ in range(rounds):
        for name, limit in limits.items():
            before = best[name]
            for factor in (step, 1 / step):
                while True:
                    value = float(f"{best[name] * factor:.3g}")
                    tried = {**best, name: min(max(value, limit["min"]), limit["max"])}
                    if tried == best or (found := error(tried)) >= least:
                        break
                    best, least = tried, found
                if best[name] != before:
                    break
        step = math.sqrt(step)
    return best

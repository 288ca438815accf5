"""The measured points that the simulation is held to, each with the cell that stands for it."""

import csv
import math
import shlex
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

from lfxlab.simulate import machines
from lfxlab.stats.model_error import Prediction
from lfxlab.store import Json
from lfxlab.tools import Tools

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "validation"
LOCAL = FOLDER / "local/measured.csv"
SIMULATED = {name: FOLDER / f"simulated/{name}.csv" for name in ("published", "local")}
# The only measurements that the model's constants may be fitted to.
FITTED = "ryzen-5950x"


@dataclass(frozen=True)
class Point:
    source: str  # a published machine, or a local one and its state: HOST-STATE
    subject: str  # "queue" or "pool"
    experiment: str
    threads: str  # and their placement
    each_end: int  # the fewer of the threads that offer and those that poll
    queue: str
    metric: str
    trials: int
    measured: float
    machine: str  # a shipped name, or a path from FOLDER
    executor: str  # a name, or a path from FOLDER
    compiler_flags: str
    flags: str  # lfx-bench's
    # NaN if it gave no figure. A simulation that failed counts as infinitely wrong, and has 0.
    simulated: float = math.nan
    reason: str = ""  # for either of those
    inputs: str = ""  # a hash of the machine and the model's constants

    @property
    def name(self) -> str:
        return f"{self.source} {self.experiment} {self.threads} {self.queue}"

    @property
    def host(self) -> str:
        """Of a local point."""
        return self.source.partition("-")[0]

    @property
    def prediction(self) -> Prediction:
        setting = (self.source, self.experiment, self.threads)
        return Prediction(setting, self.queue, self.measured, self.simulated)

    @property
    def too_fast(self) -> bool:
        return (self.simulated > self.measured) != self.metric.endswith("_ns")


def read(path: Path) -> list[Point]:
    types: list[Any] = [field.type for field in fields(Point)]
    with path.open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    return [Point(*(kind(text) for kind, text in zip(types, row, strict=True))) for row in rows]


def write(path: Path, points: Iterable[Point]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        header = [field.name for field in fields(Point)]
        csv.writer(file, lineterminator="\n").writerows([header, *map(astuple, points)])


def spelled_flags(values: Json) -> str:
    return shlex.join(word for key, value in values.items() for word in (f"--{key}", str(value)))


def published(tools: Tools) -> list[Point]:
    plan = tomllib.loads((FOLDER / "published.toml").read_text(encoding="utf-8"))
    return [point for source in plan["machines"] for point in _curves(tools, plan, source)]


def _curves(tools: Tools, plan: Json, source: str) -> Iterator[Point]:
    machine = plan["machines"][source]
    cores = machines.load(tools, machine, FOLDER).layout.core
    cpus = [cores.index(core) for core in dict.fromkeys(cores)]  # SMT was off
    lines = (FOLDER / f"published/{source}.csv").read_text(encoding="utf-8").splitlines()
    for row in csv.DictReader(lines):
        producers, consumers = int(row["producers"]), int(row["consumers"])
        used, cell = cpus[: producers + consumers], plan["queues"][row["queue"]]
        placement, offer, poll = {
            "s": ("in halves", used[:producers], used[producers:]),
            "i": ("alternating", used[::2], used[1::2]),
        }[row["placement"]]
        threads = {
            "producers": producers,
            "workers": consumers,
            "producer_cpus": ",".join(map(str, offer)),
            "worker_cpus": ",".join(map(str, poll)),
        }
        yield Point(
            source=source,
            subject="queue",
            experiment="split",
            threads=f"{producers}+{consumers} {placement}",
            each_end=min(producers, consumers),
            queue=row["queue"],
            metric="items_per_s",
            trials=int(row["runs"]),
            measured=float(round(float(row["median_items_per_s"]) * plan["tsc_ghz"][source])),
            machine=machine,
            executor=cell["executor"],
            compiler_flags=shlex.join(cell.get("one_to_one", []) if len(used) == 2 else []),
            flags=spelled_flags({**plan["flags"], **cell.get("flags", {}), **threads}),
        )

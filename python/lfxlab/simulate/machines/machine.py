"""A machine to simulate, and the forms in which the engine, records and files hold it."""

import hashlib
import json
import textwrap
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property

from lfxlab.simulate.machines.layout import Layout, Shape
from lfxlab.simulate.machines.matrix import Matrix
from lfxlab.store import Json


@dataclass(frozen=True)
class Machine:
    name: str
    title: str
    credit: str  # may be empty
    layout: Layout
    latency_ns: Matrix
    costs: dict[str, float]  # those that it states; the engine has defaults for the rest
    shape: Shape | None = None  # if the layout and the latencies follow from one

    @property
    def cpus(self) -> int:
        return len(self.layout.core)

    @property
    def cores(self) -> int:
        return len(set(self.layout.core))

    def for_engine(self) -> Json:
        return {
            "name": self.name,
            "latency_ns": [list(row) for row in self.latency_ns],
            **{level: list(ids) for level, ids in asdict(self.layout).items()},
            "costs": dict(sorted(self.costs.items())),
        }

    def describe(self) -> Json:
        return {
            "name": self.name,
            "title": self.title,
            "cpus": self.cpus,
            "cores": self.cores,
            "dies": len(set(self.layout.die)),
            "packages": len(set(self.layout.package)),
            "credit": self.credit,
            "sha256": self._sha256,
        }

    @cached_property
    def _sha256(self) -> str:
        return hashlib.sha256(json.dumps(self.for_engine()).encode()).hexdigest()

    def as_file(self) -> str:
        """TOML that loads as this machine under any file name, with no other file."""
        texts = {"name": self.name, "title": self.title, "credit": self.credit}
        # JSON's strings are TOML's too, as long as they hold no control character.
        lines = [f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in texts.items() if v]
        if self.shape:
            lines += _pairs(self.shape.counts) + ["", "[latency_ns]"]
            lines += _pairs(self.shape.latency_ns)
        else:
            rows = (f"  [{_listed(row[:cpu])}]," for cpu, row in enumerate(self.latency_ns))
            lines += ["", "latency_ns = [", *rows, "]", "", "[cpus]"]
            for level, ids in asdict(self.layout).items():
                lines += textwrap.wrap(f"{level} = [{_listed(ids)}]", 100, subsequent_indent="  ")
        if self.costs:
            lines += ["", "[costs]", *_pairs(self.costs)]
        return "\n".join(lines) + "\n"


def _pairs(table: Json) -> list[str]:
    return [f"{key} = {value}" for key, value in table.items()]


def _listed(numbers: Iterable[float]) -> str:
    return ", ".join(map(str, numbers))

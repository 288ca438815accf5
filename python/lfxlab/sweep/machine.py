"""The machine that a sweep runs on: its CPUs, and what may make their timing unfit to publish."""

import hashlib
import json
import math
import os
import platform
import pwd
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lfxlab import typos
from lfxlab.errors import UsageError
from lfxlab.store import Json
from lfxlab.sweep import cgroup, hypervisor

CPU_LIST = re.compile(r"\s*\d+(-\d+)?(\s*,\s*\d+(-\d+)?)*\s*")


@dataclass(frozen=True)
class Cpu:
    number: int
    core: str
    package: str
    node: str


@dataclass(frozen=True)
class Topology:
    """The CPUs that this process may use."""

    cpus: tuple[Cpu, ...]

    def counts(self) -> dict[str, int]:
        return {
            "packages": len({cpu.package for cpu in self.cpus}),
            "cores": len({(cpu.package, cpu.core) for cpu in self.cpus}),
            "threads": len(self.cpus),
            "numa": len({cpu.node for cpu in self.cpus}),
        }

    def packages(self) -> list[list[int]]:
        """Each package's CPUs, with one of every core before any SMT sibling."""
        seen: Counter[tuple[str, str]] = Counter()
        ranked: dict[str, list[tuple[int, int]]] = {}
        for cpu in self.cpus:
            ranked.setdefault(cpu.package, []).append((seen[cpu.package, cpu.core], cpu.number))
            seen[cpu.package, cpu.core] += 1
        return [[number for _, number in sorted(package)] for package in ranked.values()]


def read_topology() -> Topology:
    allowed = os.sched_getaffinity(0)
    lines = _lscpu("--parse=CPU,CORE,SOCKET,NODE").splitlines()
    rows = [line.split(",") for line in lines if not line.startswith("#")]
    return Topology(tuple(Cpu(int(row[0]), *row[1:]) for row in rows if int(row[0]) in allowed))


def confine(cpu_list: str) -> None:
    """Keeps this process, and so every trial, to the CPUs of a list such as "0-7,64-71"."""
    if not CPU_LIST.fullmatch(cpu_list):
        odd = typos.remark(cpu_list)
        raise UsageError(f"--cpus takes a list such as 0-7,64-71, not {cpu_list!r}{odd}")
    allowed = os.sched_getaffinity(0)
    for cpu in members(cpu_list):
        if cpu not in allowed:
            usable = ",".join(map(str, sorted(allowed)))
            raise UsageError(f"--cpus: this process may not use CPU {cpu}; it has {usable}")
    os.sched_setaffinity(0, members(cpu_list))


def members(cpu_list: str) -> Iterator[int]:
    for part in cpu_list.split(","):
        ends = [int(end) for end in part.split("-")]
        if ends[0] > ends[-1]:
            raise UsageError(f"the CPU range {part.strip()} runs backwards")
        yield from range(ends[0], ends[-1] + 1)


def describe(topology: Topology) -> Json:
    """The manifest's `machine`."""
    fields = [line.partition(":") for line in _lscpu().splitlines()]
    models = [value.strip() for key, _, value in fields if key.strip() == "Model name"]
    vendors = [value.strip() for key, _, value in fields if key.strip() == "Hypervisor vendor"]
    reported = vendors[0] if vendors else None
    x86 = platform.machine() in ("x86_64", "i686")
    hardware: Json = {
        "cpu": " + ".join(dict.fromkeys(models)) or platform.machine(),
        "topology": topology.counts(),
        "virtual": reported or hypervisor.detect(x86=x86),
    }
    # On x86 the id rests on lscpu alone, so that it matches that of stored results.
    identity = {**hardware, "virtual": reported} if x86 else hardware
    numbers = [cpu.number for cpu in topology.cpus]
    return {
        "host": platform.node(),
        "user": user(),
        "kernel": platform.release(),
        **hardware,
        "cpus": numbers,
        "governor": _governor(numbers),
        "quota": own_quota(),
        "hardware_id": hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:12],
    }


def usable_cpus() -> int:
    """How many this process can keep busy, within its quota."""
    allowed = len(os.sched_getaffinity(0))
    return min(allowed, math.ceil(own_quota() or allowed))


def own_quota() -> float | None:
    return cpu_quota(cgroup.text(Path("/proc/self/cgroup")), Path("/sys/fs/cgroup"))


def cpu_quota(memberships: str, root: Path) -> float | None:
    """The tightest limit, in CPUs, of a process's control groups and those above them."""
    limits = []
    for version, group in cgroup.levels("cpu", memberships, root):
        if version == 2:
            limits.append(cgroup.text(group / "cpu.max").split())
        else:
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us")
            limits.append([cgroup.text(group / file) for file in files])
    # No limit reads "max" in version 2 and "-1" in version 1.
    quotas = [int(limit[0]) / int(limit[1]) for limit in limits if limit and limit[0].isdigit()]
    return min(quotas, default=None)


def _governor(cpus: list[int]) -> str | None:
    root = Path("/sys/devices/system/cpu")
    governors = {cgroup.text(root / f"cpu{cpu}/cpufreq/scaling_governor") for cpu in cpus}
    return ",".join(sorted(governors - {""})) or None


def user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # containers often run under an id that has no name
        return str(os.getuid())


def _lscpu(*arguments: str) -> str:
    try:
        return subprocess.check_output(
            ["lscpu", *arguments], text=True, env={**os.environ, "LC_ALL": "C"}
        )
    except (OSError, subprocess.CalledProcessError) as error:
        raise UsageError(f"cannot describe this machine without lscpu: {error}") from error

"""The compiled tools, shipped sweeps and headers that belong to this command."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from lfxlab.errors import EXIT_OK, EXIT_USAGE, UsageError, starting
from lfxlab.running.process import run_bench
from lfxlab.store import Json

QUERY_TIMEOUT_S = 60


@dataclass(frozen=True)
class Explorer:
    engine: Path
    machine: Path  # the folder with `flags` and prelude.h
    adapters: Path  # the one with their sources


@dataclass(frozen=True)
class Tools:
    bench: Path
    check: Path
    sweeps: Path
    include: Path = Path("/usr/include")  # the folder that holds lfx/queue.h
    explorer: Explorer | None = None  # not every build has one
    simulator: Path | None = None  # lfx-simulate, which a build has if it has the explorer
    machines: Path = Path("/usr/share/lfx/machines")

    def build_info(self) -> Json:
        info = self._query("--build-info")
        for key in ("library_path", "jar_path"):
            if info.get(key):
                info[key] = _file_name(info[key])
        if "shared_libraries" in info:
            info["shared_libraries"] = list(map(_file_name, info["shared_libraries"]))
        return info

    def catalog(self, executor: Path | None = None, workload: Path | None = None) -> Json:
        """What lfx-bench can run. A plug-in is the last of its kind, and is marked as one."""
        named = {"--executor": executor, "--workload": workload}
        flags = [word for flag, path in named.items() if path for word in (flag, str(path))]
        catalog = self._query("--list", *flags)
        for entry in catalog["queues"] + catalog["peers"]:
            if "path" in entry:
                entry["path"] = _file_name(entry["path"])
        return catalog

    def shipped_sweeps(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self.sweeps.glob("*.toml"))}

    def _query(self, *arguments: str) -> Json:
        shown = " ".join(["lfx-bench", *arguments])
        with starting(self.bench):
            done = run_bench([str(self.bench), *arguments], QUERY_TIMEOUT_S, recorded=False)
        if done.status == EXIT_USAGE and done.printed:
            raise UsageError(done.printed)
        if done.status != EXIT_OK or done.answer is None:
            raise UsageError(f"{shown}: {done.ending()}")
        try:
            answer: Json = json.loads(done.answer)
        except ValueError as error:
            raise UsageError(f"{shown} printed something other than JSON: {error}") from error
        return answer


def _file_name(spelled: str) -> str:
    """lfx-bench writes \\xNN for a byte that JSON cannot hold."""
    name = spelled.encode()
    if not os.path.exists(name):
        name = re.sub(rb"\\x([0-9a-f]{2})", lambda escape: bytes([int(escape[1], 16)]), name)
    return os.fsdecode(name)

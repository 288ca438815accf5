"""What the engine is to load for a QUEUE on the command line, and which files are the queue's."""

import os
from dataclasses import dataclass
from pathlib import Path

from lfxlab.compiling.compiler import is_source
from lfxlab.errors import UsageError, unknown
from lfxlab.explore.refusal import CannotExplore
from lfxlab.tools import Explorer, Tools
from lfxlab.vm import adapters
from lfxlab.vm.instrument import instrument
from lfxlab.vm.target import Target, not_built, why_absent
from lfxlab.words import escaped

# Every built-in runs a little of these.
_OF_NO_QUEUE = ("table.c", "builtin.h")
# As in segmented.c and segments.c.
_SHARED_LETTERS = 7


@dataclass(frozen=True)
class Subject:
    name: str  # a built-in's, or the path of an instrumented object
    own_files: list[Path] | None = None  # None for a built-in

    def files(self, offer: Path, with_code: set[Path], that_ran: set[Path]) -> set[Path]:
        """Those to report on. `offer` has the queue's offer."""
        if self.own_files is not None:
            return with_code & {*self.own_files}
        return {
            path
            for path in with_code
            if path.parent == offer.parent and path.name not in _OF_NO_QUEUE
            if path in that_ran or _family(path) == _family(offer)
        }


def _family(path: Path) -> str:
    return path.stem.partition("_")[0][:_SHARED_LETTERS] if path.suffix == ".c" else path.name


def explorer_of(tools: Tools) -> Explorer:
    if not tools.explorer:
        raise CannotExplore(f"this build of lfx has no explorer: {why_absent()}")
    if not tools.explorer.engine.exists():
        raise CannotExplore(not_built(tools.explorer.engine))
    return tools.explorer


def is_adapter(tools: Tools, queue: str) -> bool:
    return "/" not in queue and os.path.isfile(explorer_of(tools).adapters / f"{queue}.cpp")


def find(tools: Tools, queue: str, flags: list[str]) -> Subject:
    explorer = explorer_of(tools)
    source = Path(queue)
    if not is_source(source):
        if "/" in queue or queue.endswith(".so"):
            if not os.path.isfile(queue):
                raise UsageError(f"there is no file {escaped(queue)}")
            raise CannotExplore(
                f"{escaped(queue)} is not C or C++ source, and compiled code hides its steps"
            )
        known = {each["name"]: each for each in tools.catalog()["queues"]}
        if not is_adapter(tools, queue):
            if queue not in known:
                raise unknown("queue", queue, known)
            return Subject(queue)
        if not known.get(queue, {}).get("path"):
            raise CannotExplore(f"the adapter {queue} was not built; `lfx list` names its package")
        source, flags = adapters.source_and_flags(explorer.adapters, known[queue])
    target = Target(
        title="the explorer",
        engine=explorer.engine,
        machine=explorer.machine,
        macro="LFX_EXPLORED",
        refusal=CannotExplore,
        without=("-DNDEBUG",),  # assertions stay on, unless the user's own flags say otherwise
    )
    built = instrument(tools, target, source, flags, Path.cwd())
    return Subject(str(built.library), built.own_files)

"""Instruments adapters and source plug-ins, and gives them their own names again in records."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lfxlab.compiling import recipe
from lfxlab.compiling.arguments import names_a_file
from lfxlab.compiling.compiler import compile_plugin, is_source
from lfxlab.compiling.flags import Flag
from lfxlab.errors import UsageError
from lfxlab.simulate.accuracy import LEVEL
from lfxlab.store import Json
from lfxlab.tools import Tools
from lfxlab.vm import adapters
from lfxlab.vm.instrument import instrument
from lfxlab.vm.target import Target, not_built, why_absent
from lfxlab.words import escaped

FLAGS = (LEVEL, "-DLFX_SIMULATED=1")


class CannotSimulate(UsageError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"cannot simulate: {reason}")
        self.reason = reason


@dataclass(frozen=True)
class _Plugin:
    name: str  # as typed
    source: Json | None = None  # its entry in a record's `sources`
    refusal: str = ""


class Plugins:
    def __init__(self, tools: Tools) -> None:
        if not tools.explorer or not tools.simulator:
            raise CannotSimulate(f"this build of lfx has no simulator: {why_absent()}")
        if not tools.simulator.exists():
            raise CannotSimulate(not_built(tools.simulator))
        self.target = Target(
            title="the simulator",
            engine=tools.simulator,
            machine=tools.explorer.machine,
            macro="LFX_SIMULATED",
            refusal=CannotSimulate,
            flags=FLAGS,
        )
        self._tools = tools
        self._adapter_sources = tools.explorer.adapters
        self._prepared: dict[str, _Plugin] = {}  # by what the engine is given

    @cached_property
    def _adapters(self) -> dict[str, Json]:
        queues = self._tools.catalog()["queues"]
        return {each["name"]: each for each in queues if each.get("adapter")}

    def prepare(self, typed: str, flags: list[str], folder: Path) -> str:
        folder, source, described = folder.absolute(), Path(typed), None
        if is_source(folder / source):
            # This shows the compiler's warnings, and describes the source as a measurement does.
            compiled = compile_plugin(self._tools, source, flags, folder)
            plain = str(compiled.library)
            _note_level(typed, compiled.user_flags)
            described = {"name": escaped(typed), **recipe.inline(compiled)}
        elif self._adapters.get(typed, {}).get("path"):
            plain, folder = self._adapters[typed]["path"], self._adapter_sources
            source, flags = adapters.source_and_flags(folder, self._adapters[typed])
            source, flags = source.relative_to(folder), [*flags, "-DNDEBUG"]
        elif adapter := self._adapters.get(typed):
            reason = f"the adapter {typed} was not built; it needs {adapter['package']}"
            self._prepared[typed] = _Plugin(typed, refusal=reason)
            return typed
        elif names_a_file(typed):
            self._prepared[str(folder / source)] = _Plugin(escaped(typed))
            return str(folder / source)
        else:
            return typed
        try:
            library = str(instrument(self._tools, self.target, source, flags, folder).library)
            refusal = ""
        except CannotSimulate as error:
            # The engine runs none of the plain build, but learns its options from it.
            library, refusal = plain, error.reason
        self._prepared[library] = _Plugin(escaped(typed), described, refusal)
        return library

    def is_users(self, library: str) -> bool:
        return library in self._prepared and self._prepared[library].source is not None

    def as_typed(self, text: str) -> str:
        for library, plugin in list(self._prepared.items()):
            text = text.replace(library, plugin.name)
        return text

    def restore(self, record: Json, arguments: list[str]) -> None:
        """Makes the engine's record of these arguments speak of what the user gave."""
        words = [part for word in arguments for part in _flag_and_value(word)]
        given = dict(zip(words, words[1:]))
        for role in ("executor", "workload"):
            record.setdefault(role, given.get(f"--{role}", _DEFAULTS[role]))
            if plugin := self._prepared.get(given.get(f"--{role}", "")):
                if role == "executor" or record[role] in self._prepared:
                    record[role] = plugin.name
                if plugin.source:
                    record.setdefault("sources", {})[role] = plugin.source
                if plugin.refusal:
                    record.update(status="unsupported", reason=plugin.refusal)


def _note_level(typed: str, user_flags: Iterable[Flag]) -> None:
    """Or a study of optimization levels would find, unwarned, that they make no difference."""
    levels = [flag.text for flag in user_flags if flag.text.startswith("-O")]
    if levels and levels[-1] != LEVEL:
        print(
            f"lfx: warning: {escaped(typed)} is simulated at {LEVEL}, not {escaped(levels[-1])}, "
            "since the model's costs are those of such code",
            file=sys.stderr,
        )


_DEFAULTS = {"executor": "default", "workload": "throughput"}


def _flag_and_value(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]

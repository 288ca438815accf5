"""Sources and their flags on a command line, and what lfx-bench gets instead."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from lfxlab import files
from lfxlab.compiling import recipe
from lfxlab.compiling.compiler import compile_plugin, has_source_suffix, is_source
from lfxlab.errors import UsageError
from lfxlab.tools import Tools
from lfxlab.words import escaped

NO_SOURCE = "flags after -- are for a plug-in that is given as source, such as ./mine.c"
FLAGS_GO_LAST = "the compiler's flags go after --"

# Also inside a list or a table, as in --set executor=mine.c,ring.
_MENTIONS_A_SOURCE = re.compile(r"""\.(c|cc|cpp|cxx)\s*($|[,"'])""")
# The shortest abbreviations that lfx-bench can take for its two flags that name plug-ins.
_ROLES = {"executor": "--e", "workload": "--workl"}


def is_compilers(flag: str) -> bool:
    """Whether a flag that lfx does not know looks meant for the compiler."""
    return bool(re.match("-([DILOUWflm]|std=)", flag))


def names_a_file(plugin: str) -> bool:
    """Else it is a name in the catalog. src/queue/plugin_name.h has the same rule."""
    return "/" in plugin or plugin.endswith(".so") or has_source_suffix(plugin.lower())


def split(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """A command's own arguments, and the compiler's. Before any source, -- just ends options."""
    for at, word in enumerate(arguments):
        if word == "--" and any(map(_MENTIONS_A_SOURCE.search, arguments[:at])):
            return list(arguments[:at]), list(arguments[at + 1 :])
    return list(arguments), []


def for_bench(tools: Tools, arguments: Sequence[str]) -> list[str]:
    own, flags = split(arguments)
    sources = {}
    for role, (at, prefix) in plugin_places(own).items():
        typed = own[at][len(prefix) :]
        if is_source(Path(typed)):
            compiled = compile_plugin(tools, Path(typed), flags, Path.cwd())
            own[at] = prefix + str(compiled.library)
            sources[role] = {"name": escaped(typed), **recipe.inline(compiled)}
    if not sources:
        if flags or "--" in own[:-1]:
            raise UsageError(NO_SOURCE)
        return own
    described = files.in_memory("sources", json.dumps(sources).encode())
    return [f"--plugin-sources={described}", *own]


def plugin_places(words: list[str]) -> dict[str, tuple[int, str]]:
    """For each role, the word that has the last value, and what precedes the value in it."""
    places = {}
    for at, word in enumerate(words):
        flag, equals, _ = word.partition("=")
        for role, shortest in _ROLES.items():
            if flag.startswith(shortest) and f"--{role}".startswith(flag):
                places[role] = (at, flag + equals) if equals else (at + 1, "")
    return {role: place for role, place in places.items() if place[0] < len(words)}

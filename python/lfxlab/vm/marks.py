"""Turns the marks of machine/inspect.h, such as {code:0+0x1a2b}, into lines and names."""

import bisect
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lfxlab.compiling import linking
from lfxlab.compiling.inputs import normal
from lfxlab.errors import UsageError
from lfxlab.store import Json
from lfxlab.tools import QUERY_TIMEOUT_S
from lfxlab.words import escaped

_MARK = re.compile(r"\{(code|data):(\d+)\+0x([0-9a-f]+)\}|\{symbol:([^}]*)\}")
_FRAME = re.compile(r"(0x[0-9a-f]+)\n|(.*?):(\d+|\?)(?: \(discriminator \d+\))?\n", re.DOTALL)
# Headers that only spell an access for their caller. Other installed ones may be the queue itself.
SYSTEM_HEADER = re.compile(
    r"/include/(.*/)?(c\+\+|bits|sys|boost/atomic)/|/lib(64)?/(gcc|clang|llvm[^/]*)/"
    r"|^/usr/include/(?!ck_)[^/]+$|/ck_(pr|model)\.h$"
)


@dataclass(frozen=True, order=True)
class Line:
    path: Path
    number: int


@dataclass(frozen=True)
class Symbol:
    """A byte of a variable or a function."""

    name: str
    size: int
    byte: int

    def __str__(self) -> str:
        return f"{self.name}+{self.byte}" if self.byte else self.name


def binutil(*command: str, given: str = "") -> str:
    try:
        done = subprocess.run(
            command,
            input=given.encode(),
            capture_output=True,
            env={**os.environ, "LC_ALL": "C", "DEBUGINFOD_URLS": ""},
            timeout=QUERY_TIMEOUT_S,
        )
    except FileNotFoundError as error:
        raise UsageError(f"naming source lines needs {command[0]}; install binutils") from error
    except subprocess.TimeoutExpired as error:
        raise UsageError(f"{command[0]} did not end in {QUERY_TIMEOUT_S} s") from error
    return os.fsdecode(done.stdout)


def without_marks(text: str) -> str:
    """For a text that came without its modules."""
    return _MARK.sub(lambda mark: mark[4] or "an unknown place", text)


class Module:
    """An instrumented shared object."""

    def __init__(self, path: str, is_plugin: bool = False) -> None:
        self.path = path
        self.is_plugin = is_plugin  # else lfx's own, whose sources may have changed since
        self._texts: dict[Path, list[bytes]] = {}
        self._frames: dict[int, list[Line]] = {}

    def look_up(self, offsets: Iterable[int]) -> None:
        """Many at once are much cheaper than one by one."""
        wanted = sorted(set(offsets) - self._frames.keys())
        self._frames.update((offset, []) for offset in wanted)
        if not wanted:
            return
        given = "".join(f"{offset:#x}\n" for offset in wanted)
        paths: dict[str, Path] = {}
        frames: list[Line] = []
        for offset, name, number in _FRAME.findall(
            binutil("addr2line", "-a", "-i", "-e", self.path, given=given)
        ):
            if offset:
                frames = self._frames[int(offset, 16)]
            elif number not in ("?", "0"):
                if name not in paths:
                    paths[name] = normal(Path(name))
                frames.append(Line(paths[name], int(number)))

    def frames(self, offset: int) -> list[Line]:
        """The innermost first, then each line that it was inlined into."""
        if offset not in self._frames:
            self.look_up([offset])
        return self._frames[offset]

    def text_of(self, line: Line) -> str | None:
        """None if the file is gone, as from an installation, or may have changed."""
        if line.path not in self._texts:
            self._texts[line.path] = []
            with suppress(OSError):
                if line.path.is_file() and (
                    self.is_plugin or os.path.getmtime(line.path) <= os.path.getmtime(self.path)
                ):
                    self._texts[line.path] = line.path.read_bytes().splitlines()
        found = self._texts[line.path][line.number - 1 : line.number]
        return " ".join(found[0].decode("utf-8-sig", "replace").split()) if found else None

    @cached_property
    def _symbols(self) -> list[tuple[int, int, str]]:
        listing = binutil("nm", "--defined-only", "--print-size", "--demangle", self.path)
        rows = re.findall(r"^([0-9a-f]+) ([0-9a-f]+) \w (.+)$", listing, re.MULTILINE)
        return sorted((int(start, 16), int(size, 16), name) for start, size, name in rows)

    def symbol_at(self, offset: int) -> Symbol | None:
        after = bisect.bisect_right(self._symbols, offset, key=lambda symbol: symbol[0])
        for start, size, name in self._symbols[max(after - 1, 0) : after]:
            if offset < start + size:
                # Compilers number a function's static variables.
                name = re.sub(r"\.\d+$|\(anonymous namespace\)::", "", name)
                return Symbol(name, size, offset - start)
        return None

    def name(self, offset: int) -> str:
        if symbol := self.symbol_at(offset):
            return str(symbol)
        return f"{os.path.basename(self.path)}+{offset:#x}"


class Marks:
    def __init__(self, modules: Sequence[Module], text: str, portable: bool = False) -> None:
        """`text` has the marks that will be asked for. `portable` names hold no whole path."""
        self._portable = portable
        self.modules = modules
        self.mentioned: dict[str, Json] = {}  # each place that was given, with its path and text
        self._located: dict[tuple[str, ...], Json] = {}
        self._paths: dict[str, Path] = {}
        code = {(int(of), int(at, 16)) for kind, of, at, _ in _MARK.findall(text) if kind == "code"}
        for number, module in enumerate(modules):
            module.look_up(at for of, at in code if of == number)
        # The folder of a user's file is no part of a result, so that file gets the plain name.
        for of, at in sorted(code) if portable else []:
            if of < len(modules) and modules[of].is_plugin:
                for line in modules[of].frames(at):
                    self._paths.setdefault(line.path.name, line.path)

    def _frames(self, stack: Iterable[str]) -> list[tuple[Module, Line]]:
        found = (mark for mark in map(_MARK.fullmatch, stack) if mark and mark[1] == "code")
        places = ((self.modules[int(mark[2])], int(mark[3], 16)) for mark in found)
        return [(module, line) for module, offset in places for line in module.frames(offset)]

    def lines(self, stack: Iterable[str]) -> list[Line]:
        """Of code marks, innermost first."""
        return [line for _, line in self._frames(stack)]

    def _name(self, line: Line) -> str:
        """A second file of the same name gets its whole path, or if `portable` its folder."""
        is_first = self._paths.setdefault(line.path.name, line.path) == line.path
        longer = os.path.join(*line.path.parts[-2:]) if self._portable else str(line.path)
        return f"{escaped(line.path.name if is_first else longer)}:{line.number}"

    def located(self, stack: tuple[str, ...]) -> Json:
        """Its lines, and as its `place` the innermost outside the system's headers."""
        if stack not in self._located:
            frames = self._frames(stack)
            outside = [each for each in frames if not SYSTEM_HEADER.search(str(each[1].path))]
            place = None
            for module, line in (outside or frames)[:1]:
                place = self._name(line)
                self.mentioned[place] = {
                    "path": str(line.path),
                    "line": line.number,
                    "text": module.text_of(line),
                    "in_plugin": module.is_plugin,
                }
            if stack and not place:  # with no debugging information, the function is next best
                place = self._symbol(stack[0])
                self.mentioned[place] = dict.fromkeys(("path", "line", "text", "in_plugin"))
            self._located[stack] = {"place": place, "stack": [self._name(f[1]) for f in frames]}
        return self._located[stack]

    def variable(self, text: str, beyond: int = 0) -> Symbol | None:
        """What lies so many bytes beyond a data mark."""
        mark = _MARK.fullmatch(text)
        return self.modules[int(mark[2])].symbol_at(int(mark[3], 16) + beyond) if mark else None

    def _symbol(self, text: str) -> str:
        mark = _MARK.fullmatch(text)
        return self.modules[int(mark[2])].name(int(mark[3], 16)) if mark else text

    def resolved(self, text: str, stacks: dict[str, list[str]]) -> str:
        """`stacks` has the callers of a code mark, where they are known."""

        def meaning(mark: re.Match[str]) -> str:
            if not mark[1]:
                return linking.demangled([mark[4]])[0]
            if int(mark[2]) >= len(self.modules):  # a queue's own words may look like a mark
                return mark[0]
            if mark[1] == "data":
                return self._symbol(mark[0])
            return str(self.located(tuple(stacks.get(mark[0], [mark[0]])))["place"])

        return _MARK.sub(meaning, text)

"""The compiler for a source, and the flags that put it on equal terms with the built-in queues."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lfxlab.compiling import flags
from lfxlab.errors import UsageError, starting
from lfxlab.store import Json
from lfxlab.words import escaped


@dataclass(frozen=True)
class Language:
    title: str
    variable: str
    compilers: tuple[str, ...]
    flags: tuple[str, ...]


# The macro is empty so that a source's own `#define _GNU_SOURCE` is no redefinition.
C = Language("C", "CC", ("cc", "gcc", "clang"), ("-D_GNU_SOURCE=",))
CXX = Language("C++", "CXX", ("c++", "g++", "clang++"), ("-std=gnu++17",))
LANGUAGES = {".c": C, ".cc": CXX, ".cpp": CXX, ".cxx": CXX}

# Of lfx's own flags, those that shape the code. Meson calls the absence of a level "plain".
_SHAPES_CODE = re.compile(r"-(O(?!plain)|f|m|D(?!LFX_)|U)")
# What every built-in queue has, though lfx-bench does not list it.
_AS_BUILT_IN = ("-fPIC", "-fvisibility=hidden", "-pthread")
_CHOOSES_THE_CPU = re.compile(r"-m(arch|cpu|tune)=")
_SEARCH_LIST = re.compile(rb"#include <\.\.\.> search starts here:\n(.*)End of search", re.DOTALL)


@dataclass(frozen=True)
class Toolchain:
    program: tuple[str, ...]  # with any launcher, as in "ccache gcc"
    version: str
    flags: tuple[str, ...]  # those that precede the user's
    macros: bytes  # the predefined ones, which tell what -march=native means here
    setup: bytes  # all that the driver says of itself, its search paths and this CPU
    system_folders: tuple[Path, ...]

    def run(self, arguments: Sequence[str], folder: Path) -> subprocess.CompletedProcess[bytes]:
        return _run([*self.program, *self.flags, *arguments], folder, {})


def find(language: Language, build: Json, user_flags: Sequence[str]) -> Toolchain:
    """`build` is what lfx-bench says of its own."""
    program, own_flags = _program(language)
    said = _ask([*program, "--version"])
    if said.returncode or not said.stdout.strip():
        raise UsageError(
            f"{flags.shown(program)} is no {language.title} compiler: it does not answer "
            f"--version. Set {language.variable} to GCC or Clang"
        )
    version = escaped(os.fsdecode(said.stdout.strip().splitlines()[0]))

    inherited = [flag for flag in build["flags"].split() if _SHAPES_CODE.match(flag)]
    # The built-in queues and the adapters pay for no assertions either.
    if "-DLFX_CHECK_INVARIANTS" not in build["flags"]:
        inherited.append("-DNDEBUG")
    # A process can hold only one compiler's sanitizer.
    if build["sanitizer"] != "none" and ("clang" in version) == ("clang" in build["compiler"]):
        inherited.append(f"-fsanitize={build['sanitizer']}")
    chosen = (*inherited, *_AS_BUILT_IN, *language.flags, *own_flags)

    # If this fails, so does the compilation, which has the better message.
    cpu = filter(_CHOOSES_THE_CPU.match, (*chosen, *user_flags))
    probe = _ask([*program, *cpu, "-E", "-dM", "-v", "-x", language.title.lower(), os.devnull])
    listed = _SEARCH_LIST.search(probe.stderr)
    folders = [os.fsdecode(line.strip()) for line in listed[1].splitlines()] if listed else []
    return Toolchain(
        program=program,
        version=version,
        flags=chosen,
        macros=b"\n".join(sorted(probe.stdout.splitlines())),
        setup=probe.stderr,
        system_folders=tuple(Path(os.path.abspath(each)) for each in folders),
    )


def _program(language: Language) -> tuple[tuple[str, ...], list[str]]:
    """The command, and the flags that the variable has after it."""
    variable = language.variable
    words = flags.split(variable, os.environ.get(variable, ""))
    paths = (shutil.which(name) for name in words[:1] or language.compilers)
    found = next((path for path in paths if path), None)
    if not found and words:
        raise UsageError(f"{variable} names the compiler {words[0]!r}, which cannot be found")
    if not found:
        raise UsageError(
            f"there is no {language.title} compiler: none of {', '.join(language.compilers)} is "
            f"on PATH. Install one, or name it in {variable}"
        )
    end = next((at for at, word in enumerate(words) if word.startswith("-")), len(words))
    return (os.path.abspath(found), *words[1:end]), words[end:]


def _ask(command: list[str]) -> subprocess.CompletedProcess[bytes]:
    """The answer is the same from any folder and in any locale."""
    return _run(command, Path("/"), {"LC_ALL": "C"})


def _run(
    command: list[str], folder: Path, variables: dict[str, str]
) -> subprocess.CompletedProcess[bytes]:
    with starting(command[0]):
        return subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )

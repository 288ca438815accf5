"""Compiles a plug-in's source for the virtual machine, unless the cache has the same build.

Each file is preprocessed with no sanitizer, so that it cannot choose other code than it ships.
It is then compiled to assembly, which is searched for what the machine would not see.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lfxlab.compiling import cache, compiler, flags, inputs, linking
from lfxlab.compiling.flags import Flag
from lfxlab.compiling.inputs import Input
from lfxlab.compiling.toolchain import Toolchain
from lfxlab.errors import UsageError
from lfxlab.tools import Tools
from lfxlab.vm import unseen
from lfxlab.vm.target import Target
from lfxlab.vm.unseen import Unseen
from lfxlab.words import escaped, plural

# A later flag cannot undo these. They change the instrumentation, or lose the lines.
_DROPPED = re.compile(
    r"-f(no-)?(sanitize|lto|profile|instrument|(debug|file)-prefix-map|split-stack).*|--coverage"
    r"|-g(?!cc).*|-pg?|-s|-Wl,(-[sS]|--strip-\w+)|-save-temps.*|-static-lib.*|--param=tsan.*"
)
# Old binutils misread DWARF 5. The ordinary compilation is the one that warns.
_ALWAYS = ("-gdwarf-4", "-w")
_FOR_GCC = ("-mtls-dialect=gnu",)
# Clang's own assembler would expand the prelude's macros before they could be searched.
_FOR_CLANG = ("-fno-integrated-as", "-fsanitize-coverage=no-prune", "-Qunused-arguments")
_LINK = ("-shared", "-Wl,-z,now", "-Wl,-Bsymbolic", "-Wl,--trace,--trace", "-lm")

# What every shared object gets: start-up code, and helpers such as 128-bit division.
_RUNTIME = re.compile(r"crt\w+\.o|lib(gcc|\w+_nonshared|clang_rt\.builtins[\w-]*)\.a")
# How linkers trace an object: GNU ld's member of an archive, the others', and a file.
_LINKED_IN = re.compile(r"\((.+)\).+|(.+\.a)\(.+\)|(.+\.o)")
# GCC gives an empty block no call, so the machine would never get to find this livelock. The loop
# has no way out, and so needs neither its registers nor its stack pointer.
_EMPTY_LOOP = re.compile(rb"^((\.L\d+):\n(?:\t\.(?:loc|cfi).*\n|\.L\w+:\n)*)(\tjmp\t\2\n)", re.M)
_WATCHED_LOOP = rb"\1\tandq $-16, %rsp\n\tcall __sanitizer_cov_trace_pc@PLT\n\3"
# The prelude's macros know an instruction only by its name. A quote would be the end of a string.
_PAUSE_RESPELLED = re.compile(rb'(\.byte\s+0xf3\s*,\s*0x90|\brep[\s;]+nop)\b(?![ \t]*,|.*")', re.I)
_CK_ADVICE = "Concurrency Kit uses the compiler's atomics if you add -DCK_USE_CC_BUILTINS=1"
_ADVICE = "Use the compiler's __atomic builtins there, if only under #ifdef {}"
PLACES_SHOWN = 8


@dataclass(frozen=True)
class Instrumented:
    library: Path
    own_files: list[Path]


def instrument(
    tools: Tools, target: Target, source: Path, words: Sequence[str], folder: Path
) -> Instrumented:
    """`source` and the paths in `words` start from `folder`, which is absolute."""
    chain, user_flags = compiler.prepare(tools, source, words, folder)
    units = [str(source), *(flag.path for flag in user_flags if _is_unit(flag))]
    kept = [f for f in user_flags if not _is_unit(f) and not _DROPPED.fullmatch(f.text)]
    _refuse_flags(target, kept, folder)
    own_flags = (f for f in chain.flags if f not in target.without and not _DROPPED.fullmatch(f))
    chain = replace(chain, flags=tuple(own_flags))

    machine = [*(target.machine / "flags").read_text().split(), *target.flags]
    machine += [*_ALWAYS, *(_FOR_CLANG if b"__clang__" in chain.macros else _FOR_GCC)]
    options = flags.words_of(flag for flag in kept if flag.text or not flag.path)
    unsanitized = [flag for flag in machine if not flag.startswith("-fsanitize")]
    prelude = ["-include", str(target.machine / "prelude.h")]
    reading = [*prelude, *options, f"-I{tools.include}", *unsanitized, "-E"]
    texts = [_run(chain, [flags.operand(unit), *reading], folder, unit) for unit in units]

    read: list[Input] = []
    for unit, text in zip(units, texts):
        read += inputs.read(folder / unit, kept, folder, text, chain, tools.include / "lfx")
    compiling = [*options, *machine]
    linked = [*flags.words_of(kept), *compiler.run_paths(kept, folder), *_LINK]
    # A build that one version of the search accepted, the next may refuse.
    rules = [Path(module).read_bytes() for module in (__file__, unseen.__file__)]
    how = [chain.version, *chain.program, *chain.flags, *compiling, *linked, str(folder)]
    what = [chain.setup, *rules, *texts, *(each.data for each in read)]
    key = compiler.digest_of([compiler.digest_of(how), compiler.digest_of(what)])
    entry = cache.find(key)
    if not entry:
        print(f"lfx: compiling {escaped(str(source))} for {target.title}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="lfx-instrument-") as name:
            scratch = Path(name).absolute()
            objects = [
                _compile(target, chain, unit, text, compiling, folder, scratch / str(number))
                for number, (unit, text) in enumerate(zip(units, texts))
            ]
            image = _link(target, chain, str(source), objects, linked, folder)
        entry = cache.keep(key, source.stem, image, [])
    own = (inputs.normal(each.path) for each in read if each.own)
    return Instrumented(entry.path, [path for path in own if path.parent != target.machine])


def _is_unit(flag: Flag) -> bool:
    return not flag.text and compiler.has_source_suffix(flag.path)


def _refuse_flags(target: Target, kept: Iterable[Flag], folder: Path) -> None:
    for flag in kept:
        if flag.text == "-masm=intel":
            raise target.refusal("lfx reads assembly only in AT&T's syntax; leave out -masm=intel")
        if flag.path and not flag.text:
            with (folder / flag.path).open("rb") as file:
                if not linking.is_library(file.read(linking.HEADER_BYTES)):
                    raise _not_instrumented(target, flag.path)


def _not_instrumented(target: Target, name: str) -> UsageError:
    return target.refusal(
        f"{escaped(name)} would be linked in, and is not instrumented; "
        "give its C or C++ source after -- in its place"
    )


def _run(chain: Toolchain, arguments: list[str], folder: Path, name: str) -> bytes:
    done = chain.run(arguments, folder)
    if done.returncode:
        compiler.pass_on(done.stderr)
        command = flags.shown([*chain.program, *chain.flags, *arguments])
        raise UsageError(
            f"cannot compile {escaped(name)}. In {escaped(str(folder))}, this failed:\n  {command}"
        )
    return done.stdout


def _compile(
    target: Target,
    chain: Toolchain,
    unit: str,
    text: bytes,
    options: list[str],
    folder: Path,
    stem: Path,
) -> Path:
    preprocessed = stem.with_suffix(".i" if unit.endswith(".c") else ".ii")
    assembly, made = stem.with_suffix(".s"), stem.with_suffix(".o")
    preprocessed.write_bytes(text)
    _run(chain, [str(preprocessed), *options, "-S", "-o", str(assembly)], folder, unit)
    code = _EMPTY_LOOP.sub(_WATCHED_LOOP, assembly.read_bytes())
    code = _PAUSE_RESPELLED.sub(b"pause", code)
    if b"\n" in (name := os.fsencode(os.path.basename(unit))):  # it would end Clang's comments
        code = code.replace(name, b"")
    assembly.write_bytes(code)
    found = [
        *unseen.in_preprocessed(os.fsdecode(text)),
        *unseen.in_assembly(os.fsdecode(code)),
    ]
    if found:
        raise target.refusal(_places(target, found, unit, folder))
    # With -g, the assembler would add lines of its own.
    plain = [option for option in options if not option.startswith("-g")]
    _run(chain, [str(assembly), *plain, "-c", "-o", str(made)], folder, unit)
    return made


def _places(target: Target, found: list[Unseen], unit: str, folder: Path) -> str:
    lines: dict[str, str] = {}
    for each in sorted(found, key=lambda each: (each.file, each.line)):
        path = inputs.normal(folder / each.file)
        name = str(path.relative_to(folder) if path.is_relative_to(folder) else path)
        place = f"{name}:{each.line}" if each.line else f"{unit}, outside any function"
        origin = f" in {os.path.basename(each.header)}" if each.header else ""
        lines.setdefault(escaped(place), escaped(f"{each.what}{origin}: {each.text}"))
    shown = [f"  {place}: {what}" for place, what in lines.items()][:PLACES_SHOWN]
    if len(lines) > len(shown):
        shown.append(f"  and {plural(len(lines) - len(shown), 'more place')}")
    if any(os.path.basename(each.header or each.file).startswith("ck_") for each in found):
        shown.append(_CK_ADVICE)
    elif any(each.what in unseen.ATOMICS for each in found):
        shown.append(_ADVICE.format(target.macro))
    return "\n".join([f"{escaped(unit)} has code that {target.title} cannot see into", *shown])


def _link(
    target: Target,
    chain: Toolchain,
    name: str,
    objects: list[Path],
    options: list[str],
    folder: Path,
) -> bytes:
    library = objects[0].with_name("plugin.so")

    def attempt(*added: str) -> list[str]:
        words = [*map(str, objects), *options, *added, "-o", str(library)]
        for line in os.fsdecode(_run(chain, words, folder, name)).split("\n"):
            if traced := _LINKED_IN.fullmatch(line):
                path = Path(next(filter(None, traced.groups())))
                if path not in objects and not _RUNTIME.fullmatch(path.name):
                    raise _not_instrumented(target, str(inputs.normal(path)))
        return linking.undefined_symbols(library, target.engine)

    missing = attempt()
    if any(symbol.startswith("__atomic_") for symbol in missing):
        missing = attempt("-latomic")
    if hooks := [symbol for symbol in missing if symbol.startswith(("__tsan_", "__sanitizer_"))]:
        raise target.refusal(f"{escaped(name)} calls {hooks[0]}, which {target.title} lacks")
    if missing:
        raise compiler.undefined(escaped(name), missing)
    return library.read_bytes()

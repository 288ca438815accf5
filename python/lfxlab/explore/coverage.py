"""The lines of a queue's own source that no execution reached.

The compiler starts most basic blocks with a call, and the engine says which of those calls ran. An
instruction ran if one of them leads straight to it, and may have if one leads to it by a branch.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from lfxlab.vm.marks import Line, Module, binutil
from lfxlab.store import Json

_INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(.+)$", re.MULTILINE)
_JUMP = re.compile(r"j\w+ +([0-9a-f]+) <")
_NO_FALL_THROUGH = re.compile(r"(\w+ )?(jmp|ret|ud2|hlt|int3)")
_BLOCK_CALL = "<__sanitizer_cov_trace_pc"
_START_CALL = "<__tsan_init"
# Compilers put these on a function's first line, which would then seem not to have run.
_UNWINDING = re.compile(r"<(_ZSt9terminatev|__(cxa|clang)_call_terminate|_Unwind_Resume)\b")
# Such a line has only the code that leaves a scope, as when an exception passes.
_PUNCTUATION = re.compile(r"[\s{}();]+")


@dataclass(frozen=True)
class _Function:
    successors: dict[int, list[int]]
    blocks: list[int]  # where each block's call returns

    def reachable(self, starts: Iterable[int], branching: bool = True) -> set[int]:
        found, waiting = set(), list(starts)
        while waiting:
            if (address := waiting.pop()) not in found and address in self.successors:
                found.add(address)
                if branching or len(self.successors[address]) == 1:
                    waiting += self.successors[address]
        return found


def disassembly(path: str) -> list[list[tuple[int, str]]]:
    """Each function's instructions, with their offsets."""
    listing = binutil("objdump", "--disassemble", "--no-show-raw-insn", path)
    return [
        [(int(address, 16), text) for address, text in _INSTRUCTION.findall(function)]
        for function in listing.split("\n\n")
    ]


def _function(instructions: list[tuple[int, str]]) -> _Function:
    function = _Function({}, [])
    # A last instruction has nothing after it, and may be taken to be of any length.
    ends = [address for address, _ in instructions[1:]] + [at + 1 for at, _ in instructions[-1:]]
    for (address, text), following in zip(instructions, ends):
        successors = function.successors[address] = []
        if _BLOCK_CALL in text:
            function.blocks.append(following)
            del function.successors[address]  # getting here is what the engine knows
        elif _UNWINDING.search(text):
            del function.successors[address]
        elif not _NO_FALL_THROUGH.match(text):
            successors.append(following)
        if jump := _JUMP.match(text):
            successors.append(int(jump[1], 16))
    return function


def never_ran(
    module: Module, covered: set[int], choose_files: Callable[[set[Path], set[Path]], set[Path]]
) -> list[Json]:
    """`choose_files` gets every file that has code, and those of which some ran."""
    # Every file has a constructor that starts the machine, and which is no sign of its use.
    functions = [
        _function(instructions)
        for instructions in disassembly(module.path)
        if not any(_START_CALL in text for _, text in instructions)
    ]
    blocks = {block for function in functions for block in function.blocks}
    module.look_up(block - 1 for block in blocks)

    def files_of(blocks: Iterable[int]) -> set[Path]:
        return {line.path for block in blocks for line in module.frames(block - 1)}

    own = choose_files(files_of(blocks), files_of(blocks & covered))
    ran, possible, every = set[int](), set[int](), set[int]()
    for function in functions:
        if own & files_of(function.blocks):
            started = [*covered & function.successors.keys()]
            started += list(function.successors)[:1] if started else []
            ran |= function.reachable(started, branching=False)
            possible |= function.reachable(started)
            every |= function.reachable(function.blocks)
    module.look_up(ran | possible | every)

    def lines_of(addresses: set[int]) -> set[Line]:
        lines = {line for at in addresses for line in module.frames(at) if line.path in own}
        return {line for line in lines if not _PUNCTUATION.fullmatch(module.text_of(line) or "?")}

    def listing(lines: set[Line], path: Path) -> list[Json]:
        chosen = sorted(line for line in lines if line.path == path)
        return [{"line": line.number, "text": module.text_of(line)} for line in chosen]

    unknown = lines_of(possible) - lines_of(ran)
    missed = lines_of(every) - lines_of(ran | possible)
    return [
        {"path": str(path), "never_ran": listing(missed, path), "unknown": listing(unknown, path)}
        for path in sorted(own)
    ]

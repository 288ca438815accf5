"""Finds code that would act behind the machine's back, in what the compiler reads and writes.

The machine sees only the calls that the compiler inserts. It inserts none for inline assembly, for
some builtins, or in a function that opts out.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from lfxlab.vm.marks import SYSTEM_HEADER

ATOMICS = _LOCKED, _EXCHANGE = "a locked instruction", "an atomic exchange"
# Each is hidden whoever wrote it, the compiler or the author.
_HIDDEN = {
    r"lock|xacquire|xrelease": _LOCKED,
    r"[sl]fence": "a fence that C11 lacks",
    r"v?movnt\w*|movdir\w+": "a non-temporal access",
    r"v?p?maskmov\w*|v?lddqu|vp?(gather|scatter)[dq]\w+": "an access that is not instrumented",
    r"syscall|sysenter|int": "a system call",
    r"rdtscp|rdpmc|rdpid|rdrand\w?|rdseed\w?": "a value that no replay could repeat",
    r"xbegin|xend|xabort|xtest": "a hardware transaction",
    r"u?monitorx?|u?mwaitx?|tpause": "a wait in the processor",
}
_HIDDEN_PATTERNS = [(re.compile(names), what) for names, what in _HIDDEN.items()]
_PREFIXES = re.compile(r"((rep\w*|notrack|data16|addr32|rex\S*|[c-gs]s)\s+)+")
# These name memory, and leave it alone.
_NO_ACCESS = re.compile(r"lea[wlq]?|nop[wlq]?|prefetch\w*|clflush\w*|clwb|cldemote")
# These use memory that no operand names, or go to code that does.
_IMPLIED_ACCESS = re.compile(
    r"(movs|stos|lods|cmps|scas|xlat|ins|outs|pushf?|popf?|l?call|l?ret|enter|leave)[bwlq]?"
)
_REGISTER_OR_CONSTANT = re.compile(r"\*?%\w+(\(\d\))?(\{[%\w]+\})*|\$.*|\{[\w-]+\}")
_LOCAL_JUMP = re.compile(r"(j|loop)\w* (\d+[bf]|\.l[\w.$]+)")
_PRELUDE_MACROS = ("mfence", "rdtsc", "lock", "pause")
# What machine/prelude.h turns into a fence.
_FENCE = re.compile(r"lock (or|add)[bwlq]? \$(0x)?0+ ?, ?(-?\w+)?\(%rsp\)")
_PAUSE_AS_BYTES = re.compile(r"\.byte 0xf3 ?, ?0x90")
_RAW_BYTES = re.compile(
    r"\.([248]?byte|short|word|value|int|long|quad|octa|asci[iz]|string|fill|dc\.?\w?|ins[nt])"
)
_OTHER_TEXT = (".include", ".incbin", ".intel_syntax")
_LABELS = re.compile(r"([\w.$]+ ?: ?)+")
_STRING = r'"(?:\\.|[^"\\\n])*"'
_STATEMENT = re.compile(rf'(?:{_STRING}|[^;#"])+|#.*')
_FILE = re.compile(rf"\.file\s+(\d+)\s+({_STRING})(?:\s+({_STRING}))?")
_ASM_SOURCE = re.compile(r'# (\d+) "(.*)" 1')

_OPTS_OUT = re.compile(
    rf"^# (?P<line>\d+) (?P<file>{_STRING})|'(?:\\.|[^'\\\n])'|{_STRING}|\b(?P<attribute>(__)?"
    r"(no_sanitize_thread|disable_sanitizer_instrumentation)(__)?\b"
    r'|(__)?no_sanitize(__)?\s*\([^)]*\b(thread|all)\b[^)]*\))',
    re.MULTILINE,
)


@dataclass(frozen=True)
class Unseen:
    file: str
    line: int
    text: str
    what: str
    # The system header that it was inlined from, if any. `line` is then the last one outside that.
    header: str = ""


def hidden_effect(instruction: str) -> str | None:
    """What the machine would miss of this instruction, in AT&T's syntax, wherever it came from."""
    name, _, operands = _PREFIXES.sub("", instruction, 1).partition(" ")
    if re.fullmatch(r"xchg[bwlq]?", name) and _names_memory(operands):
        return _EXCHANGE
    return next((what for names, what in _HIDDEN_PATTERNS if names.fullmatch(name)), None)


def _names_memory(operands: str) -> bool:
    each = (operand.strip() for operand in operands.split(","))
    return not all(map(_REGISTER_OR_CONSTANT.fullmatch, filter(None, each)))


def _inline_effect(statement: str, in_code: bool) -> str | None:
    """The compiler instruments its own accesses, but none of the author's."""
    name, _, operands = _PREFIXES.sub("", statement, 1).partition(" ")
    if name.startswith("."):
        raw = in_code and _RAW_BYTES.fullmatch(name) and not _PAUSE_AS_BYTES.fullmatch(statement)
        return "assembly that lfx cannot read" if raw or name in _OTHER_TEXT else None
    if _NO_ACCESS.fullmatch(name) or _LOCAL_JUMP.fullmatch(statement):
        return None
    if _IMPLIED_ACCESS.fullmatch(name) or name.startswith("jmp") or _names_memory(operands):
        return "inline assembly that uses memory"
    return None


def _unquoted(string: str) -> str:
    return os.fsdecode(os.fsencode(string[1:-1]).decode("unicode_escape").encode("latin-1"))


@dataclass
class _Position:
    file: str = ""
    line: int = 0
    header: str = ""

    def move(self, file: str, line: int) -> None:
        in_header = bool(SYSTEM_HEADER.search(file))
        if in_header and self.line and not SYSTEM_HEADER.search(self.file):
            self.header = file
        elif line:
            self.file, self.line, self.header = file, line, file if in_header else ""


def _statements(assembly: str) -> Iterator[tuple[_Position, bool, str]]:
    """Each with its place in the source, and whether it is inline. A prefix joins the next."""
    names: dict[str, str] = {}
    position, inline, prefix = _Position(), False, ""
    for line in map(str.strip, assembly.split("\n")):
        if line in ("#APP", "# Start of file scope inline assembly"):
            inline = True
        elif line in ("#NO_APP", "# End of file scope inline assembly"):
            inline = False
        elif named := _FILE.match(line):
            names[named[1]] = os.path.join(*map(_unquoted, filter(None, named.groups()[1:])))
        elif line.startswith((".loc ", ".loc\t")):
            index, at = line.split()[1:3]
            position.move(names.get(index, ""), int(at))
        elif written := _ASM_SOURCE.fullmatch(line):  # GCC's, which it does not escape
            position.move(written[2], int(written[1]))
        elif line.startswith(".cfi_endproc"):
            position = _Position()
        elif inline or not line.startswith("."):
            for part in _STATEMENT.findall(re.sub(r"/\*.*?\*/", " ", line)):
                text = " ".join(part.split())
                text = text[labels.end() :] if (labels := _LABELS.match(text)) else text
                if text.lower() == "lock":
                    prefix = "lock "
                elif text and not text.startswith("#"):
                    yield position, inline, prefix + text
                    prefix = ""


def in_assembly(assembly: str) -> Iterator[Unseen]:
    """`assembly` is the compiler's output, with the prelude's macros not yet expanded."""
    in_prelude = False
    in_code = [True]  # a stack of sections
    for at, inline, text in _statements(assembly):
        plain = text.lower()
        name, _, rest = plain.partition(" ")
        in_code = in_code if inline else [True]
        if in_prelude or name == ".macro" and rest.split()[0] in _PRELUDE_MACROS:
            in_prelude = name != ".endm"
        elif name in (".pushsection", ".section"):
            in_code.append(".text" in rest or bool(re.search(r', ?"\w*x', rest)))
        elif name in (".popsection", ".previous", ".text"):
            in_code = (name != ".text" and in_code[:-1]) or [True]
        elif not _FENCE.fullmatch(plain):
            what = hidden_effect(plain) or inline and _inline_effect(plain, in_code[-1])
            if what:
                yield Unseen(at.file, at.line, text, what, at.header)


def in_preprocessed(text: str) -> Iterator[Unseen]:
    if "sanitize" not in text:
        return
    file, line, since = "", 0, 0
    for found in _OPTS_OUT.finditer(text):
        if found["file"]:
            file, line, since = _unquoted(found["file"]), int(found["line"]) - 1, found.end()
        elif found["attribute"]:
            at = line + text.count("\n", since, found.start())
            yield Unseen(file, at, found[0], "a function that is not instrumented")

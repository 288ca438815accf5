"""The atomics that scripts/weaken covers: where they are in a binary, and what the source says."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from manual import SCRIPTS, TableError

ROOT = SCRIPTS.parent
QUEUE_FILES = ["queues/segmented.c", "queues/segments.h", "queues/segments.c", "src/sync/hazard.c"]
PARKING_FILES = [
    f"src/sync/{name}.{suffix}" for name in ("eventcount", "parker", "turnstile") for suffix in "hc"
]
PERMIT_FILES = ["src/sync/permit.c", "src/sync/permit.h", "src/sync/sequence.h"]
WHOLE_FILES = QUEUE_FILES + PARKING_FILES + PERMIT_FILES
FENCES_OF = "src/pool/"  # there, only the fences

# The call's own address, what it calls, and the address that it returns to.
CALL = re.compile(
    r"^ *(\w+):\tcall .*<(?:__tsan_atomic\d*_(\w+)|lfx_vm_assembly_fence)\b.*\n *(?=(\w+):)", re.M
)
NO_ORDERING = re.compile(r"\b(atomic_init|LFX_INVARIANT)\(")
CLAIM = re.compile(r"\bPasses (?:as (relaxed|acquire|release|acq_rel)|without it): +\w")
ACCESS_NAMES = {"thread_fence": "fence", "": "fence"}


@dataclass(frozen=True, order=True)
class Line:
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"

    def text(self) -> str:
        return source(self.file)[self.number - 1] if self.number > 0 else "}"

    def above(self) -> "Line":
        return Line(self.file, self.number - 1)


@dataclass(eq=False)
class Site:
    """One atomic of the source, with every copy that the compiler has made of it."""

    line: Line
    function: str
    access: str
    addresses: set[tuple[Path, int]] = field(default_factory=set)
    label: str = ""  # the access, numbered if its function has several such
    written: str | None = None  # its order, once it has been seen to run

    @property
    def name(self) -> str:
        """It has no line number, so that it outlasts other edits."""
        return f"{self.line.file} {self.function} {self.label}"


@cache
def source(file: str) -> list[str]:
    return (ROOT / file).read_text().splitlines()


def output_of(*command: str | Path) -> str:
    try:
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise TableError(f"cannot run {command[0]}, of binutils: {error}", 2) from error


def places_of(module: Path, addresses: list[str]) -> Iterator[tuple[str, Line]]:
    """The function and line of each address; for lfx_full_fence, those of its caller."""
    listing = output_of("addr2line", "-afip", "-e", module, *addresses)
    for entry in re.split(r"^0x\w+: ", listing, flags=re.M)[1:]:
        frames = re.findall(r"(\S+) at (.*):(\d+|\?)", entry)
        if frames and frames[0][0] == "lfx_full_fence":
            del frames[0]
        if not frames:
            raise TableError(f"{module} has an atomic or a fence with no known line", 2)
        function, file, number = frames[0]
        # Only the end of the path, since ccache may have compiled it in another copy of the tree.
        file = re.sub(r".*/((queues|src/\w+)/[^/]+)$", r"\1", os.path.normpath(file))
        yield function.split(".")[0], Line(file, 0 if number == "?" else int(number))


def part_of(site: Site) -> str:
    if site.line.file in QUEUE_FILES:
        return "`segmented`"
    return "Permits" if site.line.file in PERMIT_FILES else "Parking"


def is_covered(line: Line, access: str) -> bool:
    if line.file.startswith(FENCES_OF):
        return access == "fence"
    return line.file in WHOLE_FILES


def find_sites(modules: Sequence[Path]) -> list[Site]:
    """From the machine code, so that one which never runs is found too."""
    found: dict[tuple[Line, str], Site] = {}
    for module in modules:
        calls = CALL.findall(output_of("objdump", "-d", "--no-show-raw-insn", module))
        places = places_of(module, [call[0] for call in calls])
        for (_, hook, returns_to), (function, line) in zip(calls, places, strict=True):
            access = "CAS" if hook.startswith("compare") else ACCESS_NAMES.get(hook, hook)
            if not is_covered(line, access):
                continue
            if (ROOT / line.file).stat().st_mtime > module.stat().st_mtime:
                raise TableError(f"{line.file} has changed; build the target `orderings` first", 2)
            if line.number == 0:
                raise TableError(f"the compiler has merged two atomics of {function}", 2)
            if NO_ORDERING.search(line.text()):
                continue
            site = found.setdefault((line, access), Site(line, function, access))
            site.addresses.add((module, int(returns_to, 16)))
    sites = [found[key] for key in sorted(found)]
    parking_sources = [name for name in PARKING_FILES if name.endswith(".c")]
    for file in QUEUE_FILES + PERMIT_FILES + parking_sources:
        if not any(site.line.file == file for site in sites):
            raise TableError(f"found no atomic of {file} in the build", 2)
    label_sites(sites)
    return sites


def label_sites(sites: list[Site]) -> None:
    totals = Counter((site.line.file, site.function, site.access) for site in sites)
    seen: Counter[tuple[str, str, str]] = Counter()
    on_line = Counter(site.line for site in sites)
    for site in sites:
        if len(re.findall(r"atomic_\w+\(", site.line.text())) > on_line[site.line]:
            raise TableError(f"{site.line}: give each atomic of one kind a line of its own", 1)
        key = site.line.file, site.function, site.access
        seen[key] += 1
        site.label = site.access + (f" {seen[key]}" if totals[key] > 1 else "")


def claim_at(line: Line) -> str | None:
    """The order that a comment on this line says would pass. No fence is a relaxed one."""
    found = CLAIM.search(line.text())
    return (found[1] or "relaxed") if found else None


def lines_up_from(line: Line, others: set[Line]) -> Iterator[Line]:
    """This line and those above it, back to the previous statement or atomic."""
    yield line
    line = line.above()
    while line not in others and not re.search(r"(^|[;{}]( */\*.*)?)$", line.text()):
        yield line
        line = line.above()


def comment_on(site: Site, sites: list[Site]) -> Line | None:
    """The claim at its statement, or else the one above its function."""
    others = {other.line for other in sites}
    opening = site.line
    while opening.number > 0 and opening.text() != "{":
        opening = opening.above()
    for start in (site.line, opening):
        for line in lines_up_from(start, others):
            if claim_at(line):
                return line
    return None


def all_claims() -> list[Line]:
    pool_files = [str(path.relative_to(ROOT)) for path in sorted((ROOT / FENCES_OF).glob("*.[ch]"))]
    lines = (
        Line(file, index + 1)
        for file in WHOLE_FILES + pool_files
        for index in range(len(source(file)))
    )
    return [line for line in lines if claim_at(line)]

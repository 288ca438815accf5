"""`lfx check`: the explorer and then lfx-check's stress phases, with one verdict."""

import getopt
import json
import os
import re
import subprocess
import sys
from argparse import ArgumentTypeError
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lfxlab.compiling import arguments as sources
from lfxlab.compiling.compiler import compile_plugin, is_source
from lfxlab.errors import EXIT_FAILED, EXIT_OK, EXIT_USAGE, UsageError, starting
from lfxlab.explore import command, engine, exploration, subject, text
from lfxlab.explore.engine import Request
from lfxlab.explore.refusal import CannotExplore, NoSuchCase
from lfxlab.running.process import process_group
from lfxlab.store import Json
from lfxlab.tools import QUERY_TIMEOUT_S, Tools

STRESS_SECONDS = 12.0  # lfx-check's own default
EXPLORE_SHARE = engine.DEFAULT_SECONDS / (engine.DEFAULT_SECONDS + STRESS_SECONDS)

_HELP = f"""
QUEUE may also be C or C++ source, with the compiler's flags after --. Source and built-in queues
first go through the explorer, as in `lfx explore`. That adds {engine.DEFAULT_SECONDS:g} s, or \
takes {EXPLORE_SHARE:.0%} of --seconds.
A built-in queue with --seconds gets only the stress phases.

  --phase explore  the explorer; with no other --phase, only that
  --executions N   for each of the explorer's cases, in place of its time"""

# The whole check has the last of these that either part has.
_RANKS = ("not-tested", "pass", "inconclusive", "fail")
# lfx-check lists these as not tested. The explorer's cases for each have it in their names.
_CLAIMS = ("seq_cst", "wait-free")
_NOTHING_TESTED = "inconclusive: none of these cases can test this queue"
_VERDICT_LINE = re.compile(r"(pass|inconclusive|FAIL): ")
_NO_STRESS_CASE = "--case takes part of the name"


@dataclass(frozen=True)
class Arguments:
    settings: list[tuple[str, str]]  # with each flag's name in full
    queue: str
    flags: list[str]  # the compiler's

    def all(self, flag: str) -> list[str]:
        return [value for name, value in self.settings if name == flag]

    def last(self, flag: str) -> str | None:
        return next(reversed(self.all(flag)), None)

    def for_stress(self) -> list[str]:
        return [
            name if name == "--json" else f"{name}={value}"
            for name, value in self.settings
            if name != "--executions" and (name, value) != ("--phase", "explore")
        ]


def run(tools: Tools, words: list[str]) -> int | list[str]:
    """An exit status, or the arguments for lfx-check if there is nothing to add to it."""
    own, flags = sources.split(words)
    usage = _ask(tools, ["--help"]).stdout
    known = re.findall(r"^  --([\w-]+)( [A-Z])?", usage, re.MULTILINE)
    names = [name + "=" * bool(value) for name, value in known]
    try:
        settings, operands = getopt.gnu_getopt(own, "h", [*names, "executions=", "help"])
    except getopt.GetoptError as error:
        hint = "see lfx check --help"
        if error.opt == "replay":
            hint = "a token is for lfx explore"
        elif len(error.opt) == 1 and any(map(sources.is_compilers, own)):
            hint = sources.FLAGS_GO_LAST
        raise UsageError(f"{error}; {hint}") from error
    if any(name in ("-h", "--help") for name, _ in settings):
        print(usage + _HELP)
        return EXIT_OK
    has_source = any(is_source(Path(word)) for word in operands)
    if not has_source and (flags or any(re.match("-[A-Za-z][^.]*$", word) for word in operands)):
        raise UsageError(sources.NO_SOURCE)
    if len(operands) != 1:
        raise UsageError("name exactly one queue; see lfx check --help")
    arguments = Arguments(settings, operands[0], flags)

    # It reads flags in order, so this finds a mistake before the explorer has taken its time.
    if (tried := _ask(tools, [*arguments.for_stress(), "--help"])).returncode:
        sys.stderr.write(tried.stderr.replace("--phase takes ", "--phase takes explore, "))
        return EXIT_USAGE
    queue, phases = arguments.queue, set(arguments.all("--phase"))
    if has_source and phases != {"explore"}:
        queue = str(compile_plugin(tools, Path(queue), flags, Path.cwd()).library)
    if phases and "explore" not in phases:
        return [*arguments.for_stress(), "--", queue]
    return _check(tools, arguments, None if phases == {"explore"} else queue)


def _ask(tools: Tools, words: list[str]) -> subprocess.CompletedProcess[str]:
    with starting(tools.check):
        return subprocess.run(
            [tools.check, *words], capture_output=True, errors="replace", timeout=QUERY_TIMEOUT_S
        )


def _check(tools: Tools, arguments: Arguments, stressed: str | None) -> int:
    """`stressed` is the queue as lfx-check takes it, or None to leave its phases out."""
    as_json = bool(arguments.all("--json"))
    given = arguments.last("--seconds")
    seconds = _number(given) if given else None
    request = _request(arguments, seconds and seconds * (EXPLORE_SHARE if stressed else 1))
    # Released commands give a built-in queue's stress phases all of --seconds.
    timed = bool(given) and not arguments.all("--phase") and not arguments.all("--executions")
    explored = _explore(tools, request, alone=not stressed, only_source=timed)
    ran = explored is not None and explored["verdict"] != "not-tested"
    spent = request.seconds if ran and not request.executions else 0
    if explored and ran and not as_json:
        text.show(text.body(explored, full=False))

    report: Json = {}
    trailer: list[str] = []
    verdict = "not-tested"
    if stressed:
        words = arguments.for_stress() + ([f"--seconds={seconds - spent}"] if seconds else [])
        if ran and arguments.all("--case") and not _has_case(tools, words, stressed):
            stressed = None
    if stressed:
        claims = _tested_claims(explored)
        lines = _output_of([str(tools.check), *words, "--", stressed])
        try:
            if as_json:
                verdict, report = _stress_report(lines, claims)
            else:
                verdict, trailer = _relay(lines, claims)
        except subprocess.CalledProcessError as error:
            if error.returncode == EXIT_USAGE:  # it has said why
                return EXIT_USAGE
            raise UsageError(f"lfx-check ended with status {error.returncode}") from error

    verdict = max(verdict, explored["verdict"] if explored else verdict, key=_RANKS.index)
    if as_json:
        alone = {key: (explored or {}).get(key) for key in ("queue", "options", "version", "seed")}
        report = report or {**alone, "seconds": 0, "declared": None, "phases": {}}
        report["seconds"] = seconds or report["seconds"] + spent
        report["verdict"] = "inconclusive" if verdict == "not-tested" else verdict
        print(json.dumps({**report, **({"explore": explored} if explored else {})}, indent=2))
    else:
        text.show(_conclusion(verdict, explored, trailer))
    return EXIT_OK if verdict == "pass" else EXIT_FAILED


def _number(checked: str) -> float:
    """As strtod reads it."""
    return float.fromhex(checked) if "x" in checked.lower() else float(checked)


def _request(arguments: Arguments, seconds: float | None) -> Request:
    executions = arguments.last("--executions")
    try:
        count = None if executions is None else command.count(executions)
    except ArgumentTypeError as error:
        raise UsageError(f"--executions {error}") from error
    return Request(
        queue=arguments.queue,
        flags=arguments.flags,
        options=arguments.all("--option"),
        case=arguments.last("--case") or "",
        seed=int(arguments.last("--seed") or 1),
        seconds=seconds or engine.DEFAULT_SECONDS,
        executions=count,
    )


def _explore(tools: Tools, request: Request, alone: bool, only_source: bool) -> Json | None:
    """None if --case chooses none of its cases. With stress phases to come, nothing is an error."""
    try:
        if not alone and subject.is_adapter(tools, request.queue):
            raise CannotExplore(f"it is another project's code; see `lfx explore {request.queue}`")
        if only_source and "/" not in request.queue and not is_source(Path(request.queue)):
            if request.case:
                return None
            raise CannotExplore("--seconds went to the stress phases; see `lfx explore`")
        report = exploration.explore(tools, request)
        if report["verdict"] == "cannot-explore":
            raise CannotExplore(report["detail"])
    except UsageError as error:
        if alone:
            raise
        if isinstance(error, NoSuchCase):
            return None
        reason = error.reason if isinstance(error, CannotExplore) else str(error)
        return exploration.without_cases(request, "not-tested", reason)
    if report["cases"] and all(case["verdict"] == "not-tested" for case in report["cases"]):
        return {**report, "verdict": "not-tested", "detail": report["cases"][0]["reason"]}
    return report


def _has_case(tools: Tools, words: list[str], queue: str) -> bool:
    """Only a run can tell, since the cases depend on the queue. This one is given no time."""
    probe = [str(tools.check), *words, "--seconds=1e-9", "--", queue]
    with process_group() as group, subprocess.Popen(
        probe, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, process_group=group
    ) as child:
        assert child.stdout
        first = child.stdout.readline()
        child.kill()
    return _NO_STRESS_CASE.encode() not in first


def _tested_claims(explored: Json | None) -> list[str]:
    def is_tested(claim: str) -> bool:
        cases = explored["cases"] if explored else []
        verdicts = {case["verdict"] for case in cases if claim in case["name"]} - {"not-tested"}
        return "fail" in verdicts or verdicts == {"pass"}

    return list(filter(is_tested, _CLAIMS))


def _output_of(words: list[str]) -> Iterator[str]:
    with process_group() as group:
        child = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, process_group=group
        )
        assert child.stdout
        yield from (os.fsdecode(line).rstrip("\n") for line in child.stdout)
        if child.wait() not in (EXIT_OK, EXIT_FAILED):
            raise subprocess.CalledProcessError(child.returncode, words)


def _stress_report(lines: Iterator[str], claims: list[str]) -> tuple[str, Json]:
    report = json.loads("\n".join(lines))
    for name, phase in list(report["phases"].items()):
        phase["cases"] = [case for case in phase["cases"] if case["name"] not in claims]
        if not phase["cases"]:
            del report["phases"][name]
    tested = any(phase["verdict"] != "not-tested" for phase in report["phases"].values())
    return report["verdict"] if tested else "not-tested", report


def _relay(lines: Iterator[str], claims: list[str]) -> tuple[str, list[str]]:
    """Prints each case as it ends. Returns the verdict, and the lines from that one on."""
    trailer: list[str] = []
    dropped = 0
    for line in lines:
        if any(re.match(rf"- +\w+ +{claim} ", line) for claim in claims):
            dropped += 1
        elif not trailer and not _VERDICT_LINE.match(line):
            print(line)
        elif untested := re.fullmatch(r"(Cases not tested.*: )(\d+)", line):
            left = int(untested[2]) - dropped
            trailer += [f"{untested[1]}{left}"] if left else []
        elif not any(f"not tested: {claim}." in line for claim in claims):
            trailer.append(line)
    if not trailer:
        raise UsageError("lfx-check ended with no verdict")
    verdict = trailer[0].partition(":")[0].lower()
    return "not-tested" if trailer[0] == _NOTHING_TESTED else verdict, trailer


def _conclusion(verdict: str, explored: Json | None, trailer: list[str]) -> list[str]:
    own = explored["verdict"] if explored else None
    lines = trailer or [_NOTHING_TESTED]
    if explored and own == "not-tested":
        return [*lines, *f"Exploring was not tested: {explored['detail']}".split("\n")]
    if explored and own == "fail":
        found = f"The explorer found {explored['finding']}; its interleaving is at the top."
        return [text.VERDICTS["fail"], *([found] if trailer else []), *lines[1:]]
    if explored and own == verdict and (own != "pass" or lines[0] == _NOTHING_TESTED):
        return [*text.verdict(explored).split("\n"), *lines[1:]]
    return lines

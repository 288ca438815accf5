"""From a request to the report that `lfx explore --json` prints."""

import json
import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from functools import partial
from typing import Any

from lfxlab.compiling.flags import operand
from lfxlab.explore import coverage, engine, staleness, subject
from lfxlab.explore.engine import Request
from lfxlab.vm.marks import Marks, Module
from lfxlab.explore.refusal import EngineFailure
from lfxlab.explore.subject import Subject
from lfxlab.store import Json
from lfxlab.tools import Tools
from lfxlab.words import escaped

# As a type's qualifier: an asm statement's is followed by its parenthesis.
_VOLATILE = re.compile(rb"\bvolatile\b(?!\s*(goto\b|inline\b|\())")
_VOLATILE_HINT = (
    "volatile is not atomic. If this variable is volatile, access it with __atomic builtins; or, "
    "to have Clang make each volatile load acquire and each store release, set CC=clang and "
    "CXX=clang++ and give -Xclang -fms-volatile after --"
)


def explore(tools: Tools, request: Request) -> Json:
    tested = subject.find(tools, request.queue, request.flags)
    if sys.stderr.isatty() and not (request.token or request.executions):
        print(f"lfx: exploring for up to {request.seconds:.3g} s", file=sys.stderr)
    try:
        report = engine.run(subject.explorer_of(tools), tested.name, request)
    except EngineFailure as failure:
        return without_cases(request, "inconclusive", str(failure))

    listed = report.pop("modules")
    modules = [Module(each["path"], each["path"] == tested.name) for each in listed]
    marks = Marks(modules, json.dumps(report))
    shown: Json = {}
    for case in report["cases"]:
        if case["execution"]:
            shown = case["execution"] = _resolved(case["execution"], marks)
    offer = report["declared"]["offer"]
    report["declared"]["offer"] = marks.resolved(offer, {})
    token = shown.get("token")
    return {
        **without_cases(request, report["verdict"], shown.get("detail") or None),
        **report,
        "finding": shown.get("finding"),
        "hint": _hint(shown.get("finding"), tested, request),
        "token": token,
        "replay": token and _replay_command(request, token),
        "coverage": None if shown else _coverage(tested, listed, marks, offer),
    }


def without_cases(request: Request, verdict: str, detail: str | None) -> Json:
    return {
        "queue": escaped(request.queue),
        "verdict": verdict,
        "finding": verdict if verdict == "cannot-explore" else None,
        "detail": detail,
        "hint": None,
        "token": None,
        "replay": None,
        "replayed": request.token is not None,
        "seed": request.seed,
        "coverage": None,
        "cases": [],
    }


def _hint(finding: str | None, tested: Subject, request: Request) -> str | None:
    """Much published code shares volatile variables, and so races in its first execution."""
    if finding != "data-race" or "-fms-volatile" in request.flags:
        return None
    for path in tested.own_files or []:
        with suppress(OSError):
            if path.is_file() and _VOLATILE.search(path.read_bytes()):
                return _VOLATILE_HINT
    return None


def _coverage(tested: Subject, listed: list[Json], marks: Marks, offer: str) -> list[Json] | None:
    module = next((each for each in marks.modules if each.path == tested.name), marks.modules[0])
    lines = marks.lines([offer])
    if not lines:
        return None
    covered = set(listed[marks.modules.index(module)]["covered"])
    return coverage.never_ran(module, covered, partial(tested.files, lines[-1].path))


def _resolved(execution: Json, marks: Marks) -> Json:
    events = execution.get("events", [])
    # The finding is about the end of the trace, so the latest callers of an instruction count.
    stacks = {event["stack"][0]: event["stack"] for event in events if event["stack"]}

    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: walk(each) for key, each in value.items()}
        return marks.resolved(value, stacks) if isinstance(value, str) and "{" in value else value

    result: Json = walk(execution)
    if "events" in execution:
        result["events"] = [{**walk(e), **marks.located(tuple(e["stack"]))} for e in events]
        staleness.annotate(result["events"])
        result["lines"] = marks.mentioned
    return result


def _replay_command(request: Request, token: str) -> str:
    """With all that decides the code: another compiler's may take other steps."""
    compilers = [f"{name}={_quoted(os.environ[name])}" for name in ("CC", "CXX") if os.getenv(name)]
    words = [_program(), "explore", operand(request.queue)]
    words += [word for option in request.options for word in ("--option", option)]
    words += ["--replay", token, *(["--", *request.flags] if request.flags else [])]
    return " ".join([*compilers, *map(_quoted, words)])


def _program() -> str:
    on_path = shutil.which("lfx")
    if sys.argv[0].endswith(".py") or on_path and os.path.samefile(on_path, sys.argv[0]):
        return "lfx"
    relative = os.path.relpath(sys.argv[0])
    return os.path.abspath(relative) if relative.startswith("..") else os.path.join(".", relative)


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    spelled = re.sub(rb"[^ -&(-\[\]-~]", lambda byte: b"\\%03o" % byte[0][0], os.fsencode(word))
    return f"$'{spelled.decode()}'"

"""Runs the explorer for scripts/weaken, with one atomic weakened or none."""

import json
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from manual import Json, TableError
from weaken_sites import Site

ENGINES = {
    "protocols": "tests/orderings/explore-protocols",
    "explorer": "check/explore/lfx-explore",
}
# A protocol's search ends by itself, well short of this.
PROTOCOL_EXECUTIONS = 1000000
# Of one run. Its budget is a count, so only a hang gets here.
TIMEOUT_S = 3600


@dataclass(frozen=True)
class Subject:
    engine: str
    queue: str
    phase: str = ""


# The cheapest first. A pool leaves its fences out for `segmented`, so it also runs on others.
SUBJECTS = {
    "protocol": Subject("protocols", "segmented"),
    "segmented": Subject("explorer", "segmented"),
    "vyukov": Subject("explorer", "vyukov", "pool"),
    "delay": Subject("explorer", "delay", "pool"),
}


@dataclass(frozen=True)
class Catch:
    subject: str
    case: str
    finding: str
    token: str


class Explorer:
    def __init__(self, build: Path, seed: int, executions: int) -> None:
        self.build, self.seed, self.executions = build, seed, executions
        self.spent = 0
        self.modules: dict[str, list[Path]] = {}
        self.cases: list[tuple[str, str]] = []
        for subject in SUBJECTS:
            report = self.run(subject, "--executions", "1")
            self.modules[subject] = [Path(each["path"]).resolve() for each in report["modules"]]
            tested = [case for case in report["cases"] if case["verdict"] != "not-tested"]
            self.cases += [(subject, case["name"]) for case in tested]
        self.reached: dict[tuple[str, str], set[Site]] = {}

    def command(self, subject: str, *arguments: str) -> list[str]:
        of = SUBJECTS[subject]
        return [str(self.build / ENGINES[of.engine]), of.queue, f"--phase={of.phase}", *arguments]

    def try_to_run(self, subject: str, *arguments: str) -> Json | str:
        """The report, or why there is none."""
        command = self.command(subject, "--no-shrink", *arguments)
        try:
            done = subprocess.run(command, capture_output=True, timeout=TIMEOUT_S, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise TableError(f"cannot run the explorer: {error}", 2) from error
        if done.returncode not in (0, 1):
            said = done.stderr.decode(errors="replace").strip()
            return f"status {done.returncode} from {shlex.join(command)} {said}"
        report: Json = json.loads(done.stdout)
        self.spent += sum(case["executions"] for case in report["cases"])
        return report

    def run(self, subject: str, *arguments: str) -> Json:
        report = self.try_to_run(subject, *arguments)
        if isinstance(report, str):
            raise TableError(report, 2)
        return report

    def search_case(self, subject: str, case: str, weakening: str) -> Json:
        budget = PROTOCOL_EXECUTIONS if subject == "protocol" else self.executions
        limits = f"--seed={self.seed}", f"--executions={budget}"
        return self.run(subject, f"--case={case}", weakening, *limits)

    def take_census(self, sites: list[Site]) -> None:
        """Runs each case as the code is written. It must pass, or a catch would mean nothing."""
        site_at = {address: site for site in sites for address in site.addresses}
        for subject, case in self.cases:
            report = self.search_case(subject, case, "--weaken=")
            if failure := catch_in(subject, report):
                replay = shlex.join(self.command(subject, f"--replay={failure.token}"))
                raise TableError(f"{case} fails with nothing weakened: {replay}", 1)
            self.reached[subject, case] = set()
            for ran in report["atomics"]:
                if site := site_at.get((self.modules[subject][ran["module"]], ran["offset"])):
                    site.written = ran["order"]
                    self.reached[subject, case].add(site)

    def weakening(self, subject: str, site: Site, order: str) -> str:
        modules = self.modules[subject]
        return "--weaken=" + ",".join(
            f"{modules.index(module)}+{offset:#x}={order}"
            for module, offset in sorted(site.addresses)
            if module in modules
        )

    def replay(self, catch: Catch, *arguments: str) -> Catch | None:
        """A token that the engine no longer takes catches nothing."""
        report = self.try_to_run(catch.subject, f"--replay={catch.token}", *arguments)
        return None if isinstance(report, str) else catch_in(catch.subject, report)

    def confirms(self, catch: Catch, site: Site, order: str) -> bool:
        """Whether that execution fails with the weakening, and only with it."""
        if catch.subject not in SUBJECTS:
            return False
        if not self.replay(catch, self.weakening(catch.subject, site, order)):
            return False
        if self.replay(catch):
            replay = shlex.join(self.command(catch.subject, f"--replay={catch.token}"))
            raise TableError(f"{catch.case} fails with nothing weakened: {replay}", 1)
        return True

    def search(self, site: Site, order: str, earlier: Catch | None) -> Catch | None:
        """In each case that reaches the site, starting with the one that caught it before."""
        cases = [each for each in self.cases if site in self.reached[each]]
        cases.sort(key=lambda each: not earlier or each != (earlier.subject, earlier.case))
        for subject, case in cases:
            report = self.search_case(subject, case, self.weakening(subject, site, order))
            if catch := catch_in(subject, report):
                if not self.confirms(catch, site, order):
                    raise TableError(f"{site.line}: a failure in {case} did not repeat", 2)
                return catch
        return None


def catch_in(subject: str, report: Json) -> Catch | None:
    for case in report["cases"]:
        if case["verdict"] == "fail":
            shown = case["execution"]
            return Catch(subject, case["name"], shown["finding"], shown.get("token", ""))
    return None

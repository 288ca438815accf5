"""Runs lfx-check on each queue of a sweep before its trials, for the manifest's `checks`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lfxlab import guarantees
from lfxlab.errors import EXIT_FAILED, EXIT_OK, UsageError
from lfxlab.running.process import run_bench
from lfxlab.store import Json
from lfxlab.streams import say
from lfxlab.sweep import trial
from lfxlab.sweep.cells import CellPlan
from lfxlab.sweep.executors import Executor
from lfxlab.words import plural, printable


@dataclass(frozen=True)
class Checker:
    program: Path
    seconds: float  # for each queue; 0 checks none
    seed: int

    def _is_settled(self, executor: Executor, manifest: Json) -> bool:
        """A failure stands, and any other answer until the sweep asks for a longer check."""
        return any(
            guarantees.verdict(check) == guarantees.FAIL or check["seconds"] >= self.seconds
            for check in manifest.get("checks", [])
            if check["report"] and guarantees.is_of(check, executor.catalog_name, executor.options)
        )

    def _pending(self, cells: list[CellPlan], manifest: Json) -> list[Executor]:
        """One executor for each queue and options. The checker cannot reach a peer's queue."""
        queues = {entry["name"] for entry in manifest["catalog"]["queues"]}
        distinct = {
            (each.catalog_name, *sorted(each.options.items())): each
            for each in (cell.executor for cell in cells if not cell.unsupported)
            if self.seconds and each.catalog_name in queues
        }
        return [each for each in distinct.values() if not self._is_settled(each, manifest)]

    def expected_s(self, cells: list[CellPlan], manifest: Json) -> float:
        return len(self._pending(cells, manifest)) * (self.seconds + trial.OVERHEAD_S)

    def run(self, cells: list[CellPlan], manifest: Json, directory: Path) -> Iterator[Json]:
        """Each missing check, as it ends."""
        if pending := self._pending(cells, manifest):
            _say(f"checking {plural(len(pending), 'queue')}, for {self.seconds:g} s each")
        for executor in pending:
            check: Json = {"catalog_name": executor.catalog_name, "options": executor.options}
            check.update(seconds=self.seconds, time=trial.now())
            check.update(self._ask(executor, directory))
            _announce(executor.name, check)
            yield check

    def _ask(self, executor: Executor, directory: Path) -> Json:
        """Of a plug-in, it checks the stored copy, which the trials also run."""
        plugin = executor.plugin
        queue = str(directory.absolute() / plugin.stored) if plugin else executor.catalog_name
        command = [str(self.program), queue, "--json", "--seconds", str(self.seconds)]
        command += ["--seed", str(self.seed % 2**63)]
        for key, value in executor.options.items():
            command += ["--option", f"{key}={value}"]
        timeout_s = trial.TIMEOUT_BASE_S + trial.TIMEOUT_FACTOR * self.seconds
        try:
            outcome = run_bench(command, timeout_s, recorded=False)
        except OSError as error:
            raise UsageError(
                f"cannot run {self.program}: {error.strerror}. "
                "To sweep without checking the queues, add --set check_seconds=0"
            ) from error
        has_ended = outcome.status in (EXIT_OK, EXIT_FAILED)
        report = outcome.answered("verdict", "phases") if has_ended else None
        return {"report": report, "reason": None if report else outcome.ending(" and no report")}


def _announce(name: str, check: Json) -> None:
    if not check["report"]:
        _say(f"warning: the check of {name} gave no answer: {check['reason']}")
    elif guarantees.verdict(check) == guarantees.INCONCLUSIVE:
        _say(f"warning: the check of {name} was inconclusive; raise check_seconds")
    else:
        for failure in guarantees.failures(check["report"]):
            _say(f"warning: {name} FAILED its check: {failure}")


def _say(message: str) -> None:
    say(printable(message))

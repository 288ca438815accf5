"""The summary that a report prints."""

from dataclasses import replace
from pathlib import Path

from rich.console import Console

from lfxlab.report import causes, comparisons, simulation, tables
from lfxlab.report.document import Report
from lfxlab.report.printing import show
from lfxlab.report.tables import Table
from lfxlab.terminal import console, say
from lfxlab.words import escaped

# Beyond this many rows, only the best of each group is printed.
MAX_ROWS = 60
MAX_BULLETS = 20
_TONES = {"fit": "green", "caveats": "yellow", "unfit": "red"}


def _bullets(screen: Console, lines: list[str]) -> None:
    for line in lines[:MAX_BULLETS]:
        say(screen, f"  - {line}")
    if len(lines) > MAX_BULLETS:
        say(screen, f"  ... and {len(lines) - MAX_BULLETS:,} more in the report")


def summarise(report: Report, page: Path) -> None:
    screen = console()
    label = report.study.label
    if label:
        say(screen, label, "bold yellow")
    if report.failed_checks:
        say(screen, "A queue failed its check", "bold red")
        _bullets(screen, report.failed_checks)
    for answer in report.answers:
        say(screen, f"{answer.question}:")
        say(screen, f"{answer.headline}. {answer.detail}", "bold")
        for line in ["", *answer.code.splitlines(), ""] if answer.code else [""]:
            say(screen, f"    {line}".rstrip())
    if report.states:
        say(screen, report.states.headline, "bold yellow" if report.states.matters else "bold")
        _bullets(screen, report.states.lines)
    for fitness in report.fitness:
        where = f" ({fitness.system.label})" if fitness.system.label else ""
        say(screen, f"{fitness.verdict}{where}", f"bold {_TONES[fitness.level]}")
        _bullets(screen, [reason.text for reason in fitness.reasons])
    if report.checks:
        say(screen, "Guarantees", "bold")
        _bullets(screen, report.checks)
    if report.inequalities:
        say(screen, "The terms are not equal", "bold")
        _bullets(screen, report.inequalities)
    if short := tables.short_of_samples(report.experiments):
        say(screen, "Some values are missing", "bold yellow")
        _bullets(screen, short)
    for line in report.figures.undrawn:
        say(screen, line, "bold yellow")
    shown = [table.without("CPU per task", "trials") for table in report.results]
    if report.answers:
        shown = [tables.candidates(answer) for answer in report.answers]
    elif sum(len(table.rows) for table in shown) > MAX_ROWS and report.overall["findings"].rows:
        shown = [report.overall["findings"].without("to baseline", "guarantee")]
    shown.insert(0, report.overall["fitness"])
    if report.study.subject:
        shown.append(report.overall[comparisons.STEM].without("result", "rival's result"))
    else:
        shown.append(report.overall["best-peer"].without("CPU, default / peer", "peer's guarantee"))
    shown.append(causes.table(report.experiments, last_only=True).without(causes.MEMORY))
    failures = report.overall["failures"]
    shown.append(Table("Failures", failures.columns, [row for row in failures.rows if row.tone]))
    for table in shown:
        if table.rows:
            show(screen, replace(table, rows=table.rows[:MAX_ROWS]).labelled(label))
        if len(table.rows) > MAX_ROWS:
            say(screen, f"... and {len(table.rows) - MAX_ROWS:,} more rows in the report")
    if report.findings and not report.answers:  # last, where a long summary leaves the reader
        screen.print()
        say(screen, "Findings", "bold")
        if label:
            say(screen, label, "yellow")
        for sentence in report.opening:
            say(screen, sentence)
        _bullets(screen, [finding.text for finding in report.findings])
        if report.closing:
            say(screen, report.closing)
    if report.reasons:
        say(screen, "Why", "bold")
        _bullets(screen, report.reasons)
    screen.print()
    say(screen, simulation.LEGEND if label else tables.LEGEND)
    say(screen, f"Report: {escaped(str(page))}")

"""A whole report: computed first, so that a mistake in the input leaves the files alone."""

import base64
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from lfxlab import files, store
from lfxlab.report import (
    axes,
    by_state,
    causes,
    checks,
    comparisons,
    escape,
    findings,
    fitness,
    kinds,
    methods,
    paper,
    rankings,
    records,
    service,
    tables,
    terms,
    units,
    why,
)
from lfxlab.report.analysis import Experiment, analyse
from lfxlab.report.figures import draw, plan, stacks
from lfxlab.report.findings import Finding
from lfxlab.report.render import render
from lfxlab.report.study import Study, label_of
from lfxlab.report.tables import Table

PAGE = "report.html"
# Lists what the last run wrote, so that the next removes its own stale files and no others.
WRITTEN = ".report-files"
TOO_WIDE_FOR_PAPER = {
    "findings": ("to baseline", "CPU"),
    "best-peer": ("CPU, default / peer", "peer's guarantee", "peers in the race"),
    comparisons.STEM: ("which is",),
    kinds.STEM: kinds.NOT_ON_PAPER,
    "terms": ("options", "wait options", "built with"),
    causes.STEM: (causes.MEMORY, causes.SHARING),
}


@dataclass(frozen=True)
class Report:
    study: Study
    experiments: list[Experiment]
    fitness: list[fitness.Fitness]
    states: by_state.Notice | None
    inequalities: list[str]
    failed_checks: list[str]
    checks: list[str]  # who passed, who failed and who was not checked
    answers: list[service.Answer]
    opening: list[str]  # the sentences above the findings
    findings: list[Finding]
    closing: str
    settings: list[why.Setting]  # those that have extra trials
    reasons: list[str]
    results: list[Table]  # one for each experiment
    overall: dict[str, Table]
    figures: plan.Plan


def build(study: Study, figures_file: Path | None = None) -> Report:
    experiments = analyse(study)
    figures = plan.make(study, experiments, figures_file)
    assessed = [fitness.assess(system, experiments) for system in study.systems]
    settings = why.settings(experiments)
    overall = {
        "findings": (rankings.simulated_findings if study.label else rankings.findings)(
            experiments
        ),
        "best-peer": rankings.peers(experiments),
        comparisons.STEM: comparisons.table(findings.subject_name(study), experiments),
        "systems": tables.side_by_side(study, experiments),
        "failures": tables.failures(study, experiments),
        "fitness": fitness.table(assessed),
        "states": by_state.states_table(study),
        "by-state": by_state.results_table(experiments),
        "terms": terms.table(experiments),
        checks.STEM: checks.table(experiments),
        causes.STEM: causes.table(experiments),
        kinds.STEM: kinds.table(experiments),
        why.STEM: why.table(settings),
    }
    found = findings.of(experiments)
    return Report(
        study=study,
        experiments=experiments,
        fitness=assessed,
        states=by_state.notice(study, experiments),
        inequalities=terms.inequalities(experiments),
        failed_checks=checks.failures(experiments),
        checks=checks.overview(experiments),
        answers=service.answers(experiments),
        opening=findings.opening(study, found),
        findings=found,
        closing=findings.closing(found),
        settings=settings,
        reasons=why.headlines(settings),
        results=[tables.results(each).labelled(label_of(each.cells)) for each in experiments],
        overall={stem: table.labelled(study.label) for stem, table in overall.items()},
        figures=figures,
    )


class _Folder:
    def __init__(self, root: Path, drafts: files.Drafts) -> None:
        self.root = root
        self._drafts = drafts
        self.written: list[str] = []
        for folder in (root, root / "tables", root / paper.FOLDER, root / "figures"):
            files.make_folder(folder)

    def file(self, name: str, listed: bool = True) -> AbstractContextManager[Path]:
        if listed:
            self.written.append(name)
        return self._drafts.file(self.root / name)

    def write(self, name: str, text: str, listed: bool = True) -> None:
        with self.file(name, listed) as path:
            path.write_text(text, encoding="utf-8", errors="backslashreplace")

    def write_csv(self, name: str, rows: list[store.Json], listed: bool = True) -> None:
        with self.file(name, listed) as path:
            escape.write_csv(path, rows, escape.columns_of(rows))

    def stale(self, kept: Sequence[str]) -> list[Path]:
        """What the last run wrote, and this one has not."""
        index = self.root / WRITTEN
        before = index.read_text("utf-8", "replace").split() if index.exists() else []
        gone = set(before) - {*self.written, *kept}
        patterns = ("tables/*", f"{paper.FOLDER}/*", "figures/*", "config*.c")
        present = (path for pattern in patterns for path in self.root.glob(pattern))
        return [path for path in present if str(path.relative_to(self.root)) in gone]


def _write_table(folder: _Folder, stem: str, table: Table) -> None:
    folder.write(f"tables/{stem}.md", render("table.md", table=table))
    on_paper = table.without(*TOO_WIDE_FOR_PAPER.get(stem, ("CPU per task",)))
    narrow = stem == checks.STEM  # it has many columns of words, and none to spare
    folder.write(f"tables/{stem}.tex", render("table.tex", table=on_paper, narrow=narrow))
    folder.write_csv(f"tables/{stem}.csv", [row.record for row in table.rows])


def _write_tables(folder: _Folder, report: Report) -> list[str]:
    """Returns the file stem of each experiment's table."""
    taken = set(report.overall)
    for stem, table in report.overall.items():
        if table.rows:
            _write_table(folder, stem, table)
    stems = [escape.file_stem(experiment.title, taken) for experiment in report.experiments]
    for stem, table in zip(stems, report.results):
        if table.rows:
            _write_table(folder, stem, table)
    for number, answer in enumerate(report.answers, 1):
        _write_table(folder, escape.file_stem("answer", taken), tables.candidates(answer))
        if answer.code:
            folder.write("config.c" if number == 1 else f"config-{number}.c", answer.code)
    return stems


def _write_paper_tables(folder: _Folder, report: Report, stems: list[str]) -> dict[str, str]:
    """Returns the file of each stem that has one."""
    names = {}
    for stem, experiment in zip(stems, report.experiments):
        if table := paper.table(experiment, report.figures.labels):
            names[stem] = f"{paper.FOLDER}/{stem}.tex"
            folder.write(names[stem], render("paper.tex", table=table, stem=stem))
    return names


def _write_figures(folder: _Folder, report: Report) -> list[store.Json]:
    taken: set[str] = set()
    shown: list[store.Json] = []
    for number, chart in enumerate([*report.figures.custom, *report.figures.charts]):
        stem = f"figures/{escape.file_stem(chart.spec.name, taken)}"
        # A user's own figures outlive a later report that is run without --figures.
        listed = number >= len(report.figures.custom)
        images = draw.images(chart)
        for suffix, image in images.items():
            with folder.file(f"{stem}.{suffix}", listed) as path:
                path.write_bytes(image)
        folder.write_csv(f"{stem}.csv", list(chart.records()), listed)
        names = [f"{stem}.{suffix}" for suffix in (*images, "csv")]
        svg = base64.b64encode(images["svg"]).decode()
        shown.append({"chart": chart, "stem": stem, "svg": svg, "files": names})
    return shown


def _write_splits(folder: _Folder, report: Report) -> list[store.Json]:
    taken: set[str] = set()
    shown: list[store.Json] = []
    for setting in report.settings:
        name = escape.file_stem(f"{setting.experiment.title} {setting.conditions}", taken)
        stem = f"figures/why_{name}"  # no other figure's name has an underscore
        panels = stacks.panels(setting.splits, setting.experiment.metric)
        images = stacks.images(panels) if panels else {}
        for suffix, image in images.items():
            with folder.file(f"{stem}.{suffix}") as path:
                path.write_bytes(image)
        names = [f"{stem}.{suffix}" for suffix in images]
        if rows := list(setting.records()):
            names.append(f"{stem}.csv")
            folder.write_csv(names[-1], rows)
        svg = base64.b64encode(images.get("svg", b"")).decode()
        shown.append({"setting": setting, "svg": svg, "files": names})
    return shown


def write(report: Report, directory: Path) -> None:
    """If any file cannot be written, an earlier report stays as it was."""
    with files.Drafts() as drafts:
        stale = _write(_Folder(directory, drafts), report)
    for path in stale:
        path.unlink(missing_ok=True)


def _write(folder: _Folder, report: Report) -> list[Path]:
    """Returns the files that are now stale."""
    with folder.file("trials.csv") as path:
        records.write_trials(path, report.study)
    with folder.file("summary.csv") as path:
        records.write_summary(path, report.study, report.experiments)
    if by_kind := list(kinds.trial_records(report.study.cells)):
        folder.write_csv(kinds.TRIALS, by_kind)
    stems = _write_tables(folder, report)
    printed = _write_paper_tables(folder, report, stems)
    figures = _write_figures(folder, report)
    folder.write("findings.md", render("findings.md", report=report))
    paragraph, citation = methods.paragraph(report.study), methods.citation(report.study)
    for name in ("methods.md", "methods.tex", "citation.bib", "CITATION.cff"):
        folder.write(name, render(name, paragraph=paragraph, citation=citation))
    page = render(
        PAGE,
        report=report,
        shortages=tables.short_of_samples(report.experiments),
        printed=printed,
        answers=[(answer, tables.candidates(answer)) for answer in report.answers],
        results=list(zip(report.experiments, report.results, stems)),
        figures=figures,
        splits=_write_splits(folder, report),
        sections=plan.SECTIONS,
        paragraph=paragraph,
        citation=citation,
        bibtex=render("citation.bib", citation=citation),
        hardware=methods.hardware,
        describe=axes.describe,
        noise=units.noise,
    )
    folder.write(PAGE, page)
    folder.write(WRITTEN, "".join(f"{name}\n" for name in folder.written), listed=False)
    return folder.stale([name for figure in figures for name in figure["files"]])

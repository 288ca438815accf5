"""The tables for a paper: what they mark, and what LaTeX makes of them."""

import subprocess

import pytest
from synthetic import Synthetic, showcase, speeds

from lfxlab.report import analysis, document, paper, study
from lfxlab.report.render import render


def tables(tmp_path, result):
    return [paper.table(each) for each in analysis.analyse(study.load([result.write(tmp_path)]))]


def grid(table, show):
    lines = (line for part in table.floats for line in part.lines)
    return {line.name: [show(entry) for entry in line.entries] for line in lines}


def test_one_scale_and_bold_only_for_a_win(tmp_path):
    def truth(executor, params):
        return {"linked": [2000, 2000, 2000], "mine": [500, 1980, 40_000]}[executor][
            params["workers"] - 1
        ]

    result = Synthetic().experiment("roundtrip", ["linked", "mine"], truth, workers=[1, 2, 3])
    [table] = tables(tmp_path, result.run(noise=0.0001))
    assert (table.banner, table.floats[0].headings) == ("µs, by workers", ["1", "2", "3"])
    assert list(grid(table, lambda e: (e.whole, e.fraction, e.standing)).items()) == [
        ("mine", [("0", ".500", paper.WINS), ("1", ".98", paper.FIRST), ("40", ".0", "")]),
        ("linked", [("2", ".00", ""), ("2", ".00", ""), ("2", ".00", paper.WINS)]),
    ]
    assert table.caption.endswith("Lower is better.") and "within ±1%" in table.notes[0]


def test_an_executor_has_the_name_that_its_figures_give_it(tmp_path):
    result = Synthetic().experiment("throughput", ["linked", "mine"], speeds(linked=1e6, mine=2e6))
    figures = tmp_path / "figures.toml"
    figures.write_text("[figures]\nmath = true\nlabels = { mine = 'Ours', linked = '$L$' }\n")
    report = document.build(study.load([result.run().write(tmp_path / "result")]), figures)
    table = paper.table(report.experiments[0], report.figures.labels)
    assert list(grid(table, str)) == ["Ours", "linked"]


def test_a_spread_covers_both_ends_of_the_interval(tmp_path):
    result = Synthetic().experiment("throughput", ["linked"], speeds(linked=10)).run(6, noise=0)
    for trial, factor in zip((t for t in result.trials if not t["control"]), (0.9, 1.245)):
        trial["metrics"]["tasks_per_s"] *= factor
    [table] = tables(tmp_path, result)
    assert grid(table, lambda entry: entry.spread) == {"linked": ["±25%"]}


def test_a_baseline_that_finished_no_task_leaves_a_table(tmp_path):
    result = Synthetic().experiment("throughput", ["linked", "mine"], speeds(linked=0, mine=2e6))
    [table] = tables(tmp_path, result.run(6))
    assert set(grid(table, str)) == {"linked", "mine"}


def test_what_failed_or_was_overloaded_is_marked_and_never_bold(tmp_path):
    truths = {"linked": 9000, "default": 5000, "ring": {"p99_ns": 10, "missed": 5}}
    truths.update(ck={"status": "timeout"}, rcu={"status": "unsupported"})
    result = Synthetic().experiment("openloop", [*truths], lambda e, _: truths[e], rate=[1, 2])
    [table] = tables(tmp_path, result.run())
    marks = grid(table, lambda entry: entry.word or entry.standing or entry.flagged)
    expected = {"default": paper.WINS, "linked": False, "ring": True, "ck": "failed", "rcu": "n/a"}
    assert marks == {name: [mark] * 2 for name, mark in expected.items()}
    assert "missed tasks (ring)" in table.flags


def test_a_simulated_lead_within_the_error_has_no_mark(tmp_path):
    result = Synthetic().experiment("throughput", ["linked", "mine"], speeds(linked=10, mine=15))
    [table] = tables(tmp_path, result.run().simulated())
    assert not any(any(row) for row in grid(table, lambda e: e.standing or e.spread).values())


def large():
    axes = {"workers": [*range(1, 21)], "task_ns": [0, 100, 200, 300, 400, 500]}
    names = ["linked", "default", "ring", "ck", "scq", "lprq", "rcu", "a long name " * 4]
    return Synthetic().experiment("throughput", names, lambda *_: 1e6, **axes).run(2, 0.1)


@pytest.mark.long
def test_a_large_table_is_cut_between_sections_and_loses_nothing(tmp_path):
    [table] = tables(tmp_path, large())
    places = [
        (line.section, line.name, heading)
        for part in table.floats
        for line in part.lines
        for heading, entry in zip(part.headings, line.entries, strict=True)
        if entry.whole
    ]
    assert len(places) == len(set(places)) == 20 * 6 * 8
    for part in table.floats:
        assert sum(part.widths) <= paper.PAGE_DIGITS and len(part.lines) in (8, 40)


@pytest.mark.external
def test_they_fit_a_two_column_paper(tmp_path):
    results = [showcase('[*]é$x_1$ 5% \\input{a}|"#&~^中'), showcase().simulated(), large()]
    made = [each for n, result in enumerate(results) for each in tables(tmp_path / str(n), result)]
    body = "Text.\\clearpage\n".join(
        render("paper.tex", table=each, stem=str(n)) for n, each in enumerate(made)
    )
    (tmp_path / "paper.tex").write_text(
        "\\documentclass[twocolumn]{article}\\usepackage{booktabs,graphicx}\n"
        f"\\textheight=9in\\begin{{document}}\n{body}\\end{{document}}\n"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace", timeout=60)
    assert done.returncode == 0, done.stdout
    assert "in alignment" not in done.stdout and "too large" not in done.stdout
    assert "Overfull" not in done.stdout

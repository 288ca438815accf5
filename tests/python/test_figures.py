"""What a figure holds and how its series look. Nothing here is drawn."""

import json
import math
import statistics
from itertools import combinations

import pytest
from conftest import ROOT
from synthetic import QUEUES, Synthetic

from lfxlab.errors import UsageError
from lfxlab.report import study
from lfxlab.report.analysis import analyse
from lfxlab.report.figures import looks, palette, plan
from lfxlab.report.figures.spec import ANNOTATIONS, Spec
from lfxlab.report.figures.wording import Wording
from lfxlab.store import Result

TWELVE = [*QUEUES[:8], "mutex", "tbb", "moodycamel", "mine"]


def result(executors, truth=None, workload="throughput", version=2, **axes):
    def in_order(executor, params):
        return (1 + executors.index(executor)) * params["workers"] * 1e6

    made = Synthetic(format_version=version)
    return made.experiment(workload, executors, truth or in_order, **axes)


def figures(folder, made, text=None):
    joined = study.join([Result(folder, made.manifest, made.trials)])
    if text is not None:
        (folder / "f.toml").write_text(text)
    return plan.make(joined, analyse(joined), None if text is None else folder / "f.toml")


def figure(folder, made, keys):
    return figures(folder, made, f"[[figure]]\n{keys}").custom[0]


def values(panel):
    return {s.name: [point.estimate.value for point in s.points] for s in panel.series}


def assert_apart(chosen):
    for a, b in combinations(chosen, 2):
        assert a.symbol != b.symbol and a.pattern != b.pattern
        assert palette.distance(a.colour, b.colour) >= palette.ALIKE


def test_no_two_built_in_executors_look_alike_with_or_without_colour():
    assert_apart([looks.SUBJECT, *looks.BUILT_IN.values()])


def test_every_built_in_executor_has_a_look(lfx):
    catalog = json.loads(lfx.run("list", "--json").stdout)
    assert {e["name"] for e in catalog["queues"] + catalog["peers"]} <= looks.BUILT_IN.keys()


def test_twelve_series_share_a_panel_and_a_thirteenth_splits_it(tmp_path):
    chart = figures(tmp_path, result(TWELVE, workers=[1, 2]).run(2)).charts[-1]
    assert [len(panel.series) for panel in chart.panels] == [12]
    assert_apart(chart.looks.values())
    chart = figures(tmp_path, result([*TWELVE, "steal"], workers=[1, 2]).run(2)).charts[-1]
    first, second = (values(panel).keys() for panel in chart.panels)
    assert first & second == {"linked", "mine"} and len(first | second) == 13


def test_a_result_of_the_first_release_keeps_its_panels(tmp_path):
    made = result(TWELVE, version=1, workers=[1, 2]).run(2)
    found = figures(tmp_path, made, '[[figure]]\nx = "workers"')
    assert [len(found.charts[-1].panels), len(found.custom[0].panels)] == [2, 1]


def test_an_executor_looks_the_same_in_every_figure_and_a_built_in_one_in_every_sweep(tmp_path):
    own = [f"own-{n}" for n in range(9)]
    made = result(["linked", "tbb", *own], workers=[1, 2])
    made.experiment("roundtrip", ["ring", own[5], own[0], "linked"], lambda *_: 900)
    charts = figures(tmp_path, made.run(2)).charts
    assert len(charts) == 4
    for name in ("linked", own[0], own[5]):
        assert len({chart.looks[name] for chart in charts}) == 1
    for chart in charts:
        assert_apart(chart.looks.values())
    assert charts[0].looks["tbb"] == looks.BUILT_IN["tbb"]
    assert [name for name, look in charts[0].looks.items() if look.prominent] == [own[0]]


def test_a_series_gives_up_the_colour_and_marker_that_a_user_gives_to_another(tmp_path):
    taken = looks.BUILT_IN["linked"]
    keys = f'colors = {{ Ring = "{taken.colour}" }}\nmarkers = {{ ring = "square" }}'
    found = figure(tmp_path, result(["linked", "ring", "tbb"]).run(1), keys).looks
    assert (found["ring"].colour, found["ring"].symbol) == (taken.colour, taken.symbol)
    assert found["tbb"] == looks.BUILT_IN["tbb"]
    assert_apart(found.values())


def test_shared_keys_reach_every_figure_and_a_figures_own_come_first(tmp_path):
    (tmp_path / "a.mplstyle").write_text("axes.prop_cycle: cycler(color=['r', 'g', 'b'])")
    text = """[figures]
        style = "a.mplstyle"
        colors = { ring = "teal", openmp = "pink" }
        labels = { ring = "Ring", linked = "List" }
        [[figure]]
        executors = ["ring", "mine"]
        markers = ["^ hollow", "D"]
        labels = { ring = "R" }"""
    found = figures(tmp_path, result(["linked", "ring", "mine"]).run(1), text)
    for chart in (*found.custom, *found.charts):
        assert [chart.looks[name].colour for name in ("ring", "mine")] == ["#008080", "#ff0000"]
    assert found.custom[0].looks["ring"].symbol == ("^", "none")
    assert found.custom[0].spec.labels == {"ring": "R", "linked": "List"}
    assert "asked to leave out linked" in found.custom[0].caption


def test_a_ratio_is_paired_where_the_trials_were_and_is_that_of_the_tables(tmp_path):
    made = result(["linked", "ring"], workers=[1, 2])
    made.run_sliced(lambda number, _: 1 + number)  # the machine's speed varies eightfold
    chart = figure(tmp_path, made, 'x = "workers"\nnormalize = "Linked"')
    rows = [row for row in chart.records() if row["executor"] == "ring"]
    groups = analyse(study.join([Result(tmp_path, made.manifest, made.trials)]))[0].groups
    for row, group in zip(rows, groups, strict=True):
        (ratio,) = (match.ratio for match in group.to_baseline.values())
        assert (row["low"], row["normalized"], row["high"]) == (ratio.low, ratio.value, ratio.high)
        assert 1.9 < row["low"] < row["high"] < 2.1 and row["pairing"] == "paired"
    assert values(chart.panels[0])["linked"] == [1, 1] and "within rounds" in chart.caption


def test_a_tail_is_divided_round_by_round(tmp_path):
    made = result(["linked", "ring"], lambda name, _: 9000 if name == "ring" else 3000, "roundtrip")
    for trial in made.run_sliced(lambda *_: 1).trials:
        for bucket in trial["histogram"]["buckets"]:
            bucket[:2] = [end * (1 + trial["round"]) for end in bucket[:2]]
    chart = figure(tmp_path, made, 'kind = "tail"\nnormalize = "linked"\nexecutors = ["ring"]')
    medians = {}
    for trial in (trial for trial in made.trials if not trial["control"]):
        medians.setdefault(trial["cell"], []).append(trial["histogram"]["buckets"][1][0])
    expected = statistics.geometric_mean(b / a for a, b in zip(*medians.values()))
    first = chart.points[0].estimate
    assert math.isclose(first.value, expected) and 2.9 < first.low < first.high < 3.1


def test_each_point_is_divided_by_its_own_setting(tmp_path):
    def truth(executor, params):
        return {"park": 1e6, "spin": 4e6}[params["wait"]] if executor == "linked" else 8e6

    made = result(["linked", "tbb"], truth, wait=["park", "spin"]).run(6, noise=0)
    chart = figure(tmp_path, made, 'x = "wait"\nnormalize = "linked"')
    assert values(chart.panels[0])["tbb"] == [8, 2] and "all pairs of trials" in chart.caption
    chart = figure(tmp_path, made, 'x = "wait"\nnormalize = "tbb"')
    assert values(chart.panels[0])["linked"] == [1 / 8, 1 / 2]
    chart = figure(tmp_path, made, 'series = "wait"\nnormalize = "park"')
    assert values(chart.panels[0]) == {"wait spin": [4], "wait park": [1]}
    assert "tbb (no ratio: wait park not run)" in chart.note
    assert figure(tmp_path, made, 'series = "wait"').looks["tbb"] == looks.BUILT_IN["tbb"]


def troubled():
    def truth(executor, params):
        if executor == "tbb":
            return {"status": "unsupported"}
        if (executor, params["workers"]) in (("linked", 4), ("ck", 2)):
            return {"status": "timeout" if executor == "linked" else "crashed"}
        return {"ck": 5e6, "linked": 1e6, "ring": 2e6 * params["workers"]}[executor]

    return result(["linked", "ring", "ck", "tbb"], truth, workers=[1, 2, 4]).run(2)


def test_a_figure_names_whoever_failed_or_was_unsupported(tmp_path):
    for chart in figures(tmp_path, troubled()).charts:
        for words in ("tbb (unsupported)", "ck at workers 2 (crashed)", "4 (timed out)"):
            assert words in chart.note and words in chart.caption
    assert not figure(tmp_path, troubled(), 'executors = ["ring"]').note
    assert "ck" not in figure(tmp_path, troubled(), "where = { workers = 1 }").note


def test_a_missing_baseline_leaves_a_gap_that_the_figure_explains(tmp_path):
    chart = figure(tmp_path, troubled(), 'x = "workers"\nnormalize = "linked"')
    assert {point.x for point in chart.points} == {1, 2}
    assert "ring, ck at workers 4 (no ratio: linked timed out)" in chart.note
    with pytest.raises(UsageError, match="no ratio: tbb unsupported"):
        figure(tmp_path, troubled(), 'normalize = "tbb"')
    idle = result(["linked", "ring"], lambda name, _: 1e6 * (name == "ring")).run(2)
    with pytest.raises(UsageError, match="linked reaches 0"):
        figure(tmp_path, idle, 'normalize = "linked"')


def test_a_figure_names_whoever_its_limits_cut(tmp_path):
    def note(limits):
        return figure(tmp_path, troubled(), f'x = "workers"\n{limits}').note.partition("Beyond")[2]

    assert note("ylim = [0, 3e6]") == " the axes: ring in part, ck."
    assert note("xlim = [3, 5]") == " the axes: linked."
    assert note('ylim = [0, "auto"]\nxlim = [1, 2]') == ""


def test_the_overview_keeps_the_subject_and_names_those_without_room(tmp_path):
    overview = figures(tmp_path, result(["mine", "steal", "handoff", *TWELVE[:-1]]).run(1)).charts[
        0
    ]
    assert "mine" in values(overview.panels[0])
    assert overview.note == "Not drawn: steal, handoff (no room)."


def test_a_grid_takes_several_experiments_and_metrics(tmp_path):
    made = result(["linked", "ring"]).experiment("roundtrip", ["linked", "tbb"], lambda *_: 900)
    keys = 'experiment = ["throughput", "roundtrip"]\ncolors = { tbb = "red" }'
    chart = figure(tmp_path, made.run(1), keys)
    shown = [(panel.title, panel.view.unit) for panel in chart.panels]
    assert shown == [("throughput", "tasks/s"), ("roundtrip", "ns")]
    chart = figure(tmp_path, made, 'experiment = "roundtrip"\ny = ["p50_ns", "cpu_cores"]')
    assert [row["metric"] for row in chart.records()] == ["p50_ns"] * 2 + ["cpu_cores"] * 2


def test_a_line_of_math_is_broken_outside_it():
    assert (
        Wording(True).drawn(r"the ratio $a + \beta$ of both", 9)
        == "the ratio\n$a + \\beta$ of\nboth"
    )


MISTAKES = {
    'colors = { ring = "bleu" }': "'bleu' is no colour",
    'colors = { rnig = "blue" }': "colors: unknown series 'rnig'; did you mean 'ring'",
    'colors = ["blue"]': "a list as long as `executors`",
    'markers = { ring = "sqare" }': "did you mean 'square'",
    'colors = { ring = "r", linked = "red" }\nmarkers = { ring = "o", linked = "o" }': "the same",
    "xlim = [2, 1]": "from low to high",
    "xlim = [0, inf]": 'a finite number or "auto"',
    "xlim = 5": r"must be \[LOW, HIGH\]",
    "ylim = [0, 1]": "its values run along x",
    'x = "workers"\nylim = [0, 80]': "no point is within its limits.* y is 1e.06 to 4e.06",
    'xscale = "log"\nxlim = [0, 9]': "above 0",
    'normalize = "linkd"': "did you mean 'linked'",
    'legend = "top left"': "did you mean",
    "columns = 4": "need a width of 4 inches",
    'unit = "ms"': "k, M or G for tasks_per_s",
    "annotations = { value = false }": "did you mean 'values'",
    "annotations = { simulated = false }": "nothing removes the label",
    "math = true\ntitle = 'costs $5'": "nothing closes",
    "math = true\ntitle = '$\\nope$'": r"Unknown symbol: \\nope",
    'math = true\ntitle = "$\\beta$"': "single quotes",
    'style = "gone.mplstyle"': "gone.mplstyle: No such file",
    'style = "ggplt"': "did you mean 'ggplot'",
    "[figures]\nxlim = [0, 1]": r"xlim belongs in a \[\[figure\]\]",
}


@pytest.mark.parametrize("keys", MISTAKES)
def test_a_bad_value_is_refused_with_its_cause(tmp_path, keys):
    with pytest.raises(UsageError, match=MISTAKES[keys]):
        figure(tmp_path, result(["linked", "ring"], workers=[1, 2]).run(1, noise=0), keys)


@pytest.mark.parametrize(
    "line, words",
    [
        ("font.szie: 9", "line 2: unknown setting 'font.szie'; did you mean 'font.size'"),
        ("font.size = 9", "expected `key: value`"),
        ("font.size: big", "font.size: Could not convert 'big'"),
        ("grid.color: #ccc", "# starts a comment"),
        ("text.usetex: True", "through LaTeX"),
        ("font.family: Nonesuch", "not installed: Nonesuch"),
    ],
)
def test_a_bad_style_is_refused_with_its_cause(tmp_path, line, words):
    (tmp_path / "s.mplstyle").write_text(f"\ufeff# a comment: 1\n{line}\n", newline="\r\n")
    with pytest.raises(UsageError, match=words):
        figure(tmp_path, result(["linked"]).run(1), 'style = "s.mplstyle"')


def test_a_sweeps_figure_that_has_no_data_stops_no_report(tmp_path):
    made = troubled()
    made.manifest["figures"] = {"figure": [{"name": "a", "normalize": "tbb"}, {"name": "b"}]}
    found = figures(tmp_path, made)
    assert found.charts[0].spec.name == "b"
    assert ["'a' is not drawn" in line and "unsupported" in line for line in found.undrawn] == [
        True
    ]


def test_the_manual_has_every_key_and_annotation():
    page = (ROOT / "docs/figures.md").read_text()
    assert [key for key in (*vars(Spec("")), *ANNOTATIONS) if f"`{key}`" not in page] == []

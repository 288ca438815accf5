"""The figures of speed against order, and of a queue's memory over time."""

from xml.etree import ElementTree

import pytest
from synthetic import Synthetic
from test_report_findings import build

from lfxlab.errors import UsageError
from lfxlab.report.figures import draw, plan

# Speed in millions a second, and rank error.
TRUTH = {"linked": (5, 0), "ring": (5, 0), "steal run=2": (20, 3), "steal run=128": (80, 900)}


def relaxed():
    def truth(executor, _):
        speed, error = TRUTH[executor]
        errors = {"rank_error_mean": error, "rank_error_mean_upper": error + 2}
        return {"tasks_per_s": speed * 1e6, **errors}

    result = Synthetic().experiment("throughput", list(TRUTH), truth)
    for cell in result.manifest["cells"].values():
        cell["catalog_name"] = cell["executor"].split()[0]
    catalog = result.manifest["catalog"]
    error = {"rank_error_mean": {"unit": "items", "better": "lower"}}
    catalog["metrics"] = {**catalog["metrics"], **error}
    return result.run()


def only(report, kind):
    (chart,) = (chart for chart in report.figures.charts if chart.spec.kind == kind)
    return chart


def texts(chart):
    svg = ElementTree.fromstring(draw.images(chart)["svg"])
    return [node.text for node in svg.iterfind(".//{*}text")]


def test_speed_is_drawn_against_rank_error_with_variants_joined_and_room_for_0(tmp_path):
    chart = only(build(tmp_path, relaxed()), "tradeoff")
    (panel,) = chart.panels
    assert {series.name: [point.x for point in series.points] for series in panel.series} == {
        "linked": [0],
        "ring": [0],
        "steal": [3, 900],
    }
    last = list(chart.records())[-1]
    assert (last["point"], last["rank_error_mean_upper"]) == ("steal run=128", 902)
    assert last["low"] < last["median"] == pytest.approx(80e6, rel=0.02)
    assert {"run=2", "run=128", "ring", "0", "1,000", "rank error mean (items)"} <= {*texts(chart)}


def test_any_metric_can_be_the_x_of_a_users_figure(tmp_path):
    report = build(tmp_path, relaxed())
    custom = plan.Planner(report.study, report.experiments, {}).custom
    chart = custom({"name": "mine", "x": "cpu_cores", "labels": {"steal run=2": "eager"}})
    assert chart.spec.kind == "tradeoff" and "eager" in texts(chart)
    assert custom({"name": "mine", "kind": "tradeoff"}).spec.x == "rank_error_mean"
    with pytest.raises(UsageError, match="metric 'workers'"):
        custom({"name": "mine", "kind": "tradeoff", "x": "workers"})
    with pytest.raises(UsageError, match='bytes = "on"'):
        custom({"name": "mine", "kind": "memory"})


def test_memory_is_the_median_over_trials_at_common_instants(tmp_path):
    result = relaxed()
    for trial in result.trials:
        times = [0.01 * trial["round"] + 0.1 * step for step in range(11)]
        trial["queue_bytes"] = [[time, 1e6 * time + trial["round"]] for time in times]
    chart = only(build(tmp_path, result), "memory")
    points = chart.panels[0].series[0].points
    assert (points[0].x, points[-1].x) == pytest.approx((0.09, 1.0))
    assert [p.estimate.value for p in points] == pytest.approx([1e6 * p.x + 4.5 for p in points])
    assert "time (s)" in texts(chart)


def test_peak_memory_is_drawn_for_each_executor(tmp_path):
    result = relaxed()
    result.manifest["catalog"]["metrics"]["queue_bytes_peak"] = {"unit": "bytes", "better": "lower"}
    for trial in result.trials:
        trial["metrics"]["queue_bytes_peak"] = 4096
    (chart,) = (c for c in build(tmp_path, result).figures.charts if c.spec.y == "queue_bytes_peak")
    assert [point.estimate.value for point in chart.points] == [4096] * len(TRUTH)

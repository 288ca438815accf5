"""The answers of bfs and sssp, their wasted work, and their seeded graphs."""

import re

import pytest
from driver import BUILD, bench, trial
from searching import BRIEF, answer, bellman_ford, failure_with, random_arcs, search, write_graph

GRAPHS = ["grid", "uniform", "rmat"]


@pytest.mark.parametrize(
    "workload, weights",
    [("bfs", range(100)), ("sssp", range(100)), ("sssp", [0, 1]), ("sssp", [2**31, 2**32 - 1])],
)
def test_the_distances_are_those_of_another_algorithm(tmp_path, workload, weights):
    arcs = random_arcs(300, 900, weights)
    file = write_graph(tmp_path / "random.gr", 300, arcs)
    source = arcs[0][0]
    expected = bellman_ford([(u, v, w if workload == "sssp" else 1) for u, v, w in arcs], source)
    assert 200 < expected[0] < 300
    assert answer(search(workload, file=file, source=source, workers=3)) == expected


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("workload, executor", [("bfs", "default"), ("sssp", "priority")])
def test_one_worker_in_the_serial_order_wastes_nothing(workload, executor, graph):
    metrics = search(workload, executor=executor, graph=graph, vertices=2000, workers=1)
    assert metrics["work_ratio"] == metrics["arc_work_ratio"] == 1
    assert (metrics["stale_tasks"] == 0) == (workload == "bfs")
    assert metrics["speedup"] == pytest.approx(metrics["serial_ns"] / metrics["run_ns"])


def test_waste_is_counted_exactly(tmp_path):
    # A FIFO expands 2 at 9 before 3 improves it. The task for 4 at 9 is stale by its turn.
    arcs = [(1, 2, 9), (1, 3, 1), (1, 4, 9), (3, 2, 1), (3, 4, 1), (2, 1, 1)]
    file = write_graph(tmp_path / "detour.gr", 4, arcs)
    metrics = search("sssp", file=file, workers=1)
    assert metrics["tasks_per_run"] == 6
    assert metrics["work_ratio"] == 5 / 4
    assert metrics["arc_work_ratio"] == pytest.approx(7 / 6)
    assert metrics["stale_tasks"] == pytest.approx(1 / 6)


def test_a_delay_queue_does_not_wait_for_a_distance(tmp_path):
    # As nanoseconds, the path takes more than a day. At its end, keys that tied would waste work.
    arcs = [(v, v + 1, 2**32 - 1) for v in range(1, 25000)]
    arcs += [(25000, 25001, 9), (25000, 25002, 1), (25002, 25001, 1)]
    file = write_graph(tmp_path / "far.gr", 25002, arcs)
    assert search("sssp", file=file, executor="delay", source=1, workers=1)["work_ratio"] == 1


def test_a_run_that_outlasts_the_window_is_whole():
    metrics = search("bfs", vertices=40000, workers=1, warmup=0.0001)
    assert metrics["runs"] >= 1
    assert metrics["tasks_per_run"] == 40000


def test_a_run_s_time_includes_its_last_task(tmp_path):
    # Every distance is final after the first task, but four more follow, each 2 ms late.
    file = write_graph(tmp_path / "star.gr", 5, [(1, v, 1) for v in range(2, 6)])
    metrics = search("bfs", file=file, executor=BUILD / "tests/graphs/dawdling.so", workers=1)
    assert metrics["run_ns"] >= 5 * 2e6
    assert not metrics["keyed"]


@pytest.mark.parametrize("workload", ["bfs", "sssp"])
def test_a_last_in_first_out_order_is_given_up(workload):
    cell = {"workload": workload, "executor": "deque", "vertices": 10000, "workers": 1}
    record = trial(max_work=3, **cell, **BRIEF)
    assert record["metrics"]["gave_up"]
    for metric in "run_ns", "speedup", "work_ratio":
        assert "given up after 3 times" in record["null_reasons"][metric]


@pytest.mark.parametrize("workers", [1, 3])
def test_tasks_that_a_full_queue_refuses_run_in_place(workers):
    metrics = search("sssp", executor="ring", capacity=1, vertices=500, workers=workers)
    assert 0 < metrics["ran_in_place"] < 1


def test_a_handoff_is_unsupported():
    record = trial(workload="bfs", executor="handoff", expect="unsupported")
    assert "cannot wait for room" in record["reason"]


@pytest.mark.parametrize(
    "fault, reason",
    [
        ("replace", "wrong answer: vertex 4 was not reached"),
        ("repeat", "tasks were repeated|wrong answer"),  # the copy may end the run early
    ],
)
def test_a_queue_that_mishandles_a_task_fails(tmp_path, fault, reason):
    file = write_graph(tmp_path / "path.gr", 9, [(v, v + 1, 5) for v in range(1, 9)])
    assert re.search(reason, failure_with(fault, file=file))


@pytest.mark.parametrize(
    "vertices, arcs, farthest", [(1, 0, 0), (2, 2, 1), (7, 16, 3), (100, 360, 18)]
)
def test_a_grid_has_rows_and_columns(vertices, arcs, farthest):
    metrics = search("sssp", vertices=vertices, source=1, min_weight=3, max_weight=3)
    assert metrics["graph_arcs"] == arcs
    assert answer(metrics)[:2] == (vertices, 3 * farthest)


@pytest.mark.parametrize("graph", GRAPHS)
def test_the_seed_decides_the_graph(graph):
    first, again, other = (search("sssp", graph=graph, vertices=300, seed=s) for s in (1, 1, 2))
    assert answer(first) == answer(again) != answer(other)


def test_a_power_law_has_hubs_and_vertices_out_of_reach():
    uniform, rmat = (search("bfs", graph=graph, vertices=3000) for graph in ("uniform", "rmat"))
    assert uniform["graph_arcs"] == rmat["graph_arcs"] == 8 * 3000
    assert uniform["reached"] > 2980 and rmat["reached"] < 2500
    assert rmat["distance_sum"] / rmat["reached"] < 2.5 < uniform["distance_sum"] / 3000


@pytest.mark.parametrize(
    "params, cause",
    [
        ({"vertices": 9, "source": 10}, "only 9 vertices"),
        ({"min_weight": 5, "max_weight": 4}, "min_weight is above"),
        ({"graph": "rmat", "vertices": 2**30}, "over the limit"),
        ({"file": __file__, "graph": "grid"}, "a file is the whole graph"),
        ({"file": __file__, "max_weight": 3}, "a file is the whole graph"),
    ],
)
def test_mistakes_are_refused(params, cause):
    process = bench("--dry-run", workload="sssp", **params)
    assert process.returncode == 2 and cause in process.stderr

"""Short trials of a search, and graphs to give it."""

import random

from driver import FAULTY, trial

BRIEF = {"seconds": 0.001, "warmup": 0}


def search(workload, **params):
    return trial(workload=workload, **{**BRIEF, **params})["metrics"]


def failure_with(fault, **params):
    """Why sssp fails on a queue that mishandles the third task of its first parallel run."""
    cell = {"workload": "sssp", "executor": FAULTY, "workers": 1, **BRIEF, **params}
    return trial(f"--option=fault={fault}", expect="failed", **cell)["reason"]


def answer(metrics):
    return metrics["reached"], metrics["farthest"], metrics["distance_sum"]


def write_graph(path, vertices, arcs):
    lines = [f"p sp {vertices} {len(arcs)}", *(f"a {u} {v} {w}" for u, v, w in arcs)]
    path.write_text("\n".join(lines) + "\n")
    return path


def random_arcs(vertices, count, weights):
    """With loops and parallel arcs."""
    draw = random.Random(7)
    return [
        (draw.randint(1, vertices), draw.randint(1, vertices), draw.choice(weights))
        for _ in range(count)
    ]


def bellman_ford(arcs, source):
    """The `answer`, by an algorithm that the workloads do not use."""
    known, changed = {source: 0}, True
    while changed:
        changed = False
        for tail, head, weight in arcs:
            if tail in known and known[tail] + weight < known.get(head, float("inf")):
                known[head], changed = known[tail] + weight, True
    return len(known), max(known.values()), sum(known.values())

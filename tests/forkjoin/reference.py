"""The programs' trees, counted from their definitions with none of the workloads' code."""

import hashlib
import math
from functools import cache


def uts_census(seed, children_of):
    """Nodes, leaves and depth. `children_of` takes a node's depth and its draw from [0, 1)."""
    nodes = leaves = deepest = 0
    pending = [(hashlib.sha1(seed.to_bytes(20, "big")).digest(), 0)]
    while pending:
        digest, depth = pending.pop()
        count = children_of(depth, int.from_bytes(digest[-4:], "big") % 2**31 / 2**31)
        nodes, leaves, deepest = nodes + 1, leaves + (count == 0), max(deepest, depth)
        pending += [
            (hashlib.sha1(digest + index.to_bytes(4, "big")).digest(), depth + 1)
            for index in range(count)
        ]
    return nodes, leaves, deepest


SMALL_TREES = {
    "T1-small": (19, lambda depth, u: int(math.log(1 - u, 0.8)) if depth < 6 else 0),
    "T3-small": (42, lambda depth, u: 2000 if depth == 0 else 8 if u < 0.12 else 0),
}


@cache
def uts_tasks(tree):
    return uts_census(*SMALL_TREES[tree])[0]


@cache
def fib_tasks(n, cutoff):
    return 1 if n <= max(cutoff, 1) else 1 + fib_tasks(n - 1, cutoff) + fib_tasks(n - 2, cutoff)


def nqueens_tasks(n, cutoff, queens=()):
    row = len(queens)
    if n - row <= cutoff:
        return 1
    return 1 + sum(
        nqueens_tasks(n, cutoff, (*queens, column))
        for column in range(n)
        if all(abs(column - other) not in (0, row - above) for above, other in enumerate(queens))
    )


@cache
def merge_tasks(n, cutoff):
    if n <= max(cutoff, 1):
        return 1
    return 1 + merge_tasks(n // 2, cutoff) + merge_tasks(n - n // 2, cutoff)


@cache
def sort_tasks(n, cutoff):
    if n <= max(cutoff, 1):
        return 1
    return sort_tasks(n // 2, cutoff) + sort_tasks(n - n // 2, cutoff) + merge_tasks(n, cutoff)


TASKS = {"fib": fib_tasks, "nqueens": nqueens_tasks, "uts": uts_tasks, "sort": sort_tasks}

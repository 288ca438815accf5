"""From simulated points to the manual's tables, and to the error that labels every record."""

import json
import math
import tomllib
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from manual import replace_tables, table
from validate_points import FITTED, FOLDER, ROOT, Point

from lfxlab.errors import UsageError
from lfxlab.simulate import accuracy
from lfxlab.stats.model_error import FAR, NEAR, Agreement, agreement
from lfxlab.store import Json

PAGE = ROOT / "docs/simulation-error.md"
# Of the points within FAR, and of the pairs in the right order.
LEAST_SHARE = 0.9
# An error has a direction if so many of the points lie on one side.
ONE_SIDED = 0.75
WORST_POINTS = 8

Points = Sequence[Point]


def with_figures(points: Points) -> list[Point]:
    return [point for point in points if not math.isnan(point.simulated)]


def grouped(points: Points, key: Callable[[Point], str]) -> dict[str, list[Point]]:
    groups: dict[str, list[Point]] = {}
    for point in with_figures(points):
        groups.setdefault(key(point), []).append(point)
    return groups


def agreement_of(points: Points) -> Agreement:
    return agreement([point.prediction for point in with_figures(points)])


def misses(found: Agreement) -> list[str]:
    met = {
        "median": found.median <= NEAR,
        f"within {FAR}×": found.within_far >= LEAST_SHARE,
        "order": found.pairs - len(found.misordered) >= LEAST_SHARE * found.pairs,
    }
    return [name for name in met if not met[name]]


def _ends(point: Point) -> str:
    return "2 or more" if point.each_end > 1 else "1"


def _share(part: float) -> str:
    """Rounded down, so that a miss never shows as the limit."""
    return f"{math.floor(100 * part + 1e-9)}%"


def _off(points: Points) -> str:
    """The median factor, and which way the simulation errs."""
    if not points:
        return ""
    fast = sum(point.too_fast for point in points) / len(points)
    way = "fast" if fast >= ONE_SIDED else "slow" if 1 - fast >= ONE_SIDED else "either way"
    median = agreement_of(points).median
    return f"{median:.1f}× {way}" if median < math.inf else "failed"


def limits(points: Points) -> str:
    rows = [["limit", "", "2 or more", "", f"{NEAR}×", "", *[_share(LEAST_SHARE)] * 2, ""]]
    for source, own in grouped(points, lambda p: p.source).items():
        for subject, some in grouped(own, lambda p: p.subject).items():
            for ends, part in sorted(grouped(some, _ends).items(), reverse=True):
                found = agreement_of(part)
                fitted = " (fitted)" if source == FITTED and part[0].each_end > 1 else ""
                order = f"{_share(found.in_order or 0)} of {found.pairs}" if found.pairs else ""
                figures = [f"{found.median:.2f}×", f"{found.p90:.2f}×", _share(found.within_far)]
                missed = ", ".join(misses(found)) or "none"
                where = [source + fitted, subject, ends]
                rows.append([*where, str(found.points), *figures, order, missed])
    headings = ["Machine", "Subject", "Threads at each end", "Points", "Median", "90th percentile"]
    return table([*headings, f"Within {FAR}×", "Pairs in order", "Limits missed"], rows)


def crossed(
    points: Points, corner: str, row: Callable[[Point], str], column: Callable[[Point], str]
) -> str:
    columns = list(grouped(points, column))
    rows = (
        [name, *(_off([point for point in own if column(point) == each]) for each in columns)]
        for name, own in grouped(points, row).items()
    )
    return table([corner, *columns], rows)


def _queue(point: Point) -> str:
    return f"`{point.queue}`"


def by_queue(points: Points) -> str:
    return crossed(points, "Queue", _queue, lambda p: f"{p.source}, {_ends(p)} at each end")


def _figure(point: Point, value: float) -> str:
    return f"{value:,.0f} ns" if point.metric.endswith("_ns") else f"{value / 1e6:,.3g} M/s"


def described(point: Point) -> list[str]:
    cell = [point.source, f"{point.experiment}, {point.threads}", _queue(point)]
    simulated = point.reason or _figure(point, point.simulated)
    return [*cell, _figure(point, point.measured), simulated, _off(with_figures([point]))]


def _worst(*sets: Points) -> str:
    ranked = (sorted(with_figures(each), key=lambda p: -p.prediction.factor) for each in sets)
    rows = (described(point) for each in ranked for point in each[:WORST_POINTS])
    return table(["Machine", "Cell", "Queue", "Measured", "Simulated", "Error"], rows)


def _misordered(points: Points) -> str:
    counts = Counter(
        (source, f"`{higher.executor}`", f"`{lower.executor}`")
        for source, own in grouped(points, lambda p: p.source).items()
        for higher, lower in agreement_of(own).misordered
    )
    rows = ([*pair, str(count)] for pair, count in counts.most_common(WORST_POINTS))
    return table(["Machine", "Measured at least twice as fast", "As", "Settings"], rows)


def _left_out(points: Points) -> str:
    gaps = Counter((_queue(p), p.experiment, p.reason) for p in points if math.isnan(p.simulated))
    rows = [[*gap, str(count)] for gap, count in gaps.items()]
    if not rows:
        return "Every measured point has a simulated one.\n"
    return table(["Left out", "Experiment", "Because", "Points"], rows)


def _states(local: Points) -> str:
    rows = []
    for source, own in grouped(local, lambda p: p.source).items():
        machine = tomllib.loads((FOLDER / own[0].machine).read_text(encoding="utf-8"))
        rows.append([source, machine["title"]])
    return table(["State", "Machine"], rows)


def _error(sets: Sequence[Points], basis: str) -> Json:
    """The worst set's figures, rounded up. Pooling would let a large set hide a small one."""
    found = [agreement_of(each) for each in sets]
    worst = {key: max(getattr(each, key) for each in found) for key in ("median", "p90")}
    if worst["p90"] == math.inf:
        raise UsageError("over a tenth of some machine's simulations failed, so there is no error")
    factors = {key: math.ceil(round(100 * each, 6)) / 100 for key, each in worst.items()}
    return {**factors, "points": sum(each.points for each in found), "basis": basis}


def summary(published: Points, local: Points) -> Json:
    curves = grouped(published, lambda p: p.source).values()
    subjects = grouped(local, lambda p: p.subject)
    queues = grouped(subjects["queue"], lambda p: p.host).values()
    pools = grouped(subjects["pool"], lambda p: p.host).values()
    basis = f"the worst of published queue throughput on {len(curves)} Ryzen machines"
    hosts = f"on {len(queues)} machines with two CPUs"
    return {
        "queue": _error([*curves, *queues], f"{basis} and of queues {hosts}"),
        "pool": _error([*curves, *queues, *pools], f"{basis} and of queues and the pool {hosts}"),
    }


def files(published: Points, local: Points) -> dict[Path, str]:
    """What the page and the shipped summary should hold."""
    errors, host = summary(published, local), grouped(local, lambda p: p.subject)
    labels = (
        [subject, f"{error['median']}×", f"{error['p90']}×", str(error["points"])]
        for subject, error in errors.items()
    )
    tables = {
        "label": table(["Subject", "Median", "90th percentile", "Points"], labels),
        "limits": limits([*published, *local]),
        "states": _states(local),
        "published queues": by_queue(published),
        "local queues": crossed(
            host["queue"], "Queue", _queue, lambda p: f"{p.source}, {p.experiment}"
        ),
        "pool": crossed(
            host["pool"], "Workload", lambda p: f"{p.experiment}, {p.threads}", lambda p: p.source
        ),
        "pool executors": crossed(host["pool"], "Executor", _queue, lambda p: p.source),
        "worst": _worst(published, host["queue"], host["pool"]),
        "misordered": _misordered(published),
        "left out": _left_out([*published, *local]),
    }
    return {
        PAGE: replace_tables(PAGE.read_text(encoding="utf-8"), "validate", tables),
        accuracy.SUMMARY: json.dumps(errors, indent=2) + "\n",
    }

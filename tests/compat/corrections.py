"""A release's answers, less those that were wrong. docs/compatibility.md lists each correction.

`queue` was ranked by its calls, failed ones included, and is now ranked by its items. A p99 that
had too few samples was said to miss a service's limit. A one-word queue was boxed even with
no pool. The peer `moodycamel` was called lock-free. The findings put a verdict after the baseline's
name, as if it were the baseline's.
"""

import copy
import re

from answers import CORRECTED

# The columns that follow from the primary metric. Those of `ops_per_s` itself must stay.
RANKING = re.compile(r"metric|unit|(median|ratio)(_low|_high)?|p_holm|noise_floor")
RELATIONS = {
    "better": "better than",
    "worse": "worse than",
    "equivalent": "equivalent to",
    "inconclusive": "inconclusive against",
}


def listing(old):
    old = copy.deepcopy(old)
    if old["workloads"]["queue"]["primary"] == "ops_per_s":
        old["workloads"]["queue"]["primary"] = "items_per_s"
    old["peers"]["moodycamel"]["progress"] = "blocking"
    return old


def trial(old):
    old = copy.deepcopy(old)
    for record in old["records"]:
        if record["workload"] == "queue":
            record["boxed"] = False
    return old


def _excuse_short_samples(old):
    reasons = old.get("tables/failures.csv", {}).get("reason", [])
    if not any(str(reason).startswith("fewer than 10 samples") for reason in reasons):
        return
    for name in filter(re.compile(r"tables/answer.*\.csv").fullmatch, old):
        for row, objection in enumerate(old[name]["objection"]):
            if re.fullmatch(r"no p99_ns in \d+/\d+", objection or ""):
                old["report.html"].pop(f"no: {objection}", None)
                old[name]["objection"][row] = CORRECTED
                for form in ("md", "tex"):
                    old[name.removesuffix("csv") + form]["meets it?"][row] = CORRECTED


def _reworded(text):
    """An entry such as `1.83× [1.65, 2.10] default: better` keeps its numbers and verdict."""
    found = re.fullmatch(r"(\S+× [\[(]\S+ \S+|–) (.+): (\w+)", text)
    return f"{found[1]}, {RELATIONS[found[3]]} {found[2]}" if found else text


def _reword_verdicts(old):
    if column := old.get("tables/findings.md", {}).get("to baseline"):
        for row, text in enumerate(column):
            column[row] = _reworded(text)
        old["report.html"] = {_reworded(text): each for text, each in old["report.html"].items()}


def report(old):
    old = copy.deepcopy(old)
    _excuse_short_samples(old)
    _reword_verdicts(old)
    summary = old.get("summary.csv", {})
    rows = zip(summary.get("experiment", []), summary.get("metric", []))
    for experiment in {experiment for experiment, metric in rows if metric == "ops_per_s"}:
        for table in (summary, old[f"tables/{experiment}.csv"]):
            for row in (n for n, name in enumerate(table["experiment"]) if name == experiment):
                for column in filter(RANKING.fullmatch, table):
                    table[column][row] = CORRECTED
        for text in old[f"tables/{experiment}.md"]["throughput"]:
            del old["report.html"][text]
        for form in ("md", "tex"):
            old[f"tables/{experiment}.{form}"]["throughput"] = CORRECTED
        for form in ("csv", "svg"):
            old[f"figures/{experiment}-bars.{form}"] = CORRECTED
    return old

"""A sweep checks its queues, and the report sets what they declare beside what was observed."""

import pytest
from synthetic import Synthetic, read_csv, speeds
from test_report_findings import build

from lfxlab import guarantees
from lfxlab.report import checks, document, methods, study

SWEEP = 'repetitions = 1\ncheck_seconds = 10\nworkload = "throughput"\n'
DECLARED = {"bounded": True, "unbounded": False, "early_full": False, "early_empty": False}


def checked(fake):
    found = fake.result().manifest.get("checks", [])
    return [(check["catalog_name"], check["options"], check["seconds"]) for check in found]


def test_each_queue_and_options_is_checked_once_before_any_trial(fake):
    variants = '{name = "ring", options = {segment = [2, 4]}}, {name = "x", queue = "default"}'
    fake.write(SWEEP + f'workers = [1, 2]\nexecutor = ["default", "peer", "absent", {variants}]')
    assert "about 3" in fake.sweep().stderr
    expected = [("default", {}, 10), ("ring", {"segment": 2}, 10), ("ring", {"segment": 4}, 10)]
    assert checked(fake) == expected
    reports = [check["report"] for check in fake.result().manifest["checks"]]
    assert [report["trials_so_far"] for report in reports] == [0, 0, 0]
    assert reports[1]["arguments"][-2:] == ["--option", "segment=2"]


def test_a_later_run_checks_only_what_is_new_or_longer_and_a_failure_stands(fake):
    fake.write(SWEEP + 'executor = ["default", "linked"]')
    fake.sweep("--set", "check_seconds=0")
    assert checked(fake) == []
    assert "linked FAILED its check: order" in fake.sweep().stderr
    fake.sweep("--set", "executor=default,ring")
    fake.sweep("--set", "check_seconds=20")
    names = ["default", "linked", "ring", "default"]
    assert checked(fake) == [(name, {}, s) for name, s in zip(names, (10, 10, 10, 20))]


def test_a_checker_that_dies_is_no_pass_and_is_asked_again(fake):
    fake.write(SWEEP + 'executor = "ring"')
    fake.bench.with_name("checker-dies").touch()
    for attempts in (1, 2):
        assert "gave no answer" in fake.sweep().stderr
        assert len(checked(fake)) == attempts
    assert [each.verdict for each in checks.of(study.load([fake.out]).cells)] == ["inconclusive"]


def test_a_bad_length_is_refused(fake):
    fake.write('workload = "throughput"\ncheck_seconds = -1')
    assert "check_seconds must be at least 0" in fake.sweep(status=2).stderr


def test_the_real_checker_finds_the_fault_of_the_options_that_were_measured(lfx, build):
    plugin = build / "tests/bench/faulty.so"
    lfx.write(
        f"""
        repetitions = 1
        seconds = 0.005
        check_seconds = 0.2
        workload = "queue"
        executor = [{{ plugin = "{plugin}", options = {{ fault = "lose" }} }}]
        """
    )
    lfx.sweep(status=1)
    report = document.build(study.load([lfx.out]))
    assert "faulty" in report.failed_checks[0]
    declared, observed = report.overall[checks.STEM].rows
    assert declared.record["order"] == "fifo" and "FAILED" in " ".join(observed.fields)


def answer(verdict="pass", **changes):
    """`changes` holds, by phase, what differs from a case that passed."""
    cases = {
        "capacity": {"name": "one thread"},
        "integrity": {"name": "full speed", "items": 5000, "handles": 16},
        "order": {"name": "histories", "calls": 1200},
        "progress": {"name": "frozen", "frozen_in": "offer", "stalled": False, "freezes": 70},
    }
    usual = {"verdict": "pass", "finding": None, "detail": "<why>", "allocator_stalls": 0}
    phases = {
        phase: {"cases": [{**usual, **case, **changes.get(phase, {})}]}
        for phase, case in cases.items()
    }
    return {"verdict": verdict, "phases": phases}


def result_with(*answers, options=(), **declared):
    result = Synthetic().experiment(
        "throughput", ["linked", "ring", "tbb"], speeds(linked=1, ring=2, tbb=3)
    )
    for queue in result.manifest["catalog"]["queues"]:
        queue.update({**DECLARED, **declared})
    result.manifest["checks"] = [
        {"catalog_name": "ring", "options": dict(options), "seconds": 3, "report": each}
        for each in answers
    ]
    return result.run()


def observed(report, executor="ring"):
    records = [row.record for row in report.overall[checks.STEM].rows]
    return next(r for r in records if (r["executor"], r["source"]) == (executor, "observed"))


def test_a_pass_says_what_was_seen_and_nothing_else_reads_as_one(tmp_path):
    report = build(tmp_path, result_with(answer(), offer_progress="wait-free"))
    ring = observed(report)
    assert (ring["check"], ring["order"]) == ("pass", "held in 1,200 calls")
    assert ring["progress"] == "no stall in 70 freezes of offer; wait-free not tested"
    assert ring["starvation"] == "not tested"
    for other in ("linked", "tbb"):
        assert observed(report, other)["check"] == observed(report, other)["order"] == "not checked"
    assert report.fitness[0].level == "fit"
    assert "ring passed; linked did not get one" in methods.paragraph(report.study)


def test_a_claim_that_the_checker_left_untested_does_not_read_as_held(tmp_path):
    checked = answer()
    for phase, claim in (("order", "seq_cst"), ("progress", "wait-free")):
        checked["phases"][phase]["cases"].append({"name": claim, "verdict": "not-tested"})
    ring = observed(build(tmp_path, result_with(checked, poll_progress="wait-free")))
    assert ring["order"] == "held in 1,200 calls; seq_cst not tested"
    assert ring["progress"].endswith("; wait-free not tested")
    frozen = guarantees.observed_progress(guarantees.cases(checked, "progress"))
    assert frozen == "no stall in 70 freezes of offer"


def test_what_held_is_given_with_the_sizes_that_were_reached(tmp_path):
    checked = answer(capacity={"backlog": 140000}, integrity={"handles": 100, "threads": 100})
    for handles, verdict in ((300, "pass"), (1024, "not-tested")):
        case = {"name": "unbounded, many handles", "verdict": verdict, "handles": handles}
        checked["phases"]["capacity"]["cases"].append(case)
    ring = observed(build(tmp_path, result_with(checked)))
    assert ring["capacity"] == "held with up to 140,000 inside"
    assert ring["ends and threads"] == "held with up to 300, 100 running at once"


def test_a_check_of_other_options_says_nothing(tmp_path):
    report = build(tmp_path, result_with(answer(), options={"segment": 2}))
    assert observed(report)["check"] == "not checked"


@pytest.mark.parametrize(
    "finding, column", [("false-empty", "early answers"), ("order", "order"), ("crash", "items")]
)
def test_a_failure_is_laid_at_the_property_that_it_contradicts(tmp_path, finding, column):
    failed = answer("fail", order={"verdict": "fail", "finding": finding})
    report = build(tmp_path, result_with(answer()), result_with(failed))
    ring = observed(report)
    assert [name for name in ring if str(ring[name]).startswith("FAILED")] == [column]
    assert not ring["order"].startswith("held")
    assert report.fitness[0].level == "unfit"


def test_a_failure_opens_the_page_and_is_in_every_form(tmp_path):
    failed = answer("fail", progress={"verdict": "fail", "finding": "stall", "stalled": True})
    report = build(tmp_path, result_with(failed))
    report.figures.charts.clear()
    document.write(report, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert page.index("ring: stall (frozen): &lt;why&gt;") < page.index("Not fit to publish")
    for form in ("md", "tex"):
        assert "FAILED: stall" in (tmp_path / f"tables/{checks.STEM}.{form}").read_text()
    assert "ring failed the check" in (tmp_path / "tables/paper/throughput.tex").read_text()
    assert "ring: stall" in (tmp_path / "findings.md").read_text()
    assert "fail" in {row["check"] for row in read_csv(tmp_path / f"tables/{checks.STEM}.csv")}


def test_an_inconclusive_check_is_a_caveat_until_a_later_one_passes(tmp_path):
    short = answer("inconclusive", progress={"verdict": "inconclusive"})
    report = build(tmp_path / "short", result_with(short))
    assert observed(report)["progress"] == "inconclusive"
    assert report.fitness[0].level == "caveats"
    assert build(tmp_path / "long", result_with(short, answer())).fitness[0].level == "fit"


def test_a_finding_that_two_phases_share_is_given_once():
    case = {"verdict": "fail", "finding": "crash", "name": "one thread", "detail": "signal 6"}
    report = {"phases": {name: {"cases": [case]} for name in ("capacity", "order")}}
    assert guarantees.failures(report) == ["crash (one thread): signal 6"]

"""What a report concludes from data whose truth is known."""

import pytest
from synthetic import Synthetic, speeds

from lfxlab.errors import UsageError
from lfxlab.report import document, study

FOUR = ["default", "linked", "ring", "ck"]
SPEEDS = speeds(default=30, linked=10, ring=10.1, ck=2, tbb=60, mutex=5)


def build(tmp_path, *results):
    paths = [result.write(tmp_path / str(n)) for n, result in enumerate(results)]
    return document.build(study.load(paths))


def rows(table):
    return {row.fields[0]: row.record for row in table.rows}


def four(**settings):
    return Synthetic(**settings).experiment("throughput", FOUR, SPEEDS)


def test_verdicts_ratios_and_the_winner(tmp_path):
    report = build(tmp_path, four().run())
    found = rows(report.results[0])
    assert {name: record["verdict"] for name, record in found.items()} == {
        "default": "better",
        "ring": "equivalent",
        "linked": "baseline",
        "ck": "worse",
        "(control)": "equivalent",
    }
    assert found["default"]["ratio_low"] < 3 < found["default"]["ratio_high"] < 3.1
    [finding] = report.overall["findings"].rows
    assert (finding.record["best"], finding.record["verdict"]) == ("default", "better")
    assert finding.record["guarantee"] == "fifo, lock-free"
    assert report.fitness[0].verdict == "Fit to publish"


def test_a_tie_at_the_top_has_no_winner(tmp_path):
    result = Synthetic().experiment("throughput", FOUR, speeds(default=30, linked=9, ring=30, ck=2))
    report = build(tmp_path, result.run(noise=0.2))
    assert report.overall["findings"].rows[0].record["verdict"] == "inconclusive"
    assert report.findings[0].sentences[0].predicate.startswith("has no clear lead")


def test_a_loss_to_the_best_peer_is_stated(tmp_path):
    executors = ["default", "linked", "mutex", "tbb"]
    report = build(tmp_path, Synthetic().experiment("throughput", executors, SPEEDS).run())
    [row] = report.overall["best-peer"].rows
    assert (row.record["best_peer"], row.record["verdict"]) == ("tbb", "worse")
    assert row.record["ratio"] == pytest.approx(0.5, rel=0.02)
    assert "default loses to tbb: its throughput is 50% lower" in report.findings[0].text


def test_a_cell_that_failed_once_cannot_win_and_is_not_hidden(tmp_path):
    result = (
        Synthetic().experiment("throughput", ["default", "linked", "mutex", "tbb"], SPEEDS).run()
    )
    cells = result.manifest["cells"]
    victim = next(t for t in result.trials if cells[t["cell"]]["executor"] == "tbb")
    victim.update(status="failed", reason="a task was lost", metrics={})
    report = build(tmp_path, result)
    assert rows(report.results[0])["tbb"]["verdict"] == "inconclusive"
    for name in ("findings", "best-peer"):
        assert "better: tbb (failed in 1/10)" in report.overall[name].rows[0].record["outcome"]
    assert report.overall["failures"].rows[0].record["reason"] == "a task was lost"
    [finding] = report.findings
    assert "default beats every other ranked executor" in finding.text
    assert "beats the best ranked peer (mutex)" in finding.text
    assert "tbb (failed in 1/10) had a better median" in finding.text


def test_turning_load_away_does_not_win_on_latency(tmp_path):
    def truth(executor, params):
        return {"p99_ns": 100, "missed": 5} if executor == "ring" else {"p99_ns": 9000, "missed": 0}

    result = Synthetic().experiment("openloop", ["linked", "ring"], truth, rate=1000)
    report = build(tmp_path, result.run())
    assert rows(report.results[0])["ring"]["verdict"] == "inconclusive"
    assert report.overall["findings"].rows[0].record["best"] == "linked"


def test_a_cell_meets_only_the_baseline_of_its_own_batch(tmp_path):
    result = four().run(only=["default", "linked"]).run(only=["ring", "linked"], speed=4)
    report = build(tmp_path, result)
    found = rows(report.results[0])
    assert found["ring"]["median"] > found["default"]["median"]
    assert (found["ring"]["verdict"], found["default"]["verdict"]) == ("equivalent", "better")
    finding = report.overall["findings"].rows[0].record
    assert (finding["best"], finding["verdict"]) == ("default", "inconclusive")


def test_shards_join_in_any_order_and_a_copy_adds_nothing(tmp_path):
    def shard(index):
        result = Synthetic(seed=index, machine={"host": f"node{index}"})
        result.experiment("throughput", FOUR, SPEEDS, workers=index + 1)
        return result.run(shard=[index, 2])

    joined = build(tmp_path / "a", shard(0), shard(1))
    again = build(tmp_path / "b", shard(1), shard(0), shard(1))
    assert len(joined.study.systems) == 1 and not joined.fitness[0].reasons
    assert [group.label for group in joined.experiments[0].groups] == ["workers 1", "workers 2"]
    assert (again.results, again.study.data_hash) == (joined.results, joined.study.data_hash)
    assert "1 of 2 shards" in build(tmp_path / "c", shard(0)).fitness[0].reasons[0].text


@pytest.mark.parametrize(
    "other", [{"machine": {"hardware_id": "bbbb"}}, {"hashes": {"liblfx": "2" * 64}}]
)
def test_other_hardware_or_another_build_is_never_pooled(tmp_path, other):
    report = build(tmp_path, four().run(), four(seed=2, **other).run(speed=2))
    assert [len(cell.ok) for cell in report.study.cells] == [10] * 10
    record = rows(report.overall["systems"])["linked"]
    assert [record["system_1"], record["system_2"]] == pytest.approx([1e7, 2e7], rel=0.02)
    assert [panel.title for panel in report.figures.charts[0].panels] == ["system 1", "system 2"]


def test_runs_with_different_baselines_are_refused(tmp_path):
    other = Synthetic(seed=2).experiment("throughput", FOUR, SPEEDS, baseline="ring")
    with pytest.raises(UsageError, match="different baseline"):
        build(tmp_path, four().run(), other.run())


def each_trial(result, **changes):
    for trial in result.trials:
        trial.update(changes)
    return result


@pytest.mark.parametrize(
    "make, words, level",
    [
        (lambda: four(build={"buildtype": "debug", "flags": "-g"}).run(), "Debug build", "unfit"),
        (lambda: four(build={"sanitizer": "thread"}).run(), "Sanitizer", "unfit"),
        (lambda: four(build={"dirty": True}).run(), "Dirty tree", "unfit"),
        (lambda: four(machine={"virtual": "KVM"}).run(), "Virtual machine", "caveats"),
        (lambda: four(machine={"quota": 1.5}).run(), "CPU quota", "unfit"),
        (lambda: four(machine={"governor": "powersave"}).run(), "powersave", "caveats"),
        (lambda: four(machine={"cpus": [0]}).run(), "Oversubscription", "caveats"),
        (lambda: each_trial(four().run(), disturbed=True), "Other load", "unfit"),
        (lambda: each_trial(four().run(), steal_s=1.0), "Steal time", "caveats"),
        (lambda: four().run(5), "Too few trials", "unfit"),
        (
            lambda: four().experiment("throughput", FOUR, SPEEDS, workers=[*range(2, 10)]).run(6),
            "need 7 a cell",
            "unfit",
        ),
        (lambda: four().run(noise=0.2), "Noisy control", "caveats"),
    ],
)
def test_each_reason_against_publishing(tmp_path, make, words, level):
    [fitness] = build(tmp_path, make()).fitness
    assert fitness.level == level
    assert [words in reason.text for reason in fitness.reasons] == [True]


@pytest.mark.parametrize(
    "experiments, ahead, level, verdict",
    [(1, 7, "unfit", "better"), (17, 7, "caveats", "inconclusive"), (17, 8, "unfit", "better")],
)
def test_the_controls_of_all_experiments_are_judged_together(
    tmp_path, experiments, ahead, level, verdict
):
    """A control ahead in 7 trials of 8, and behind in the other, has a p-value of 0.01."""
    result = Synthetic()
    for number in range(experiments):
        result.experiment("throughput", FOUR, SPEEDS, name=str(number))
    first = [trial for trial in result.run(8).trials if trial["control"]][::experiments]
    for trial in first:
        trial["metrics"]["tasks_per_s"] *= 1.15 if trial["round"] < ahead else 0.87
    report = build(tmp_path, result)
    assert report.fitness[0].level == level
    assert rows(report.results[0])["(control)"]["verdict"] == verdict


def service(tmp_path, **overrides):
    """Every configuration has a p99 of 1 ms for one core, except those named as QUEUE_WAIT."""

    def truth(executor, params):
        usual = {"p99_ns": 1e6, "pool_cpu_cores": 1.0, "rejected": 0, "missed": 0}
        return {**usual, **overrides.get(f"{executor}_{params['wait']}", overrides.get("rest", {}))}

    result = Synthetic(p99_limit_ns=2e6)
    axes = {"rate": 2000, "workers": 4, "capacity": 1023, "wait": ["adaptive", "park"]}
    result.experiment("openloop", ["default", "ring"], truth, baseline="default", **axes)
    [answer] = build(tmp_path, result.run()).answers
    return answer


def test_service_takes_the_cheapest_that_meets_the_limit_without_rejecting(tmp_path):
    answer = service(
        tmp_path,
        ring_park={"pool_cpu_cores": 0.5},
        default_park={"pool_cpu_cores": 0.1, "p99_ns": 3e6},
        ring_adaptive={"pool_cpu_cores": 0.1, "rejected": 1},
    )
    assert answer.headline == "Use queue ring, wait park"
    assert answer.code == (
        "lfx_pool_config config = lfx_fixed(4);\n"
        'config.queue = lfx_queue_find("ring");\n'
        "config.capacity = 1023;\n"
        "config.wait = LFX_WAIT_PARK;\n"
    )


def test_service_keeps_the_default_unless_another_is_measurably_cheaper(tmp_path):
    answer = service(tmp_path, ring_park={"pool_cpu_cores": 0.98})
    assert answer.headline == "No measurable difference: keep the default"
    assert '"default"' in answer.code and "LFX_WAIT_ADAPTIVE" in answer.code


def test_service_changes_the_queue_only_for_a_measurable_saving(tmp_path):
    answer = service(
        tmp_path, ring_park={"pool_cpu_cores": 0.499}, default_park={"pool_cpu_cores": 0.5}
    )
    assert answer.headline == "Use queue default, wait park"
    assert "Not measurably dearer: queue ring, wait park." in answer.detail


def test_service_pays_more_when_the_default_misses_the_limit(tmp_path):
    answer = service(tmp_path, rest={"p99_ns": 5e6}, ring_adaptive={"pool_cpu_cores": 3})
    assert answer.headline == "Use queue ring, wait adaptive"
    assert "The default does not: p99 over the limit" in answer.detail


@pytest.mark.parametrize(
    "reason, missed, headline",
    [
        ("fewer than 10 samples lie beyond this percentile", 0, "No answer: too few samples"),
        ("fewer than 10 samples lie beyond this percentile", 9, "None meets it"),
        ("this percentile falls among the missed tasks", 9, "None meets it"),
    ],
)
def test_service_tells_too_few_samples_from_a_missed_limit(tmp_path, reason, missed, headline):
    result = Synthetic(p99_limit_ns=2e6)
    result.experiment("openloop", ["linked"], lambda *_: {"p99_ns": None, "missed": missed}, rate=9)
    for trial in result.run().trials:
        trial["null_reasons"] = {"p99_ns": reason}
    [answer] = build(tmp_path, result).answers
    assert answer.headline.startswith(headline) and not answer.code
    assert ("missed tasks in 10/10" in answer.detail) == bool(missed)


def test_service_has_no_answer_where_every_trial_failed(tmp_path):
    answer = service(tmp_path, rest={"status": "crashed"})
    assert answer.headline == "No answer: no trial succeeded"


def test_service_says_when_none_meets_it(tmp_path):
    answer = service(tmp_path, rest={"p99_ns": 5e6}, ring_park={"p99_ns": 2e6})
    assert (answer.headline, answer.code) == ("None meets it", "")
    assert "queue ring, wait park" in answer.detail

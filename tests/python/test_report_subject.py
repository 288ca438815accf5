"""Whom a report is about, and the sentences in which it says what it found."""

import re
import tarfile

import pytest
from synthetic import Synthetic, read_csv, speeds

from lfxlab.errors import UsageError
from lfxlab.report import analysis, comparisons, document, findings, methods, phrases, study
from lfxlab.stats import Estimate


def race(baseline="linked", **millions):
    return Synthetic().experiment("throughput", [*millions], speeds(**millions), baseline=baseline)


def loaded(tmp_path, result):
    return study.load([result.write(tmp_path)])


def told(tmp_path, result, subject=None):
    """The text of each finding, without its intervals."""
    experiments = analysis.analyse(loaded(tmp_path, result).about(subject))
    return [re.sub(r" \(95%.*?\)", "", each.text) for each in findings.of(experiments)]


def test_the_subject_is_a_plugin_and_never_a_shipped_executor(tmp_path):
    assert loaded(tmp_path, race(linked=1, tbb=2).run(1)).subject is None
    assert loaded(tmp_path, race(linked=1, mine=2, other=3).run(1)).subject == "mine"
    assert loaded(tmp_path, race("old", old=1, new=2).run(1)).subject == "new"


def test_an_added_plugin_goes_before_those_of_the_file(tmp_path):
    result = race(linked=1, theirs=2, mine=3).run(1)
    result.manifest["batches"][0]["added"] = [{"executor": "./mine.c", "flags": []}]
    result.manifest["catalog"]["queues"][-1]["file"] = "./mine.c"
    found = loaded(tmp_path, result)
    assert found.subject == "mine"
    assert "about theirs, use lfx report --subject" in findings.opening(found, [])[0]


def test_a_named_subject_must_be_in_the_result(tmp_path):
    found = loaded(tmp_path, race(linked=1, mine=2).run(1))
    assert "under study is linked" in methods.paragraph(found.about("Linked"))
    with pytest.raises(UsageError, match="--subject: .* did you mean 'mine'"):
        found.about("mein")


@pytest.mark.long
def test_the_command_and_its_bundle_keep_the_subject(fake):
    race(linked=10, default=30, alice_queue=15, mine=20).run().write(fake.out)
    words = ["report", "out", "--subject", "mine", "--bundle", "b.tgz", "--anonymous"]
    assert "mine loses to default" in fake.run(*words).stdout
    with tarfile.open(fake.folder / "b.tgz") as tar:
        assert b"--subject=mine" in tar.extractfile("lfx-artifact/README.txt").read()
        assert b"mine loses" in tar.extractfile("lfx-artifact/report/findings.md").read()
    rows = read_csv(fake.out / "tables/subject_comparisons.csv")
    assert {row["subject"] for row in rows} == {"mine"}


def test_a_plugin_executor_is_not_its_own_best_peer(tmp_path):
    result = race(linked=10, default=30, mine=20, tbb=5).run()
    catalog = result.manifest["catalog"]
    catalog["peers"].append({**catalog["queues"].pop(), "progress": "blocking"})
    table = comparisons.table("mine", analysis.analyse(loaded(tmp_path, result)))
    assert [(r.record["rival"], r.record["rival_is"], r.tone) for r in table.rows] == [
        ("default", "the best of the rest", "worse"),
        ("tbb", "the best peer", "better"),
        ("linked", "the baseline", "better"),
    ]


@pytest.mark.parametrize(
    "millions, sentences",
    [
        (
            {"default": 20, "mine": 60, "tbb": 40},
            "mine beats every other executor: its throughput is 50% higher than that of the "
            "runner-up, tbb. It beats the baseline (linked): its throughput is 6.0× as high.",
        ),
        (
            {"default": 20, "ring": 20, "mine": 10},
            "mine loses to (default|ring): its throughput is 50% lower. It is equivalent to the "
            "baseline (linked): their throughput is the same to within 5%.",
        ),
        ({"ring": 2}, "linked beats ring: its throughput is 5.0× as high."),
    ],
)
def test_wins_and_losses_come_with_their_size(tmp_path, millions, sentences):
    [text] = told(tmp_path, race(linked=10, **millions).run(noise=0.001))
    pattern = sentences.replace("(linked)", r"\(linked\)")
    assert re.fullmatch(f"In the throughput experiment, {pattern}", text)


def test_a_baseline_is_told_of_its_loss_from_its_own_side(tmp_path):
    report = document.build(loaded(tmp_path, race("default", default=10, steal=20).run()))
    assert "default loses to steal: its throughput is 50% lower" in report.findings[0].text
    assert report.overall["findings"].rows[0].fields[5].endswith("], better than default")


def test_a_lower_time_wins_and_the_settings_are_named(tmp_path):
    def truth(executor, params):
        return 1000 if executor == "linked" else 500 if params["workers"] < 4 else 3000

    result = Synthetic().experiment("roundtrip", ["linked", "mine"], truth, workers=[1, 2, 4])
    assert told(tmp_path, result.run(noise=0.001)) == [
        "In the roundtrip experiment, mine loses to linked with 4 workers: its p50 latency is "
        "3.0× as high. It beats linked with 1 and 2 workers: its p50 latency is 50% lower."
    ]


def test_a_large_difference_in_too_few_trials_is_no_win(tmp_path):
    [text] = told(tmp_path, race(linked=10, mine=90).run(3))
    assert "mine is not shown to be better or worse" in text and "under 6 trials" in text


def test_failures_and_losses_come_first_and_then_the_larger_win(tmp_path):
    result = Synthetic()
    truths = {"small": 12e6, "large": 50e6, "lost": 9e6, "crashed": {"status": "crashed"}}
    result.experiment("throughput", ["linked", "ring"], speeds(linked=1, ring=90), "absent")
    for name, own in truths.items():
        both = {"linked": 10e6, "mine": own}
        result.experiment("throughput", [*both], lambda each, _, both=both: both[each], name)
    joined = loaded(tmp_path, result.run())
    found = findings.of(analysis.analyse(joined))
    order = ["crashed", "lost", "large", "small", "absent"]
    assert [each.experiment.name for each in found] == order
    assert "mine cannot be ranked (crashed in 10/10 trials)" in found[0].text
    assert findings.opening(joined, found) == [
        "Of its 4 settings in 4 experiments, mine beats every ranked rival in 2, loses to a rival "
        "in 1 and is not ranked in 1."
    ]


@pytest.mark.parametrize(
    "ratios, words",
    [
        ([0.00002], "99.998% lower"),
        ([0], "100% lower"),
        ([1.004], "0.4% higher"),
        ([1], "the same"),
        ([0.8, 2.5], "20% lower to 150% higher"),
        ([1.5, 120], "1.5× to 120× as high"),
    ],
)
def test_rounding_never_changes_what_a_size_means(ratios, words):
    assert phrases.size([Estimate(each, each, each, True) for each in ratios]) == words

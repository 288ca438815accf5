"""A simulated figure is never taken for a measured one, nor judged more finely than the model."""

import argparse
import getpass
import re
import shutil
import subprocess
import tarfile
from xml.etree import ElementTree

import pytest
from synthetic import ERRORS, Synthetic, read_csv, showcase, speeds

from lfxlab import compare
from lfxlab.errors import UsageError
from lfxlab.report import bundle, document, methods, study, tables
from lfxlab.report.command import write_report
from lfxlab.stats.model_error import Prediction, agreement
from lfxlab.stats.verdict import PARTLY_WITHIN_ERROR, WITHIN_ERROR

# The sweep's inputs, and the list of a report's files. None has a result in it.
WITHOUT_RESULTS = re.compile(r"sweep\.toml|machine\.toml|figures\.toml|\.report-files")


def result(rounds=6, noise=0.01, seed=1, axes=(), **millions):
    made = Synthetic(seed=seed)
    millions = {"linked": 10, **millions}
    made.experiment("throughput", list(millions), speeds(**millions), **dict(axes))
    return made.run(rounds, noise)


def built(tmp_path, *results):
    paths = [each.write(tmp_path / str(number)) for number, each in enumerate(results)]
    return document.build(study.load(paths))


def pieces(path):
    """What a reader sees of each part of the file that may be taken away by itself."""
    if path.suffix == ".pdf":
        if not shutil.which("pdftotext"):
            return []
        return [subprocess.check_output(["pdftotext", path, "-"], text=True, timeout=60)]
    text = path.read_text()
    if path.suffix == ".svg":
        shown = ElementTree.parse(path).iterfind(".//{*}text")
        return [" ".join(each.text or "" for each in shown)]
    if path.suffix == ".csv":
        return [row["simulated"] for row in read_csv(path)]
    if path.suffix == ".jsonl":
        return text.splitlines()
    if path.suffix == ".tex":
        return re.sub(r"(?m)^%.*", "", text).split(r"\begin{tabular}")[-text.count("toprule") :]
    if path.suffix == ".html":
        return [text, *re.findall(r"(?s)</table>.*?</p>|<figcaption>.*?</figcaption>", text)]
    return [text]


def unlabelled(folder, *needed):
    files = [p for p in folder.rglob("*") if p.is_file() and not WITHOUT_RESULTS.fullmatch(p.name)]
    assert len(files) > 15
    return sorted(
        str(path.relative_to(folder))
        for path in files
        if not all(word in piece.lower() for piece in pieces(path) for word in needed)
    )


def check_every_file(path, figures, anonymous):
    bundle.write(study.load([path]), path / "all.tar.gz", anonymous, figures)
    with tarfile.open(path / "all.tar.gz") as archive:
        archive.extractall(path / "all")
    root = path / "all" / bundle.ROOT
    assert unlabelled(root, "simulated", "big", "1.3", "2.1") == []
    return root


def test_every_file_of_a_report_and_its_bundle_is_labelled(tmp_path):
    made = result(default=30).simulated()
    made.manifest["name"] = f"by {getpass.getuser()}"
    root = check_every_file(made.write(tmp_path), None, anonymous=True)
    readme = (root / "README.txt").read_text()
    assert "by user" in readme and "--simulate data/machine.toml --effort 1.0" in readme
    assert (root / "data/machine.toml").is_file()
    assert "95%" not in "".join(p.read_text() for p in root.glob("report/*/*.[cm][sd]*"))


@pytest.mark.long
def test_every_kind_of_table_and_figure_is_labelled_whatever_the_options(tmp_path):
    made = showcase().simulated(r"big $\x{<b>&_%")
    made.manifest["p99_limit_ns"] = 50_000
    figures = tmp_path / "figures.toml"
    figures.write_text(
        '[[figure]]\nexperiment = "scaling"\nx = "threads"\ntitle = ""\nxlabel = " "\n'
        'executors = ["default"]\nwidth = 1\nheight = 1\n'
    )
    root = check_every_file(made.write(tmp_path / "out"), figures, anonymous=False)
    assert "<b>&" not in (root / "report/report.html").read_text()
    assert not (root / "report/config.c").exists()


def test_the_terminal_labels_each_table(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(document, "write", lambda report, out: None)
    write_report(result(default=30).simulated().write(tmp_path))
    paragraphs = capsys.readouterr().out.split("\n\n")[:-1]
    label = "Simulated, not measured, on big. Model error for pools: median 1.3×, 90% within 2.1×."
    assert len(paragraphs) > 3 and all(label in each for each in paragraphs)


def test_the_methods_describe_the_simulation_and_not_the_host(tmp_path):
    made = result(default=30)
    made.manifest["machine"].update(virtual="KVM", governor="powersave")
    report = built(tmp_path, made.simulated())
    text = methods.paragraph(report.study)
    for said in ("Big Iron", "A. Lovelace", "6 of the seeds", "2 ms", "pools on a small machine"):
        assert said in text
    text += " ".join(reason.text for reason in report.fitness[0].reasons)
    assert not re.search("We measured|Imaginary|kernel|KVM|powersave|noise|disturb|95%", text)


@pytest.mark.parametrize(
    "millions, rounds, noise, expected",
    [
        (10, 20, 0.001, WITHIN_ERROR),
        (20, 20, 0.001, WITHIN_ERROR),
        (5, 20, 0.001, WITHIN_ERROR),
        (23, 20, 0.1, PARTLY_WITHIN_ERROR),
        (22, 1, 0.001, "better"),
        (4.5, 6, 0.001, "worse"),
    ],
)
def test_only_a_difference_beyond_the_error_gets_a_verdict(
    tmp_path, millions, rounds, noise, expected
):
    report = built(tmp_path, result(rounds, noise, default=millions).simulated())
    verdicts = {row.fields[0]: row.record["verdict"] for row in report.results[0].rows}
    assert verdicts == {"default": expected, "linked": "baseline"}
    (finding,) = report.overall["findings"].rows
    assert finding.record["winner"] == {"better": "default", "worse": "linked"}.get(expected, "")
    told = {"better": "default beats linked:", "worse": "default loses to linked:"}
    assert told.get(expected, "default and linked are in front") in report.findings[0].text


@pytest.mark.parametrize(
    "workload, subject, verdict",
    [("queue", "queue", "better"), ("pingpong", "queue", "better"), ("mine", "pool", WITHIN_ERROR)],
)
def test_the_workload_chooses_the_error(tmp_path, workload, subject, verdict):
    made = result(default=19).simulated()
    made.manifest["catalog"]["workloads"][0]["name"] = workload
    for cell in made.manifest["cells"].values():
        cell["workload"] = workload
    row = built(tmp_path, made).results[0].rows[0].record
    assert (row["verdict"], row["model_error_p90"]) == (verdict, ERRORS[subject]["p90"])
    assert ("Not validated" in row["simulated"]) == (workload != "queue")


def test_close_leaders_are_named_together_and_none_is_best(tmp_path):
    report = built(tmp_path, result(default=30, ring=45, mutex=4, tbb=5).simulated())
    assert report.overall["findings"].rows[0].fields[1:] == [
        "no verdict between default and ring: within the model's error",
        "linked, mutex, tbb",
    ]
    assert not report.overall["best-peer"].rows


def test_a_limit_within_the_error_is_neither_met_nor_missed(tmp_path):
    p99 = {"default": 40, "ring": 90, "ck": 150, "linked": 250}
    made = Synthetic(p99_limit_ns=100)
    made.experiment("openloop", list(p99), lambda name, _: p99[name], rate=1000).run(6)
    (answer,) = built(tmp_path, made.simulated()).answers
    rows = zip(answer.candidates, tables.candidates(answer).rows)
    found = {each.cell.executor: row.fields[-1].split(":")[0] for each, row in rows}
    assert found == {"default": "yes", "ring": "unknown", "ck": "unknown", "linked": "no"}
    assert answer.headline.startswith("No recommendation") and not answer.code


def test_the_causes_are_named(tmp_path):
    row = built(tmp_path, result(default=30).simulated()).overall["why_simulated"].rows[0]
    assert row.fields[1:5] == ["4.00", "1.50", "0.25", "200 ns"]
    assert row.fields[5:] == [
        "ring.c:41 (75%)",
        "variable ends (100%)",
        "variable ends: a.c:1 uses byte 64 and a.c:2 byte 72",
    ]


def test_the_two_kinds_are_never_pooled(tmp_path):
    with pytest.raises(UsageError, match="1, which is simulated, with .*0, which is measured"):
        built(tmp_path, result(), result().simulated())
    real, simulated = result(), result().simulated()
    real.trials.append(simulated.trials[0])
    simulated.trials.append(real.trials[0])
    for mixed in (real, simulated):
        with pytest.raises(UsageError, match="never pooled"):
            built(tmp_path, mixed)


def test_machines_stay_apart_and_a_seed_counts_once(tmp_path):
    again = result(noise=0.02).simulated()
    for trial in again.trials:
        trial["time"] = "later"
    joined = built(tmp_path, result().simulated(), again, result().simulated("other")).study
    assert [len(cell.ok) for cell in joined.cells] == [6, 6]
    assert re.search(r"big \(system .\)", joined.label) and "other (system" in joined.label


@pytest.fixture
def compared(tmp_path, capsys):
    """The exit status, what was printed, and the rows."""

    def run(before, after):
        parser = argparse.ArgumentParser()
        compare.add_arguments(parser)
        rows = tmp_path / "rows.csv"
        words = [before.write(tmp_path / "a"), "--csv", rows, after.write(tmp_path / "b")]
        status = compare.run(parser.parse_args(map(str, words)))
        assert all("simulated" in row["simulated"].lower() for row in read_csv(rows))
        assert all("2.1×" in row["simulated"] for row in read_csv(rows))
        return status, capsys.readouterr().out, {row["executor"]: row for row in read_csv(rows)}

    return run


@pytest.mark.parametrize(
    "millions, machine, expected",
    [
        (30, "big", (0, WITHIN_ERROR)),
        (16, "big", (0, WITHIN_ERROR)),
        (12, "big", (3, "regression")),
        (12, "other", (0, "worse, on another simulated machine")),
        (70, "other", (0, "better")),
    ],
)
def test_two_simulations_follow_the_same_rule(compared, millions, machine, expected):
    after = result(default=millions).simulated(machine)
    status, out, rows = compared(result(default=30).simulated(), after)
    assert (status, rows["default"]["verdict"]) == expected
    assert not re.search("interleaved|noise|95%|margin", out)


@pytest.mark.parametrize("real_first", [True, False])
def test_a_simulation_beside_a_real_run_tests_the_model(compared, real_first):
    real = result(noise=0, default=30, ring=100, ck=12)
    simulated = result(noise=0, default=60, ring=20, ck=10).simulated()
    status, out, rows = compared(*((real, simulated) if real_first else (simulated, real)))
    assert status == 0 and not re.search("regression|worse|better|warning", out)
    factors = {name: float(row["factor"]) for name, row in rows.items()}
    assert factors == pytest.approx({"linked": 1, "default": 2, "ring": 5, "ck": 1.2})
    assert float(rows["ring"]["measured_median"]) == 100e6
    assert "5.00× too low" in out and "2.00× too high" in out
    assert re.search(r"this run +4 +1.60× +5.00× +50% +75% +80% \(4 of 5\)", out)
    assert re.search(r"published +40 +1.30× +2.10×", out)
    assert "ring measured 3.33× as high as default" in out


def test_another_layout_is_warned_of_and_a_failure_is_not_counted(compared):
    simulated = result(default=30).simulated(cpus=8)
    simulated.trials[-1].update(status="failed")
    status, out, rows = compared(result(default=30), simulated)
    assert "has 8 CPUs and 4 cores, but the real run had 32 CPUs and 16 cores" in out
    assert (status, rows["default"]["factor"]) == (0, "") and "Not counted: 1 cell" in out


def test_each_state_of_the_real_machine_has_its_own_error(compared):
    truth = speeds(default=30, linked=10)
    real = Synthetic().experiment("throughput", ["default", "linked"], truth)
    real.run_sliced(lambda round_, cycle: 1 if cycle < 28 else 3)
    _, out, rows = compared(real, result(default=30).simulated())
    found = [float(rows["default"][f"factor_in_{state}"]) for state in "AB"]
    assert found == pytest.approx([1, 3], rel=0.1)
    assert re.search(r"its state A +2 +1\.0.*\n.*state B +2 +[23]\.", out)


def test_the_statistics_of_the_error():
    points = [Prediction("each its own" + str(n), "q", 1, 1 + n) for n in range(10)]
    found = agreement(points)
    assert (found.median, found.p90, found.within_far, found.in_order) == (5.5, 9, 0.2, None)
    tie = agreement([Prediction(1, "a", 2, 1), Prediction(1, "b", 1, 1), Prediction(1, "c", 0, 0)])
    assert (tie.pairs, len(tie.misordered)) == (3, 1)

"""A trace and the presets in a sweep, and each kind of task in its report."""

import csv
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/trace.csv"
BRIEF = ["--set", "executor=default", "--set", "wait=park", "--set", "repetitions=2"]


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_bad_trace_is_refused_before_anything_is_written(lfx):
    (lfx.folder / "bad.csv").write_text("arrival_us,cpu_us\n0,1\n5,-1\n")
    done = lfx.run("sweep", "service", "--set", "file=bad.csv", "--out", "out", status=2)
    assert "bad.csv, line 3: cpu_us" in done.stderr
    assert not lfx.out.exists()


@pytest.mark.long
def test_a_trace_takes_the_place_of_the_made_up_load(lfx):
    asked = ["sweep", "service", "--set", f"file={EXAMPLE}", *BRIEF, "--dry-run"]
    assert "warning: service: the window" not in lfx.run(*asked).stderr
    short = lfx.run(*asked, "--set", "seconds=0.5").stderr
    assert short.count("warning: service: the window plays only the first 0.5 s") == 1
    assert "p99_limit_ns" not in short
    assert "takes rate" in lfx.run(*asked, "--set", "rate=5", status=2).stderr


@pytest.mark.long
def test_the_service_sweep_answers_for_a_trace_and_names_stay_text(lfx):
    names = ["<script>alert(1)</script>", "=1+1 & 50%"]
    lines = (f"{20 * n},1,{names[n % 2]}\n" for n in range(5000))
    (lfx.folder / "mine.csv").write_text("arrival_us,cpu_us,kind\n" + "".join(lines))
    brief = [*BRIEF, "--set", "seconds=0.05", "--set", "capacity=unbounded"]
    lfx.run("sweep", "service", "--set", "file=mine.csv", *brief, "--out", "out")

    page = (lfx.out / "report.html").read_text()
    assert "Least CPU for a p99 within 10 ms on mine.csv at speed 1 (" in page
    assert "The window held only 50% of the trace" in page
    assert "<script>" not in page and "&lt;script&gt;alert(1)" in page
    assert r"=1+1 \& 50\%" in (lfx.out / "tables/kinds.tex").read_text()
    summary, trials = rows(lfx.out / "tables/kinds.csv"), rows(lfx.out / "trials-by-kind.csv")
    assert [row["kind"] for row in summary] == [names[0], f"'{names[1]}"]
    for row in summary:
        own = [t for t in trials if (t["cell"], t["kind"]) == (row["cell"], row["kind"])]
        assert [each["offered"] for each in own] == ["1250", "1250"]
        median = sum(float(each["slowdown_p50"]) for each in own) / 2
        assert float(row["slowdown_p50"]) == pytest.approx(median)


@pytest.mark.long
def test_presets_are_an_axis(lfx):
    lfx.write('workload = "openloop"\nseconds = 0.01\nwarmup = 0\nrepetitions = 1\n')
    lfx.run("sweep", "study.toml", "--set", "tasks=high-bimodal,Extreme_Bimodal", "--out", "out")
    found = {(row["tasks"], row["kind"]) for row in rows(lfx.out / "tables/kinds.csv")}
    assert found == {(f"{p}-bimodal", k) for p in ("high", "extreme") for k in ("short", "long")}
    refusal = lfx.run("sweep", "study.toml", "--set", "tasks=bimodal", "--dry-run", status=2)
    assert "high-bimodal or extreme-bimodal" in refusal.stderr

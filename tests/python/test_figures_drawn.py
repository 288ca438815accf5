"""Figures as they are drawn, kept with a sweep's result, and printed in a paper."""

import json
import re
import shutil
import tarfile
from itertools import combinations
from xml.etree import ElementTree

import pytest
from conftest import ROOT
from test_figures import TWELVE, figure, result, troubled
from test_report_files import tool

from lfxlab.report.figures import draw, stylesheet
from lfxlab.report.figures.spec import OUTSIDE

SWEEP = """executor = ["linked", { name = "alice-ring", queue = "ring" }]
workload = "throughput"
workers = [1, 2]
repetitions = 1
seconds = 0.01
warmup = 0.01

[figures]
style = "styles/paper.mplstyle"
labels = { alice-ring = "Ours" }

[[figure]]
name = "mine"
x = "workers"
ylabel = "M ops/s"
"""


def texts(svg):
    nodes = ElementTree.fromstring(svg).iterfind(".//{*}text")
    return ["".join(part.strip() for part in node.itertext()) for node in nodes]


def drawn(folder, made, keys):
    return texts(draw.images(figure(folder, made, keys))["svg"])


def write_sweep(command, text=SWEEP):
    (command.folder / "paper/styles").mkdir(parents=True, exist_ok=True)
    (command.folder / "paper/styles/paper.mplstyle").write_text(
        'axes.facecolor: "#abcdef"  # by Al'
    )
    (command.folder / "paper/study.toml").write_text(text)


@pytest.mark.long
@pytest.mark.parametrize(
    "right, wrong, words",
    [
        ('x = "workers"', 'normalize = "lnked"', "figure 'mine': normalize: unknown series"),
        ('x = "workers"', 'y = "p99_ns"', "unknown metric 'p99_ns'"),
    ],
)
def test_a_sweep_refuses_a_bad_figure_before_it_runs(lfx, right, wrong, words):
    write_sweep(lfx, SWEEP.replace(right, wrong))
    assert words in lfx.run("sweep", "paper/study.toml", "--out", "out", status=2).stderr
    assert not lfx.out.exists()


@pytest.mark.long
def test_a_sweeps_figures_and_style_stay_with_its_result_and_its_bundle(lfx):
    write_sweep(lfx, SWEEP.replace("Ours", "Draft"))
    lfx.run("sweep", "paper/study.toml", "--out", "out", "--no-report")
    write_sweep(lfx)
    lfx.run("sweep", "paper/study.toml", "--out", "out", "--no-report")
    assert len(lfx.result().manifest["batches"]) == 1
    shutil.rmtree(lfx.folder / "paper")
    lfx.run("sweep", "out", "--out", "again", "--no-report")
    assert lfx.result("again").manifest["figures"] == lfx.result().manifest["figures"]
    manifest = lfx.result().manifest
    manifest["machine"]["user"] = "alice"
    (lfx.out / "manifest.json").write_text(json.dumps(manifest))

    (lfx.folder / "more").mkdir()
    (lfx.folder / "own.mplstyle").write_text("grid.color: 123456")
    (lfx.folder / "more/f.toml").write_text('[[figure]]\nstyle = "../own.mplstyle"')
    bundle = ["--bundle", "b.tar.gz", "--anonymous"]
    lfx.run("report", "out", "--figures", "more/f.toml", *bundle)
    with tarfile.open(lfx.folder / "b.tar.gz") as tar:
        tar.extractall(lfx.folder)
    root = lfx.folder / "lfx-artifact"
    mine = (lfx.out / "figures/mine.svg").read_bytes()
    assert b"#abcdef" in mine and {"Ours", "M ops/s"} <= {*texts(mine)}
    assert mine == (root / "report/figures/mine.svg").read_bytes()
    assert b"#123456" in (root / "report/figures/figure-1.svg").read_bytes()
    for path in (root / "data").iterdir():
        assert not re.search("alice|by Al", path.read_text())
    lfx.run("sweep", root / "data/sweep.toml", "--dry-run")


@pytest.mark.long
def test_only_the_users_words_are_math_and_only_when_asked(tmp_path):
    made, keys = result(["linked", "$a_1$"]).run(1), "title = '$x^2$'"
    assert {"$x^2$", "$a_1$"} <= {*drawn(tmp_path, made, keys)}
    assert {"x2", "$a_1$"} <= {*drawn(tmp_path, made, f"{keys}\nmath = true")}


@pytest.mark.long
def test_annotations_switch_off_but_for_the_label_of_a_simulation(tmp_path):
    (tmp_path / "s.mplstyle").write_text("text.color: white\nsavefig.bbox: tight\npdf.fonttype: 3")
    made, keys = troubled().simulated(), 'where = { workers = 1 }\nstyle = "s.mplstyle"'
    images = draw.images(figure(tmp_path, made, f"{keys}\nannotations = false"))
    gone = set(drawn(tmp_path, made, keys)) - set(texts(images["svg"]))
    assert {"Not drawn: tbb (unsupported).", "workers 1"} < gone
    assert any(re.fullmatch(r"\d\.\d\d", text) for text in gone)
    (stamp,) = re.findall(rb"<text([^>]*)>Simulated, not measured", images["svg"])
    assert b"fill" not in stamp and b"<pattern" not in images["svg"]
    assert b"/Type3" not in images["pdf"] and b"/MediaBox [ 0 0 239.76 " in images["pdf"]


@pytest.mark.long
def test_limits_are_in_the_metrics_own_unit_and_a_label_has_one_unit(tmp_path):
    made = result(["linked"], lambda _, p: 5e3 * 1000 ** (p["producers"] - 1), producers=[1, 2])
    made.run(1, noise=0)
    assert {"0.00500", "5.00"} <= {*drawn(tmp_path, made, 'xlabel = "millions"')}
    assert {"5.00", "5000 →"} <= {*drawn(tmp_path, made, 'unit = "k"\nxlim = [0, 2e6]')}


@pytest.mark.long
@pytest.mark.parametrize("legend", OUTSIDE[:3])
def test_twelve_series_in_a_grid_stay_on_the_page_and_clear_of_the_legend(tmp_path, legend):
    made = result(TWELVE, workers=[1, 2], producers=[1, 2]).run(1).simulated()
    keys = f'x = "workers"\ncolumns = 2\nlegend = "{legend}"\ntitle = "A"\nylim = [0, 2e7]'
    with stylesheet.applied({}):
        sheet = draw.figure(figure(tmp_path, made, keys))
        boxes = [each.get_tightbbox() for each in (*sheet.axes, *sheet.legends, *sheet.texts)]
    assert len(boxes) == 6 and len(sheet.legends[0].get_texts()) == 12
    assert not any(a.padded(-1).overlaps(b) for a, b in combinations(boxes, 2))
    page = sheet.bbox.padded(1)
    assert all(page.contains(*box.p0) and page.contains(*box.p1) for box in boxes)


@pytest.mark.long
def test_a_grid_with_no_room_for_its_plots_takes_fewer_columns_and_wraps_its_labels(tmp_path):
    made = result(["linked", "a name that is rather long"], workers=[1, 2, 3]).run(1, noise=9)
    with stylesheet.applied({"font.size": "14"}):
        sheet = draw.figure(figure(tmp_path, made, "columns = 3"))
    assert sheet.axes[0].get_gridspec().ncols < 3
    with stylesheet.applied({}):
        sheet = draw.figure(figure(tmp_path, made, 'columns = 3\nexecutors = ["linked"]'))
        first, second, _ = (plot.xaxis.label.get_window_extent() for plot in sheet.axes)
    assert first.x1 < second.x0


@pytest.mark.external
def test_a_real_sweep_fits_a_two_column_paper(lfx):
    shutil.copytree(ROOT / "examples/paper", lfx.folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "examples/my_queue.c", lfx.folder)
    brief = ["--set", "seconds=0.02", "--set", "warmup=0.01", "--set", "repetitions=2"]
    lfx.run("sweep", "sweep.toml", "--add", "./my_queue.c", "--out", "out", *brief)
    for _ in range(2):
        log = tool(
            "pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper", cwd=lfx.folder
        )
    assert not re.search("Overfull|too large|undefined", log)
    fonts = tool("pdffonts", lfx.folder / "paper.pdf").splitlines()[2:]
    assert fonts and all("Type 3" not in font and font.split()[-5] == "yes" for font in fonts)
    text = tool("pdftotext", lfx.folder / "paper.pdf", "-")
    assert "relative to linked" in text and "my_queue" in text.replace("my queue", "my_queue")

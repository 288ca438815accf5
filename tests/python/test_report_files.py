"""The files that `lfx report` writes, and what other programs make of them."""

import gzip
import hashlib
import html.parser
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import tarfile
from collections import Counter
from xml.etree import ElementTree

import pytest
from conftest import ROOT, VERSION_1
from synthetic import Synthetic, read_csv, showcase, speeds

from lfxlab import store
from lfxlab.errors import UsageError
from lfxlab.report import document, study
from lfxlab.report.anonymous import Scrubber
from lfxlab.report.command import write_report
from lfxlab.report.figures.panels import boundaries

AWKWARD = '=<b>é$x_1$ 5% \\input{a}|"[#&~^'


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    path = showcase(AWKWARD).write(tmp_path_factory.mktemp("showcase"))
    write_report(path)
    return path


def small(**settings):
    truth = speeds(default=30, linked=10)
    result = Synthetic(**settings)
    return result.experiment("throughput", ["default", "linked"], truth, workers=[1, 2])


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.links, self.tags = "", [], Counter()
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_offline_in_order_and_its_links_lead_somewhere(shown):
    page = Page(shown / "report.html")
    files = [link for link in page.links if not link.startswith(("#", "data:"))]
    assert files and all((shown / link).is_file() for link in files)
    headings = re.findall(r"<h2[^>]*>([^<]*)", (shown / "report.html").read_text())
    assert headings[:9] == [
        "Fit to publish with caveats",
        "Findings",
        "Terms",
        "Guarantees",
        "Scaling",
        "Latency against load",
        "Percentile tails",
        "Queue and wait strategy",
        "Failures",
    ]


def test_names_stay_text(shown):
    page = Page(shown / "report.html")
    assert f"hung beside {AWKWARD}" in page.text and not page.tags["b"]
    assert "'" + AWKWARD in {row["executor"] for row in read_csv(shown / "trials.csv")}
    assert "\\input" not in (shown / "tables/scaling.tex").read_text()
    lines = [n for n in (shown / "tables/scaling.md").read_text().splitlines() if n[:1] == "|"]
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in lines}) == 1
    drawn = " ".join(ElementTree.parse(shown / "figures/overview.svg").getroot().itertext())
    assert "=<b>é$x_1$" in drawn


def test_summary_and_figures_hold_the_medians_of_the_trials(shown):
    values = {}
    for row in read_csv(shown / "trials.csv"):
        if row["experiment"] == "scaling" and row["status"] == "ok" and row["control"] == "false":
            values.setdefault((row["executor"], row["threads"]), []).append(
                float(row["tasks_per_s"])
            )
    expected = {key: statistics.median(found) for key, found in values.items()}
    summary = [r for r in read_csv(shown / "summary.csv") if r["experiment"] == "scaling"]
    summary = [row for row in summary if row["median"] and row["control"] == "false"]
    for rows in (summary, read_csv(shown / "figures/scaling-by-threads.csv")):
        assert {(r["executor"], r["threads"]): float(r["median"]) for r in rows} == expected


def test_csv_parameters_are_those_that_ran_and_share_no_column(tmp_path):
    out = shutil.copytree(VERSION_1, tmp_path / "out")
    manifest = json.loads((out / "manifest.json").read_text())
    for cell in manifest["cells"].values():
        cell["params"].update(capacity="unbounded", batch=64, ratio="1:3")
    (out / "manifest.json").write_text(json.dumps(manifest))
    trials = [json.loads(line) for line in (out / "trials.jsonl").read_text().splitlines()]
    for trial in trials:
        trial["params"].update(capacity=1023, batch=64)
    (out / "trials.jsonl").write_text("".join(json.dumps(trial) + "\n" for trial in trials))

    write_report(out)
    rows = read_csv(out / "trials.csv")
    assert {row["sweep_batch"] for row in rows} == {str(trial["batch"]) for trial in trials}
    rows += [row for row in read_csv(out / "summary.csv") if row["median"]]
    found = {(row["capacity"], row["batch"], row["thread_ratio"]) for row in rows}
    assert found == {("1023", "64", "1:3")}


def test_tails_come_from_each_trials_histogram(shown):
    tail = read_csv(shown / "figures/roundtrip-tails.csv")
    point = next(
        r for r in tail if (r["executor"], r["conditions"]) == ("default", "wait adaptive")
    )
    cells = read_csv(shown / "tables/roundtrip.csv")
    cell = next(r for r in cells if (r["executor"], r["wait"]) == ("default", "adaptive"))
    assert point["percentile"] == "50.0"
    assert float(point["median"]) == pytest.approx(1.08 * float(cell["p50_ns"]), abs=1)
    assert max(float(row["percentile"]) for row in tail) == 99.99


def test_a_tail_ranks_missed_tasks_above_the_finished_ones(tmp_path):
    result = Synthetic().experiment("openloop", ["linked"], lambda *_: {"p99_ns": 9, "missed": 40})
    for trial in result.run().trials:
        trial["histogram"]["buckets"] = [[10, 12, 490], [20, 22, 470]]
    charts = document.build(study.load([result.write(tmp_path)])).figures.charts
    [tail] = [chart for chart in charts if chart.spec.kind == "tail"]
    assert {p.x: p.estimate.value for p in tail.points} == {50: 21, 75: 21, 90: 21, 95: 21}


def test_every_figure_has_three_forms_and_at_most_eight_series_a_panel(shown):
    figures = list((shown / "figures").glob("*.csv"))
    assert len(figures) >= 6
    for path in figures:
        series = {(row["panel"], row["executor"]) for row in read_csv(path)}
        assert max(Counter(panel for panel, _ in series).values()) <= 8
        assert b"/Type3" not in path.with_suffix(".pdf").read_bytes()
        assert ElementTree.parse(path.with_suffix(".svg")).getroot().tag.endswith("svg")


def test_boundaries_follow_the_topology_and_the_other_threads(tmp_path):
    def marks(**axes):
        result = Synthetic().experiment("throughput", ["linked"], speeds(linked=1), **axes)
        return boundaries("workers", study.load([result.write(tmp_path)]).cells)

    assert marks(workers=[1, 64], pin="cores") == {7: "2nd socket", 15: "SMT", 31: "oversubscribed"}
    assert marks(workers=[1, 20], producers=2, pin="compact") == {14: "2nd socket"}


def test_the_raw_files_alone_give_the_same_bytes_again(fake):
    small().run().write(fake.out)
    raw = (fake.out / "trials.jsonl").read_bytes()
    fake.run("report", "out", "--out", "first")
    (fake.out / "trials.jsonl.gz").write_bytes(gzip.compress(raw))
    (fake.out / "trials.jsonl").unlink()
    fake.run("report", "out", "--out", "second")
    assert contents(fake.folder / "first") == contents(fake.folder / "second")
    for name in ("citation.bib", "CITATION.cff"):
        assert hashlib.sha256(raw).hexdigest() in (fake.folder / "first" / name).read_text()
    assert "Imaginary 9000" in (fake.folder / "first/methods.md").read_text()


@pytest.mark.parametrize("rounds, truth", [(0, 1), (1, 0), (6, {"status": "crashed"})])
def test_a_result_with_nothing_to_show_still_gets_a_report(tmp_path, capsys, rounds, truth):
    result = Synthetic().experiment("throughput", ["default", "linked"], lambda *_: truth)
    write_report(result.run(rounds).write(tmp_path))
    assert "Not fit to publish" in capsys.readouterr().out
    assert not re.search(r"\bnan\b", Page(tmp_path / "report.html").text)


def test_stale_files_go_and_the_users_own_stay(tmp_path):
    write_report(small().run().write(tmp_path))
    (tmp_path / "figures/mine.pdf").write_text("mine")
    write_report(small().run(0).write(tmp_path))
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.pdf"]


def test_a_figures_file_picks_axes_series_labels_and_width(fake):
    small().run().write(fake.out)
    text = """[[figure]]
        name = "Figure 3"
        x = "workers"
        y = "cpu_cores"
        executors = ["Default"]
        labels = { default = "Ours" }
        width = 5
        [[figure]]
        series = "workers"
        where = { workers = [2] }
    """
    (fake.folder / "f.toml").write_text("\ufeff" + text, newline="\r\n")
    fake.run("report", "out", "--figures", "f.toml")
    rows = read_csv(fake.out / "figures/figure-3.csv")
    assert [(r["label"], r["workers"], r["metric"]) for r in rows] == [
        ("Ours", workers, "cpu_cores") for workers in "12"
    ]
    svg = ElementTree.parse(fake.out / "figures/figure-3.svg").getroot()
    assert svg.get("width") == "360pt" and "Ours" in svg.itertext()
    rows = read_csv(fake.out / "figures/figure-2.csv")
    assert [(r["conditions"], r["workers"]) for r in rows] == [
        ("default", "workers 2"),
        ("linked", "workers 2"),
    ]


@pytest.mark.parametrize(
    "line, words",
    [
        ("widht = 3", "did you mean 'width'"),
        ("width = 900", "1 to 20 inches"),
        ('x = "worker"', "did you mean 'workers'"),
        ('y = "task_per_s"', "did you mean 'tasks_per_s'"),
        ('executors = "default"', "a list of names"),
        ('labels = { defualt = "x" }', "did you mean 'default'"),
        ("where = { workers = 7 }", "no measured cell matches it: workers is 1, 2, and never 7"),
        ("x = ", "line 2, column 5: not valid TOML"),
        ("x = \u201cworkers\u201d", "U.201C LEFT DOUBLE QUOTATION MARK"),
        ('width = "3.3"', "without the quotes"),
    ],
)
def test_a_mistake_in_a_figures_file_is_named(tmp_path, line, words):
    (tmp_path / "f.toml").write_text(f"[[figure]]\n{line}\n")
    with pytest.raises(UsageError, match=words):
        document.build(study.load([small().run().write(tmp_path)]), tmp_path / "f.toml")


def test_a_quoted_number_narrows_a_figure_as_the_number_does(tmp_path):
    (tmp_path / "f.toml").write_text('[[figure]]\nx = "workers"\nwhere = { workers = [1, "2"] }')
    report = document.build(study.load([small().run().write(tmp_path)]), tmp_path / "f.toml")
    assert {point.x for point in report.figures.custom[0].points} == {1, 2}


def unpack(archive):
    with tarfile.open(archive) as tar:
        assert {(member.uname, member.uid) for member in tar} == {("", 0)}
        return {m.name.split("/", 1)[1]: tar.extractfile(m).read() for m in tar if m.isfile()}


def test_a_bundle_holds_the_sweep_the_data_and_the_commands(fake):
    small().run().write(fake.out)
    (fake.out / "plugins").mkdir()
    (fake.out / "plugins/mine.so").write_text("code")
    fake.run("report", "out", "--bundle", "a b.tar.gz")
    files = unpack(fake.folder / "a b.tar.gz")
    assert files["data/trials.jsonl"] == (fake.out / "trials.jsonl").read_bytes()
    assert files["report/summary.csv"] == (fake.out / "summary.csv").read_bytes()
    assert (files["data/sweep.toml"], files["data/plugins/mine.so"]) == (
        b'name = "study"\n',
        b"code",
    )
    assert b"lfx sweep ./data --out rerun-data" in files["README.txt"]
    assert "--bundle" in fake.run("report", "out", "--anonymous", status=2).stderr


def test_an_anonymous_bundle_names_nobody_and_keeps_the_numbers(fake):
    result = Synthetic(
        "Alice's study",
        machine={"host": "node7.lab.example", "kernel": "6.1-node7"},
        build={
            "library_path": "/srv/secret lab/lib/liblfx.so",
            "flags": "-O3 -I/opt/hidden/include",
        },
        command="/srv/hidden/lfx sweep '/srv/secret lab/s.toml' --out=../hidden/out",
        sweep_text='# by Dr Hidden\nplugin = "../secret lab/mine.so"\nworkers = "cpus/2"\n',
    )

    def truth(executor, params):
        return {"status": "crashed", "reason": "/srv/secret lab/x.c:3"} if executor == "ck" else 1e6

    executors = ["linked", "alice_queue", "ck"]
    result.experiment("throughput", executors, truth, file="/srv/secret lab/in.dat").run()
    result.write(fake.out)
    fake.run("report", "out", "--bundle", "b.tar.gz", "--anonymous")
    files = unpack(fake.folder / "b.tar.gz")
    for name, data in files.items():
        private = rb"(?i)alice|node7|lab\b(?<![a-z]lab)|secret|hidden\b|/srv|/opt/|pytest"
        assert name.endswith(".pdf") or not re.search(private, re.sub(rb"base64,[^\"]*", b"", data))
    assert files["data/sweep.toml"] == b'\nplugin = "mine.so"\nworkers = "cpus/2"\n'
    kept = [json.loads(line)["metrics"] for line in files["data/trials.jsonl"].splitlines()]
    assert kept == [trial["metrics"] for trial in result.trials]


def test_an_anonymous_bundle_keeps_a_sources_flags_without_their_folders(tmp_path):
    flags = ["-I/srv/secret lab/inc", "-iquotehidden/quoted", "-isystem", "/srv/secret lab/sys"]
    in_file = "-Ihidden/inc -O1 -include hidden/pre.h -Wl,-rpath,/srv/hidden/lib"
    result = small(
        command=shlex.join(["lfx", "sweep", "s.toml", "--add", "hidden/mine.c", "--", *flags]),
        sweep_text=f'executor = [{{ plugin = "hidden/other.c", flags = "{in_file}" }}]\n',
    ).run(1)
    result.manifest["batches"][0]["added"] = [{"executor": "hidden/mine.c", "flags": flags}]
    loaded = store.load(result.write(tmp_path))
    stripped = Scrubber([loaded]).data(loaded.manifest)
    assert not re.search("secret|hidden|srv", json.dumps(stripped))
    assert stripped["command"].endswith("--add mine.c -- -Iinc -iquotequoted -isystem sys")
    assert '"-Iinc -O1 -include pre.h -Wl,-rpath,lib"' in stripped["sweep_text"]


def test_the_repositorys_citation_has_the_builds_version(lfx):
    version = lfx.run("--version").stdout.split()[1]
    citation = ROOT / "CITATION.cff"
    assert f"\nversion: {version}\n" in citation.read_text()


def tool(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, timeout=200, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.external
def test_every_font_is_embedded_and_none_is_type_3(shown):
    for path in (shown / "figures").glob("*.pdf"):
        fonts = tool("pdffonts", path).splitlines()[2:]
        assert fonts and all("Type 3" not in font and font.split()[-5] == "yes" for font in fonts)


@pytest.mark.external
def test_tables_methods_figures_and_citation_compile(shown, tmp_path):
    shutil.copytree(shown, tmp_path, dirs_exist_ok=True)
    parts = [rf"\input{{tables/{path.name}}}" for path in (shown / "tables").glob("*.tex")]
    parts += [rf"\includegraphics{{figures/{p.name}}}" for p in (shown / "figures").glob("*.pdf")]
    parts += [r"\input{methods}\nocite{*}\bibliographystyle{plain}\bibliography{citation}"]
    (tmp_path / "paper.tex").write_text(
        "\\documentclass{article}\\usepackage{booktabs,graphicx}\\pdfpagewidth=60cm\n"
        "\\begin{document}\n" + "\n\n".join(parts) + "\n\\end{document}\n"
    )
    latex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    for command in (latex, ["bibtex", "paper"], latex):
        tool(*command, cwd=tmp_path)
    text = tool("pdftotext", "paper.pdf", "-", cwd=tmp_path)
    assert "5% \\input{a}|" in text and "the lfx developers" in text


@pytest.mark.external
def test_the_page_in_a_browser_wide_and_narrow(shown, tmp_path):
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync disable-dev-shm-usage"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    # Alone in its folder, as when it is sent to a colleague.
    page = tmp_path / "report.html"
    shutil.copy(shown / "report.html", page)
    with webdriver.Chrome(
        service=Service(shutil.which("chromedriver")), options=options
    ) as browser:
        for width in (1280, 360):
            metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
            browser.get(page.as_uri())
            sizes = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
            assert len(sizes) == len(list((shown / "figures").glob("*.svg"))) and min(sizes) > 0
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width
            assert browser.find_element("tag name", "h1").text == AWKWARD
        assert browser.get_log("browser") == []

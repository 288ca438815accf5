"""Machine files, latency matrices and the shipped machines."""

import json
import random
import re
import sys
from dataclasses import replace

import pytest
from conftest import ENGINE, ROOT

sys.path.insert(0, str(ROOT / "python"))

from lfxlab.errors import UsageError  # noqa: E402
from lfxlab.simulate import machines  # noqa: E402
from lfxlab.simulate.machines.inference import infer  # noqa: E402
from lfxlab.simulate.machines.layout import COUNTS, Layout, Shape  # noqa: E402
from lfxlab.tools import Tools  # noqa: E402

pytestmark = pytest.mark.timeout(120)

NO_ENGINE = Tools(ROOT, ROOT, ROOT, machines=ROOT / "machines")

FIVE_LINES = """\
packages = 2
dies_per_package = 2
cores_per_die = 2
threads_per_core = 2
latency_ns = { same_core = 8, same_die = 20, same_package = 90, other_package = 200 }
"""
PAIR = "cores_per_die = 2\nlatency_ns = { same_die = 20 }\n"
TRIANGLE = ",,,\n8.5,,,\n40,42,,\n41,43,8.25,\n"
MATRIX = ((0, 8.5, 40, 41), (8.5, 0, 42, 43), (40, 42, 0, 8.25), (41, 43, 8.25, 0))


@pytest.fixture
def read(tmp_path):
    def read(content, name="m.toml", tools=NO_ENGINE):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return machines.load(tools, name, tmp_path)

    return read


@pytest.fixture
def with_engine():
    if not ENGINE.exists():
        pytest.skip("this build has no lfx-simulate")
    return replace(NO_ENGINE, simulator=ENGINE)


def counts_of(layout):
    return tuple(len(set(ids)) for ids in (layout.package, layout.die, layout.core))


def test_five_lines_make_a_machine(read):
    machine = read(FIVE_LINES)
    assert machine.for_engine()["latency_ns"][0] == [
        *(0, 20, 90, 90, 200, 200, 200, 200),
        *(8, 20, 90, 90, 200, 200, 200, 200),
    ]
    assert machine.for_engine()["die"] == [0, 0, 1, 1, 2, 2, 3, 3] * 2
    described = machine.describe()
    assert [described[key] for key in ("name", "cpus", "cores", "packages")] == ["m", 16, 8, 2]
    assert described["sha256"] != read(FIVE_LINES.replace("90", "91")).describe()["sha256"]


# The package, die and core of each CPU, as the makers' counts and Linux's numbering give them.
PUBLISHED = {
    "ryzen-5950x": (32, lambda cpu: (0, cpu % 16 // 8, cpu % 16)),
    "ryzen-5800u": (16, lambda cpu: (0, 0, cpu // 2)),
    "epyc-7773x": (128, lambda cpu: (0, cpu % 64 // 8, cpu % 64)),
    "xeon-8375c": (128, lambda cpu: (cpu % 64 // 32, 0, cpu % 64)),
    "dual-xeon-e5-2680v4": (56, lambda cpu: (cpu % 28 // 14, 0, cpu % 28)),
    "graviton3": (64, lambda cpu: (0, 0, cpu)),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_matrix_alone_gives_its_machines_layout(name):
    cpus, place = PUBLISHED[name]
    layout = Layout.of(*zip(*map(place, range(cpus))))
    assert machines.load(NO_ENGINE, f"machines/latency-{name}.csv", ROOT).layout == layout
    assert machines.load(NO_ENGINE, name, ROOT).layout == layout


def test_the_list_and_the_manual_say_what_each_shipped_machine_is():
    manual = (ROOT / "docs/machines.md").read_text()
    entries = machines.summaries(NO_ENGINE)
    assert {entry["name"] for entry in entries} == {*PUBLISHED, "hypothetical-128"}
    for entry in entries:
        described = machines.load(NO_ENGINE, entry["name"], ROOT).describe()
        assert entry | described == entry | {"sha256": described["sha256"]}
        assert "Nicolas Viennot" in entry["credit"]
        row = "| `{name}` | {title} | {packages} | {dies} | {cores} | {cpus} |".format(**entry)
        assert row in manual


@pytest.mark.parametrize(
    "counts, latencies",
    [
        ((1, 2, 8, 1), (0, 85, 17, 0)),  # SMT off
        ((1, 8, 3, 2), (0, 94, 24, 6.5)),
        ((2, 4, 4, 2), (230, 110, 25, 10)),
        ((4, 1, 6, 1), (130, 0, 45, 0)),
        ((1, 1, 8, 2), (0, 0, 60, 19)),  # siblings at a low clock
        ((1, 1, 6, 4), (0, 0, 50, 11)),
        ((1, 1, 2, 1), (0, 0, 50, 0)),
        ((1, 1, 1, 1), (0, 0, 0, 0)),
    ],
)
def test_inference_survives_noise_a_wild_pair_and_any_numbering(counts, latencies):
    shape = Shape(dict(zip(COUNTS, counts)), dict(zip(COUNTS.values(), latencies)))
    layout, clean, chance = shape.layout(), shape.matrix(), random.Random(1)
    order = chance.sample(range(len(clean)), len(clean))
    noisy = [[clean[a][b] * chance.uniform(0.9, 1.1) for b in order] for a in order]
    if len(order) > 2:
        noisy[0][noisy[0].index(max(noisy[0]))] *= 3
    ids = ([level[cpu] for cpu in order] for level in (layout.package, layout.die, layout.core))
    assert infer(noisy, {}) == Layout.of(*ids)


def test_stated_counts_overrule_the_inference(read):
    ryzen = f"latency_ns = '{ROOT}/machines/latency-ryzen-5950x.csv'\n"
    xeon = f"latency_ns = '{ROOT}/machines/latency-dual-xeon-e5-2680v4.csv'\n"
    assert counts_of(read(ryzen + "packages = 2").layout) == (2, 2, 16)
    assert counts_of(read(xeon + "packages = 1").layout) == (1, 2, 28)
    assert read(ryzen + "threads_per_core = 1").cores == 32
    for false in ("packages = 4", "threads_per_core = 3", "cores_per_die=8\ndies_per_package=4"):
        with pytest.raises(UsageError, match="latencies of its 32 CPUs do not group them so"):
            read(ryzen + false)


@pytest.mark.parametrize(
    "text",
    [
        TRIANGLE,
        "8.5\n40,42\n41,43,8.25",
        "0\n8.5,0\n40,42,0\n41,43,8.25,0\n",
        "\ufeff" + TRIANGLE.replace("\n", ",\r\n") + "\r\n",
        "sep=;\n" + TRIANGLE.replace(",", ";").replace(".", ","),
        "# from a friend\n" + TRIANGLE.replace(",", "\t"),
        ",0,1,2,3\n0,,,,\n1,8.5,,,\n2,40,42,,\n3,41,43,8.25,\n",
        "cpu1,cpu2,cpu3,cpu4\n" + TRIANGLE,
        ",8.5,40,41\n,,42,43\n,,,8.25\n",
        "- 8.5 40 41\n8.5 - 42 43\n40 42 - 8.25\n41 43 8.25 -\n",
        "0,8,40,41\n9,0,42,43\n40,42,0,8.25\n41,43,8.25,0\n",
    ],
)
def test_a_matrix_reads_the_same_however_it_was_saved(read, text):
    machine = read(text, "m.csv")
    assert (machine.latency_ns, machine.layout.core) == (MATRIX, (0, 0, 1, 1))


@pytest.mark.parametrize(
    "text",
    [
        FIVE_LINES + "[costs]\ncycle_ns = 0.25",
        'title = "\\"A\\" \\\\ \u00e9 \U0001f680"\ncredit = """two\nlines\\u009b"""\n' + PAIR,
        "latency_ns = 'beside.csv'",
        "latency_ns = [[], [9], [50, 50], [50, 50, 9]]\n[cpus]\npackage = [7, 7, 3, 3]",
        "latency_ns = [[]]",
    ],
)
def test_a_machine_is_the_same_when_read_from_its_own_file(read, tmp_path, text):
    (tmp_path / "beside.csv").write_text(TRIANGLE)
    machine = read(text)
    (tmp_path / "beside.csv").unlink()
    assert read(machine.as_file(), "renamed") == machine
    assert machine.credit.isprintable()


def test_core_numbers_may_start_again_in_each_package(read):
    places = "[cpus]\npackage = [1, 1, 0, 0]\ncore = [0, 0, 0, 1]"
    machine = read(f"latency_ns = {json.dumps(MATRIX)}\n{places}")
    assert machine.layout == Layout((0, 0, 1, 1), (0, 0, 1, 1), (0, 0, 1, 2))


BAD = [
    ("m.toml", "", "latency_ns is missing"),
    ("m.toml", "cores = 4", "unknown key 'cores'; did you mean 'cores_per_die'?"),
    ("m.toml", PAIR + "packages = 2", "packages is 2, so latency_ns needs other_package"),
    ("m.toml", PAIR + "packages = 0", "packages must be at least 1"),
    ("m.toml", PAIR.replace("20", "2e-8"), "latency_ns.same_die must be at least 1"),
    ("m.toml", PAIR.replace("20", "nan"), "latency_ns.same_die must be a number"),
    ("m.toml", PAIR.replace("= 2\n", "= 257\n"), "it has 257 cores, and the most"),
    ("m.toml", FIVE_LINES.replace("= 2\n", "= 1000\n"), "it has 1,000,000,000 cores"),
    ("m.toml", PAIR + "title = EPYC", 'line 3, column 9: text takes "quotes"'),
    ("m.toml", PAIR + f"name = '{'x' * 101}'", "name must be at most 100 characters"),
    ("m.toml", "[cpus]\ncore = [0]\nlatency_ns = [[]]", "latency_ns is under [cpus]; move it"),
    ("m.toml", "latency_ns = [[], [9]]\ncpus.core = [0]", "cpus.core must be a list of 2 numbers"),
    ("m.toml", "latency_ns = [[], [9], [9]]", "row 3, column 2: the latency between CPUs 2 and 1"),
    ("m.toml", "latency_ns = [[], [true]]", "row 2, column 1: a latency in ns must be a number"),
    ("m.toml", "latency_ns = 'gone.csv'", "gone.csv: No such file or directory"),
    ("m.toml", "latency_ns = [" + "9," * 2_000_000 + "]", "larger than a machine file"),
    ("m.csv", "", "it has no latencies"),
    ("m.csv", TRIANGLE.replace("42", "4z"), "line 3, column 2: a latency in ns must be a number"),
    ("m.csv", TRIANGLE.replace("42", "-1"), "line 3, column 2: a latency in ns must be at least"),
    ("m.csv", TRIANGLE.replace("42", ""), "line 3, column 2: the latency between CPUs 2 and 1 is"),
    ("m.csv", TRIANGLE.replace("8.25", "8,25"), "line 4, column 4: CPU 3 has a value too many"),
    ("m.csv", TRIANGLE[:-12], "4 columns but rows for only 3 CPUs; is its end missing?"),
    ("m.csv", "0,20\n90,0\n", "line 2, column 1: CPU 1 is 90 ns from CPU 0, but line 1 has 20"),
    ("m.csv", TRIANGLE.encode("utf-16"), "it is UTF-16"),
    ("m.csv", "9\n" * 1024, "larger than a matrix of 1024 CPUs"),
]


@pytest.mark.parametrize("name, text, cause", BAD, ids=[cause for _, _, cause in BAD])
def test_a_bad_file_is_refused_with_its_cause(read, name, text, cause):
    with pytest.raises(UsageError, match=f"^{name}: .*{re.escape(cause)}"):
        read(text, name)


@pytest.mark.parametrize(
    "name, cause",
    [
        ("ryzen-5950", "did you mean 'ryzen-5950x'"),
        ("gone.toml", "there is no machine file gone.toml"),
        ("docs", "that is a folder"),
        ("/dev/zero", "it is over 24 MiB"),
    ],
)
def test_a_bad_name_is_refused_with_its_cause(name, cause):
    with pytest.raises(UsageError, match=cause):
        machines.load(NO_ENGINE, name, ROOT)


def test_the_engine_declares_the_costs(read, with_engine):
    for name in ("ryzen-5950x", "dual-xeon-e5-2680v4", "graviton3"):
        assert machines.load(with_engine, name, ROOT).costs["cycle_ns"] < 1
    with pytest.raises(UsageError, match="did you mean 'pause_ns'"):
        read(PAIR + "costs.paus_ns = 9", tools=with_engine)
    with pytest.raises(UsageError, match="costs.cycle_ns must be at most"):
        read(PAIR + "costs.cycle_ns = 3e9", tools=with_engine)


def test_the_manuals_examples_are_machines(read, tmp_path):
    (tmp_path / "output.csv").write_text((ROOT / "machines/latency-ryzen-5950x.csv").read_text())
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/machines.md").read_text(), re.DOTALL)
    assert [read(example).cpus for example in examples] == [128, 32, 4]

"""DIMACS files as people save them, and as they get them wrong."""

import gzip
import resource
import subprocess

import pytest
from driver import BUILD_INFO, PROGRAM, bench
from searching import answer, bellman_ford, random_arcs, search, write_graph

CLEAN = b"c four towns\np sp 4 4\na 1 2 7\na 1 3 2\na 3 2 1\na 2 4 15\n"
MIB = 1 << 20

SAVED = {
    "clean": CLEAN,
    "windows": b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
    "mark before the header": b"\xef\xbb\xbf" + CLEAN.split(b"\n", 1)[1],
    "no last newline": CLEAN.rstrip(),
    "blanks": CLEAN.replace(b" ", b" \t").replace(b"\n", b" \n\n\t"),
    "comments": CLEAN.replace(b"\n", b" c aside\nc\nc--- caf\xe9 a 1 4 1\n"),
    "longest comment": b"c" * MIB + b"\n" + CLEAN,
    "signs and zeros": CLEAN.replace(b" 15", b" +" + b"0" * 30 + b"15"),
    "gzip": gzip.compress(CLEAN[:30]) + gzip.compress(CLEAN[30:]),
}

MISTAKES = {
    "line 6: the weight -15 is negative": CLEAN.replace(b"15", b"-15"),
    'line 6: the weight "1.5" is not a whole number': CLEAN.replace(b"15", b"1.5"),
    r'line 6: the weight "1\x005" is not': CLEAN.replace(b"15", b"1\x005"),
    "line 6: the weight 4294967296 is not from 0": CLEAN.replace(b"15", b"4294967296"),
    "line 6: the weight 18446744073709551617 is not": CLEAN.replace(b"15", b"%d" % (2**64 + 1)),
    "line 6: the weight is missing": CLEAN.replace(b" 15", b""),
    'line 6: "5" follows the last field': CLEAN.replace(b"15", b"1 5"),
    "line 6: the second vertex 5 is not from 1 to 4": CLEAN.replace(b"2 4", b"2 5"),
    "line 5: the first vertex 0 is not from 1 to 4": CLEAN.replace(b"a 3", b"a 0"),
    "line 7: more arcs than the 4 that line 2 announces": CLEAN + b"a 1 4 1\n",
    "line 2: it announces 5 arcs, but the file ends after 4": CLEAN.replace(b"4 4", b"4 5"),
    "line 2: the number of vertices 0 is not": CLEAN.replace(b"4 4", b"0 4"),
    "line 2: the number of arcs 99999999999 is not": CLEAN.replace(b"4 4", b"4 99999999999"),
    'line 2: the problem "max" is not': CLEAN.replace(b"sp", b"max"),
    "line 3: the `p` line announces edges": CLEAN.replace(b"sp", b"edge"),
    "line 8: a second `p` line": CLEAN + CLEAN,
    "line 1: the `p` line must come before": b"a 1 2 3\n" + CLEAN,
    'line 7: it starts with "v"': CLEAN + b"v 1 2 3\n",
    "line 1: it is UTF-16": CLEAN.decode().encode("utf-16"),
    "line 1: a lone CR": CLEAN.replace(b"\n", b"\r"),
    "line 7: it is longer than": CLEAN + b"c" * (3 * MIB),
    "there is no line `p sp": b"",
    "its gzip data is cut short": gzip.compress(CLEAN)[:-4],
    "its gzip data is damaged": gzip.compress(CLEAN)[:-8] + bytes(8),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_graph(tmp_path, form):
    file = tmp_path / "towns.gr"
    file.write_bytes(SAVED[form])
    assert answer(search("sssp", file=file)) == (4, 18, 0 + 3 + 2 + 18)


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_refused_before_any_trial(tmp_path, cause):
    file = tmp_path / "towns.gr"
    file.write_bytes(MISTAKES[cause])
    process = bench("--dry-run", workload="sssp", file=file)
    assert process.returncode == 2
    assert f"file: {cause}" in process.stderr and str(file) in process.stderr


def test_an_edge_goes_both_ways_and_weighs_one_unless_it_says(tmp_path):
    file = tmp_path / "edges.col"
    file.write_text("p edge 4 2\ne 1 2\ne 2 3 10\n")
    metrics = search("sssp", file=file, source=3)
    assert answer(metrics) == (3, 11, 21) and metrics["graph_arcs"] == 4


def test_lines_may_span_the_reader_s_blocks(tmp_path):
    arcs = random_arcs(50, 200, range(10**6))
    text = write_graph(tmp_path / "plain.gr", 50, arcs).read_bytes()
    file = tmp_path / "padded.gr"
    file.write_bytes(b"c" * (MIB - len(text) // 2) + b"\n" + text)
    assert answer(search("sssp", file=file, source=arcs[0][0])) == bellman_ford(arcs, arcs[0][0])


@pytest.mark.skipif(BUILD_INFO["sanitizer"] != "none", reason="a sanitizer needs its address space")
def test_a_header_that_needs_too_much_memory_is_refused(tmp_path):
    file = tmp_path / "huge.gr"
    file.write_text("p sp 100000000 400000000\n")
    process = subprocess.run(
        [PROGRAM, "--workload=sssp", f"--file={file}"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert process.returncode == 2
    assert "line 1: 100000000 vertices and 400000000 arcs need 4.8 GiB" in process.stderr

"""Reading a result directory. data/result-v1 came from a real sweep: never regenerate it."""

import gzip
import json
import shutil

import pytest
from conftest import VERSION_1

from lfxlab import store
from lfxlab.errors import UsageError

OK = '{"cell": "528cd9522ee4", "batch": 0, "round": 0, "status": "ok"'


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "result")


def test_version_1_opens():
    result = store.load(VERSION_1)
    assert result.manifest["name"] == "version-1"
    assert len(result.trials) == 14
    assert {trial["status"] for trial in result.trials} == {"ok", "unsupported"}
    assert {trial["cell"] for trial in result.trials} == set(result.manifest["cells"])


def test_gzipped_trials_read_the_same_and_only_once(copy):
    plain = copy / store.TRIALS
    (copy / store.TRIALS_GZIPPED).write_bytes(gzip.compress(plain.read_bytes()))
    assert store.load(copy).trials == store.load(VERSION_1).trials
    plain.unlink()
    assert store.load(copy).trials == store.load(VERSION_1).trials


def test_files_saved_on_windows_read_the_same(copy):
    for path in (copy / store.TRIALS, copy / store.MANIFEST):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert store.load(copy).trials == store.load(VERSION_1).trials


@pytest.mark.parametrize(
    "line, message",
    [
        ('{"cell": "', "line 3: not JSON"),
        ("[]", "line 3: not a JSON object"),
        ("{}", "line 3: the trial has no 'cell'"),
        ('{"cell": "x", "batch": 0, "round": 0, "status": "ok"}', "line 3: cell 'x' is not in"),
        (OK + "}", "line 3: the trial has no 'metrics'"),
        (OK + ', "metrics": {"p50_ns": NaN}}', "line 3: the metric 'p50_ns' is nan"),
        (OK + ', "metrics": {"p50_ns": "0,5"}}', "line 3: the metric 'p50_ns' is '0,5'"),
    ],
)
def test_a_damaged_line_is_named(copy, line, message):
    lines = (copy / store.TRIALS).read_text().splitlines()
    (copy / store.TRIALS).write_text("\n".join([*lines[:2], line, *lines[2:]]))
    with pytest.raises(UsageError, match=message):
        store.load(copy)


def test_trials_share_the_memory_of_their_text():
    first, second = store.load(VERSION_1).trials[:2]
    assert first["hashes"]["liblfx"] is second["hashes"]["liblfx"]
    assert all(ours is theirs for ours, theirs in zip(first["hashes"], second["hashes"]))


def test_a_loop_of_links_is_named(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(UsageError, match="loop is not a result directory: Too many levels"):
        store.check_folder(tmp_path / "loop")


def test_a_later_format_and_a_plain_folder_are_refused(copy):
    (copy / store.MANIFEST).write_text(json.dumps({"format_version": 4}))
    with pytest.raises(UsageError, match="format version 4"):
        store.load(copy)
    with pytest.raises(UsageError, match="not a result directory"):
        store.load(copy.parent)


def test_a_simulated_trial_cannot_be_appended_to_a_measured_result(copy):
    with (copy / store.TRIALS).open("a") as trials:
        print(OK + ', "metrics": {}, "simulated": {}}', file=trials)
    with pytest.raises(UsageError, match="line 15: a simulated trial in a measured result"):
        store.load(copy)


@pytest.mark.parametrize(
    "label, message",
    [({"simulated": {}}, "a measured trial in a simulated result"), ({}, "no 'simulated' object")],
)
def test_a_simulated_result_needs_its_label_everywhere(copy, label, message):
    manifest = json.loads((copy / store.MANIFEST).read_text())
    manifest.update(label, format_version=store.SIMULATED_FORMAT_VERSION)
    (copy / store.MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(UsageError, match=message):
        store.load(copy)

"""An installation works from another folder once its sources are gone."""

import json
import platform
import re
import shutil

import pytest
from conftest import CHECKOUT

SUM = "5050\n"

STUDY = """
name = "mine"
repetitions = 2
seconds = 0.02
baseline = "linked"

[[experiment]]
workload = "throughput"
executor = ["linked", { name = "mine", plugin = "mine.so" }]
warmup = 0.01
workers = [1, 2]
"""

BUILD_PLUGIN = (
    "cc -O2 -frecord-gcc-switches -shared -fPIC my_queue.c $(pkg-config --cflags lfx) -o mine.so"
)


def trials(directory):
    return [json.loads(line) for line in (directory / "trials.jsonl").read_text().splitlines()]


def test_program_links_the_shared_library(installed):
    installed(
        'cc consumer.c $(pkg-config --cflags --libs lfx)'
        ' -Wl,-rpath,"$(pkg-config --variable=libdir lfx)"'
    )
    assert "liblfx.so" in installed("readelf -d a.out")
    assert installed("./a.out") == SUM


def test_program_links_the_static_library(installed):
    installed(
        "cc consumer.c $(pkg-config --cflags --libs-only-L lfx) -l:liblfx.a -pthread"
        " $(pkg-config --libs $(pkg-config --print-requires-private lfx))"
    )
    assert "liblfx.so" not in installed("readelf -d a.out")
    assert installed("./a.out") == SUM


def test_each_header_stands_alone_in_c_and_cxx(installed, prefix):
    folder = prefix / "include/lfx"
    headers = [str(path.relative_to(folder)) for path in folder.rglob("*.h")]
    assert {"lfx.h", "queue.h", "bench/trial.h"} <= set(headers)
    for header in headers:
        for compiler in ("cc -x c -std=c11", "c++ -x c++ -std=c++17"):
            installed(
                f"echo '#include <lfx/{header}>' | {compiler} -Wall -Wextra -Wpedantic -Werror"
                " -fsyntax-only $(pkg-config --cflags lfx) -"
            )


def test_shared_library_exports_only_its_public_names(installed, prefix):
    exported = set(installed('nm -D --defined-only -j "$LFX_PREFIX/lib/liblfx.so"').split())
    text = "".join(path.read_text() for path in prefix.glob("include/lfx/*.h"))
    functions = re.findall(r"^LFX_API [^;(]*?(lfx_\w+)\(", text, re.MULTILINE)
    thread_locals = re.findall(r"^LFX_API extern __thread [^;(]*?(lfx_\w+);", text, re.MULTILINE)
    assert exported == {*functions, *thread_locals}


def test_shipped_sweep_runs_and_reports(installed, workdir):
    installed(
        'lfx sweep "$LFX_PREFIX/share/lfx/sweeps/quick.toml" --out result'
        " --set seconds=0.02 --set warmup=0.01 --set repetitions=1"
    )
    assert {trial["status"] for trial in trials(workdir / "result")} == {"ok"}
    assert (workdir / "result/report.html").stat().st_size > 0


def test_plugin_builds_and_passes_the_checker(installed):
    installed(BUILD_PLUGIN)
    installed("lfx check ./mine.so")


def test_source_compiles_against_the_headers_of_a_moved_installation(installed, workdir):
    installed('cp -a "$LFX_PREFIX" moved')
    shown = installed(
        "moved/bin/lfx bench --executor my_queue.c --dry-run -- -H 2>&1",
        XDG_CACHE_HOME=workdir / "cache",
    )
    assert "moved/include/lfx/queue.h" in shown and '"status":"ok"' in shown


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the explorer needs x86-64")
def test_a_moved_installation_explores_a_source_and_a_built_in(installed, workdir):
    installed('cp -a "$LFX_PREFIX" "moved here"')
    shown = installed(
        """grep -v 'pthread_mutex_[un]*lock' my_queue.c >racy.c
        "moved here/bin/lfx" explore racy.c --executions 2000 || echo "status $?"
        "moved here/bin/lfx" explore ring --case 'a long backlog' --executions 1""",
        XDG_CACHE_HOME=workdir / "cache",
    )
    assert re.search(r"data-race: .* at racy\.c:\d+", shown) and "status 1" in shown
    assert "of ring.c never ran" in shown


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the simulator needs x86-64")
def test_a_moved_installation_simulates_a_source_and_a_built_in(installed, workdir):
    installed('cp -a "$LFX_PREFIX" "moved here"')
    shown = installed(
        """for queue in my_queue.c ring; do
            "moved here/bin/lfx" bench --simulate ryzen-5950x --effort 0.02 \\
                --workload queue --workers 4 --executor $queue
        done""",
        XDG_CACHE_HOME=workdir / "cache",
    )
    assert shown.count("SIMULATED on ryzen-5950x") == 2
    assert re.search(r" my_queue\.c:\d+ ", shown) and re.search(r" ring\.c:\d+\b", shown)


def test_plugin_uses_the_backoff_and_gets_its_options(installed):
    installed(
        'cc -O2 -shared -fPIC "$SOURCE" $(pkg-config --cflags lfx) -o backs_off.so',
        SOURCE=CHECKOUT / "tests/install/backoff_queue.c",
    )
    installed("lfx check ./backs_off.so")
    installed(
        "lfx bench --executor ./backs_off.so --option backoff_ns=500 --seconds 0.02"
        " --record trial.json"
    )
    record = json.loads(installed("cat trial.json"))
    assert record["status"] == "ok"
    assert record["options"] == dict(backoff_ns=500, backoff_first_ns=1000, backoff_call_ns=120)


def test_program_that_exports_the_static_library_loads_such_a_plugin(installed):
    installed(
        """cc -O2 -shared -fPIC "$SOURCE" $(pkg-config --cflags lfx) -o backs_off.so
        echo '#include <lfx/catalog.h>
            const lfx_queue *queue;
            int main(void) { return lfx_queue_load("./backs_off.so", &queue, 0); }' |
            cc -rdynamic -x c - $(pkg-config --cflags --libs-only-L lfx) -l:liblfx.a -pthread \\
            $(pkg-config --libs $(pkg-config --print-requires-private lfx))
        ./a.out""",
        SOURCE=CHECKOUT / "tests/install/backoff_queue.c",
    )


LOAD_BOOST = """#include <lfx/catalog.h>
#include <unistd.h>
const lfx_queue *queue;
int main(void) { return chdir("/") || lfx_queue_load("boost", &queue, 0); }
"""


def test_adapters_are_found_in_a_moved_installation(installed, prefix, workdir):
    (workdir / "load.c").write_text(LOAD_BOOST)
    moved = shutil.copytree(prefix, workdir / "moved", symlinks=True)
    installed("cc load.c $(pkg-config --cflags --libs lfx); LD_LIBRARY_PATH=moved/lib ./a.out")
    # The copy uses its own, and does not fall back on the original's.
    (moved / "lib/lfx/adapters/tbb-queue.so").unlink()
    listed = json.loads(installed("moved/bin/lfx list --json"))["queues"]
    lacking = {queue["name"] for queue in listed if not queue["available"]}
    assert "tbb-queue" in lacking and "boost" not in lacking


def test_the_static_library_finds_the_installed_adapters(installed, workdir):
    (workdir / "load.c").write_text(LOAD_BOOST)
    installed(
        "cc load.c $(pkg-config --cflags --libs-only-L lfx) -l:liblfx.a -pthread"
        " $(pkg-config --libs $(pkg-config --print-requires-private lfx)); ./a.out"
    )


def test_a_wrapped_class_builds_strictly_and_passes_the_checker(installed):
    installed(
        "c++ -std=c++17 -O2 -Wall -Wextra -Wpedantic -Wshadow -Werror -shared -fPIC"
        ' "$SOURCE" $(pkg-config --cflags lfx) -o wrapped.so',
        SOURCE=CHECKOUT / "examples/wrapped_queue.cpp",
    )
    installed("lfx check ./wrapped.so --phase capacity --seconds 1")


def test_job_array_script_runs_shards_that_join(installed, workdir):
    (workdir / "study.toml").write_text(STUDY)
    installed(BUILD_PLUGIN)
    for shard in (0, 1):
        installed(
            'bash "$LFX_PREFIX/share/lfx/sweep.sbatch" study.toml result',
            SLURM_ARRAY_TASK_ID=shard,
            SLURM_ARRAY_TASK_MAX=1,
            SLURM_ARRAY_TASK_COUNT=2,
        )
    shards = [trials(workdir / f"result/shard-{shard}") for shard in (0, 1)]
    workers = [sorted({trial["params"]["workers"] for trial in shard}) for shard in shards]
    assert sorted(workers) == [[1], [2]]
    assert "mine" in installed("lfx report result/shard-* --out joined")

"""`replay`, and the figures for each kind of task that it shares with `openloop`."""

import pytest
from driver import bench, strict_json, trial


@pytest.fixture
def trace(tmp_path):
    def write(rows):
        path = tmp_path / "trace.csv"
        lines = ["arrival_us,cpu_us,sleep_us,kind", *(",".join(map(str, row)) for row in rows)]
        path.write_text("\n".join(lines) + "\n")
        return {"workload": "replay", "file": path}

    return write


def kinds(record):
    return {kind["name"]: kind["metrics"] for kind in record["kinds"]}


def even(count):
    """A task every 100 us, of which each fourth is long."""
    return [(100 * n, *((1, 0, "short") if n % 4 else (4, 16, "long"))) for n in range(count)]


@pytest.mark.parametrize(
    ("params", "offered"),
    [
        ({}, 300),
        ({"repeat": "off", "producers": 3}, 200),
        ({"speed": 2, "executor": "mutex", "workers": 2}, 600),
        ({"speed": 0.4}, 120),
        ({"start_s": 0.008, "repeat": "off"}, 120),
    ],
)
def test_the_window_holds_the_rows_that_are_due_in_it(trace, params, offered):
    record = trial(**trace(even(200)), **params)
    assert record["metrics"]["offered"] == offered
    assert record["metrics"]["trace_passes"] == pytest.approx(offered / 200)
    by_kind = {name: (each["offered"], each["service_ns"]) for name, each in kinds(record).items()}
    assert by_kind == {"long": (offered / 4, 20_000), "short": (offered * 3 / 4, 1000)}


def test_slowdown_is_latency_over_service_time(trace):
    found = kinds(trial(**trace([*even(200), *((n, 0, 0, "empty") for n in range(40))])))
    assert found["empty"]["p50_ns"] and found.pop("empty")["slowdown_p50"] is None
    for each in found.values():
        assert each["slowdown_p50"] == pytest.approx(each["p50_ns"] / each["service_ns"], rel=0.01)


def test_a_task_is_timed_from_its_arrival_although_the_generator_is_held_up(trace):
    rows = [(0, 0, 50_000, "blocker"), *((1 + n, 1, 0, "victim") for n in range(40))]
    record = trial(**trace(rows), in_flight=1, repeat="off")
    metrics = record["metrics"]
    assert min(kinds(record)["victim"]["p50_ns"], metrics["lateness_p50_ns"]) > 49e6
    assert metrics["time_ns"] > metrics["serial_ns"] - 40_000 == 50e6
    assert metrics["speedup"] == pytest.approx(metrics["serial_ns"] / metrics["time_ns"])


def test_rejected_tasks_are_missed_by_their_kind_and_leave_no_speed_up(trace):
    rows = [(0, 0, 100_000, "first"), *[(0, 0, 100_000, "rest")] * 40]
    record = trial(**trace(rows), capacity=1)
    found = kinds(record)
    assert found["first"]["missed"] == 0
    assert found["rest"]["missed"] == record["metrics"]["missed"] > 20
    assert found["rest"]["p50_ns"] is found["rest"]["slowdown_p50"] is None
    assert record["null_reasons"]["speedup"] == "tasks were missed"


def test_a_trace_that_outlasts_the_window_earns_a_warning(trace):
    assert "seconds to 0.02 " in bench("--dry-run", **trace(even(200)), seconds=0.01).stderr
    assert bench("--dry-run", **trace(even(200)), seconds=0.02).stderr == ""


@pytest.mark.parametrize(
    ("rows", "params", "cause"),
    [
        ([(0, 1), (5, "x")], {}, 'trace.csv, line 3: cpu_us is "x"'),
        (even(2), {"start_s": 1}, "after the trace's last arrival"),
        (even(2), {"speed": 1e6}, "tasks a second"),
    ],
)
def test_a_dry_run_refuses_what_cannot_be_played(trace, rows, params, cause):
    process = bench("--dry-run", **trace(rows), **params)
    assert process.returncode == 2 and cause in process.stderr


@pytest.mark.parametrize(
    ("preset", "short_ns", "long_ns", "share"),
    [("high-bimodal", 1000, 100_000, 0.5), ("extreme-bimodal", 500, 500_000, 0.005)],
)
def test_the_presets_are_the_published_mixes(preset, short_ns, long_ns, share):
    # Next to no work is done, so that many tasks can be drawn.
    record = trial(workload="openloop", tasks=preset, rate=1e6, work_rate=1e-6)
    found, offered = kinds(record), record["metrics"]["offered"]
    assert (found["short"]["service_ns"], found["long"]["service_ns"]) == (short_ns, long_ns)
    assert found["short"]["offered"] + found["long"]["offered"] == offered
    assert found["long"]["offered"] / offered == pytest.approx(share, rel=0.25)
    assert record["params"]["tasks"][1]["weight"] == 100 * share


def test_openloop_names_its_kinds():
    mix = '[{"name": "mine", "cpu_ns": 10}, {"cpu_ns": 20}]'
    assert list(kinds(trial(workload="openloop", tasks=mix))) == ["mine", "tasks[1]"]
    assert list(kinds(trial(workload="openloop", task_ns=10))) == ["all"]
    assert trial(workload="openloop")["kinds"] == []


def test_the_kinds_follow_the_table_and_stay_out_of_json(trace):
    params = {**trace(even(200)), "seconds": 0.02, "warmup": 0}
    last = [line.split() for line in bench(**params).stdout.splitlines()[-2:]]
    assert [(row[1], row[3], row[-1]) for row in last] == [
        ("50", "20.00", "long"),
        ("150", "1.00", "short"),
    ]
    assert strict_json(bench("--benchmark_format=json", **params).stdout)["benchmarks"]

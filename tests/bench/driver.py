"""Runs the lfx-bench of the build in $LFX_BUILD and reads what it wrote, strictly."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path

BUILD = Path(os.environ.get("LFX_BUILD", "build")).resolve()
PROGRAM = BUILD / "bench" / "lfx-bench"
FAULTY = BUILD / "tests" / "bench" / "faulty.so"
CPUS = sorted(os.sched_getaffinity(0))


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def bench(*flags, env=None, **params):
    command = [PROGRAM, *flags, *(f"--{name}={value}" for name, value in params.items())]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=120, env={**os.environ, **(env or {})}
    )


CATALOG = strict_json(bench("--list").stdout)
BUILD_INFO = strict_json(bench("--build-info").stdout)
WORKLOADS = {workload["name"]: workload for workload in CATALOG["workloads"]}
QUEUES = [q["name"] for q in CATALOG["queues"] if q["available"] and "adapter" not in q]
PEERS = [peer["name"] for peer in CATALOG["peers"] if peer["available"] and "adapter" not in peer]


@cache
def declaration(workload):
    """Of a built-in workload, or of the plug-in at that path."""
    if workload in WORKLOADS:
        return WORKLOADS[workload]
    return strict_json(bench("--list", workload=workload).stdout)["workloads"][-1]


def check_record(record, workload):
    """What holds of every record: each listed metric is a value, or null with a reason."""
    metrics = record["metrics"]
    assert list(metrics) == declaration(workload)["metrics"]
    assert set(record["null_reasons"]) == {name for name in metrics if metrics[name] is None}
    assert "it was not measured" not in record["null_reasons"].values()
    assert (record["reason"] is None) == (record["status"] == "ok")


def records(*flags, env=None, **params):
    workload = params.setdefault("workload", "throughput")
    params.setdefault("seconds", 0.03)
    if "warmup" in declaration(workload)["parameters"]:
        params.setdefault("warmup", 0.005)
    with tempfile.NamedTemporaryFile("r") as file:
        process = bench(*flags, env=env, record=file.name, **params)
        found = [strict_json(line) for line in file]
    assert found, process.stderr
    failed = any(record["status"] == "failed" for record in found)
    assert process.returncode == int(failed), process.stderr
    if "--dry-run" not in flags:
        for record in found:
            check_record(record, workload)
    return found


def trial(*flags, expect="ok", **params):
    (record,) = records(*flags, **params)
    assert record["status"] == expect, record["reason"]
    return record


def sliced_trial(between=lambda pid: None, expect="ok", **params):
    """Gives a trial its turns, and calls `between` while it is frozen. Returns it and its stops."""
    params = {"take-turns": 2_000_000, "seconds": 0.064, "warmup": 0.005, **params}
    with tempfile.NamedTemporaryFile("r") as file:
        flags = [f"--{name}={value}" for name, value in {**params, "record": file.name}.items()]
        with subprocess.Popen([PROGRAM, *flags], stdout=subprocess.DEVNULL) as process:
            watchdog = threading.Timer(120, process.kill)
            watchdog.start()
            try:
                stops, events = 0, os.WSTOPPED | os.WEXITED | os.WNOWAIT
                while os.waitid(os.P_PID, process.pid, events).si_code == os.CLD_STOPPED:
                    stops += 1
                    between(process.pid)
                    process.send_signal(signal.SIGCONT)
            finally:
                watchdog.cancel()
                process.kill()
        record = strict_json(file.read())
    assert record["status"] == expect, record["reason"]
    check_record(record, params.get("workload", "throughput"))
    return record, stops


def busy_trial(enough=lambda metrics: metrics["completed"] > 0, **params):
    """A trial whose window is long enough for this machine, however loaded, to have done work."""
    for seconds in (0.03, 0.3, 3, 15):
        record = trial(seconds=seconds, **params)
        if enough(record["metrics"]):
            return record
    raise AssertionError(f"too little happened: {record['metrics']}")

"""Result directories with a known truth, written without running anything."""

import csv
import hashlib
import itertools
import json
import random
import statistics

from lfxlab.simulate.metrics import COUNTS

QUEUES = ["default", "linked", "ring", "ck", "vyukov", "scq", "lprq", "rcu", "steal", "handoff"]
PEERS = ["mutex", "tbb", "moodycamel"]
PRIMARY = {"throughput": "tasks_per_s", "roundtrip": "p50_ns", "openloop": "p99_ns"}
DEFAULTS = {"seconds": 0.5, "warmup": 0.1, "producers": 1, "workers": 1, "wait": "adaptive"}

SLICES = 40

ERRORS = {
    "queue": {"median": 1.2, "p90": 1.7, "points": 50, "basis": "queues on a big machine"},
    "pool": {"median": 1.3, "p90": 2.1, "points": 40, "basis": "pools on a small machine"},
}
COSTS = {"transfers": 4.0, "false_transfers": 1.5, "failed_cas": 0.25, "stalled_ns": 200.0}
EXPLANATION = {
    "per_item": COSTS,
    "places": [
        {**COSTS, "place": "ring.c:41", "stalled_ns": 150.0},
        {**COSTS, "place": "ring.c:7", "stalled_ns": 2.0},
    ],
    "lines": [
        {
            **COSTS,
            "name": "variable ends",
            "offset": 64,
            "size": 128,
            "false_sharing": {"place": "a.c:1", "byte": 0, "variable": None}
            | {"other_place": "a.c:2", "other_byte": 8, "other_variable": None},
        }
    ],
}

METRICS = {
    "tasks_per_s": {"unit": "1/s", "better": "higher"},
    "p50_ns": {"unit": "ns", "better": "lower"},
    "p99_ns": {"unit": "ns", "better": "lower"},
    "cpu_cores": {"unit": "cores", "better": "lower"},
    "pool_cpu_cores": {"unit": "cores", "better": "lower"},
    "cpu_ns_per_task": {"unit": "ns", "better": "lower"},
}


def queue_entry(name):
    progress = "lock-free" if name in ("default", "scq", "lprq", "rcu") else "blocking"
    order = {"steal": "relaxed", "handoff": "handoff"}.get(name, "fifo")
    return {"name": name, "order": order, "offer_progress": progress, "poll_progress": progress}


def digest(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def histogram(median, buckets):
    """Half of the samples lie at `median`, and the rest thin out above it."""
    counts = [100_000] + [round(25_000 * 0.75**step) + 1 for step in range(buckets - 1)]
    edges = [int(median * 1.08**step) for step in range(buckets)]
    return {"unit": "ns", "buckets": [[e, e, n] for e, n in zip(edges, counts)]}


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class Synthetic:
    """`truth(executor, params)` gives the primary metric, or a dict of metrics and trial keys."""

    def __init__(self, name="study", seed=1, machine=(), build=(), **settings):
        self.random = random.Random(seed)
        self.trials = []
        self.truths = {}
        self.manifest = {
            "format_version": 1,
            "name": name,
            "seed": seed,
            "margin": 0.05,
            "p99_limit_ns": None,
            "sweep_text": 'name = "study"\n',
            "command": "lfx sweep study.toml --out out",
            "hashes": {"liblfx": "1" * 64},
            "build": {
                "version": "0.1.0",
                "commit": "c0ffee" * 6,
                "dirty": False,
                "compiler": "gcc 12.2.0",
                "flags": "-O3",
                "buildtype": "release",
                "sanitizer": "none",
                "library_path": "/usr/lib/liblfx.so",
                "libraries": {"liburcu": "0.13.2"},
                **dict(build),
            },
            "machine": {
                "host": "node7",
                "user": "alice",
                "kernel": "6.1.0",
                "cpu": "Imaginary 9000",
                "cpus": list(range(32)),
                "topology": {"packages": 2, "cores": 16, "threads": 32, "numa": 2},
                "governor": "performance",
                "quota": None,
                "virtual": None,
                "hardware_id": "aaaa",
                **dict(machine),
            },
            "catalog": {
                "queues": [queue_entry(name) for name in QUEUES],
                "peers": [{"name": n, "order": "fifo", "progress": "blocking"} for n in PEERS],
                "workloads": [
                    {"name": name, "primary": metric, "metrics": list(METRICS)}
                    for name, metric in PRIMARY.items()
                ],
                "parameters": {name: {} for name in DEFAULTS},
                "metrics": METRICS,
            },
            "cells": {},
            "batches": [],
            **settings,
        }

    def experiment(self, workload, executors, truth, name=None, baseline="linked", **axes):
        name = name or workload
        lists = {key: v if isinstance(v, list) else [v] for key, v in axes.items()}
        points = [{**DEFAULTS, **dict(zip(lists, v))} for v in itertools.product(*lists.values())]
        for point, executor in itertools.product(points, executors):
            self._cell(name, workload, executor, point, executor == baseline, False, truth)
        self._cell(name, workload, baseline, points[0], False, True, truth)
        return self

    def _cell(self, experiment, workload, executor, point, baseline, control, truth):
        params = {k: v for k, v in point.items() if not (k == "wait" and executor in PEERS)}
        plugin = executor not in QUEUES + PEERS
        if plugin and queue_entry(executor) not in self.manifest["catalog"]["queues"]:
            self.manifest["catalog"]["queues"].append(queue_entry(executor))
        cell_id, group = digest(experiment, executor, params, control), digest(experiment, point)
        cell = self.manifest["cells"].setdefault(
            cell_id,
            {
                "experiment": experiment,
                "workload": workload,
                "executor": executor,
                "catalog_name": executor,
                "plugin": "plugins/mine.so" if plugin else None,
                "options": {},
                "params": params,
                "group": group,
                "groups": [],
                "baseline": baseline,
                "control": control,
            },
        )
        cell["groups"].append(group)
        self.truths[cell_id] = truth

    def run(self, rounds=10, noise=0.01, only=None, speed=1.0, shard=None, buckets=40):
        """Adds a batch, in which the whole machine runs at `speed`."""
        batch = len(self.manifest["batches"])
        self.manifest["batches"].append(
            {
                "batch": batch,
                "started": f"2030-01-{batch + 1:02}T00:00:00+00:00",
                "command": self.manifest["command"],
                "sweep_text": self.manifest["sweep_text"],
                "overrides": [],
                "shard": shard,
            }
        )
        for round_ in range(rounds):
            for cell_id, cell in self.manifest["cells"].items():
                if only is None or cell["executor"] in only:
                    trial = self._trial(cell_id, cell, noise, speed, buckets)
                    self.trials.append({**trial, "batch": batch, "round": round_})
        return self

    def run_sliced(self, slowness, rounds=8, speed=lambda executor, slowness: 1 / slowness):
        """Adds a batch in which all cells take turns. `slowness(round, cycle)` is the state."""
        first = len(self.trials)
        self.run(rounds)
        self.manifest["format_version"] = 2
        for trial in self.trials[first:]:
            cell = self.manifest["cells"][trial["cell"]]
            states = [slowness(trial["round"], cycle) for cycle in range(SLICES)]
            metric = PRIMARY[cell["workload"]]
            speeds = [self._shaken(speed(cell["executor"], state)) for state in states]
            if metric == "p50_ns":
                column = {metric: [trial["metrics"][metric] / each for each in speeds]}
                trial["metrics"][metric] = statistics.median(column[metric])
            else:
                column = {"progress": [trial["metrics"][metric] * each / 250 for each in speeds]}
                trial["metrics"][metric] *= statistics.mean(speeds)
            trial["set"] = first + trial["round"]
            trial["slices"] = {"ns": [4_000_000] * SLICES, **column}
            trial["slicing"] = {"count": SLICES, "slice_ns": 4_000_000, "lead_in_ns": 1_000_000}
            trial["probe"] = {
                "cpus": [0, 1],
                "line_ns": [self._shaken(100 * state) for state in states],
                "step_ns": [[self._shaken(0.5), self._shaken(0.5)] for _ in states],
            }
        return self

    def simulated(self, name="big", cpus=32, errors=ERRORS):
        """Makes the finished result one that was simulated."""
        machine = {"name": name, "title": "Big Iron", "credit": "Latencies by A. Lovelace"}
        machine.update(cpus=cpus, cores=cpus // 2, dies=2, packages=2, sha256=digest(name, cpus))
        label = {"machine": machine, "model": 1, "effort": 1.0}
        self.manifest.update(format_version=3, simulated={**label, "error": errors})
        self.manifest["machine"].update(host=None, user=None)
        cells = self.manifest["cells"].items()
        self.manifest["cells"] = {key: cell for key, cell in cells if not cell["control"]}
        self.trials = [trial for trial in self.trials if not trial["control"]]
        for trial in self.trials:
            run = {**label, "warmup_s": 0.0005, "window_s": 0.002, "error": errors["pool"]}
            trial.update(host=None, simulated=run, explanation=EXPLANATION)
            trial["metrics"].update({name: COSTS[count] for name, count in COUNTS.items()})
        return self

    def _shaken(self, value):
        return value * self.random.lognormvariate(0, 0.03)

    def _trial(self, cell_id, cell, noise, speed, buckets):
        primary = PRIMARY[cell["workload"]]
        truth = self.truths[cell_id](cell["executor"], cell["params"])
        metrics = {"cpu_cores": 2.0, "pool_cpu_cores": 1.0, "cpu_ns_per_task": 150.0}
        metrics.update(truth if isinstance(truth, dict) else {primary: truth})
        status, reason = metrics.pop("status", "ok"), metrics.pop("reason", None)
        for name, value in metrics.items():
            if name in METRICS and value is not None:
                metrics[name] = value * speed * self.random.lognormvariate(0, noise)
        timed = status == "ok" and primary.endswith("_ns") and metrics[primary]
        return {
            "cell": cell_id,
            "time": f"2030-01-01T00:00:00.{self.random.randrange(10**6):06}+00:00",
            "host": self.manifest["machine"]["host"],
            "control": cell["control"],
            "status": status,
            "reason": reason,
            "params": cell["params"],
            "metrics": metrics if status == "ok" else {},
            "histogram": histogram(metrics[primary], buckets) if timed else None,
            "disturbed": False,
            "steal_s": 0.0,
            "wall_s": 0.6,
        }

    def write(self, path):
        path.mkdir(parents=True, exist_ok=True)
        (path / "manifest.json").write_text(json.dumps(self.manifest))
        if "simulated" in self.manifest:
            (path / "machine.toml").write_text('name = "big"\n')
        with (path / "trials.jsonl").open("w") as file:
            file.writelines(json.dumps(t, separators=(",", ":")) + "\n" for t in self.trials)
        return path


def speeds(**by_executor):
    """Throughput in millions of tasks a second."""
    return lambda executor, params: by_executor[executor] * 1e6


def showcase(awkward_name="mine"):
    """Something for every section of the report."""
    everyone = [*QUEUES[:7], awkward_name, "tbb", "mutex"]

    def scaling(executor, params):
        if executor == "ck" and params["threads"] == 64:
            return {"status": "timeout", "reason": f"hung beside {awkward_name}"}
        return 4e7 / (1 + everyone.index(executor)) * min(params["threads"], 8) ** 0.5

    def latency(executor, params):
        slack = max(1.02 - params["load"], 0.002)
        p99 = 2000 * (1 + everyone.index(executor)) / slack
        return {"p99_ns": p99, "saturated": params["load"] > 1}

    def waiting(executor, params):
        wait = params.get("wait", "park")
        base = {"adaptive": 500, "park": 16_000, "spin": 350, "yield": 900}[wait]
        return {"p50_ns": base + 90 * everyone.index(executor), "cpu_cores": 2 - base / 16_000}

    result = Synthetic(awkward_name)
    result.experiment("throughput", everyone, scaling, "scaling", threads=[2, 4, 8, 16, 32, 64])
    few = ["default", "linked", awkward_name, "tbb"]
    result.experiment("openloop", few, latency, awkward_name, load=[0.1, 0.5, 0.9, 1.1])
    for cell in result.manifest["cells"].values():
        params = cell["params"]
        if "load" in params:
            params["rate"] = round(params["load"] * 400_000)
        if "threads" in params:
            params["producers"] = params["workers"] = params["threads"] // 2
    result.experiment("roundtrip", few, waiting, wait=["adaptive", "park", "spin", "yield"])
    return result.run(10, noise=0.06)

"""A sweep's manifest, and whether an earlier one is of the same study, build and machine."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from lfxlab import store
from lfxlab.catalog import WAIT_OPTION
from lfxlab.errors import UsageError
from lfxlab.store import Json
from lfxlab.sweep import names
from lfxlab.sweep.build import PROGRAMS, Build
from lfxlab.sweep.plan import SweepPlan
from lfxlab.sweep.plugins import hash_key

MACHINE_KEYS = ("host", "cpu", "cpus", "topology", "virtual", "kernel", "governor", "quota")
BUILD_KEYS = ("version", "commit", "dirty", "compiler", "flags", "libraries", "runtime_flags")


def fresh(plan: SweepPlan, build: Build, catalog: Json, machine: Json) -> Json:
    baselines = [e.baseline.name for e in plan.experiments if e.workload["uses_executor"]]
    return {
        "format_version": store.FORMAT_VERSION,
        "name": plan.name,
        "seed": plan.seed,
        "baseline": baselines[0] if baselines else None,
        "margin": plan.margin,
        "p99_limit_ns": plan.p99_limit_ns,
        "build": build.info,
        "hashes": build.hashes,
        "catalog": names.with_plugins(catalog, [(e.section, e.entry) for e in plan.plugins]),
        "machine": machine,
        "techniques": {e.name: asdict(e.technique) for e in plan.experiments},
        "precision": {e.name: asdict(e.precision) for e in plan.experiments if e.precision},
        "batches": [],
        "work_rate": None,
        "rates": {},
        "cells": {},
    }


def continued(path: Path, old: Json, new: Json, plan: SweepPlan) -> Json:
    """The earlier manifest brought up to date, if this sweep's trials can stand beside its own."""
    problem = _conflict(old, new) or _other_design(old, plan) or _other_meaning(old, plan)
    if problem:
        raise UsageError(f"{path} {problem}. Choose another --out")
    # Trials that a stopping rule chose must keep its pilot, whatever the file says now.
    rules = {**old["precision"], **new["precision"]}
    for name, rule in old["precision"].items():
        rules[name] = {**rules[name], "pilot": min(rule["pilot"], rules[name]["pilot"])}
    return {
        **old,
        **_figures(old, new),
        "techniques": {**old["techniques"], **new["techniques"]},
        "precision": rules,
        "margin": new["margin"],
        "p99_limit_ns": new["p99_limit_ns"],
        "hashes": {**old["hashes"], **new["hashes"]},
        "catalog": {**old["catalog"], **_merged_sections(old, new)},
    }


def _figures(old: Json, new: Json) -> Json:
    """The file's figures as they are now, and the styles that an earlier batch's text names too."""
    was, now = old.get("figures", {}), new.get("figures", {})
    styles = {**was.get("styles", {}), **now.get("styles", {})}
    return {"figures": {**now, "styles": styles}} if was or now else {}


def _merged_sections(old: Json, new: Json) -> Json:
    """Whatever has cells keeps its entry, even if its name now stands for something else."""
    merged = {}
    for role, sections in names.SECTIONS.items():
        key = "catalog_name" if role == "executor" else role
        kept = {cell[key] for cell in old["cells"].values()}
        newer = {e["name"]: (s, e) for s in sections for e in new["catalog"][s]}
        older = {e["name"]: (s, e) for s in sections for e in old["catalog"][s]}
        entries = older | {name: each for name, each in newer.items() if name not in kept}
        merged.update({s: [e for its, e in entries.values() if its == s] for s in sections})
    return merged


def _conflict(old: Json, new: Json) -> str | None:
    if problem := _other_kind(old.get("simulated"), new.get("simulated")):
        return problem
    made = "simulated" if "simulated" in old else "measured"
    if old["format_version"] != new["format_version"]:
        return (
            f"was begun by an earlier lfx (result format {old['format_version']}), whose trials "
            "were not paired, so this lfx cannot add to it. It is unchanged: lfx report and "
            "lfx compare still read it, and the lfx that began it can finish it"
        )
    if changes := _changes(old, new, ("name", "seed")):
        return f"holds another sweep: {changes}"
    if changes := _changes(old["machine"], new["machine"], MACHINE_KEYS):
        return f"was {made} on another machine: {changes}"
    if changes := _changes(old["build"], new["build"], BUILD_KEYS):
        return f"was {made} with another build: {changes}"
    for name, technique in new["techniques"].items():
        if changes := _changes(old["techniques"].get(name, technique), technique, (*technique,)):
            return f"{made} {name!r} in another way: {changes}"
    for name, digest in new["hashes"].items():
        if old["hashes"].get(name, digest) != digest:
            if name in PROGRAMS:
                return f"was {made} with another build: {name} has changed"
            kind, _, which = name.partition(":")
            if kind == "adapter":
                return f"was {made} with another build of the adapter {which}"
            if kind == "library":
                return f"was {made} with another version of {which}"
            if kind in ("plugin", "workload"):
                return (
                    f"was {made} with another build of the plug-in {which!r} "
                    f"({_rebuilt(old, new, name)}to compare the two, give the new one another name)"
                )
            return f"was {made} with other contents in {which}"
    return None


def _other_kind(old: Json | None, new: Json | None) -> str | None:
    """Takes each manifest's `simulated`."""
    if not old:
        return "holds measured trials, which are never pooled with simulated ones" if new else None
    was = old["machine"]
    if not new:
        return (
            f"holds trials simulated on {was['name']!r}, which are never pooled with measured "
            "ones, and this command has no --simulate"
        )
    now = new["machine"]
    if was["name"] != now["name"]:
        return f"was simulated on another machine: {was['name']!r}, and not {now['name']!r}"
    if was != now:
        return (
            f"was simulated on another {was['name']!r}: the machine's file has changed, and "
            f"the earlier one is {store.MACHINE} there"
        )
    if changes := _changes(old, new, ("model", "effort")):
        return f"was simulated in another way: {changes}"
    return None


def _rebuilt(old: Json, new: Json, key: str) -> str:
    """What differs in a plug-in that lfx compiled both times; empty for any other."""
    was, now = (
        {hash_key(s, e["name"]): e.get("build") or {} for s, e in names.plugins_in(m["catalog"])}
        for m in (old, new)
    )
    if "source" not in was.get(key, {}) or "source" not in now.get(key, {}):
        return ""
    changes = _changes(was[key], now[key], ("compiler", "user_flags"))
    return f"{changes or 'its source, a header or a library has changed'}; "


def _other_meaning(old: Json, plan: SweepPlan) -> str | None:
    """A plug-in may take a built-in's name, but a result's catalog has one entry for each name."""
    was_plugin = {}
    for cell in old["cells"].values():
        was_plugin["executor", cell["catalog_name"]] = bool(cell["plugin"])
        was_plugin["workload", cell["workload"]] = bool(cell.get("workload_plugin"))
    for experiment in plan.experiments:
        used = [("executor", each.catalog_name, each.plugin) for each in experiment.executors]
        used.append(("workload", experiment.workload["name"], experiment.workload_plugin))
        for role, name, plugin in used:
            if was_plugin.get((role, name), bool(plugin)) != bool(plugin):
                was, now = ("built in", "a plug-in") if plugin else ("a plug-in", "built in")
                return f"holds another {role} {name!r}: it was {was} and is now {now}"
    return None


def _other_design(old: Json, plan: SweepPlan) -> str | None:
    """An experiment that changed what it measures, or against what, is no longer the same one."""
    experiments = {experiment.name: experiment for experiment in plan.experiments}
    executors = {(e.name, each.name): each for e in plan.experiments for each in e.executors}
    for cell in old["cells"].values():
        if not (experiment := experiments.get(cell["experiment"])):
            continue
        was, now = {"workload": cell["workload"]}, {"workload": experiment.workload["name"]}
        if cell["baseline"]:
            was["baseline"], now["baseline"] = cell["executor"], experiment.baseline.name
        if executor := executors.get((experiment.name, cell["executor"])):
            key = f"the queue and options of {executor.name}"
            waiting = {WAIT_OPTION + k: v for k, v in cell.get("wait_options", {}).items()}
            tuning = {**cell["options"], **waiting}
            was[key] = f"{cell['catalog_name']} {dict(sorted(tuning.items()))}"
            now[key] = f"{executor.catalog_name} {dict(sorted(executor.tuning.items()))}"
        if changes := _changes(was, now, tuple(was)):
            return f"holds another experiment {experiment.name!r}: {changes}"
    return None


def _changes(old: dict[str, Any], new: dict[str, Any], keys: tuple[str, ...]) -> str:
    return "; ".join(
        f"{key} was {old.get(key)} and is now {new.get(key)}"
        for key in keys
        if old.get(key) != new.get(key)
    )

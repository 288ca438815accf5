"""Checks the values of a sweep file against their types, and resolves thread counts."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any

from lfxlab import typos
from lfxlab.catalog import WAIT_OPTION
from lfxlab.errors import UsageError, unknown
from lfxlab.store import Json
from lfxlab.sweep.machine import Topology
from lfxlab.words import escaped, shortened

TERM = re.compile(
    r"(?:(?P<times>\d{1,6})\*)?(?P<name>cpus|cores|packages)"
    r"(?:/(?P<over>[1-9]\d{0,5}))?(?P<plus>[+-]\d{1,6})?"
)
PRESET = re.compile(r"[A-Za-z][\w-]*")
CONTROL = re.compile(r"[\x00-\x1f\x7f]")
RATIO = re.compile(r"\s*([1-9]\d{0,5})\s*:\s*([1-9]\d{0,5})\s*")

# Axes that the sweep resolves into lfx-bench's parameters, described as its catalog would.
SWEEP_AXES: dict[str, Json] = {
    "load": {"type": "float", "min": 1e-6, "max": 100, "sets": ["rate"], "needs": ["task_ns"]},
    "threads": {"type": "int", "min": 2, "sets": ["producers", "workers"]},
    "ratio": {"type": "ratio", "sets": ["producers", "workers"]},
    "sockets": {
        "type": "choice",
        "choices": ["same", "cross"],
        "sets": ["producer_cpus", "worker_cpus"],
    },
}

# Stands for a number that lfx measures on the machine, where an option allows that.
MEASURED = "measured"

_SWITCH = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


def fold(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def folded(table: Json) -> Json:
    """The table with its keys in their standard spelling."""
    result: Json = {}
    for key, value in table.items():
        if fold(key) in result:
            raise UsageError(f"{fold(key)} is set twice, once as {key!r}")
        result[fold(key)] = value
    return result


def settings(table: Json) -> Json:
    """A folded table in which each entry of `wait_options` is a key of its own."""
    result = folded(table)
    options = result.pop(WAIT_OPTION.rstrip("."), {})
    if not isinstance(options, dict):
        raise wrong("wait_options", "a table such as { batch_delay_ns = [0, 64000] }", options)
    for name, value in folded(options).items():
        if result.setdefault(WAIT_OPTION + name, value) is not value:
            raise UsageError(f"{WAIT_OPTION}{name} is set twice")
    return result


def wrong(key: str, expected: str, value: Any, advice: str | None = None) -> UsageError:
    shown = json.dumps(value, default=str, ensure_ascii=False)
    ending = typos.remark(shown) or (f"; {advice}" if advice else "")
    return UsageError(f"{key} must be {expected}, not {shortened(escaped(shown))}{ending}")


def _not_a_number(key: str, expected: str, value: Any) -> UsageError:
    if type(value) in (int, float) and 2**64 <= abs(value) < math.inf:
        return wrong(key, f"{expected} below 2^64", value)
    return wrong(key, expected, value, typos.instead_of_number(value))


def listed(key: str, value: Any) -> list[Any]:
    if value == []:
        raise UsageError(f"{key} is an empty list")
    return value if isinstance(value, list) else [value]


def text(key: str, value: Any) -> str:
    if isinstance(value, list):
        raise wrong(key, "a single value", value)
    if not isinstance(value, str):
        raise wrong(key, "text in quotes", value)
    if not value.strip():
        raise UsageError(f"{key} is empty")
    if CONTROL.search(value):
        raise wrong(key, "one line, without tabs or other control characters", value)
    return value.strip()


def one_line(file_name: str) -> str:
    """As `text` takes it. A file's name may hold anything."""
    return CONTROL.sub(" ", file_name).strip() or "sweep"


def switch(key: str, value: Any) -> bool:
    if (word := fold(str(value))) not in _SWITCH:
        raise wrong(key, "true or false", value)
    return _SWITCH[word]


def number(key: str, value: Any, low: float | None = None, high: float | None = None) -> float:
    if type(value) not in (int, float) or not abs(value) < 2**64:
        raise _not_a_number(key, "a number", value)
    if low is not None and value < low:
        raise wrong(key, f"at least {low}", value)
    if high is not None and value > high:
        raise wrong(key, f"at most {high}", value)
    return float(value)


def integer(key: str, value: Any, low: float | None = None, high: float | None = None) -> int:
    if type(value) not in (int, float) or not abs(value) < 2**64 or value != math.floor(value):
        raise _not_a_number(key, "a whole number", value)
    number(key, value, low, high)
    return int(value)


def choice(kind: str, value: Any, choices: list[str]) -> str:
    if not isinstance(value, str):
        raise wrong(kind, f"one of {', '.join(choices)}" if choices else "a name", value)
    name = text(kind, value)
    for known in choices:
        if fold(known) == fold(name):
            return known
    raise unknown(kind, name, choices)


def option(key: str, item: Any, declared: Json) -> int | str:
    """A value of a queue's, a peer's or a wait strategy's option. `declared` may be empty."""
    if declared.get("words"):
        return choice(key, item, declared["words"])
    if isinstance(item, str) and fold(item) == MEASURED:
        return MEASURED  # lfx-bench knows which options take it
    if not declared and isinstance(item, str):
        return item
    return integer(key, item, declared.get("min"), declared.get("max"))


def distinct(items: list[Any]) -> list[Any]:
    return list({json.dumps(item, sort_keys=True, default=str): item for item in items}.values())


def axis(key: str, value: Any, parameter: Json, topology: Topology, base: Path) -> list[Any]:
    """The distinct values that a sweep file gives a parameter."""
    items = listed(key, value)
    if parameter["type"] == "tasks" and not isinstance(items[0], list | str):
        items = [items]  # one mix is already a list
    values: list[Any] = []
    for item in items:
        if parameter["type"] == "int" and isinstance(item, str):
            values += _counts(key, item, parameter, topology)
        elif parameter.get("is_file"):
            values.append(str(existing_file(key, base, item)))
        else:
            values.append(_value(key, item, parameter))
    return distinct(values)


def existing_file(key: str, base: Path, value: Any) -> Path:
    path = base / os.path.expanduser(text(key, value))
    if not path.is_file():
        raise UsageError(f"{key}: there is no file {escaped(str(path))}{typos.remark(value)}")
    return path.resolve()


def _value(key: str, item: Any, parameter: Json) -> Any:
    low, high = parameter.get("min"), parameter.get("max")
    match parameter["type"]:
        case "int":
            return integer(key, item, low, high)
        case "float":
            return number(key, item, low, high)
        case "choice":
            return choice(key, item, parameter["choices"])
        case "capacity":
            if not isinstance(item, str):
                return integer(key, item, low, high)
            if fold(item) != "unbounded":
                raise _not_a_number(key, 'a whole number or "unbounded"', item)
            return "unbounded"
        case "ratio":
            parts = RATIO.fullmatch(item) if isinstance(item, str) else None
            if not parts:
                raise wrong(key, 'producers to workers, such as "1:3"', item)
            return f"{parts[1]}:{parts[2]}"
        case "tasks":
            return _mix(key, item)
        case "option":
            return option(key, item, parameter)
        case _ if parameter.get("standard", True):  # a policy, or a list of CPUs
            if not text(key, item).isascii():
                raise wrong(key, "plain ASCII", item)
            return text(key, item).lower().replace(" ", "")
        case _:
            if not isinstance(item, str) or "\0" in item:
                raise wrong(key, "text in quotes", item)
            return item


def _mix(key: str, item: Any) -> list[Json] | str:
    """A task mix's shape, or a preset's name. The rest is lfx-bench's to judge."""
    if isinstance(item, str) and PRESET.fullmatch(item.strip()):
        return fold(item).replace("_", "-")
    if not isinstance(item, list) or not all(isinstance(kind, dict) for kind in item):
        raise wrong(key, "a list of tables such as [{weight = 90, cpu_ns = 2000}]", item)
    mix = [folded(kind) for kind in item]
    for kind in mix:
        for name, value in kind.items():
            if name == "name":
                kind[name] = text(f"name in {key}", value)
            elif number(f"{name} in {key}", value).is_integer():
                kind[name] = int(value)
    return mix


def _counts(key: str, expression: str, parameter: Json, topology: Topology) -> list[int]:
    """Resolves "cpus/2" to one count, and "1..2*cpus" to a doubling series of them."""
    counts = topology.counts()
    sizes = {"cpus": counts["threads"], "cores": counts["cores"], "packages": counts["packages"]}
    least = max(1, parameter.get("min") or 1)
    terms = expression.lower().replace(" ", "").split("..")
    ends = []
    for term in terms:
        parts = TERM.fullmatch(term)
        if parts and len(terms) <= 2:
            count = int(parts["times"] or 1) * sizes[parts["name"]] // int(parts["over"] or 1)
            ends.append(max(least, count + int(parts["plus"] or 0)))
        elif len(terms) == 2 and re.fullmatch(r"\d{1,18}", term):
            ends.append(int(term))
        else:
            expected = 'a whole number, or a count such as "cpus/2" or "1..cpus"'
            raise _not_a_number(key, expected, expression)
    first, last = ends[0], ends[-1]
    if first > last and terms[0].isdigit() and terms[-1].isdigit():
        raise wrong(key, "a range that rises", expression)
    # A curve bends where threads leave a package, share a core, and share a CPU.
    bends = [sizes["cores"] // sizes["packages"], sizes["cores"], sizes["cpus"]]
    steps = [2**power for power in range(last.bit_length())] + bends
    series = sorted({first, *(step for step in [*steps, last] if first <= step <= last)})
    return [integer(key, count, parameter.get("min"), parameter.get("max")) for count in series]

"""The program that is to run instrumented code: lfx-explore or lfx-simulate."""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lfxlab.errors import UsageError


@dataclass(frozen=True)
class Target:
    title: str  # as in "the explorer"
    engine: Path
    machine: Path  # the folder with `flags` and prelude.h
    macro: str  # by which a source can tell
    refusal: Callable[[str], UsageError]  # given why the engine could not see into a source
    flags: tuple[str, ...] = ()  # they follow the machine's, and so overrule them
    without: tuple[str, ...] = ()  # of the flags that lfx gives every plug-in


def why_absent() -> str:
    """For a build that has no virtual machine."""
    if platform.machine() != "x86_64":
        return f"it runs only on x86-64, and this is {platform.machine()}"
    return "a build with a sanitizer cannot have one"


def not_built(engine: Path) -> str:
    """For a build that could have one. `scripts/run` builds only what it needs."""
    return f"{engine.name} has not been built: run `ninja -C build`"

"""The manual's walks work as they are printed.

A walk is its fenced blocks, in order, typed into one shell. A block after "Save this as `NAME`:"
is that file. A command whose comment starts with "fails" must fail. The lines of a `text` block
must be among what the commands before it printed, with "..." for the rest of a line.
"""

import os
import re
import shlex
import subprocess

import pytest
from conftest import ROOT, TIMEOUT_S

BLOCK = re.compile(r"(?:Save this as `(\S+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)

# Flags that make a command brief. They change how much it measures, and not what it does.
SHORTENED = {
    r"lfx sweep \S+\.toml": "--set repetitions=1 --set seconds=0.005 --set warmup=0",
    r"lfx sweep sweep\.toml": "--set threads=4",
    r"lfx check": "--executions 300 --case 'two threads'",
    r"lfx bench(?= --simulate)": "--effort 0.02",
    r"lfx bench(?! --simulate)": "--seconds 0.01",
}

HELLO = """```sh
cc hello.c $(pkg-config --cflags --libs build/meson-uninstalled/lfx-uninstalled.pc) -o hello
LD_LIBRARY_PATH=build ./hello
```
```text
hello, world
```"""


def commands(block, left_out):
    for line in block.splitlines():
        command, _, comment = line.partition(" # ")
        if command.split()[0] in left_out:
            continue
        for start, flags in SHORTENED.items():
            command = re.sub(start, rf"\g<0> {flags}", command)
        if comment.startswith("fails"):
            yield f"if {command}; then echo 'that should have failed'; exit 1; fi"
        else:
            yield f"{command} || exit"


def follow(page, clone, left_out=()):
    """Types a page into a shell in `clone`, whose build stands for what `scripts/run` makes."""
    script, expected = [], []
    for name, language, block in BLOCK.findall(page.read_text()):
        if name:
            script.append(f"printf %s {shlex.quote(block)} > {name}")
        elif language == "text":
            expected += block.splitlines()
        else:
            assert language == "sh", f"{page.name} does not say where to save:\n{block}"
            script += commands(block, ("scripts/run", "ninja", *left_out))
    done = subprocess.run(
        ["bash", "-xc", "\n".join(script)],
        cwd=clone,
        env=os.environ | {"XDG_CACHE_HOME": str(clone / "cache")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    printed = iter(done.stdout.splitlines())
    for line in expected:
        pattern = re.escape(line).replace(re.escape("..."), ".*")
        assert any(re.fullmatch(pattern, found) for found in printed), f"{line}\n{done.stdout}"


@pytest.fixture
def clone(build, tmp_path):
    folder = tmp_path / "lfx"
    folder.mkdir()
    (folder / "build").symlink_to(build)
    (folder / "examples").symlink_to(ROOT / "examples")
    return folder


def needs_targets(page, build):
    """The targets that a page has ninja build exist, where this processor can have them."""
    targets = re.findall(r"^ninja -C build (\S+)", page.read_text(), re.MULTILINE)
    if os.uname().machine != "x86_64":
        pytest.skip("the explorer and the simulator need x86-64")
    assert [target for target in targets if not (build / target).is_file()] == []


def test_use_the_pool(clone):
    follow(ROOT / "docs/use-the-pool.md", clone)


def test_the_readme_greets_the_world(clone):
    (program,) = re.findall(r"```c\n.*?```", (ROOT / "README.md").read_text(), re.DOTALL)
    page = clone / "hello.md"
    page.write_text(f"Save this as `hello.c`:\n\n{program}\n{HELLO}")
    follow(page, clone)


@pytest.mark.long
def test_compare_queues(build, clone):
    page = ROOT / "docs/compare-queues.md"
    needs_targets(page, build)
    follow(page, clone)


@pytest.mark.long
def test_bring_your_own(build, clone):
    """test_figures_drawn.py gives the same paper to LaTeX."""
    page = ROOT / "docs/bring-your-own.md"
    needs_targets(page, build)
    follow(page, clone, left_out=["pdflatex"])

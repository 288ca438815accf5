"""The manual follows from the declarations, and its links lead somewhere."""

import re
import shutil
import subprocess
import sys

from conftest import ROOT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def manual_tables(build, *arguments):
    command = [sys.executable, ROOT / "scripts/manual-tables", "--lfx", build / "scripts/lfx"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=120)


def test_the_tables_are_those_of_the_catalog(build):
    done = manual_tables(build, "--check")
    assert done.returncode == 0, done.stderr


def test_a_stale_table_is_noticed_and_rewritten(build, tmp_path):
    page = shutil.copytree(ROOT / "docs", tmp_path / "docs") / "workloads.md"
    right = page.read_text()
    page.write_text(re.sub(r"^\| `chains` .*\n", "", right, flags=re.MULTILINE))
    assert manual_tables(build, "--docs", page.parent, "--check").returncode == 1
    assert manual_tables(build, "--docs", page.parent).returncode == 0
    assert page.read_text() == right


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_has_its_file_and_its_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_front_lists_every_page():
    front = ROOT / "docs/README.md"
    unlisted = [
        page.name for page in front.parent.glob("*.md") if f"({page.name})" not in front.read_text()
    ]
    assert unlisted == [front.name]

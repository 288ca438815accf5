"""The manual's measured figures are those of the reference result."""

import re
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

BLOCK = re.compile(r"(<!-- scripts/reference-tables: .*? -->\n).*?(<!-- end -->)", re.DOTALL)


def reference_tables(*arguments):
    command = [sys.executable, ROOT / "scripts/reference-tables", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=240)


@pytest.mark.long
def test_a_stale_page_is_noticed_and_every_figure_follows_from_the_result(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "README.md", tmp_path)
    pages = {page: page.read_text() for page in tmp_path.rglob("*.md")}
    pages = {page: text for page, text in pages.items() if BLOCK.search(text)}
    for page, text in pages.items():
        page.write_text(BLOCK.sub(r"\g<1>999 M/s\n\2", text))

    noticed = reference_tables("--root", tmp_path, "--check")
    assert noticed.returncode == 1, noticed.stderr
    assert pages and all(f"{page} is stale" in noticed.stderr for page in pages)

    assert reference_tables("--root", tmp_path).returncode == 0
    stale = [page.name for page, text in pages.items() if page.read_text() != text]
    assert stale == [], "run scripts/reference-tables"

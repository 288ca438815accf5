"""The Python package installs with pip, and reports on a result with no build of lfx."""

import re
import sys
import tomllib

from conftest import CHECKOUT


def test_pip_installs_a_package_that_reports(shell, repository, tmp_path):
    shell(
        """cp -r "$SOURCE/python" source
        "$PYTHON" -m pip install -q --no-index --no-deps --no-build-isolation --target site ./source
        rm -r source
        result=$SOURCE/tests/python/data/result-v1
        PYTHONPATH=site "$PYTHON" -m lfxlab report "$result" --out here""",
        tmp_path,
        SOURCE=repository,
        PYTHON=sys.executable,
    )
    assert "default" in (tmp_path / "here/report.html").read_text()


def test_the_package_has_the_version_of_the_library():
    package = tomllib.loads((CHECKOUT / "python/pyproject.toml").read_text())
    version = re.search(r"^  version: '(.+)',$", (CHECKOUT / "meson.build").read_text(), re.M)
    assert package["project"]["version"] == version[1]

"""`python3 -m lfxlab`: the lfx command, with whichever installation of lfx is on PATH."""

import shutil
import sys
from pathlib import Path

from lfxlab.cli import main
from lfxlab.tools import Explorer, Tools

# Reports and comparisons need no program. The other commands name the one that they lack.
bench = Path(shutil.which("lfx-bench") or "lfx-bench")
prefix = bench.absolute().parent.parent
data = prefix / "share/lfx"
engine = bench.with_name("lfx-explore")
explorer = Explorer(engine, data / "machine", data / "adapters") if engine.is_file() else None
tools = Tools(
    bench,
    bench.with_name("lfx-check"),
    data / "sweeps",
    prefix / "include",
    explorer,
    simulator=bench.with_name("lfx-simulate") if explorer else None,
    machines=data / "machines",
)
sys.exit(main(tools, sys.argv[1:]))

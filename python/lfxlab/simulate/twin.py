"""`lfx compare --simulate`: makes the simulated twin of a measured result."""

import argparse
import tempfile
from pathlib import Path

from lfxlab import store
from lfxlab.errors import UsageError, located
from lfxlab.report.escape import file_stem
from lfxlab.running import stopping
from lfxlab.simulate import machines, request
from lfxlab.simulate.machines import Machine, command
from lfxlab.simulate.plugins import Plugins
from lfxlab.store import Json
from lfxlab.sweep import like
from lfxlab.sweep import machine as host
from lfxlab.tools import Tools

HERE = "here"


def simulate(args: argparse.Namespace, real: Json) -> Path:
    """`real` is the measured manifest's `machine`. Returns the new result's directory."""
    effort = 1.0 if args.effort is None else request.effort(args.effort)
    named = None if args.simulate == HERE else machines.load(args.tools, args.simulate, Path.cwd())
    stem = file_stem(f"simulated {named.name if named else HERE}", set())
    out: Path = args.out or args.before / stem
    machine = named or _here(args.tools, real, out)
    stopping.listen()
    like.simulate_like(args.tools, args.before, machine, out, effort)
    return out


def _here(tools: Tools, real: Json, out: Path) -> Machine:
    """A second measurement would differ a little, so a simulation resumes with its first."""
    if (out / store.MACHINE).is_file():
        earlier = machines.load(tools, str(out.absolute() / store.MACHINE), out)
        if earlier.name == HERE:
            return earlier
    Plugins(tools)  # says why, if this build cannot simulate, before anything is measured
    if (ours := host.describe(host.read_topology())["cpu"]) != real["cpu"]:
        raise UsageError(
            f"--simulate {HERE}: the result was measured on {real['cpu']}, and this is {ours}. "
            "Run `lfx machine --out FILE` there, and give that file to --simulate"
        )
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    parser.set_defaults(tools=tools)
    with tempfile.TemporaryDirectory() as folder, located(f"--simulate {HERE}"):
        file, cpus = Path(folder, f"{HERE}.toml"), ",".join(map(str, real["cpus"]))
        command.run(parser.parse_args(["--out", str(file), "--cpus", cpus]))
        return machines.load(tools, str(file), Path(folder))

"""`lfx machine`: measures this machine, and writes the file from which it can be simulated."""

import argparse
import datetime
import errno
import os
import textwrap
from collections.abc import Iterator
from pathlib import Path

from lfxlab import files
from lfxlab.errors import EXIT_OK, UsageError
from lfxlab.running import stopping
from lfxlab.simulate.machines import measuring
from lfxlab.simulate.machines.machine import Machine
from lfxlab.simulate.machines.reading import TEXTS, name_of
from lfxlab.simulate.machines.sampling import STRAY, Patience, Sampled
from lfxlab.streams import say
from lfxlab.sweep import disturbance, values
from lfxlab.sweep import machine as host
from lfxlab.words import duration, escaped, plural, printable, shortened

WATCH_S = 5
WAIT_S = 60
MOST_S = 86_400
# Of all repeats. A few strays are interrupts, which the medians are there for.
TOLERATED_STRAYS = 0.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="FILE", type=Path, required=True, help="the machine file to write")
    add("--cpus", metavar="LIST", help="measure only these, such as 0-7,64-71")
    add(
        "--state",
        choices=("near", "far"),
        help="on a host that moves its guest's CPUs about; the commonest state if left out",
    )
    add(
        "--seconds",
        metavar="S",
        type=float,
        default=WATCH_S,
        help="measure for at least so long, so that other states may show (default %(default)s)",
    )
    add(
        "--wait",
        metavar="S",
        type=float,
        default=WAIT_S,
        help="give up if the state has not held after so much longer (default %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    patience = Patience(
        values.number("--seconds", args.seconds, 0, MOST_S),
        values.number("--wait", args.wait, 0, MOST_S),
    )
    if args.cpus is not None:
        host.confine(args.cpus)
    _check_writable(args.out)
    stopping.listen()
    cpus, layout = measuring.read_layout(args.tools)
    if args.state and len(cpus) == 1:
        raise UsageError("near and far are distances between CPUs, and this process has only one")
    about = host.describe(host.read_topology())
    say(f"Measuring {plural(len(cpus), 'CPU')}. Keep the machine idle.")

    before, children_s = disturbance.read(), _children_s()
    measured = measuring.measure(args.tools, cpus, layout, args.state, patience)
    load = disturbance.between(before, disturbance.read(), set(cpus), _children_s() - children_s)

    guest = f", a {about['virtual']} guest" if about["virtual"] else ""
    side = f", in its {measured.sampled.side} state" if measured.sampled.side else ""
    title = shortened(printable(f"{about['cpu']}{guest}{side}"), TEXTS["title"])
    credit = f"Measured by lfx machine on {datetime.date.today()}"
    machine = Machine(name_of(args.out), title, credit, layout, measured.latency_ns, measured.costs)
    notes = [*_states(measured.sampled), *_caveats(cpus, measured.sampled, load)]
    comments = (f"# {line}\n" for note in notes for line in textwrap.wrap(note, 98))
    files.replace_durably(args.out, ("".join(comments) + machine.as_file()).encode())

    for note in notes:
        say(note)
    say(f"Wrote {escaped(str(args.out))} after {duration(load['wall_s'])}: {title}")
    return EXIT_OK


def _children_s() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _check_writable(path: Path) -> None:
    """Before the measurement, and without touching a file that is there."""
    if path.suffix.lower() == ".csv":
        raise UsageError(f"a machine file is TOML, but {escaped(str(path))} would be read as CSV")
    with files.writing(path):
        if path.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if path.is_file() or not path.exists():
            draft = files.draft_of(Path(os.path.realpath(path)))
            draft.touch()
            draft.unlink()


def _states(sampled: Sampled) -> Iterator[str]:
    if len(sampled.seen) == 1:
        yield f"The machine showed one state: {sampled.state.readings}."
        return
    yield f"The machine moved between {len(sampled.seen)} states, and the file describes only one."
    for state in sampled.seen:
        mark = "this file" if state is sampled.state else "left out"
        yield f"  {state.share:4.0%} of the time: {state.readings} ({mark})"
    if sampled.side:
        other = "far" if sampled.side == "near" else "near"
        yield f"This is the {sampled.side} state. For the {other} one, add --state {other}."


def _caveats(cpus: list[int], sampled: Sampled, load: dict[str, float]) -> Iterator[str]:
    if cpus != list(range(len(cpus))):
        yield f"The file numbers from 0 what the kernel calls CPU {', '.join(map(str, cpus))}."
    if len(cpus) == 1:
        yield "With one CPU there is no latency or wake-up to measure, so the file has none."
    if load["disturbed"]:
        yield (
            f"Warning: other programs used {load['other_cpu_s']:.1f} s of these CPUs meanwhile, "
            "which distorts the costs of wake-ups and switches most."
        )
    if load["throttled_s"]:
        yield f"Warning: a CPU quota held the measurement back for {load['throttled_s']:.1f} s."
    if sampled.stray_share > TOLERATED_STRAYS:
        yield (
            f"Warning: {sampled.stray_share:.0%} of the repeats were over {STRAY} times off their "
            "medians. If a host moves these CPUs about, the file may mix their placements."
        )

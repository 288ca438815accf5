"""`lfx report`, which every sweep also ends with."""

import argparse
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lfxlab import store, terminal
from lfxlab.errors import EXIT_OK, UsageError
from lfxlab.report import bundle, document, study, summary
from lfxlab.words import escaped

JOINED = "joined"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("directories", nargs="+", type=Path, metavar="DIR", help="a result, or several to join")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help=f"default: DIR, or {JOINED}/ in the first of several",
    )
    add(
        "--subject",
        metavar="EXECUTOR",
        help="what the report is about; default: your plug-in, or else the queue `default`",
    )
    add("--figures", type=Path, metavar="FILE.toml", help="further figures, as the file describes")
    add("--bundle", type=Path, metavar="OUT.tar.gz", help="pack the sweep, data and commands")
    add("--anonymous", action="store_true", help="strip user, host and paths from the bundle")


@contextmanager
def _without_collector() -> Iterator[None]:
    """Histograms are millions of small lists, which the collector would walk again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _report(
    directories: list[Path], out: Path, figures: Path | None = None, subject: str | None = None
) -> study.Study:
    with _without_collector():
        joined = study.load(directories).about(subject)
    report = document.build(joined, figures)
    document.write(report, out)
    summary.summarise(report, out / document.PAGE)
    return joined


def write_report(directory: Path) -> None:
    """Writes every derived file of one result, and prints its summary."""
    _report([directory], directory)


def run(args: argparse.Namespace) -> int:
    if args.anonymous and not args.bundle:
        raise UsageError("--anonymous applies to a bundle: add --bundle OUT.tar.gz")
    if args.bundle and not args.bundle.name.endswith((".tar.gz", ".tgz")):
        raise UsageError(f"--bundle {args.bundle}: the name must end in .tar.gz or .tgz")
    for directory in args.directories:
        store.check_folder(directory)
    first = args.directories[0]
    out = args.out or (first if len(args.directories) == 1 else first / JOINED)
    joined = _report(args.directories, out, args.figures, args.subject)
    if args.bundle:
        bundle.write(joined, args.bundle, args.anonymous, args.figures)
        terminal.say(terminal.console(), f"Bundle: {escaped(str(args.bundle))}")
    return EXIT_OK

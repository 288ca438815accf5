"""The command line: chooses a subcommand and turns errors into exit statuses."""

import argparse
import errno
import importlib
import os
import signal
import sys
import traceback
from typing import NoReturn

from lfxlab import streams, typos
from lfxlab.compiling import arguments as sources
from lfxlab.errors import (
    EXIT_INTERRUPTED,
    EXIT_OK,
    EXIT_READER_LEFT,
    EXIT_USAGE,
    UsageError,
    explained,
    starting,
    unknown,
)
from lfxlab.tools import Tools
from lfxlab.words import escaped_lines

SUMMARIES = {
    "list": "queues with their guarantees, peers, workloads, shipped sweeps and machines",
    "bench": "measure one cell, or with --simulate MACHINE run it on simulated cores",
    "sweep": "run a whole study; run it again to resume",
    "report": "tables, figures and report.html from the raw trials",
    "compare": "ratios with intervals between two results, and a verdict per cell",
    "check": "is a queue correct, and as lock-free as it claims?",
    "explore": "find a queue's bugs by controlling every step, under weak memory",
    "machine": "measure this machine, for others to simulate",
    "compile": "a plug-in's source to a shared object, for a program to load",
}

# Imported only when chosen: scipy and matplotlib take a second to load.
MODULES = {
    "list": "lfxlab.listing",
    "sweep": "lfxlab.sweep.command",
    "report": "lfxlab.report.command",
    "compare": "lfxlab.compare",
    "explore": "lfxlab.explore.command",
    "machine": "lfxlab.simulate.machines.command",
    "compile": "lfxlab.compiling.command",
}
TAKE_SOURCES = ("list", "sweep", "explore", "compile")
FLAGS_HELP = "A plug-in may be source (./mine.c, ./mine.cpp), with the compiler's flags after --."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(message + typos.remark(message))


def main(tools: Tools, argv: list[str]) -> int:
    guarded = streams.guard()
    status = _status(tools, argv)
    sys.stdout.flush()
    sys.stderr.flush()
    lost = next((stream.failure for stream in guarded if stream.failure), None)
    if lost is None or status in (EXIT_USAGE, EXIT_INTERRUPTED):
        return status
    return _failed(lost)


def _status(tools: Tools, argv: list[str]) -> int:
    try:
        return _dispatch(tools, argv)
    except SystemExit as end:  # argparse's, after --help or a mistake
        return EXIT_USAGE if end.code else EXIT_OK
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except OSError as error:
        return _failed(error)
    except UsageError as error:
        message = str(error)
    except MemoryError:
        message = "out of memory"
    except UnicodeEncodeError as error:
        message = (
            f"the locale's encoding, {error.encoding}, cannot spell {error.object!r}; "
            "try LC_ALL=C.UTF-8"
        )
    except Exception:
        # Left to Python, this would end with the status of a failed trial.
        traceback.print_exc()
        message = "stopped by a bug in lfx, or by a damaged result"
    print("lfx:", escaped_lines(message), file=sys.stderr)
    return EXIT_USAGE


def _failed(error: OSError) -> int:
    print(f"lfx: {explained(error)}", file=sys.stderr)
    return EXIT_READER_LEFT if error.errno == errno.EPIPE else EXIT_USAGE


def _dispatch(tools: Tools, argv: list[str]) -> int:
    if not argv:
        print(_help(), file=sys.stderr)
        return EXIT_USAGE
    name, arguments = argv[0], argv[1:]
    if name in ("-h", "--help", "help"):
        print(_help())
        return EXIT_OK
    if name == "--version":
        build = tools.build_info()
        words = ["lfx", build["version"], build["commit"], build["dirty"] and "(dirty)"]
        print(*filter(None, words))
        return EXIT_OK
    if name == "bench":
        if any(word.partition("=")[0] == "--simulate" for word in arguments):
            status = importlib.import_module("lfxlab.simulate.command").run(tools, arguments)
            if status is not None:
                return int(status)
        _become(str(tools.bench), sources.for_bench(tools, arguments))
    if name == "check":
        outcome = importlib.import_module("lfxlab.explore.checking").run(tools, arguments)
        if isinstance(outcome, int):
            return outcome
        _become(str(tools.check), outcome)
    if name not in MODULES:
        raise unknown("command", name, SUMMARIES)

    _let_matplotlib_load()
    module = importlib.import_module(MODULES[name])
    parser = _Parser(prog=f"lfx {name}", description=SUMMARIES[name])
    module.add_arguments(parser)
    flags: list[str] = []
    if name in TAKE_SOURCES:
        parser.epilog = FLAGS_HELP
        arguments, flags = sources.split(arguments)
    parser.set_defaults(tools=tools, argv=["lfx", *argv], flags=flags)
    args, unknown_words = parser.parse_known_args(arguments)
    if unknown_words:
        hint = f"; {sources.NO_SOURCE}" if "--" in arguments and name in TAKE_SOURCES else ""
        if not hint and name in TAKE_SOURCES and sources.is_compilers(unknown_words[0]):
            hint = f"; {sources.FLAGS_GO_LAST}"
        parser.error(f"unrecognized arguments: {' '.join(unknown_words)}{hint}")
    return int(module.run(args))


def _let_matplotlib_load() -> None:
    """It raises on a backend that it lacks, and for a user without a home, as in a container."""
    os.environ.pop("MPLBACKEND", None)
    if os.path.expanduser("~") == "~":
        os.environ.setdefault("MPLCONFIGDIR", os.devnull)  # no folder, so it makes one in /tmp


def _become(program: str, arguments: list[str]) -> NoReturn:
    # Python ignores these two, and an ignored signal would stay ignored across exec.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    with starting(program):
        os.execv(program, [program, *arguments])


def _help() -> str:
    return "\n".join(
        [
            "usage: lfx COMMAND [ARGUMENT]...",
            "",
            *(f"  {name:<9}{summary}" for name, summary in SUMMARIES.items()),
            "",
            FLAGS_HELP,
            "`lfx COMMAND --help` describes a command, and `lfx --version` names the build.",
            "Exit status: 0 done, 1 a trial or check failed, 2 bad usage or input, 3 a regression.",
        ]
    )

"""Usage: tidy_runs.py BUILD FILE...

Prints a compilation database's folder and a file, each ended by NUL, for each way in which a file
is compiled. Given several in one run, clang-tidy 14 misses every va_start after the first.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path


def main(build: Path, files: list[str]) -> None:
    # clang-tidy 14 stops at this flag of gcc's, which code for the virtual machine has.
    text = (build / "compile_commands.json").read_text("utf-8").replace(" -mtls-dialect=gnu", "")
    ways: Counter[Path] = Counter()
    databases = defaultdict(list)
    for command in json.loads(text):
        path = Path(command["directory"], command["file"]).resolve()
        databases[ways[path]].append(command)
        ways[path] += 1
    for way, commands in databases.items():
        (folder := build / f"lint/{way}").mkdir(parents=True, exist_ok=True)
        (folder / "compile_commands.json").write_text(json.dumps(commands), "utf-8")
        # For a file that the build lacks, clang-tidy guesses from the first, which has all others.
        for file in files:
            if way < max(1, ways[Path(file).resolve()]):
                print(folder, file, sep="\0", end="\0")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

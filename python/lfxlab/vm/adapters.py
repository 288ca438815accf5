"""How to compile an adapter again, from the source that lfx ships."""

from pathlib import Path

from lfxlab.store import Json

# The other adapted libraries are all in headers.
_LIBRARIES = {"tbb-queue": ["-ltbb"]}


def source_and_flags(folder: Path, queue: Json) -> tuple[Path, list[str]]:
    """`queue` is the catalog's entry of an adapter that was built."""
    # In a build tree, the header with the library's version is beside the adapter.
    flags = [f"-I{Path(queue['path']).parent}", *_LIBRARIES.get(queue["name"], [])]
    return folder / f"{queue['name']}.cpp", flags

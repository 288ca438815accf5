"""The files whose contents decide what a trial measures, and a watch on them."""

from pathlib import Path

from lfxlab import catalog as declared
from lfxlab.errors import UsageError
from lfxlab.store import Json, sha256
from lfxlab.sweep.cells import CellPlan

MEASURING = ("lfx-bench", "liblfx", "jdk-harness")
SIMULATOR = "lfx-simulate"  # which has its own copy of the library
PROGRAMS = (*MEASURING, SIMULATOR)


def measuring(bench: Path, info: Json) -> dict[str, Path]:
    """The programs and libraries that any measured trial may run."""
    paths = (bench, info.get("library_path"), info.get("jar_path"))
    files = {name: Path(path) for name, path in zip(MEASURING, paths) if path}
    for library in map(Path, info.get("shared_libraries", [])):
        if library.resolve() != files.get("liblfx"):
            files[f"library:{library.name}"] = library
    return files


class Build:
    def __init__(
        self, programs: dict[str, Path], info: Json, catalog: Json, cells: list[CellPlan]
    ) -> None:
        self.info = info
        self._catalog = catalog
        self._files = dict(programs)
        for cell in cells:
            self._files.update(self._inputs(cell))
        self._stamps = {name: _stamp(path) for name, path in self._files.items()}
        self.hashes = {name: sha256(path) for name, path in self._files.items()}
        self.hashes.update({each.hash_key: each.digest for cell in cells for each in cell.plugins})

    def _inputs(self, cell: CellPlan) -> dict[str, Path]:
        workload, executor = cell.experiment.workload, cell.executor
        adapters = {
            f"adapter:{entry['name']}": Path(entry["path"])
            for entry in self._catalog["queues"] + self._catalog["peers"]
            if "path" in entry and entry["name"] == executor.catalog_name and not executor.plugin
        }
        return adapters | {
            f"file:{path}": Path(path)
            for key, path in cell.params.items()
            if path and declared.parameter(self._catalog, workload, key).get("is_file")
        }

    def used_by(self, cell: CellPlan) -> dict[str, str]:
        names = [*PROGRAMS, *(plugin.hash_key for plugin in cell.plugins), *self._inputs(cell)]
        return {name: self.hashes[name] for name in names if name in self.hashes}

    def check_unchanged(self) -> None:
        """Stops a sweep under which someone has rebuilt, before two builds' trials mix."""
        for name, path in self._files.items():
            stamp = _stamp(path)
            if stamp != self._stamps[name] and sha256(path) != self.hashes[name]:
                raise UsageError(
                    f"{path} changed while the sweep ran; the finished trials are kept. "
                    "Put it back to resume, or start again with another --out"
                )
            self._stamps[name] = stamp


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns

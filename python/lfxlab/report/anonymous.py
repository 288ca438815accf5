"""Strips user names, host names and paths from a result, and leaves its measurements alone."""

import platform
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from lfxlab import toml
from lfxlab.store import Json, Result
from lfxlab.sweep.machine import user

# A path in running text, also after a flag such as -I.
_PATH = re.compile(r"""(?:(?<![\w/.~])|(?<=-[A-Z]))(?:~\w*|\.\.)?/[^\s'"=:,;]+""")
# A compiler's option that a path may follow with no space.
_OPTION = r"-(?:[ILB]|isystem|isysroot|iquote|idirafter|include|imacros)"
_KEY = re.compile(r"(?<![\w-])[\w-]+(?=\s*=)")
# Such as "1..cpus/2", which has a slash and is no path.
_THREAD_COUNT = re.compile(r"(?:cpus|cores|packages|[\d\s.*/+-])+", re.I)
# Values that lfx chose, and that its readers depend on.
_VERBATIM = {"cell", "group", "groups", "status", "metrics", "histogram", "hardware_id"}
_VERBATIM |= {"time", "started", "ratio", "primary", "secondary", "parameters", "rounds"}
_VERBATIM |= {"buildtype", "compiler", "cpu", "commit", "virtual", "governor", "topology"}
_VERBATIM |= {"slices", "probe", "queue_bytes", "verdict", "finding", "frozen_in"}


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


def _own_words(catalog: Json) -> Iterator[str]:
    """The strings of a catalog, without those that a plug-in brought."""
    for section in catalog.values():
        if isinstance(section, list):
            section = [entry for entry in section if not entry.get("plugin")]
        yield from _strings(section)


def _paths_in(text: str) -> Iterator[str]:
    """`text` is a path, or else a table or some flags, which may hold several."""
    if text.startswith(("{", "[")):
        yield from _paths_in_toml(text)
    elif text.startswith("-"):
        for flag in re.split(r"\s+(?=['\"]?-)", text):
            value = re.sub(rf"^['\"]?(?:{_OPTION}|-Wl,.*[,=]|-[^=/]*=)\s*", "", flag).strip("\"'")
            yield from () if value.startswith("-") else _paths_in(value)
    else:
        yield text


def _paths_in_toml(text: str) -> Iterator[str]:
    for token in toml.TOKEN.findall(text):
        if not token.startswith("#"):
            yield from _paths_in(token.strip("\"'"))


def _figure_texts(manifest: Json) -> Iterator[str]:
    """A label such as "M ops/s" has a slash, and is no path."""
    stored = manifest.get("figures", {})
    for table in [stored.get("figures", {}), *stored.get("figure", [])]:
        for text in _strings([value for key, value in table.items() if key.lower() != "style"]):
            yield from (text, text.replace("\\", "\\\\"))


def _known_paths(manifest: Json) -> Iterator[str]:
    """Paths that stand alone somewhere, and so can be recognised in spite of their spaces."""
    yield manifest["build"].get("library_path") or ""
    yield from manifest["build"].get("shared_libraries", [])
    for cell in manifest["cells"].values():
        yield from _strings([cell["params"], cell["options"]])
    for batch in [manifest, *manifest["batches"]]:
        words = shlex.split(batch["command"])
        # A replay's command does not show what the first one added.
        words += _strings([batch.get(key) for key in ("overrides", "override_flags", "added")])
        for word in words:
            yield from _paths_in(re.sub(r"^(?:--set=)?[\w.]+=", "", word))
        texts = set(_figure_texts(manifest))
        yield from (path for path in _paths_in_toml(batch["sweep_text"]) if path not in texts)


class Scrubber:
    def __init__(self, results: Sequence[Result]) -> None:
        manifests = [result.manifest for result in results]
        # A simulation records neither host nor user, but its names and commands may hold ours.
        ours = {"host": platform.node(), "user": user()}
        makers = [ours if "simulated" in each else each["machine"] for each in manifests]
        hosts: set[str] = {maker["host"] for maker in makers}
        hosts |= {trial["host"] for result in results for trial in result.trials} - {None}
        self.hosts = {host: f"host-{n}" for n, host in enumerate(sorted(hosts), 1)}
        names = {host.split(".")[0]: alias for host, alias in self.hosts.items()} | self.hosts
        names |= {maker["user"]: "user" for maker in makers}
        # A host called "ring" must not rename the queue: lfx's own words identify nobody.
        plugins = {c["catalog_name"] for m in manifests for c in m["cells"].values() if c["plugin"]}
        vocabulary = {text for m in manifests for text in _own_words(m["catalog"])} - plugins
        vocabulary |= {name for m in manifests for name in m["catalog"]["parameters"]} | {"lfx"}
        self.names = {n.lower(): alias for n, alias in names.items() if n and n not in vocabulary}
        longest_first = [re.escape(n) for n in sorted(self.names, key=len, reverse=True)]
        self.name = re.compile(
            rf"(?<![^\W_])(?:{'|'.join(longest_first) or '(?!)'})(?![^\W_])", re.I
        )

        self.executors = {
            c["executor"].lower() for m in manifests for c in m["cells"].values() if c["executor"]
        }

        paths = {path for manifest in manifests for path in _known_paths(manifest) if "/" in path}
        paths = {path for path in paths if not _THREAD_COUNT.fullmatch(path)}
        folders = {str(PurePosixPath(path).parent) for path in paths} - {"/", "."}
        prefixes = sorted((re.escape(f"{folder}/") for folder in folders), key=len, reverse=True)
        self.folder = re.compile(
            rf"(?<![\w/])({_OPTION})?(?:\./)?(?:{'|'.join(prefixes) or '(?!)'})(?:[^\s/]+/)*"
        )

    def text(self, text: str) -> str:
        text = _PATH.sub(lambda found: PurePosixPath(found[0]).name, self.folder.sub(r"\1", text))
        return self.name.sub(lambda found: self.names[found[0].lower()], text)

    def toml(self, text: str) -> str:
        """Comments go altogether, since they may say anything."""
        text = toml.TOKEN.sub(lambda t: "" if t[0].startswith("#") else self.text(t[0]), text)
        # A figure has executors' names as bare keys.
        return _KEY.sub(lambda k: self.text(k[0]) if k[0].lower() in self.executors else k[0], text)

    def data(self, value: Any, key: str = "") -> Any:
        if key in _VERBATIM:
            return value
        if isinstance(value, dict):
            named = key in ("hashes", "targets", "samples", "techniques", "precision")
            named |= key.lower() in ("styles", "labels", "colors", "markers", "dashes")
            return {self.text(k) if named else k: self.data(v, k) for k, v in value.items()}
        if isinstance(value, list):
            return [self.data(inner) for inner in value]
        if not isinstance(value, str):
            return value
        if key == "host":
            return self.hosts.get(value, "host")
        if key == "user":
            return "user"
        if key == "command":
            return shlex.join(map(self.text, shlex.split(value)))
        return self.toml(value) if key == "sweep_text" else self.text(value)

"""Put entries into a manifest.yaml by editing its text, so that comments and all else stay as they were."""

import fcntl
import os
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from anefw.document import read_tree
from anefw.errors import AnefwError
from anefw.files.manifest import MANIFEST_NAMES, find_manifest
from anefw.files.writing import write_file
from anefw.text import read_text

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


Entry = dict[str, Any]


class ManifestEditor:
    """A folder's manifest, and the entries that `write` will put into it. One for the same file is replaced."""

    def __init__(self, folder: Path) -> None:
        self._path = find_manifest(folder) or folder / MANIFEST_NAMES[0]
        self._listed = _split(self._read())[1]
        self._added: dict[str, Entry] = {}

    def lists(self, file: str) -> bool:
        return file in map(_file_of, self._listed)

    def uses(self, file: str, other: str) -> bool:
        """Whether the entry of `file` names `other`, as it does its constants."""
        return _mentions([entry for entry in self._listed if _file_of(entry) == file], other)

    def check(self, entry: Entry) -> None:
        """Refuse an entry before any of its files is written."""
        others = [other for other in self._listed if _file_of(other) != entry["file"]]
        if "constants" in entry and _mentions(others, entry["constants"]["file"]):
            raise AnefwError(f"{self._path}: another entry uses {entry['constants']['file']}; choose another name")
        if not self._added:
            self._text_with({entry["file"]: entry})

    def add(self, entry: Entry) -> None:
        self._added[entry["file"]] = entry

    def write(self) -> None:
        """The folder is locked meanwhile, so that commands that run side by side keep each other's entries."""
        if not self._added:
            return
        folder = os.open(self._path.resolve().parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            write_file(self._path, self._text_with(self._added), force=True)
        finally:
            os.close(folder)

    def _read(self) -> str:
        text = read_text(self._path) if self._path.exists() else ""
        if any(line.strip() and not line.lstrip().startswith("#") for line in text.splitlines()):
            read_tree(self._path)  # For its errors, which name the line.
        return text + "\n" if text and not text.endswith("\n") else text

    def _text_with(self, added: dict[str, Entry]) -> str:
        def rest(text: str) -> tuple[Entry, list[Any], set[str | None]]:
            settings, entries = _split(text)
            return settings, [entry for entry in entries if _file_of(entry) not in added], set(map(_file_of, entries))

        old = self._read()
        settings, others, files = rest(old)
        with suppress(yaml.YAMLError):
            if rest(new := _edited(old, added)) == (settings, others, files | added.keys()):
                return new
        raise AnefwError(f"{self._path}: cannot add an entry without changing others; write to another folder")


def _split(text: str) -> tuple[dict[str, Any], list[Any]]:
    """A manifest's other keys, and its entries."""
    settings = yaml.load(text, _LOADER) or {}
    entries = next((settings.pop(key) for key in list(settings) if key.lower() == "images"), None) or []
    return settings, entries if isinstance(entries, list) else [entries]


def _file_of(entry: Any) -> str | None:
    items = entry.items() if isinstance(entry, dict) else ()
    return next((os.path.normpath(str(value)) for key, value in items if key.lower() == "file"), None)


def _mentions(node: Any, file: str) -> bool:
    if isinstance(node, str):
        return os.path.normpath(node) == file
    return any(_mentions(item, file) for item in (node.values() if isinstance(node, dict) else node))


def _edited(text: str, added: dict[str, Entry]) -> str:
    root = yaml.compose(text, yaml.BaseLoader)
    images = next((value for key, value in root.value if key.value.lower() == "images"), None) if root else None
    listed = images.value if isinstance(images, yaml.SequenceNode) else []
    new, edits = dict(added), []
    for node in listed:
        if entry := new.pop(_file_of(yaml.BaseLoader("").construct_document(node)) or "", None):
            replacement = _flow(entry) if node.flow_style else _block(entry, node.start_mark.column).strip()
            edits.append((node.start_mark.index, _end(node), replacement))
    if new:
        position, addition = _addition(text, root, images, list(new.values()))
        edits.append((position, position, addition))
    for start, end, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text


def _addition(text: str, root: yaml.Node | None, images: yaml.Node | None, entries: list[Entry]) -> tuple[int, str]:
    """Where new entries go, and their text in the style that is found there."""

    def items(margin: int) -> str:
        return "".join(" " * margin + "- " + _block(entry, margin + 2).lstrip() for entry in entries)

    if root is None:
        return len(text), "images:\n" + items(0)
    if images is None and _is_flow(root):
        return root.start_mark.index + 1, f"images: {_flow(entries)}, "
    if images is None:
        return root.end_mark.index, " " * root.start_mark.column + "images:\n" + items(root.start_mark.column)
    if _is_flow(images):
        return images.start_mark.index + 1, _flow(entries)[1:-1] + ", " * bool(images.value)
    margin = root.start_mark.column if isinstance(images, yaml.ScalarNode) else images.start_mark.column
    return text.index("\n", _end(images) - 1) + 1, items(margin)


def _is_flow(node: yaml.Node) -> bool:
    return isinstance(node, yaml.CollectionNode) and bool(node.flow_style)


def _end(node: yaml.Node) -> int:
    """Where a node's own text ends. That of a block is said to reach to the next token, over any comments."""
    if isinstance(node, yaml.ScalarNode) or _is_flow(node):
        return int(node.end_mark.index)
    return _end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])


def _flow(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=1 << 30).strip()[1:-1]


def _block(entry: Entry, margin: int) -> str:
    lines = []
    for key, value in entry.items():
        if isinstance(value, list):
            lines += [f"{key}:", *(f"- {_flow(item)}" for item in value)]
        else:
            lines.append(f"{key}: {_flow(value)}")
    return textwrap.indent("\n".join(lines) + "\n", " " * margin)

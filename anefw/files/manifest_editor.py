"""Put entries into a manifest.yaml, and keep its comments and all else."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from anefw.document import read_tree
from anefw.errors import AnefwError
from anefw.files.manifest import MANIFEST_NAMES, find_manifest
from anefw.files.receipts import require_own
from anefw.files.writing import real_path, writing_together
from anefw.running import is_forced
from anefw.text import read_text

Entry = dict[str, Any]

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_COMMENT = re.compile(r"(?<!\S)#.*\S")


class ManifestEditor:
    """A folder's manifest, and the entries that `write` will put into it.

    An entry follows the rule of a file: it is replaced only if anefw wrote it and it has not changed since.
    """

    def __init__(self, folder: Path) -> None:
        self._path = find_manifest(folder) or folder / MANIFEST_NAMES[0]
        self._listed = _listed_above(folder) | _split(_read(self._path))[1]
        self._added: dict[str, Entry] = {}

    @classmethod
    def of_batch(cls, folder: Path) -> "ManifestEditor":
        """The editor that writes when `writing_together` ends. Many programs share it, and so parse the file once."""
        with writing_together() as batch:
            editor = batch.edits.get(real_path(find_manifest(folder) or folder / MANIFEST_NAMES[0]))
            return editor if isinstance(editor, cls) else cls(folder)

    def lists(self, file: str) -> bool:
        return file in self._listed

    def companions(self, file: str, key: str) -> set[str]:
        """The files that the entry of `file` names under a key, such as `constants`."""
        return _files(_value(self._listed.get(file), key))

    def is_used_by_others(self, companion: str, file: str) -> bool:
        return any(companion in _files(entry) for other, entry in self._listed.items() if other != file)

    def add(self, entry: Entry, *, force: bool = False) -> None:
        file = entry["file"]
        if self.lists(file) and not (force or is_forced()):
            require_own(
                self._key(file), _digest(self._listed[file]), f"{self._path.parent}: the manifest entry of {file}"
            )
        self._added[file] = entry

    def write(self) -> None:
        with writing_together() as batch:
            editor = batch.edits.setdefault(real_path(self._path), self)
            assert isinstance(editor, ManifestEditor)
            if editor is not self:
                editor._added |= self._added

    def edited_text(self) -> str:
        from anefw.files.manifest_text import manifest_text, with_entries

        text = _read(self._path)
        old = text.replace("\r\n", "\n")
        addition = manifest_text(self._added.values())
        settings, entries = _split(old)
        added = _split(addition)[1]
        new = with_entries(old, addition) if old else addition
        if lost := [comment for comment in _COMMENT.findall(old) if comment not in new]:
            # ruamel.yaml drops the comments between the items of a list or mapping that is written in brackets.
            raise AnefwError(f"{self._path}: adding an entry would lose {lost[0]!r}; move it out of its brackets")
        if _split(new) != (settings, entries | added):
            raise AnefwError(f"{self._path}: cannot add an entry without changing others; write to another folder")
        with writing_together() as batch:
            batch.receipts |= {self._key(file): _digest(entry) for file, entry in added.items()}
        return new.replace("\n", "\r\n") if "\r\n" in text else new

    def _key(self, file: str) -> Path:
        return real_path(self._path) / file


def _read(path: Path) -> str:
    text = read_text(path) if path.exists() else ""
    if any(line.strip() and not line.lstrip().startswith("#") for line in text.splitlines()):
        read_tree(path)  # For its errors, which name the line.
    return text


def _listed_above(folder: Path) -> dict[str, Entry]:
    """What the manifests of the folders above list, with the files that each entry uses, as seen from this folder."""
    listed = {}
    for above in Path(os.path.abspath(folder)).parents:  # noqa: PTH100
        with suppress(AnefwError):  # A broken manifest lists nothing.
            path = find_manifest(above)
            if not path:
                continue
            for file, entry in _split(_read(path))[1].items():
                uses = [os.path.relpath(above / name, folder) for name in _files(entry)]
                listed[os.path.relpath(above / file, folder)] = {"uses": uses}
    return listed


def _split(text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """A manifest's other keys, and its entries by their files."""
    settings = yaml.load(text, _LOADER) or {}
    entries = next((settings.pop(key) for key in list(settings) if key.lower() == "images"), None) or []
    entries = entries if isinstance(entries, list) else [entries]
    return settings, {os.path.normpath(str(_value(entry, "file"))): entry for entry in entries}


def _value(entry: Any, name: str) -> Any:
    items = entry.items() if isinstance(entry, dict) else ()
    return next((value for key, value in items if key.lower() == name), None)


def _files(value: Any) -> set[str]:
    """Every text within it, as the name of a file."""
    if isinstance(value, str):
        return {os.path.normpath(value)}
    return {file for item in (value.values() if isinstance(value, dict) else value or ()) for file in _files(item)}


def _digest(entry: Entry) -> str:
    return hashlib.sha256(ascii(entry).encode()).hexdigest()

"""Put an entry into a manifest.yaml by editing its text, so that comments and all else stay as they were."""

import os
import textwrap
from pathlib import Path
from typing import Any

import yaml

from anefw import AnefwError
from anefw.cli import read_text
from anefw.document import read_tree

_NAMES = ("manifest.yaml", "manifest.yml")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class ManifestText:
    def __init__(self, folder: Path) -> None:
        self.path = next((folder / name for name in _NAMES if (folder / name).is_file()), folder / _NAMES[0])
        self._text = read_text(self.path) if self.path.exists() else ""
        if any(line.strip() and not line.lstrip().startswith("#") for line in self._text.splitlines()):
            read_tree(self.path)  # For its errors, which name the line.

    @classmethod
    def lists(cls, file: Path) -> bool:
        return any(_names(entry, file.name) for entry in _split(cls(file.parent)._text)[1])

    def with_entry(self, entry: dict[str, Any]) -> str:
        """The new text. An entry for the same file is replaced."""
        settings, entries = _split(self._text)
        others = [other for other in entries if not _names(other, entry["file"])]
        if "constants" in entry and _mentions(others, entry["constants"]["file"]):
            raise AnefwError(f"{self.path}: another entry uses {entry['constants']['file']}; choose another name")
        try:
            text = _edited(self._text, entry)
            new_settings, new_entries = _split(text)
            intact = new_settings == settings and len(new_entries) == len(others) + 1
            if intact and [other for other in new_entries if not _names(other, entry["file"])] == others:
                return text
        except yaml.YAMLError:
            pass
        raise AnefwError(f"{self.path}: cannot add an entry without changing others; write to another folder")

    def write(self, text: str) -> None:
        path = self.path.resolve()
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)


def _split(text: str) -> tuple[dict[str, Any], list[Any]]:
    """A manifest's other keys, and its entries."""
    settings = yaml.load(text, _LOADER) or {}
    entries = next((settings.pop(key) for key in list(settings) if key.lower() == "images"), None) or []
    return settings, entries if isinstance(entries, list) else [entries]


def _names(entry: Any, file: str) -> bool:
    return isinstance(entry, dict) and any(key.lower() == "file" and _mentions(entry[key], file) for key in entry)


def _mentions(node: Any, file: str) -> bool:
    if isinstance(node, str):
        return os.path.normpath(node) == file
    return any(_mentions(item, file) for item in (node.values() if isinstance(node, dict) else node))


def _edited(text: str, entry: dict[str, Any]) -> str:
    text += "" if text.endswith("\n") or not text else "\n"
    root = yaml.compose(text, yaml.BaseLoader)
    images = next((value for key, value in root.value if key.value.lower() == "images"), None) if root else None
    if images is None:
        if isinstance(root, yaml.MappingNode) and root.flow_style:
            return _splice(text, root.start_mark.index + 1, f"images: [{_flow(entry)}], ")
        margin = root.start_mark.column if root else 0
        at = root.end_mark.index if root else len(text)
        return _splice(text, at, " " * margin + "images:\n" + _item(entry, margin))
    if isinstance(images, yaml.ScalarNode):
        return _splice(text, _next_line(text, images.end_mark.index), _item(entry, 2))
    is_list = isinstance(images, yaml.SequenceNode)
    for node in images.value if is_list else [images]:
        if isinstance(node, yaml.MappingNode) and _names(yaml.BaseLoader("").construct_document(node), entry["file"]):
            new = _flow(entry) if node.flow_style else _block(entry, node.start_mark.column).strip()
            return text[: node.start_mark.index] + new + text[_end(node) :]
    if is_list and images.flow_style:
        return _splice(text, images.start_mark.index + 1, _flow(entry) + ", " * bool(images.value))
    return _splice(text, _next_line(text, _end(images) - 1), _item(entry, images.start_mark.column))


def _end(node: yaml.Node) -> int:
    """Where a node's own text ends. That of a block is said to reach to the next token, over any comments."""
    if isinstance(node, yaml.ScalarNode) or getattr(node, "flow_style", False):
        return int(node.end_mark.index)
    return _end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])


def _next_line(text: str, position: int) -> int:
    return text.index("\n", position) + 1


def _splice(text: str, position: int, addition: str) -> str:
    return text[:position] + addition + text[position:]


def _flow(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=1 << 30).strip()[1:-1]


def _block(entry: dict[str, Any], margin: int) -> str:
    lines = []
    for key, value in entry.items():
        if isinstance(value, list):
            lines += [f"{key}:", *(f"- {_flow(item)}" for item in value)]
        else:
            lines.append(f"{key}: {_flow(value)}")
    return textwrap.indent("\n".join(lines) + "\n", " " * margin)


def _item(entry: dict[str, Any], margin: int) -> str:
    return " " * margin + "- " + _block(entry, margin + 2).lstrip()

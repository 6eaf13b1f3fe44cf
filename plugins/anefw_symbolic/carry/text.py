"""Put entries into the text of a notes file. Text is only inserted, so all that is there stays as it was written."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode

from anefw import AnefwError
from anefw.code import Note, NoteKey, Notes, device_address

KEYS = ("name", "comment", "verdict", "size", "prototype", "no_return", "accessor", "same_as", "source")
_SECTIONS = {
    "function": "functions",
    "data": "data",
    "instruction": "instructions",
    "device": "devices",
    "register": "registers",
    "field": "fields",
    "dispatcher": "dispatchers",
    "command": "commands",
    "command_field": "fields",
}
_PARENTS = {"register": "device", "field": "register", "command": "dispatcher", "command_field": "command"}
_NULLS = ("", "~", "null", "Null", "NULL")
_PLAIN = re.compile(r"\w[\w.>+-]*")
_EXAMPLE = """\
# What you know of this file. Every verb of anefw reads it. Entries look like these:
#
#   functions:
#     0x1c40: {name: engine_start, comment: Gives up after 1000 tries.}
#     0x1d00: {accessor: read32(arg0->0x10 + arg1)}
#   devices:
#     arg0->0x10: {name: engine, registers: {0x4: STATUS}}
#     arg0->0x28: {verdict: reject}
"""

Tree = dict[str, Any]
"""Keys with more of the same under them, or with a value as YAML has it."""
KeyPath = tuple[str, ...]
Insertion = tuple[int, str]


def starting_text(digest: str) -> str:
    return f"{_EXAMPLE}sha256: {digest}\n"


def with_entries(text: str, member: str, present: Notes, added: Iterable[Note]) -> str:
    """`present` are the entries that the text has for this member. An added entry brings only keys that they lack."""
    root = yaml.compose(text, yaml.BaseLoader)
    assert isinstance(root, MappingNode)
    paths = _Paths(root, member, present)
    tree: Tree = {}
    for note in sorted(added, key=lambda note: (list(_SECTIONS).index(note.kind), note.key)):
        entry = tree
        for step in paths.of(note.key, note.import_name):
            entry = entry.setdefault(step, {})
        entry |= {key: _value_text(note, key) for key in KEYS if getattr(note, key) is not None}
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text if text.endswith("\n") else text + newline
    pieces = []
    done = 0
    for position, insertion in sorted(_Editor(text).insertions(root, tree, ""), key=lambda one: one[0]):
        pieces += [text[done:position], insertion.replace("\n", newline)]
        done = position
    return "".join([*pieces, text[done:]])


class _Paths:
    """The keys that lead to an entry. One that is there may be spelled in many ways, so it is found by its line."""

    def __init__(self, root: Node, member: str, present: Notes) -> None:
        self._present = present
        written: dict[tuple[str, int], list[KeyPath]] = defaultdict(list)
        members = [(("members", key.value), part) for key, part in _items(_value_of(root, "members"))]
        for start, part in [((), root), *members]:
            for kind, line, path in _entries(part, start, None):
                written[kind, line].append(path)
        self._paths: dict[str, KeyPath] = {}
        for note in present:
            if note.about not in self._paths and written[note.kind, note.line]:
                self._paths[note.about] = written[note.kind, note.line].pop(0)
        first = next(iter(self._paths.values()), ("members", member) if member else ())
        self._start = first[:2] if first[:1] == ("members",) else ()

    def of(self, key: NoteKey, imported: str | None) -> KeyPath:
        if (note := self._present.get(key)) and note.about in self._paths:
            return self._paths[note.about]
        match key.kind:
            case "device":
                return (*self._start, "devices", str(key.device))
            case "register":
                return (*self.of(NoteKey("device", device=key.device), None), "registers", f"{key.offset:#x}")
            case "field":
                bits = str(key.lsb) if key.msb == key.lsb else f"{key.msb}:{key.lsb}"
                return (*self.of(key._replace(kind="register", msb=None, lsb=None), None), "fields", bits)
            case "command":
                return (*self.of(NoteKey("dispatcher", key.address), imported), "commands", f"{key.id:#x}")
            case "command_field":
                return (*self.of(key._replace(kind="command", offset=None), imported), "fields", f"{key.offset:#x}")
        return (*self._start, _SECTIONS[key.kind], imported or f"{key.address:#x}")


def _entries(node: Node, path: KeyPath, parent: str | None) -> Iterator[tuple[str, int, KeyPath]]:
    """The kind, the line and the path of each entry below a node, in the order in which they are read."""
    for kind in (kind for kind in _SECTIONS if _PARENTS.get(kind) == parent):
        for key, entry in _items(_value_of(node, _SECTIONS[kind])):
            if not _is_null(entry):
                own = (*path, _SECTIONS[kind], key.value)
                yield kind, key.start_mark.line + 1, own
                yield from _entries(entry, own, kind)


class _Editor:
    def __init__(self, text: str) -> None:
        self._text = text

    def insertions(self, node: MappingNode, tree: Tree, section: str) -> Iterator[Insertion]:
        """`section` is the key that the node is under. What goes into an entry comes before what goes after it."""
        present = {spelling: pair for pair in node.value for spelling in (pair[0].value.lower(), pair[0].value)}
        for name, more in tree.items():
            if name in present:
                key, value = present[name]
                yield from self._into(key, value, more, section, is_flow=bool(node.flow_style))
        if missing := {name: more for name, more in tree.items() if name not in present}:
            if not node.flow_style:
                yield self._line_end(node), "".join(_block(missing, node.value[0][0].start_mark.column))
            elif node.value:
                yield _end(*node.value[-1]), f", {_flow(missing)[1:-1]}"
            else:
                yield node.end_mark.index - 1, _flow(missing)[1:-1]

    def _into(self, key: Node, value: Node, more: Tree | str, section: str, *, is_flow: bool) -> Iterator[Insertion]:
        start, end = value.start_mark.index, value.end_mark.index
        if start < key.end_mark.index or self._text[start:end].startswith("&"):
            raise AnefwError(f"line {key.start_mark.line + 1}: cannot add to an anchor or an alias; write it out")
        if isinstance(value, MappingNode) and isinstance(more, dict):
            yield from self.insertions(value, more, key.value.lower())
        elif start == end and (is_flow or isinstance(more, str)):
            yield end, f" {_flow(more)}"
        elif start == end and isinstance(more, dict):
            yield self._line_end(value), "".join(_block(more, key.start_mark.column + 2))
        elif isinstance(more, dict) and not _is_null(value):
            short_key = "comment" if section == "instructions" else "name"
            yield from self._long_form(key, value, short_key, more, is_flow=is_flow)
        # An explicit null, or an empty text, is the user's way to keep an entry or a key out.

    def _long_form(self, key: Node, value: Node, short_key: str, more: Tree, *, is_flow: bool) -> Iterator[Insertion]:
        """`0x400: probe` becomes a mapping that starts with `name: probe`."""
        if is_flow:
            yield value.start_mark.index, f"{{{short_key}: "
            yield value.end_mark.index, f", {_flow(more)[1:]}"
            return
        if value.start_mark.line > key.start_mark.line:
            column = value.start_mark.column
            yield value.start_mark.index, f"{short_key}: "
        else:
            # One space is enough, and leaves the other lines of a long text further in than their new key.
            column = key.start_mark.column + (1 if value.end_mark.line > value.start_mark.line else 2)
            yield self._text.index(":", key.end_mark.index) + 1, f"\n{' ' * column}{short_key}:"
        yield self._line_end(value), "".join(_block(more, column))

    def _line_end(self, node: Node) -> int:
        """The start of the line after a node's last word. The comments there belong to what follows."""
        end = _end(*node.value[-1]) if isinstance(node, MappingNode) and not node.flow_style else node.end_mark.index
        return self._text.index("\n", end - 1) + 1


def _end(key: Node, value: Node) -> int:
    """An alias has the marks of its anchor, which lies earlier."""
    if isinstance(value, MappingNode) and not value.flow_style and value.start_mark.index > key.start_mark.index:
        return _end(*value.value[-1])
    return int(max(key.end_mark.index, value.end_mark.index))


def _items(node: Node | None) -> list[tuple[Node, Node]]:
    return node.value if isinstance(node, MappingNode) else []


def _value_of(node: Node, name: str) -> Node | None:
    return next((value for key, value in _items(node) if key.value.lower() == name), None)


def _is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style and node.value in _NULLS


def _value_text(note: Note, key: str) -> str:
    value = getattr(note, key)
    if key == "same_as" and note.same_as_offset and None in map(device_address, (note.device, value)):
        value = f"{value} + {note.same_as_offset:#x}"
    return _scalar(value) if isinstance(value, str) else json.dumps(value)


def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and text not in _NULLS:
        return text
    return str(yaml.safe_dump(str(text), default_style='"', allow_unicode=True, width=float("inf")).strip())


def _flow(value: Tree | str) -> str:
    if isinstance(value, str):
        return value
    return "{" + ", ".join(f"{_scalar(key)}: {_flow(more)}" for key, more in value.items()) + "}"


def _block(tree: Tree, column: int) -> Iterator[str]:
    """An entry with nothing under it takes one line."""
    for key, more in tree.items():
        if isinstance(more, str) or all(isinstance(value, str) for value in more.values()):
            yield f"{' ' * column}{_scalar(key)}: {_flow(more)}\n"
        else:
            yield f"{' ' * column}{_scalar(key)}:\n"
            yield from _block(more, column + 2)

"""Write and edit the text of a manifest. Edits work on ruamel.yaml's nodes, which keep how each value was spelled."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml
from ruamel.yaml import YAML, MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.tokens import CommentToken

_ONE_LINE = 1 << 30
_PREAMBLE = re.compile(r"(?:[ \t]*(?:#.*)?\n)*(?:---.*\n)?")
"""Comments and a `---` at the top, which ruamel.yaml would drop."""
_FIRST_DASH = re.compile(r"^( *)- ", re.MULTILINE)


def manifest_text(entries: Iterable[dict[str, Any]]) -> str:
    """A manifest of just these entries, with a line for each key and for each item of a list."""
    lines = ["images:"]
    for entry in entries:
        for position, (key, value) in enumerate(entry.items()):
            start = f"  {key}:" if position else f"- {key}:"
            if isinstance(value, list):
                lines += [start, *(f"  - {_flow(item)}" for item in value)]
            else:
                lines.append(f"{start} {_flow(value)}")
    return "\n".join(lines) + "\n"


def with_entries(text: str, addition: str) -> str:
    """`text` with the entries of the manifest `addition`. Each takes the place of any for the same file."""
    text = text.removesuffix("\n") + "\n"
    body = _PREAMBLE.sub("", text, count=1)
    editor = YAML()
    editor.width = _ONE_LINE
    offset = len(dash[1]) if (dash := _FIRST_DASH.search(body)) else 0
    editor.indent(sequence=offset + 2, offset=offset)
    root, added = editor.compose(body), editor.compose(addition)
    if not isinstance(root, MappingNode):
        return text + addition
    _merge(root, added)
    edited = io.StringIO()
    editor.serialize(root, edited)
    return text.removesuffix(body) + edited.getvalue()


def _merge(root: MappingNode, added: MappingNode) -> None:
    images, new = _value(root, "images"), _value(added, "images")
    if images is None:
        root.value += added.value
        return
    if not isinstance(images, SequenceNode) or not images.value:
        # The format takes nothing, or a lone entry, in place of a list.
        listed = SequenceNode(new.tag, [images] if isinstance(images, MappingNode) else [])
        root.value = [(key, listed if value is images else value) for key, value in root.value]
        if not listed.value:
            _pass_on_comments(images, new.value[-1])
        images = listed
    waiting = {_file(entry): entry for entry in new.value}
    for position, old in enumerate(images.value):
        if entry := waiting.pop(_file(old), None):
            _pass_on_comments(old, entry)
            images.value[position] = entry
    images.value += waiting.values()


def _pass_on_comments(old: Any, entry: MappingNode) -> None:
    """ruamel.yaml gives a comment to the value before it, so an entry's may be the heading of the next."""
    if comments := list(_comments(old)):
        text = "".join(comment.value for comment in comments)
        entry.value[-1][1].comment = [CommentToken(text, comments[0].start_mark), None]


def _comments(part: Any) -> Iterator[CommentToken]:
    if isinstance(part, CommentToken):
        yield part
    elif isinstance(part, list | tuple):
        for item in part:
            yield from _comments(item)
    elif isinstance(part, MappingNode | ScalarNode | SequenceNode):
        yield from _comments([part.value, part.comment])


def _value(node: Any, name: str) -> Any:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return next((value for key, value in pairs if key.value.lower() == name), None)


def _file(entry: Any) -> str | None:
    file = _value(entry, "file")
    return os.path.normpath(file.value) if isinstance(file, ScalarNode) else None


def _flow(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=_ONE_LINE).strip()[1:-1]

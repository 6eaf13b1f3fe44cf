"""Read IMAGE.notes.yaml, and hand each image in the file its part. See docs/notes.md."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from anefw.document import DocumentError, Place, Problem, Text, convert
from anefw.document.tree import parse_tree
from anefw.model.code import CodeImage
from anefw.model.images import Container, Image
from anefw.text import unknown_name

_SHORTEST_HASH = 12
_MOST_MEMBERS_NAMED = 4


@dataclass(kw_only=True)
class Entry:
    """A name alone is short for `{name: NAME}`."""

    short_form = "name"

    name: str | None = None
    comment: str | None = None
    source: str | None = None


@dataclass(kw_only=True)
class JudgedEntry(Entry):
    verdict: Literal["accept", "reject"] | None = None


@dataclass(kw_only=True)
class FunctionEntry(JudgedEntry):
    size: int | None = None
    prototype: str | None = None
    no_return: bool | None = None
    accessor: str | None = None


@dataclass(kw_only=True)
class DataEntry(Entry):
    size: int | None = None


@dataclass(kw_only=True)
class InstructionEntry:
    short_form = "comment"

    comment: str | None = None
    source: str | None = None
    verdict: Literal["accept", "reject"] | None = None


@dataclass(kw_only=True)
class PartEntry(Entry):
    """A register or a command."""

    verdict: Literal["reject"] | None = None
    fields: dict[str, Entry] = field(default_factory=dict)


@dataclass(kw_only=True)
class DeviceEntry(JudgedEntry):
    same_as: str | None = None
    registers: dict[str, PartEntry] = field(default_factory=dict)


@dataclass(kw_only=True)
class DispatcherEntry:
    comment: str | None = None
    source: str | None = None
    verdict: Literal["accept", "reject"] | None = None
    commands: dict[str, PartEntry] = field(default_factory=dict)


@dataclass(kw_only=True)
class ImageNotes:
    """What is written of one image. Its keys are still text, since only the image can tell what they mean."""

    place: Place
    functions: dict[str, FunctionEntry] = field(default_factory=dict)
    data: dict[str, DataEntry] = field(default_factory=dict)
    instructions: dict[str, InstructionEntry] = field(default_factory=dict)
    devices: dict[str, DeviceEntry] = field(default_factory=dict)
    dispatchers: dict[str, DispatcherEntry] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not (self.functions or self.data or self.instructions or self.devices or self.dispatchers)


@dataclass(kw_only=True)
class _NotesFile(ImageNotes):
    sha256: str | None = None
    members: dict[str, ImageNotes] = field(default_factory=dict)


Parts = Mapping[str, ImageNotes]
"""By the member that each is for, as in `archive.zip!a!b` without the file. The empty name leaves that open."""


def with_notes_file(image: Image, path: Path, text: str) -> Image:
    """The image of a whole file, with the notes that were read from `path`."""
    file = convert(parse_tree(path, text), _NotesFile)
    digest = image.source.sha256
    if file.sha256 is None:
        raise _mistake(file.place, f"say which bytes these notes are for, with the line `sha256: {digest}`")
    given = file.sha256.lower()
    if not re.fullmatch(f"[0-9a-f]{{{_SHORTEST_HASH},64}}", given):
        raise _mistake(place_of(file.sha256), f"a sha256 is {_SHORTEST_HASH} to 64 hex digits; this file's is {digest}")
    if not digest.startswith(given):
        cause = f"these notes were made for other bytes than {image.source.name}, whose sha256 is {digest}"
        advice = "put them beside the file that they are for, and carry them over with `anefw notes NEW --from OLD`"
        raise _mistake(place_of(file.sha256), f"{cause}; {advice}")
    return with_parts(image, file.members if file.is_empty else {"": file, **file.members})


def with_parts(image: Image, parts: Parts) -> Image:
    """Give a code image its notes, or a container those of its members."""
    if isinstance(image, Container):
        return replace(image, notes=_by_member(image, parts))
    for name, part in parts.items():
        if name:
            raise _mistake(part.place, f"{image.source.name} is no container, so it has no member {name!r}")
    if not parts:
        return image
    if not isinstance(image, CodeImage):
        raise _mistake(parts[""].place, f"notes are for code, and {image.source.name} is not (format: {image.format})")
    from anefw.files.notes_entries import entries_of

    return replace(image, notes=entries_of(parts[""], image))


def _by_member(container: Container, parts: Parts) -> dict[str, Parts]:
    """Share out the notes among a container's members.

    Notes that name no member go to the only one outside the background, so that an IM4P's payload needs no name.
    """
    names = [member.name for member in container.members]
    wanted = [member.name for member in container.members if not member.background]
    shares: dict[str, dict[str, ImageNotes]] = {}
    for path, part in parts.items():
        member = next((name for name in names if f"{path}!".startswith(f"{name}!")), None)
        if member is not None:
            rest = path[len(member) + 1 :]
        elif len(wanted) == 1:
            member, rest = wanted[0], path
        elif path:
            raise _mistake(part.place, unknown_name("member", path, names))
        else:
            some = ", ".join((wanted or names)[:_MOST_MEMBERS_NAMED])
            cause = f"{container.source.name} has {len(names)} members, such as {some}"
            raise _mistake(part.place, f"{cause}; put the entries under `members:` and the name of one")
        if shares.setdefault(member, {}).setdefault(rest, part) is not part:
            raise _mistake(part.place, f"{member} has notes in two places")
    return dict(shares)


def place_of(text: str) -> Place:
    """Of a key or a value of the file."""
    assert isinstance(text, Text)
    return text.place


def _mistake(place: Place, message: str) -> DocumentError:
    return DocumentError([Problem(place, message)])

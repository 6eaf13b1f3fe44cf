"""The calls behind `anefw notes`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from anefw import Environment, UnsupportedError, UsageError, blaming, paired_images
from anefw.code import Note
from anefw_symbolic.carry.entries import Entries, Unplaced
from anefw_symbolic.carry.noted_file import NotedFile, Settings
from anefw_symbolic.carry.text import with_entries
from anefw_symbolic.carry.version import ImageVersion, comparable
from anefw_symbolic.diff.differ import CodeDiffer

# An accepted function may be an accessor, whose calls show a device, whose registers have names.
_MOST_ANALYSES = 4


class Carried(NamedTuple):
    path: Path
    """Of the notes."""
    added: list[Note]
    """The entries that were written, each with only its new keys."""
    unplaced: list[Unplaced]


def open_notes(
    path: Path | str,
    *,
    generation: str | None = None,
    base: int | None = None,
    db: Path | str | None = None,
    environment: Environment | None = None,
) -> list[Note]:
    """Check a file's notes and return their entries. If it has no notes, write a file to start from."""
    file = NotedFile(Path(path), Settings(environment or Environment(), generation, base, db))
    with file.editing():
        if not file.images:
            raise UnsupportedError(f"{path}: notes are for drivers and firmware, and this file holds none")
    return [note for image in file.images.values() for note in {one.about: one for one in image.notes}.values()]


def carry_notes(
    new: Path | str,
    old: Path | str,
    *,
    generation: str | None = None,
    base: int | None = None,
    db: Path | str | None = None,
    progress: bool = False,
    environment: Environment | None = None,
) -> Carried:
    """Add to the notes of `new` what the symbols and notes of `old` say, wherever its counterpart is found."""
    settings = Settings(environment or Environment(), generation, base, db, progress)
    source, target = NotedFile(Path(old), settings), NotedFile(Path(new), settings)
    if source.notes_path.resolve() == target.notes_path.resolve():
        raise UsageError(f"{old} and {new} go by the same notes, {source.notes_path.name}; name two versions")
    carried = Carried(target.notes_path, [], [])
    with target.editing():
        pairs = list(_paired_members(source, target))
        if not any(image.symbols or image.notes for image in source.images.values()):
            raise UsageError(f"{old}: it has no symbols and no notes to carry; --from takes the version that has")
        for before, after in pairs:
            _carry_image(source, before, target, after, carried)
        for member in sorted(source.images.keys() - dict(pairs).keys()):
            if source.images[member].notes:
                carried.unplaced.append(Unplaced(f"member {member}", None, "notes", "it is compared with no member"))
    return carried


def _paired_members(source: NotedFile, target: NotedFile) -> Iterator[tuple[str, str]]:
    differ = CodeDiffer()
    for file in (source, target):
        if not any(differ.accepts(image, image) for image in file.images.values()):
            raise UnsupportedError(f"{file.path}: it holds no arm64 driver or firmware")
    members = {id(image): member for file in (source, target) for member, image in file.images.items()}
    for _, before, after in paired_images(list(source.images.items()), list(target.images.items()), [differ]):
        yield members[id(before)], members[id(after)]


def _carry_image(source: NotedFile, before: str, target: NotedFile, after: str, carried: Carried) -> None:
    """An accessor or an accepted candidate shows more of the new image, so that more can be placed."""
    old = ImageVersion(source.images[before], source.findings(before))
    for _ in range(_MOST_ANALYSES):
        image = target.images[after]
        entries = Entries(old, ImageVersion(image, target.findings(after), is_new=True), source.path.name)
        if entries.added:
            with blaming(target.notes_path):
                text = with_entries(target.text, target.member_key(after), image.notes, entries.added)
            target.change(text)
            carried.added.extend(entries.added)
        if comparable(target.images[after].notes) == comparable(image.notes):
            break
    carried.unplaced.extend(entries.unplaced)

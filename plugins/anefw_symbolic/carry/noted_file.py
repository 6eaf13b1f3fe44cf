"""A file with its notes, which can be changed and tried out before they are written."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import anefw
from anefw import AnefwError, CodeImage, Container, Context, Environment, Image
from anefw.cli import read_text
from anefw.code import Notes
from anefw.document import DocumentError
from anefw_symbolic.carry.text import starting_text, with_entries
from anefw_symbolic.carry.version import OPTIONAL, REQUIRED, comparable


class Settings(NamedTuple):
    environment: Environment
    generation: str | None
    base: int | None
    db: Path | str | None
    progress: bool = False


class NotedFile:
    """Its images go by their members' names, with `!` between levels. The whole file's is empty."""

    def __init__(self, path: Path, settings: Settings) -> None:
        if not path.is_file():
            raise anefw.UsageError(f"{path}: no such file")
        self.path = path
        self.notes_path = anefw.notes_path(path, settings.environment.specs)
        self.text = ""
        self._settings = settings
        self._flags: dict[str, Any] = {
            "generation": settings.generation,
            "base": anefw.base_for(path, settings.base, settings.db),
            "environment": settings.environment,
        }

    @cached_property
    def images(self) -> dict[str, CodeImage]:
        """With the notes as they are now."""
        return _code_in(self._on_disk)

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Write the changes at the end. Notes that were started for this are taken back if it fails."""
        is_new = not self.notes_path.exists()
        if is_new:  # A manifest may name them, and then the file does not load without them.
            anefw.write_file(self.notes_path, starting_text(self._digest), is_copy=True)
        try:
            self.text = original = read_text(self.notes_path)
            yield
            if self.text != original:
                with anefw.writing_together() as batch:
                    batch.edits[self.notes_path.resolve()] = _Edit(self.notes_path, original, self.text)
        except BaseException:
            if is_new:
                self.notes_path.unlink(missing_ok=True)
            raise

    def change(self, text: str) -> None:
        """Take this text for the notes, if it loads and keeps all that they say."""
        with self._copy(text) as copy:
            try:
                images = _code_in(self._load(copy))
            except DocumentError as error:
                raise AnefwError(
                    f"{self.notes_path}: the new entries do not fit in: {error.problems[0].message}"
                ) from None
        if not all(_keeps(image.notes, images[member].notes) for member, image in self.images.items()):
            raise AnefwError(f"{self.notes_path}: cannot add entries without changing others")
        self.text, self.images = text, images

    def findings(self, member: str) -> Context:
        """What the analyses find with the comparable part of the notes."""
        image, stored = self.images[member], _code_in(self._on_disk)[member]
        wanted = comparable(image.notes)
        if wanted == stored.notes.facts:
            return self._context(self.path, stored, self._settings.db)
        text = with_entries(starting_text(self._digest), self.member_key(member), Notes(), wanted.entries)
        with self._copy(text) as copy:
            return self._context(copy, _code_in(self._load(copy))[member], None)

    def member_key(self, member: str) -> str:
        """What the notes call a member. A container with one member that matters needs no name for it."""
        names = []
        for outer, container in self._on_disk.items():
            members = container.members if isinstance(container, Container) else ()
            wanted = [inner.name for inner in members if not inner.background]
            for inner in members:
                is_on_the_way = f"{member}!".startswith(f"{outer}!{inner.name}!".removeprefix("!"))
                if is_on_the_way and wanted != [inner.name]:
                    names.append(inner.name)
        return "!".join(names)

    @cached_property
    def _on_disk(self) -> dict[str, Image]:
        return self._load(self.path)

    @cached_property
    def _digest(self) -> str:
        with anefw.blaming(self.path), self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _load(self, path: Path) -> dict[str, Image]:
        loaded = list(anefw.load_all([path], **self._flags))
        return {name.removeprefix(loaded[0][0]).removeprefix("!"): image for name, image in loaded}

    def _context(self, path: Path, image: CodeImage, db: Path | str | None) -> Context:
        progress = self._settings.progress
        return anefw.context_for(path, image, REQUIRED, optional=OPTIONAL, db=db, progress=progress, **self._flags)

    @contextmanager
    def _copy(self, text: str) -> Iterator[Path]:
        """A copy of the file, with other notes, and with what its own manifest says of it."""
        hints = self._on_disk[""].source.hints
        entry = {"file": self.path.name, "format": hints.format, "generation": hints.generation, "base": hints.base}
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, self.path.name)
            shutil.copyfile(self.path, copy)
            Path(folder, "manifest.yaml").write_text(json.dumps({"images": [entry]}, ensure_ascii=False), "utf-8")
            Path(f"{copy}.notes.yaml").write_bytes(text.encode())
            yield copy


@dataclass(frozen=True)
class _Edit:
    path: Path
    original: str
    text: str

    def edited_text(self) -> str:
        if read_text(self.path) != self.original:
            raise AnefwError(f"{self.path}: it was changed meanwhile, so nothing was written; run this again")
        return self.text


def _code_in(images: dict[str, Image]) -> dict[str, CodeImage]:
    return {member: image for member, image in images.items() if isinstance(image, CodeImage)}


def _keeps(before: Notes, after: Notes) -> bool:
    for note in before:
        now = after.get(note.key)
        said = {key: value for key, value in vars(note).items() if value is not None and key not in ("file", "line")}
        if now is None or not said.items() <= vars(now).items():
            return False
    return True

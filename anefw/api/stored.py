"""Find how a knowledge base has read a file, so that a verb meets the image that is stored there."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from anefw.errors import blaming
from anefw.files.discovery import absolute
from anefw.files.locator import Locator
from anefw.files.receipts import file_digest
from anefw.kb.query import query
from anefw.model.images import UNKNOWN, Image
from anefw.text import storable

_SAME_BYTES = """
    SELECT p.file, p.locator, EXISTS (
        SELECT 1 FROM _paths member JOIN _runs USING (image) WHERE member.file = p.file AND analyzer != '(load)'
    ) AS has_findings
    FROM _images i JOIN _paths p ON p.image = i.id WHERE i.sha256 = :sha256 AND p.path = p.file"""
_IN_FILE = (
    "SELECT id, generation FROM _images i JOIN _paths p ON p.image = i.id WHERE file = :file AND sha256 = :sha256"
)


class StoredFile(NamedTuple):
    """The flags that a file was analysed with."""

    generation: str | None = None
    base: int | None = None
    has_findings: bool = False
    """Whether this very path has findings, which another reading of it would displace."""


class StoredImage(NamedTuple):
    id: str
    generation: str


def stored_file(path: Path | str, db: Path | str | None) -> StoredFile:
    """A file that is new to `db` gets the flags of its copies there, if those agree."""
    if db is None or not Path(db).is_file() or not Path(db).stat().st_size or not Path(path).is_file():
        return StoredFile()
    with blaming(path):
        sha256 = file_digest(Path(path))
    copies = set()
    for row in query(_SAME_BYTES, {"sha256": sha256}, db=db):
        hints = Locator.from_json(row["locator"]).listing.hints
        generation = hints.generation if hints.generation_source == "flag" else None
        if row["file"] == stored_name(path):
            return StoredFile(generation, hints.base, bool(row["has_findings"]))
        copies.add(StoredFile(generation, hints.base))
    return copies.pop() if len(copies) == 1 else StoredFile()


def base_for(path: Path | str, base: int | None, db: Path | str | None) -> int | None:
    """The address to load a file at: `base` if that is given, or else the one that `db` analysed it at."""
    return stored_file(path, db).base if base is None else base


def stored_image(path: Path | str, image: Image, db: Path) -> StoredImage | None:
    """This image as `db` has it in the file. The two may differ in that only one of them knows its generation."""
    for row in query(_IN_FILE, {"file": stored_name(path), "sha256": image.source.sha256}, db=db):
        agrees = image.generation == row["generation"] or UNKNOWN in (image.generation, row["generation"])
        if agrees and replace(image, generation=row["generation"]).id == row["id"]:
            return StoredImage(**row)
    return None


def stored_name(path: Path | str) -> str:
    return storable(str(absolute(Path(path))))

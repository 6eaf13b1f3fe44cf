"""Find the notes that lie beside a file: `fw.im4p.notes.yaml`, or else `fw.notes.yaml`."""

import os
from contextlib import suppress
from pathlib import Path

NOTES_SUFFIXES = (".notes.yaml", ".notes.yml")


def is_notes_name(name: str) -> bool:
    return name.lower().endswith(NOTES_SUFFIXES)


class NotesBeside:
    """It lists each folder once, which is quicker than to ask for each spelling of each file."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, Path]] = {}

    def of(self, path: Path) -> Path | None:
        notes = self._notes_in(path.parent)
        return notes.get(path.name) or notes.get(path.stem) if notes else None

    def has_image(self, notes: Path) -> bool:
        """Whether some file goes by these notes, and not by others whose name fits it better."""
        namesake = notes.parent / _subject(notes.name)
        files = [namesake] if namesake.is_file() else [notes.parent / name for name in _names_in(notes.parent)]
        return any(self.of(file) == notes for file in files)

    def _notes_in(self, folder: Path) -> dict[str, Path]:
        """By the name of what each is about."""
        if folder not in self._folders:
            names = sorted(filter(is_notes_name, _names_in(folder)), reverse=True)
            self._folders[folder] = {_subject(name): folder / name for name in names}
        return self._folders[folder]


def _subject(name: str) -> str:
    return name.rsplit(".", 2)[0]


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError):  # Reading the file itself will tell the cause.
        return os.listdir(folder)  # noqa: PTH208
    return []

"""The output folder. A new report replaces the files of the last one, and touches nothing else."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from anefw import remove_file, write_file, writing_together

_LIST = ".anefw-report"
"""The names of the last report's files."""


def write_files(folder: Path, files: Iterable[tuple[str, str]], force: bool) -> None:
    written: dict[str, None] = {}
    with writing_together():
        for name, text in files:
            if name not in written:
                written[name] = None
                write_file(folder / name, text, force=force, parents=True)
        outdated = [path for name in _listed(folder) - written.keys() if (path := _inside(folder, name))]
        for path in outdated:
            remove_file(folder / path, force=force)
        write_file(folder / _LIST, (f"{name}\n" for name in written), force=force)
    for path in outdated:
        with suppress(OSError):  # The first folder that is not empty ends it.
            for parent in path.parents[:-1]:
                (folder / parent).rmdir()


def _listed(folder: Path) -> set[str]:
    with suppress(FileNotFoundError):
        return set((folder / _LIST).read_text(encoding="utf-8", errors="replace").splitlines())
    return set()


def _inside(folder: Path, name: str) -> Path | None:
    """The list may have been tampered with, and a link may lead out of the folder."""
    with suppress(OSError, ValueError):
        return (folder / name).parent.resolve().relative_to(folder.resolve()) / Path(name).name
    return None

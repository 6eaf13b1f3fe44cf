"""The output folder. A new report replaces the files of the last one, and touches nothing else."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from anefw import AnefwError, UsageError, write_file

_LIST = ".anefw-report"


def check_folder(folder: Path, top_names: Iterable[str]) -> None:
    if not (folder / _LIST).is_file():
        for name in top_names:
            _refuse_taken(folder / name)


def _refuse_taken(path: Path) -> None:
    if path.exists():
        raise UsageError(f"{path} is not from a report, and would be overwritten; choose another folder")


def write_files(folder: Path, files: Iterable[tuple[str, str]]) -> None:
    """Each name is listed before its file is written, so that an interrupted report is cleared away too."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        written: dict[str, None] = {}
        with (folder / _LIST).open("a+", buffering=1, encoding="utf-8", errors="replace") as listing:
            listing.seek(0)
            earlier = set(listing.read().splitlines())
            for name, text in files:
                if name not in written:
                    if name not in earlier:
                        _refuse_taken(folder / name)
                    written[name] = None
                    print(name, file=listing)
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    write_file(folder / name, text, force=True)
        for name in earlier - written.keys():
            _remove(folder, name)
        write_file(folder / _LIST, (f"{name}\n" for name in written), force=True)
    except OSError as error:
        raise AnefwError(f"{error.filename or folder}: {error.strerror}") from None


def _remove(folder: Path, name: str) -> None:
    path = folder / name
    with suppress(OSError, ValueError):
        inside = path.parent.resolve().relative_to(folder.resolve())
        path.unlink()
        for emptied in (inside, *inside.parents)[:-1]:
            (folder / emptied).rmdir()

"""Find the function that was asked for, and what the views say of its image."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import anefw
from anefw import ARM64, AnefwError, CodeImage, Environment, UnsupportedError, UsageError

Row = dict[str, Any]

_ANALYZERS = ("inventory", "uses", "commands", "registers", "examples")


@dataclass(frozen=True)
class Subject:
    image: CodeImage
    db: Path
    function: Row
    command: Row | None = None

    @property
    def addresses(self) -> range:
        return range(self.function["address"], self.function["address"] + self.function["size"])

    def rows(self, view: str) -> list[Row]:
        return _rows(self.db, self.image, view)


@contextmanager
def subject_of(
    path: Path, function: str | None, command: str | None, db: Path | None, environment: Environment, **hints: Any
) -> Iterator[Subject]:
    """The file is analysed, unless `db` has its findings."""
    loaded = (image for _, image in anefw.load_all([path], environment=environment, **hints))
    images = [one for one in loaded if isinstance(one, CodeImage) and one.architecture == ARM64 and not one.background]
    if not images:
        raise UnsupportedError(f"{path}: it holds no arm64 code; if it is raw code, give --base")
    with tempfile.TemporaryDirectory() as folder:
        db = db or Path(folder, "findings.db")
        if errors := anefw.analyze(path, db=db, only=_ANALYZERS, environment=environment, **hints).errors:
            raise AnefwError(f"{errors[0].path}: {errors[0].message}")
        find = _with_command if command else _with_function
        found = [subject for image in images for subject in find(db, image, command or function or "")]
        if len(found) != 1:
            view, wanted = ("commands", command) if command else ("functions", function)
            names = [row["name"] for image in images for row in _rows(db, image, view) if row["name"]]
            near = [f"{one.function['name']} at {one.function['address']:#x}" for one in found]
            if found:
                raise UsageError(f"{path}: {wanted!r} could be in {' or '.join(near)}; give --function with an address")
            hint = "".join(f"; did you mean {name}?" for name in get_close_matches(wanted or "", names, 1))
            raise UsageError(f"{path}: {wanted!r} is not in the view `{view}`{hint}")
        yield found[0]


def _with_function(db: Path, image: CodeImage, wanted: str) -> list[Subject]:
    """By any address in it, or by its name: as a symbol has it, or demangled, with or without parameters."""
    addresses = {symbol.address for symbol in image.symbols if wanted in (symbol.name, symbol.name.removeprefix("_"))}
    number = _number(wanted)
    return [
        Subject(image, db, row)
        for row in _rows(db, image, "functions")
        if wanted in (row["name"], row["name"].partition("(")[0])
        or row["address"] in addresses
        or (number is not None and 0 <= number - row["address"] < row["size"])
    ]


def _with_command(db: Path, image: CodeImage, wanted: str) -> list[Subject]:
    """Its handler, or the dispatcher if it is handled there. A name may leave out the words that begin all names."""
    commands = [row for row in _rows(db, image, "commands") if row["basis"] != "drm" or row["handler"]]
    named = [row for row in commands if f"_{row['name']}".lower().endswith(f"_{wanted}".lower())]
    shortest = min((len(row["name"] or "") for row in named), default=0)
    chosen = [
        row for row in commands if row["id"] == _number(wanted) or (row in named and len(row["name"] or "") == shortest)
    ]
    functions = {row["address"]: row for row in _rows(db, image, "functions")}
    handlers = {
        functions.get(row["handler"], functions.get(row["dispatcher"], {})).get("address"): row for row in chosen
    }
    return [Subject(image, db, functions[address], row) for address, row in handlers.items() if address is not None]


def _rows(db: Path, image: CodeImage, view: str) -> list[Row]:
    return anefw.query(f"SELECT * FROM {view} WHERE image = :image", {"image": image.id}, db=db)


def _number(text: str) -> int | None:
    try:
        return int(text, 0)
    except ValueError:
        return None

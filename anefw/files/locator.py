"""Where an image is, and what a manifest or flag says of it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from anefw.files.models import model_parts
from anefw.isa.memory import Buffer, Tensor
from anefw.model.images import Hints

MAX_NESTING = 16
MAX_MEMBERS = 250_000
"""Of one file, at all depths together."""


class Listing(NamedTuple):
    """What is said of one file. The constants are read only when the file is."""

    hints: Hints
    constants: tuple[tuple[int, Path], ...] = ()
    in_doubt: bool = False
    """Its folder's manifest is broken, so only what the bytes say for themselves can be trusted."""
    notes: Path | None = None
    host: Path | None = None
    """The host's part of the model that a program was compiled from."""


class Locator(NamedTuple):
    """All that a worker needs to read one image: a file, or a member of a container in one."""

    path: Path
    listing: Listing
    members: tuple[tuple[int, str], ...] = ()
    """The position and name of the member, at each depth."""

    @property
    def name(self) -> str:
        return "!".join([str(self.path), *(name for _, name in self.members)])

    @property
    def files(self) -> list[Path]:
        if self.listing.hints.is_model:
            return [self.path, *model_parts(self.path)]
        return [self.path, *(path for _, path in self.listing.constants), *filter(None, [self.listing.notes])]

    def to_json(self) -> str:
        hints = {name: value for name, value in vars(self.listing.hints).items() if value or name == "base"}
        notes = [self.listing.notes] if self.listing.notes else []
        return json.dumps([self.path, hints, self.listing.constants, self.members, *notes], default=str)

    @classmethod
    def from_json(cls, text: str) -> "Locator":
        path, hints, constants, members, *notes = json.loads(text)
        hints["buffers"] = tuple(Buffer(*buffer) for buffer in hints.get("buffers", ()))
        tensors: list[list[Any]] = [
            [tuple(item) if isinstance(item, list) else item for item in tensor] for tensor in hints.get("tensors", ())
        ]
        hints["tensors"] = tuple(Tensor(*values) for values in tensors)
        listing = Listing(
            Hints(**hints), tuple((slot, Path(file)) for slot, file in constants), notes=next(map(Path, notes), None)
        )
        return cls(Path(path), listing, tuple(map(tuple, members)))

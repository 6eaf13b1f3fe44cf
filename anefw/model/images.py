"""What loaders take and give."""

from __future__ import annotations

import hashlib
import mmap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from anefw.model.findings import Lint

if TYPE_CHECKING:
    from anefw.isa.memory import Buffer, Tensor

UNKNOWN = "unknown"

_HASHED_AT_ONCE = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What a manifest or a flag says about a file, beyond its bytes."""

    listed: bool = False
    format: str | None = None
    generation: str | None = None
    generation_source: str | None = None
    base: int | None = None
    buffers: tuple[Buffer, ...] = ()
    tensors: tuple[Tensor, ...] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    synthetic: bool = False
    background: bool = False
    is_model: bool = False
    """Whether its name is that of a trained model, which may be a folder."""
    layers: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The tasks of each of a model's layers."""


@dataclass(frozen=True)
class Source:
    """Bytes to load. A large file is mapped, so use only slices, `len`, `find` and the buffer protocol."""

    name: str
    data: bytes | mmap.mmap = field(repr=False)
    hints: Hints = field(default_factory=Hints)

    @cached_property
    def sha256(self) -> str:
        if not isinstance(self.data, mmap.mmap):
            return hashlib.sha256(self.data).hexdigest()
        # Each piece is handed back once it is hashed, or the whole file would stay resident beside its image.
        digest = hashlib.sha256()
        for start in range(0, len(self.data), _HASHED_AT_ONCE):
            digest.update(self.data[start : start + _HASHED_AT_ONCE])
            self.data.madvise(mmap.MADV_DONTNEED, start, _HASHED_AT_ONCE)
        return digest.hexdigest()


@dataclass(frozen=True, kw_only=True)
class Image:
    """A loaded file. A plain `Image` is one that no loader claimed."""

    kind: ClassVar[str] = UNKNOWN

    source: Source
    format: str = UNKNOWN
    generation: str = UNKNOWN
    generation_source: str | None = None
    """Where the generation was read: `subtype`, `grammar`, `manifest`, `flag`, and so on."""
    synthetic: bool = False
    lints: tuple[Lint, ...] = ()

    @cached_property
    def id(self) -> str:
        """A hash of the bytes, and of whatever else loading them took."""
        parts = (self.source.sha256, self.format, self.generation, *self.identity())
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

    @property
    def size(self) -> int:
        return len(self.source.data)

    def identity(self) -> tuple[object, ...]:
        """Plain values that tell this image from another reading of the same bytes."""
        return ()

    def describe(self) -> dict[str, Any]:
        """What `anefw info` shows: plain values, and lists of dicts of them."""
        return {
            "kind": self.kind,
            "format": self.format,
            "generation": self.generation,
            "generation_source": self.generation_source,
            "size": self.size,
            "sha256": self.source.sha256,
            "image": self.id,
            "synthetic": self.synthetic,
        }


@dataclass(frozen=True)
class Member:
    """A child of a container, read only when it is wanted."""

    name: str
    read: Callable[[], bytes] = field(repr=False)
    size: int | None = None
    head: bytes | None = field(default=None, repr=False)
    """The first bytes of a member that is too large to read on a chance. It is left out unless a loader claims them."""
    load: Callable[[Source], Image] | None = field(default=None, repr=False)
    """Takes the place of a loader, for a member that cannot be understood without its container."""
    generation: str | None = None
    """What the container says of this member's chip."""
    background: bool = False
    """Whether the container says that it does not concern the ANE. See `CodeImage`."""


@dataclass(frozen=True, kw_only=True)
class Container(Image):
    """An image that holds others. Each member is loaded in turn, with this image as its parent."""

    kind = "container"

    members: tuple[Member, ...]
    details: Mapping[str, Any] = field(default_factory=dict)
    """What else the format says, for `describe`."""
    notes: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """By a member's name, its part of the user's notes. Loaders leave this empty."""

    def describe(self) -> dict[str, Any]:
        members = [{"name": member.name, "size": member.size} for member in self.members]
        return super().describe() | {**self.details, "members": members}

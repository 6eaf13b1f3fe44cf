"""The class that an export format derives from, and what it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

if TYPE_CHECKING:
    from anefw.spec import Specs


class ExportRequest(Protocol):
    """What the user chose. The first question opens the knowledge base, so a format that asks none needs none."""

    specs: Specs
    generation: str | None
    """Under its own name, whichever the user gave. It may have no spec."""
    images: tuple[str, ...]
    """The ids of the images that the user named, and of all that they contain. Empty if none was named."""

    def select(self, view: str, **equal: Any) -> Iterator[dict[str, Any]]:
        """The rows about the named images, or else the generation, or else all, whose columns have these values.

        Findings have their tuples and bools back. A view that this knowledge base lacks has no rows.
        """

    def address_columns(self, view: str) -> frozenset[str]:
        """The columns that a view's finding type declares as `Address`."""

    def rows(self, sql: str, **parameters: Any) -> Iterator[dict[str, Any]]:
        """Any other question, as for `KnowledgeBase.rows`."""


class Exporter(ABC):
    """Writes what is known in another tool's format."""

    format: ClassVar[str]
    """What `--format` takes."""
    description: ClassVar[str]

    @abstractmethod
    def export(self, request: ExportRequest) -> Iterable[str]:
        """Yield the file's text, in pieces. Raise `UsageError` if the request lacks something."""

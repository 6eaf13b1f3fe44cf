"""Strict YAML for the files that people write: every mistake is reported with its file and line.

Scalars stay text until a dataclass says what type they need, so YAML's own guesses (`off` is false, `15:8`
is 908) never apply. pydantic would do the second half, but importing it takes longer than `anefw info` may.
"""

from pathlib import Path
from typing import TypeVar

from anefw.document.convert import convert
from anefw.document.overlay import lay_over
from anefw.document.tree import DocumentError, Items, Place, Problem, Table, Text, read_tree

__all__ = [
    "DocumentError",
    "Items",
    "Place",
    "Problem",
    "Table",
    "Text",
    "convert",
    "lay_over",
    "read_document",
    "read_tree",
]

T = TypeVar("T")


def read_document(path: Path, schema: type[T]) -> T:
    """Read a YAML file as the dataclass `schema`, or raise `DocumentError`."""
    return convert(read_tree(path), schema)

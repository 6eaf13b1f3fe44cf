"""The request that is being answered. Datasette does not pass it on to a database or to a template."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Statement(NamedTuple):
    """Its fields have the names that Datasette's templates use."""

    sql: str
    params: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Page:
    view: str | None
    """The view that it shows. Its SQL is then Datasette's, and not a person's."""
    is_named_query: bool
    suffix: str
    """`.json`, `.csv`, or empty for HTML."""
    sql: str = ""
    """What a person typed, to hand back with an error."""
    rewritten: dict[str, Statement] = field(default_factory=dict)
    """What was run in place of each of Datasette's statements."""


current_page: ContextVar[Page] = ContextVar("current_page")

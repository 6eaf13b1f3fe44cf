"""Parse YAML into mappings, lists and text that remember their line."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from anefw.errors import AnefwError
from anefw.text import read_text

_MAX_DEPTH = 32
_STAR_HINT = "text that starts with * needs quotes"
_NULLS = ("", "~", "null", "Null", "NULL")


class Place(NamedTuple):
    path: Path
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Problem(NamedTuple):
    place: Place
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class DocumentError(AnefwError):
    """A YAML file has mistakes. `problems` lists them."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__(self.problems)

    @property
    def message(self) -> str:
        more = len(self.problems) - 1
        return str(self.problems[0]) + (f" (and {more} more)" if more else "")


class Text(str):
    place: Place
    quoted = False


class Table(dict[Text, Any]):
    place: Place

    def with_entries(self, entries: dict[Text, Any]) -> "Table":
        """Another table at the same place in the file."""
        table = Table(entries)
        table.place = self.place
        return table


class Items(list[Any]):
    place: Place


def read_tree(path: Path) -> Table:
    """Read a file that holds one mapping."""
    return parse_tree(path, read_text(path))


def parse_tree(path: Path, text: str) -> Table:
    """The same for a file that is read already."""
    import yaml

    try:
        events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        reader = _Reader(path, iter(events))
        documents = [
            reader.node(next(reader.events), 0) for event in reader.events if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or getattr(error, "reason", "unreadable")
        place = Place(path, mark.line + 1 if mark else 1)
        nearby = "".join(text.splitlines()[max(place.line - 2, 0) : place.line])
        if odd := [name for char, name in (("\t", "a tab"), ("\xa0", "a no-break space")) if char in nearby]:
            cause = f"{cause}; there is {odd[0]} here, and YAML takes only plain spaces"
        elif str(getattr(error, "context", "")).endswith("scanning an alias"):
            cause = _STAR_HINT
        raise DocumentError([Problem(place, f"not valid YAML: {cause}")]) from None
    documents = [document for document in documents if document is not None]
    if len(documents) != 1 or not isinstance(documents[0], Table):
        raise DocumentError([Problem(Place(path, 1), "the file must hold one mapping of keys to values")])
    if reader.problems:
        raise DocumentError(reader.problems)
    return documents[0]


class _Reader:
    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self.path = path
        self.events = events
        self.anchors: dict[str, Any] = {}
        self.problems: list[Problem] = []

    def node(self, event: Any, depth: int, is_key: bool = False) -> Any:
        place = Place(self.path, event.start_mark.line + 1)
        kind = type(event).__name__
        node: Text | Items | Table
        if kind == "ScalarEvent":
            if not is_key and not event.style and event.value in _NULLS:
                return None
            node = Text(event.value)
            if event.style:
                node.quoted = True
        elif kind == "AliasEvent":
            if event.anchor not in self.anchors:
                raise DocumentError([Problem(place, f"*{event.anchor} has no anchor before it; {_STAR_HINT}")])
            return self.anchors[event.anchor]
        elif depth > _MAX_DEPTH:
            raise DocumentError([Problem(place, "nested too deeply")])
        elif kind == "SequenceStartEvent":
            node = Items(self.node(item, depth + 1) for item in self._until("SequenceEndEvent"))
        else:
            node = self._table(place, depth + 1)
        node.place = place
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _table(self, place: Place, depth: int) -> Table:
        table = Table()
        for event in self._until("MappingEndEvent"):
            key = self.node(event, depth, is_key=True)
            first = next(self.events)
            value = self.node(first, depth)
            if value is None and not getattr(first, "value", True):
                continue  # A key with nothing under it says nothing. Only an explicit null removes.
            if not isinstance(key, Text):
                self.problems.append(Problem(place, "a key must be a single word or number"))
            elif key in table:
                self.problems.append(Problem(key.place, f"duplicate key {key!r}"))
            else:
                table[key] = value
        if isinstance(merged := table.get(Text("<<")), Table):
            del table[Text("<<")]
            return Table(merged | table)
        return table

    def _until(self, end: str) -> Iterator[Any]:
        for event in self.events:
            if type(event).__name__ == end:
                return
            yield event

"""What a corpus analyzer sees of the knowledge base. It runs in a worker, on a connection of its own."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from anefw.errors import AnefwError
from anefw.files.locator import Locator
from anefw.kb.query import query
from anefw.model.images import Image
from anefw.spec import Specs

_LOCATORS = """
    SELECT i.id, p.locator FROM _images i JOIN _paths p ON p.image = i.id
    WHERE i.generation = :generation AND i.kind = :kind ORDER BY i.id, p.path"""


class StoredCorpus:
    def __init__(self, db: Path, generation: str, specs: Specs, load: Callable[[Locator], Image]) -> None:
        self.generation = generation
        self.specs = specs
        self._db = db
        self._load = load

    def query(self, sql: str, **parameters: Any) -> list[dict[str, Any]]:
        # The job's own time limit covers its queries.
        return query(sql, {"generation": self.generation, **parameters}, db=self._db, timeout=float("inf"))

    def images(self, kind: str) -> Iterator[Image]:
        loaded = None
        for row in self.query(_LOCATORS, kind=kind):
            if row["id"] != loaded:
                try:
                    image = self._load(Locator.from_json(row["locator"]))
                except (AnefwError, IndexError):
                    continue
                if image.id == row["id"]:
                    loaded = image.id
                    yield image

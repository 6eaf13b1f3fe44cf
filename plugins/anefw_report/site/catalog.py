"""The knowledge base as the pages read it: its rows, and the name and page of each image."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from anefw import KnowledgeBase
from anefw.spec import Spec, Specs
from anefw_report.site.blocks import Link, Tag, Text

Row = dict[str, Any]

_FOLDERS = {"program": "programs", "instructions": "programs", "code": "code", "model": "models"}
# Files that no loader claims, and containers of nothing else, are none of the manual's business.
_RELEVANT = """WITH RECURSIVE relevant(image) AS (
    SELECT image FROM images WHERE kind != 'unknown' AND (kind != 'container' OR generation != 'unknown')
    UNION SELECT parent_image FROM images JOIN relevant USING (image))"""


class Sample(NamedTuple):
    image: str
    name: str
    """As much of the end of its path as tells it from the others. The rest is the user's own business."""
    kind: str
    format: str
    generation: str
    generation_source: str | None
    sha256: str
    size: int
    synthetic: bool

    @property
    def page(self) -> str | None:
        if self.kind not in _FOLDERS:
            return None
        return f"{_FOLDERS[self.kind]}/{_plain(self.name.rpartition('/')[2])[:40].strip('-')}-{self.image[:12]}"

    @property
    def link(self) -> Text:
        return Link(self.name, self.page) if self.page else self.name

    @property
    def labelled(self) -> Text:
        return [self.link, " ", Tag("synthetic", "synthetic")] if self.synthetic else self.link


class Catalog:
    def __init__(self, knowledge: KnowledgeBase, specs: Specs) -> None:
        self.knowledge = knowledge
        self.specs = specs
        columns = ", ".join(name for name in Sample._fields if name != "name")
        rows = list(
            knowledge.rows(
                f"""{_RELEVANT} SELECT {columns}, min(last_path) AS path FROM images
                WHERE image IN relevant GROUP BY image"""
            )
        )
        names = short_names(row["path"] for row in rows if row["path"])
        samples = (Sample(name=names.get(row.pop("path")) or row["sha256"][:12], **row) for row in rows)
        self.samples = {sample.image: sample for sample in sorted(samples, key=lambda sample: sample.name)}
        self.real: dict[str, list[Sample]] = defaultdict(list)
        """By generation."""
        for sample in self.samples.values():
            if not sample.synthetic and sample.generation != "unknown":
                self.real[sample.generation].append(sample)
        self.with_specs = sorted(row["generation"] for row in self.select("spec_registers", "DISTINCT generation"))
        self.generations = sorted({*self.with_specs, *self.real})

    def select(self, view: str, columns: str = "*", rest: str = "", **parameters: Any) -> list[Row]:
        return list(self.stream(view, columns, rest, **parameters))

    def stream(self, view: str, columns: str = "*", rest: str = "", **parameters: Any) -> Iterator[Row]:
        """A row at a time. There are none if the plugin that makes the view has never been here."""
        if view in self.knowledge.views:
            yield from self.knowledge.rows(f"SELECT {columns} FROM {view} {rest}", **parameters)

    def about(self, sample: Sample, view: str, order: str = "NULL") -> list[Row]:
        return self.select(view, rest=f"WHERE image = :image ORDER BY {order}", image=sample.image)

    def stream_about(self, sample: Sample, view: str, columns: str, rest: str = "") -> Iterator[Row]:
        """For views with a row for each task, which a long program has too many of to hold."""
        return self.stream(view, columns, f"WHERE image = :image {rest}", image=sample.image)

    def spec(self, generation: str) -> Spec | None:
        """The spec at hand, if it is the one that the knowledge base holds."""
        stored = self.select("specs", "digest", "WHERE generation = :name", name=generation)
        return self.specs.get(generation) if stored == [{"digest": self.specs.digest(generation)}] else None

    def chip_names(self, generation: str) -> str:
        chips = self.specs.chips_of(generation)
        return ", ".join(f"{' and '.join(products)} ({name})" for name, products in chips.items())

    def title(self, generation: str) -> str:
        """With the name of its first product, as in `H13 (M1)`."""
        product = next((name for names in self.specs.chips_of(generation).values() for name in names), None)
        return f"{generation.upper()} ({product})" if product else generation.upper()

    def chip_link(self, generation: str) -> Text:
        return Link(self.title(generation), chip_page(generation)) if generation in self.generations else generation


def chip_page(generation: str, name: str = "index") -> str:
    return f"chips/{slug(generation)}/{name}"


def slug(name: str) -> str:
    """A name for a file or an anchor, on any file system. Distinct names stay distinct."""
    plain = _plain(name)[:60]
    return plain if plain == name else f"{plain}-{hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """The fewest last parts of each path that make it unique."""
    left, depth = set(paths), 0
    names: dict[str, str] = {}
    while left:
        depth += 1
        endings = {path: "/".join(path.split("/")[-depth:]) for path in left}
        uses = Counter(endings.values())
        names |= {path: ending for path, ending in endings.items() if uses[ending] == 1}
        left -= names.keys()
    return names


def without_folders(message: str) -> str:
    """A folder's name may hold anything, so all goes from the start of the first path to the last slash."""
    return re.sub(r"(?<![\w/])(?:file:|~|\.\.?)?/(?=\S).*/", "…/", message, flags=re.DOTALL)


def grouped(rows: Iterable[Row], *columns: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns) if len(columns) > 1 else row[columns[0]]].append(row)
    return groups


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9_]+", "-", name.lower())

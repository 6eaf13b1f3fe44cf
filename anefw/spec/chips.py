"""chips.yaml: the subtypes, chip ids and product names that stand for each generation."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from anefw.document import Place
from anefw.evidence import Evidence

CHIPS_FILE_STEM = "chips"


@dataclass(kw_only=True, eq=False, repr=False)
class GenerationEntry:
    place: Place
    evidence: Evidence
    source: tuple[str, ...]
    subtype: int | None = None
    targets: tuple[str, ...] = ()
    chips: dict[str, tuple[str, ...]] = field(default_factory=dict)
    families: tuple[str, ...] = ()
    """What file names call several chips at once."""
    code_names: tuple[str, ...] = ()
    """Those of the engine's firmware."""
    doc: str = ""

    def names(self) -> list[str]:
        return [*self.identifiers(), *(name for names in self.chips.values() for name in names)]

    def identifiers(self) -> list[str]:
        """The names that Apple's files use. A product's, such as M1, could be anything there."""
        return [*self.targets, *self.chips, *self.families, *self.code_names]


@dataclass(kw_only=True, eq=False, repr=False)
class ChipsFile:
    generations: dict[str, GenerationEntry]
    format: int = 1
    sources: dict[str, str] = field(default_factory=dict)


def name_key(name: str) -> str:
    """What is left of a name when case, spaces, dashes and the maker's name are ignored."""
    return re.sub(r"^apple|[\s_-]", "", name.strip().lower())


def generations_named(text: str, files: Iterable[ChipsFile]) -> set[str]:
    """The generations that the words of a text, such as a file's name, stand for."""
    known = {
        name_key(name): generation.lower()
        for file in files
        for generation, entry in file.generations.items()
        for name in (generation, *entry.identifiers())
    }
    words = re.findall(r"[a-z0-9]+", text.lower())
    return {known.get(word, word[:3]) for word in words if word in known or re.fullmatch(r"h[0-9]{2}[a-z]?", word)}

"""chips.yaml: the subtypes, chip ids and product names that stand for each generation."""

import re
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
    doc: str = ""

    def names(self) -> list[str]:
        return [*self.targets, *self.chips, *(name for names in self.chips.values() for name in names)]


@dataclass(kw_only=True, eq=False, repr=False)
class ChipsFile:
    generations: dict[str, GenerationEntry]
    format: int = 1
    sources: dict[str, str] = field(default_factory=dict)


def name_key(name: str) -> str:
    """What is left of a name when case, spaces, dashes and the maker's name are ignored."""
    return re.sub(r"^apple|[\s_-]", "", name.strip().lower())

"""Resolve the bits that cannot change a result: those of every generation, and those that a spec adds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from anefw.bundled import bundled_folder
from anefw.document import Place, read_document
from anefw.spec.checker import Checker
from anefw.spec.model import Harmless
from anefw.spec.rules import Terms
from anefw.spec.schema import HarmlessEntry, SpecFile


@dataclass(kw_only=True)
class _CommonFile:
    place: Place
    sources: dict[str, str]
    harmless: dict[str, HarmlessEntry]


@cache
def _common() -> _CommonFile:
    return read_document(bundled_folder("specs") / "common" / "harmless.yaml", _CommonFile)


def resolve_harmless(file: SpecFile, terms: Terms, checker: Checker) -> tuple[Harmless, ...]:
    common = _common()
    generation = file.generation.lower()
    shared = _resolve(common.harmless, generation, terms, Checker(common.sources, {}, (), common.place))
    return (*shared, *_resolve(file.harmless, generation, terms, checker))


def _resolve(
    entries: Mapping[str, HarmlessEntry], generation: str, terms: Terms, checker: Checker
) -> Iterator[Harmless]:
    for name, entry in entries.items():
        checker.require(
            entry.doc and entry.evidence and entry.source, entry, f"{name} needs a doc, evidence and a source"
        )
        when, fields = terms.resolve(entry.when), terms.resolve(dict.fromkeys(entry.fields, ()))
        if fields and all(map(terms.knows, entry.when)) and generation in (entry.generations or (generation,)):
            source = checker.cited(entry.source, entry)
            yield Harmless(str(name), when, fields, str(entry.doc), entry.evidence or "inferred", source)

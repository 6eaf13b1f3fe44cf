"""An image's sections, symbols and strings, as findings."""

import re
from collections.abc import Iterator

from anefw import CodeImage, Finding, demangled
from anefw_symbolic.index.values import Walk
from anefw_symbolic.inventory.findings import SectionRow, StringRow, StringUse, SymbolRow
from anefw_symbolic.inventory.versions import versions
from anefw_symbolic.strings import mentions, string_at, strings

# Instructions spell short strings by chance, but seldom words.
_WORD = re.compile(r"[A-Za-z_ ]{5}")


def contents(image: CodeImage) -> Iterator[Finding]:
    for section in image.sections:
        segment = re.match(r"(__\w+)[.,]", section.name)
        yield SectionRow(
            name=section.name,
            segment=segment[1] if segment else None,
            address=section.address,
            size=section.size,
            file_offset=section.file_offset,
            access="r" + ("w" if section.writable else "") + ("x" if section.executable else ""),
        )
    for symbol in image.symbols:
        yield SymbolRow(
            name=symbol.name,
            kind=symbol.kind,
            address=symbol.address,
            size=symbol.size or None,
            demangled=symbol.demangled,
        )
    for address, name in image.imports.items():
        yield SymbolRow(name=name, kind="import", address=address, size=None, demangled=demangled(name))
    texts = list(strings(image))
    for address, text in texts:
        holder = image.section_at(address)
        if holder and (not holder.executable or _WORD.search(text)):
            yield StringRow(address=address, section=holder.name, text=text)
    yield from versions(image, texts)


def string_uses(image: CodeImage, walk: Walk) -> Iterator[StringUse]:
    for instruction, target in mentions(image, walk):
        if target not in image.pointers and (text := string_at(image, target)):
            yield StringUse(function=walk.function.name, address=instruction, string_address=target, text=text)

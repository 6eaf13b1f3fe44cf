"""A kernel collection: the kernel and its kexts, linked into one file with their segments interleaved.

An older, prelinked kernel is read in the same way.

An entry's `sha256` is that of its header and its own segments, end to end. Its `image` depends on the collection too.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from anefw import ARM64, CodeImage, Container, FormatError, Member, Source
from anefw.arm64 import branch_targets, named_pages
from anefw.spec import Specs
from anefw_formats.containers.limits import check_size, check_totals
from anefw_formats.generation import with_generation, with_hinted_generation
from anefw_formats.macho import FilesetLoader
from anefw_formats.macho.chains import Chains
from anefw_formats.macho.file import LoadCommand, MachOFile
from anefw_formats.macho.image import chip_strings, describe, link
from anefw_formats.macho.prelinked import prelink_info, prelinked_kexts
from anefw_formats.macho.symbols import read_symbols, source_name
from anefw_formats.stubs import with_imports

_KERNEL = "com.apple.kernel"
# AppleH11ANEInterface and AppleT8132ANEHAL, but not AppleBacklightPanel or AppleVPNPlane.
_CONCERNS_THE_ANE = re.compile(r"(?<![A-Z])ANE(?![a-z])|(?i:(?<![a-z])ane(?![a-z])|neural.?engine)")
_PART_OF_CLASS = re.compile(r"_ZTV.*|_ZN.*10gMetaClassE")
_PAGE = 0x1000


class Fileset:
    """What the entries share is read once, when the first of them needs it."""

    def __init__(self, source: Source, specs: Specs) -> None:
        self._source, self._specs = source, specs
        self._file = MachOFile(source.data)
        self._entries: list[tuple[str, int]] = []
        for command in self._file.commands(LoadCommand.FILESET_ENTRY):
            offset, name_at = command.unpack("<8xQI")
            self._entries.append((command.part(name_at, None, "LC_FILESET_ENTRY").text(), offset))
        info = None if self._entries else prelink_info(self._file)
        self._is_prelinked = info is not None
        if info:
            self._entries = [(_KERNEL, 0), *prelinked_kexts(self._file, info)]
        check_totals(len(self._entries), 0)

    def _entry(self, offset: int) -> MachOFile:
        return MachOFile(self._source.data, offset, self._file if self._is_prelinked and offset else None)

    def container(self) -> Container:
        members = tuple(
            Member(
                name,
                partial(self._read, offset),
                load=partial(self._load, offset),
                background=not _CONCERNS_THE_ANE.search(name),
            )
            for name, offset in self._entries
        )
        of_interest = ", ".join(name for name, _ in self._entries if _CONCERNS_THE_ANE.search(name))
        details = describe(self._file) | {"base": hex(self._file.base), "of_interest": of_interest or "none"}
        container = Container(source=self._source, format=FilesetLoader.format, members=members, details=details)
        return with_generation(container, self._specs, strings=chip_strings(self._file))

    def _read(self, offset: int) -> bytes:
        """An entry's bytes are its header and its own segments, end to end."""
        entry, data = self._entry(offset), self._source.data
        segments = [segment for segment in entry.segments if segment.is_mapped]
        check_size(sum(segment.stored for segment in segments), "the entry")
        return b"".join([data[entry.header], *(data[s.offset : s.offset + s.stored] for s in segments)])

    def _load(self, offset: int, source: Source) -> CodeImage:
        entry = self._entry(offset)
        segments = (segment for segment in entry.segments if segment.is_mapped)
        fixups = (fixup for s in segments for fixup in self._chains.fixups(s.address, s.address + s.size))
        image = link(source, entry, self._chains, fixups, max(self._file.end, entry.end))
        targets = dict.fromkeys((*_targets(image), *self._classes_near(image)))
        outside = (target for target in targets if not image.section_at(target))
        image = with_imports(image, {target: self._names[target] for target in outside if target in self._names})
        image = replace(image, background=source.hints.background, linked_in=f"{self._source.sha256} {source.name}")
        # An entry's name does not tell its chip: AppleH11ANEInterface drives them all.
        return with_hinted_generation(image)

    def _classes_near(self, image: CodeImage) -> Iterator[int]:
        """The linker may let code reach another entry's vtables and metaclasses directly, with no pointer to them."""
        for section in image.sections:
            if section.executable and image.architecture == ARM64:
                for page in named_pages(section.data, section.address):
                    yield from self._classes_by_page.get(page, ())

    @cached_property
    def _classes_by_page(self) -> dict[int, list[int]]:
        """A vtable may run on into the next page."""
        pages = defaultdict(list)
        for address, name in self._names.items():
            if _PART_OF_CLASS.fullmatch(name):
                pages[address & -_PAGE].append(address)
                pages[(address & -_PAGE) + _PAGE].append(address)
        return pages

    @cached_property
    def _chains(self) -> Chains:
        chains = Chains(self._file)
        if _KERNEL not in dict(self._entries):
            chains.origins = chains.origins._replace(cache_level=chains.highest_cache_level())
        return chains

    @cached_property
    def _names(self) -> dict[int, str]:
        """What the entries export, by address."""
        names: dict[int, str] = {}
        for _, offset in self._entries:
            with suppress(FormatError):  # A damaged entry fails by itself, when it is loaded.
                for symbol in read_symbols(self._entry(offset)):
                    if symbol.in_section and symbol.is_external:
                        names.setdefault(symbol.value, source_name(symbol.name))
        return names


def _targets(image: CodeImage) -> Iterator[int]:
    """The addresses that an image points, calls or jumps to."""
    yield from image.stubs.values()
    yield from (image.read_integer(slot, 8) or 0 for slot in image.pointer_slots or ())
    for section in image.sections:
        if section.executable and image.architecture == ARM64:
            yield from branch_targets(section.data, section.address)

"""Lay an ELF file out in memory and link it, as its loader would."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import lief

from anefw import ARM64, CodeImage, FormatError, Lint, Section, Source, Symbol, UnsupportedError
from anefw.isa import align
from anefw_formats.arm64_relocations import POINTER, RULES, UNKNOWN_TO_LIEF
from anefw_formats.patch_sites import with_patch_sites
from anefw_formats.stubs import plt_stubs, with_imports

ELF = lief.ELF

_OBJECT_BASE = 0x400000
_PAGE = 0x1000
# Far enough apart that a field of one import is never the address of another.
_IMPORT_SPACING = _PAGE
_UNDEFINED, _ABSOLUTE, _COMMON = 0, 0xFFF1, 0xFFF2
_WRITE, _ALLOC, _EXECUTE, _THREAD_LOCAL = 0x1, 0x2, 0x4, 0x400
_FIXED_ONCE_LOADED = (".got", ".data.rel.ro")
_SVC_0 = 0xD4000001
_ERET = 0xD69F03E0


def read_elf(data: bytes, source: Source, format: str) -> CodeImage:
    lief.logging.disable()
    lief.disable_leak_warning()  # Or it lists its own types on stderr when the process ends.
    with warnings.catch_warnings(action="ignore"):  # LIEF warns of each value that its enums lack
        return _ElfParser(data, source.hints.base).image(source, format)


class _ElfParser:
    def __init__(self, data: bytes, base: int | None) -> None:
        binary = ELF.parse(io.BytesIO(data))
        if binary is None:
            raise FormatError("the ELF headers cannot be read", 0)
        self._data, self._binary = data, binary
        # The raw fields, since LIEF's enums do not hold every value.
        file_type = int.from_bytes(data[16:18], "little" if data[5] == 1 else "big")
        self._is_object, self._is_movable = file_type == 1, file_type in (1, 3)
        self._slide = (base or 0) if file_type == 3 else 0
        start = _OBJECT_BASE if base is None else base
        self._sections = dict(self._place_sections(start)) or dict(self._place_segments())
        self._memory = {index: bytearray(section.data) for index, section in self._sections.items()}
        # Past the sections come a GOT with room for every symbol, and then the imports.
        self._got_address = align(max((section.end for section in self._sections.values()), default=0), _PAGE)
        self._got: dict[int, int] = {}
        self._imports_address = align(self._got_address + 8 * len(binary.relocations) + 1, _PAGE)
        self._imports: dict[str, int] = {}
        self._pointer_slots: list[int] = []
        self._lints: list[Lint] = []
        if self._imports_address + _IMPORT_SPACING * len(binary.relocations) > 2**64:
            raise UnsupportedError("the sections do not fit below address 2^64")

    def image(self, source: Source, format: str) -> CodeImage:
        architecture = self._architecture()
        unapplied = self._relocate() if architecture == ARM64 else Counter()
        sections = [
            replace(section, data=bytes(self._memory[i])) for i, section in self._sections.items() if section.size
        ]
        if self._got:
            table = b"".join((target % 2**64).to_bytes(8, "little") for target in self._got)
            sections.append(Section(name=".got", address=self._got_address, size=len(table), data=table))
        entry = self._binary.header.entrypoint
        self._lints += [
            Lint(rule="unapplied-relocation", location=kind, message=f"{count} left as the file has them")
            for kind, count in sorted(unapplied.items())
        ]
        image = CodeImage(
            source=source,
            format=format,
            architecture=architecture,
            sections=tuple(sections),
            symbols=tuple(dict.fromkeys(self._symbols())),
            entry=entry + self._slide if entry else None,
            pointer_slots=(*self._pointer_slots, *self._got.values()) if self._is_movable else None,
            lints=tuple(self._lints),
            is_hosted=self._is_hosted(sections),
            is_module=any(section.name == ".modinfo" for section in sections),
        )
        if architecture == ARM64:
            image = with_patch_sites(replace(image, stubs=plt_stubs(image)))
        return with_imports(image, {address: name for name, address in self._imports.items()})

    def _is_hosted(self, sections: list[Section]) -> bool:
        """It asks an operating system for something, and is not one: only a kernel or a monitor has `eret`."""
        if self._binary.libraries:
            return True
        is_served = self._binary.has_interpreter or _has_instruction(sections, _SVC_0)
        return is_served and not self._is_object and not _has_instruction(sections, _ERET)

    def _architecture(self) -> str:
        name = _enum_name(self._binary.header.machine_type).lower()
        if name != "aarch64":
            return name
        return ARM64 if self._data[4:6] == b"\2\1" else "arm64 (32-bit or big-endian)"

    def _place_sections(self, free: int) -> Iterator[tuple[int, Section]]:
        for index, section in enumerate(self._binary.sections):
            if section.flags & (_ALLOC | _THREAD_LOCAL) != _ALLOC:
                continue
            address = section.virtual_address + self._slide
            if self._is_object:
                address = align(free, max(section.alignment, 8))
                free = address + section.size
            name = _text(section.name)
            stored = section.type != ELF.Section.TYPE.NOBITS
            yield (
                index,
                Section(
                    name=name,
                    address=address,
                    size=section.size,
                    data=self._data[section.offset : section.offset + section.size] if stored else b"",
                    file_offset=section.offset if stored else None,
                    executable=bool(section.flags & _EXECUTE),
                    writable=bool(section.flags & _WRITE) and not name.startswith(_FIXED_ONCE_LOADED),
                ),
            )

    def _place_segments(self) -> Iterator[tuple[int, Section]]:
        """For a file stripped of its section table."""
        for index, segment in enumerate(self._binary.segments):
            if segment.type == ELF.Segment.TYPE.LOAD and segment.virtual_size:
                stored = min(segment.physical_size, segment.virtual_size)
                yield (
                    index,
                    Section(
                        name=f"segment{index}",
                        address=segment.virtual_address + self._slide,
                        size=segment.virtual_size,
                        data=self._data[segment.file_offset : segment.file_offset + stored],
                        file_offset=segment.file_offset,
                        executable=segment.has(ELF.Segment.FLAGS.X),
                        writable=segment.has(ELF.Segment.FLAGS.W),
                    ),
                )

    def _symbols(self) -> Iterator[Symbol]:
        for symbol in self._binary.symbols:
            kind = _enum_name(symbol.type)
            address = self._defined_at(symbol)
            if kind in ("FUNC", "OBJECT") and symbol.name and address is not None:
                yield Symbol(
                    name=_text(symbol.name),
                    address=address,
                    size=symbol.size,
                    kind="function" if kind == "FUNC" else "data",
                )

    def _defined_at(self, symbol: ELF.Symbol) -> int | None:
        if symbol.shndx in (_UNDEFINED, _COMMON):
            return None
        if symbol.shndx == _ABSOLUTE:
            return symbol.value
        if not self._is_object:
            return symbol.value + self._slide
        section = self._sections.get(symbol.shndx)
        return None if section is None else section.address + symbol.value

    def _relocate(self) -> Counter[str]:
        """Apply every relocation, and count by type those that could not be."""
        unapplied: Counter[str] = Counter()
        for relocation, index, offset in self._relocations():
            kind = _relocation_name(relocation)
            if kind != "NONE" and not self._apply(relocation, kind, index, offset):
                unapplied[f"R_AARCH64_{kind}"] += 1
        return unapplied

    def _relocations(self) -> Iterator[tuple[ELF.Relocation, int, int]]:
        """Each relocation of loaded memory, with the section it patches and the offset there."""
        if self._is_object:
            by_offset = {s.file_offset: index for index, s in self._sections.items() if s.data}
            for relocation in self._binary.object_relocations:
                patched = relocation.section
                if patched is not None and patched.flags & _ALLOC and patched.offset in by_offset:
                    yield relocation, by_offset[patched.offset], relocation.address
            return
        for relocation in (*self._binary.dynamic_relocations, *self._binary.pltgot_relocations):
            place = relocation.address + self._slide
            for index, section in self._sections.items():
                if section.address <= place < section.address + len(section.data):
                    yield relocation, index, place - section.address

    def _apply(self, relocation: ELF.Relocation, kind: str, index: int, offset: int) -> bool:
        rule = RULES.get(kind)
        memory = self._memory[index]
        section = self._sections[index]
        if rule is None:
            return False
        if offset + rule.size > len(memory):
            message = f"it would patch {rule.size} bytes at {offset:#x}, and the section has {len(memory)}"
            self._lints.append(Lint(rule="relocation-out-of-range", location=section.name, message=message))
            return False
        target = self._slide if kind.endswith("RELATIVE") else self._resolve(relocation.symbol)
        if target is None:
            return False
        packed = relocation.encoding == ELF.Relocation.ENCODING.RELR  # its addend is in place
        target += int.from_bytes(memory[offset : offset + 8], "little") if packed else relocation.addend
        if rule.through_got:
            target = self._got.setdefault(target, self._got_address + 8 * len(self._got))
        if rule is POINTER:
            self._pointer_slots.append(section.address + offset)
        return rule.apply(memory, offset, target, section.address + offset)

    def _resolve(self, symbol: ELF.Symbol | None) -> int | None:
        if symbol is None:
            return None
        if symbol.shndx not in (_UNDEFINED, _COMMON):
            return self._defined_at(symbol)
        free = self._imports_address + _IMPORT_SPACING * len(self._imports)
        return self._imports.setdefault(_text(symbol.name), free) if symbol.name else 0


def _text(name: str | bytes) -> str:
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def _relocation_name(relocation: ELF.Relocation) -> str:
    name = _enum_name(relocation.type)
    if not name.isdigit():
        return name.removeprefix("AARCH64_")
    number = int(name) & 0xFFFF  # LIEF keeps the architecture in the high bits
    return UNKNOWN_TO_LIEF.get(number, str(number))


def _enum_name(value: object) -> str:
    return str(getattr(value, "name", value))


def _has_instruction(sections: list[Section], word: int) -> bool:
    pattern = re.compile(re.escape(word.to_bytes(4, "little")))
    code = (section.data for section in sections if section.executable)
    return any(match.start() % 4 == 0 for data in code for match in pattern.finditer(data))

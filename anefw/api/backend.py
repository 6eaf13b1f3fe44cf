"""A code image as an object of CLE, angr's loader. Its `blob` will not do: angr takes all of a blob for constant."""

import io
import struct

import archinfo
import cle

from anefw.arm64 import decode_all, without_authentication
from anefw.model.code import CodeImage, Section


class _Region(cle.Section, cle.Segment):  # type: ignore[misc]
    """angr asks sections for some permissions, and segments for others."""

    is_readable = True
    only_contains_uninitialized_data = False

    def __init__(self, section: Section) -> None:
        super().__init__(section.name, 0, section.address, section.size)
        self._section = section

    @property
    def is_writable(self) -> bool:
        return self._section.writable

    @property
    def is_executable(self) -> bool:
        return self._section.executable


class ImageBackend(cle.Backend):  # type: ignore[misc]
    def __init__(self, image: CodeImage) -> None:
        entry = image.base if image.entry is None else image.entry
        super().__init__(None, io.BytesIO(), is_main_bin=True, arch=archinfo.ArchAArch64(), entry_point=entry)
        self.os = "unknown"
        self.linked_base = self.mapped_base = image.base
        for section in image.sections:
            if section.size and image.section_at(section.address) is section:
                self.memory.add_backer(section.address - image.base, _contents(section))
                self.sections.append(_Region(section))
                self.segments.append(_Region(section))


def _contents(section: Section) -> bytes:
    data = section.data
    if section.executable:
        words = [without_authentication(instruction.word) for instruction in decode_all(data)]
        data = struct.pack(f"<{len(words)}I", *words) + data[4 * len(words) :]
    return data.ljust(section.size, b"\0")[: section.size]

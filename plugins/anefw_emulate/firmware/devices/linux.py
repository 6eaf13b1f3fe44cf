"""The tables in a Linux driver that the kernel would read for it."""

import re
import struct

from anefw import CodeImage

_WARNING = 1
_BREAK = 0xD4210000
# The trap's address relative to the entry, with or without a file and a line, and the flags.
_ENTRIES = (struct.Struct("<i6xH"), struct.Struct("<iH2x"))
_MATCH_DATA = 192
"""Where `struct of_device_id` keeps its `data`."""


def match_data(image: CodeImage) -> int | None:
    """What the driver keeps for the first kind of device that it supports."""
    tables = (symbol for symbol in image.symbols if re.fullmatch(r"__mod_(of_.*device_table|.*__of__.*)", symbol.name))
    return next((image.read_integer(table.address + _MATCH_DATA, 8) for table in tables), None)


def warnings(image: CodeImage) -> set[int]:
    """The traps after which the kernel lets the code go on."""
    for section in (section for section in image.sections if section.name == "__bug_table"):
        for entry in _ENTRIES:
            starts = range(0, len(section.data) - entry.size + 1, entry.size)
            entries = ((at, *entry.unpack_from(section.data, at)) for at in starts)
            traps = {section.address + at + distance: flags for at, distance, flags in entries}
            if traps and all(image.read_integer(address, 4) == _BREAK for address in traps):
                return {address for address, flags in traps.items() if flags & _WARNING}
    return set()

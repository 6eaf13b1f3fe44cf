"""The table that `-fpatchable-function-entry` leaves, as in Linux's modules. It lists every function."""

from collections import Counter
from dataclasses import replace

from anefw import CodeImage
from anefw.arm64 import NOP, branch_targets

_SECTION = "__patchable_function_entries"
_LONGEST_ROW = 256
"""In bytes."""


def with_patch_sites(image: CodeImage) -> CodeImage:
    """Each entry points to a row of `nop`s, and a function starts at the same place in every row.

    The table does not say where, but calls and other pointers do. Its entries are no pointers to functions.
    """
    tables = [section for section in image.sections if section.name == _SECTION]
    slots = (table.address + offset for table in tables for offset in range(0, len(table.data), 8))
    listed = {slot for slot in slots if slot in image.pointers}
    if not listed:
        return image
    sites = sorted(image.pointers[slot] for slot in listed)
    entered = {target for slot, target in image.pointers.items() if slot not in listed}
    for section in image.sections:
        if section.executable:
            entered.update(branch_targets(section.data, section.address))
    distances = Counter(start - site for site in sites for start in _row(image, site) if start in entered)
    if not distances:
        return image
    ((distance, _),) = distances.most_common(1)
    others = image.pointer_slots and tuple(slot for slot in image.pointer_slots if slot not in listed)
    return replace(image, function_starts=tuple(site + distance for site in sites), pointer_slots=others)


def _row(image: CodeImage, site: int) -> range:
    """The `nop`s that start here, and the word after them."""
    end = site
    while end < site + _LONGEST_ROW and image.read_integer(end, 4) == NOP:
        end += 4
    return range(site, end + 4, 4)

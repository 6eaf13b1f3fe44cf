"""The tables by which an IOKit user client checks and dispatches its external methods."""

import struct
from collections.abc import Iterator
from itertools import count

from anefw import ExternalMethod, Function
from anefw_symbolic.commands.code import Code
from anefw_symbolic.strings import string_at

# The sizes of IOExternalMethodDispatch and IOExternalMethodDispatch2022.
_CLASSIC, _OF_2022 = 24, 40
_UNCHECKED = 0xFFFFFFFF
# IOKit passes at most 16 scalars. A larger structure size is taken for other data.
_MOST_SCALARS, _LARGEST_STRUCTURE = 16, 1 << 20
# Retired selectors leave empty records in a table.
_FEWEST_METHODS, _LONGEST_HOLE = 2, 64


def external_methods(code: Code) -> Iterator[ExternalMethod]:
    """A table starts at an address that code takes, and ends where records stop making sense or another starts."""
    if code.image.format != "macho" or code.image.details.get("file_type") == "preload":
        return
    for start, users in sorted(code.users.items()):
        section = code.image.section_at(start)
        if start % 8 or section is None or start in code.functions:
            continue
        methods = max((_table(code, start, stride, users[0]) for stride in (_CLASSIC, _OF_2022)), key=len)
        takes_data = any(
            (m.scalar_inputs, m.structure_input_size, m.scalar_outputs, m.structure_output_size) != (0,) * 4
            for m in methods
        )
        if len(methods) >= _FEWEST_METHODS and takes_data:
            yield from methods


def _table(code: Code, start: int, stride: int, user: Function) -> list[ExternalMethod]:
    image = code.image
    methods: list[ExternalMethod] = []
    for selector in count():
        slot = start + stride * selector
        record = image.read(slot, stride)
        last = methods[-1].selector if methods else 0
        if record is None or (selector and slot in code.referenced) or selector - last > _LONGEST_HOLE:
            break
        pointer, *sizes = struct.unpack_from("<Q4I", record)
        flags, entitlement = struct.unpack_from("<2Q", record, _CLASSIC) if stride == _OF_2022 else (0, 0)
        handler = code.vtables.function_at(slot)
        limits = (_MOST_SCALARS, _LARGEST_STRUCTURE) * 2
        if (
            (pointer and handler is None)
            or any(limit < size != _UNCHECKED for size, limit in zip(sizes, limits, strict=True))
            or flags > 0xFF
            or (entitlement and not string_at(image, entitlement))
        ):
            break
        if handler is not None:
            checked = [None if size == _UNCHECKED else size for size in sizes]
            methods.append(
                ExternalMethod(
                    evidence="inferred",
                    method_table=start,
                    layout="IOExternalMethodDispatch2022" if stride == _OF_2022 else "IOExternalMethodDispatch",
                    dispatcher=user.address,
                    selector=selector,
                    handler=handler,
                    handler_name=code.name(handler),
                    scalar_inputs=checked[0],
                    structure_input_size=checked[1],
                    scalar_outputs=checked[2],
                    structure_output_size=checked[3],
                    allows_async=bool(flags) if stride == _OF_2022 else None,
                    entitlement=string_at(image, entitlement) if entitlement else None,
                )
            )
    return methods

"""The tables by which Linux's DRM core dispatches a driver's ioctls (struct drm_ioctl_desc in drm_ioctl.h)."""

from collections.abc import Iterator
from itertools import groupby

from anefw import Command
from anefw_symbolic.commands.code import Code
from anefw_symbolic.strings import string_at

# A record is a 32-bit number and flags, then the handler, then the name.
_RECORD, _HANDLER, _NAME = 24, 8, 16
# The low 16 bits of a driver's numbers: the type `d`, and a position from DRM_COMMAND_BASE to DRM_COMMAND_END.
_DRIVER_IOCTLS = range(0x6440, 0x64A0)


def drm_ioctls(code: Code) -> Iterator[Command]:
    """A record's number gives its position, and so the start of its table."""
    image = code.image
    records = []
    for slot in code.function_slots:
        record = slot - _HANDLER
        number = image.read_integer(record, 4) or 0
        name = string_at(image, image.pointers.get(record + _NAME, 0))
        if name and number & 0xFFFF in _DRIVER_IOCTLS:
            records.append(
                (record - _RECORD * _DRIVER_IOCTLS.index(number & 0xFFFF), number, name, image.pointers[slot])
            )
    for table, entries in groupby(sorted(records), key=lambda entry: entry[0]):
        if table not in code.referenced:
            continue
        symbols = (symbol.name for symbol in image.symbols if symbol.address == table)
        title = next(symbols, f"table_{table:x}")
        for _, number, name, handler in entries:
            yield Command(
                evidence="inferred",
                dispatcher=table,
                dispatcher_name=title,
                id=number,
                name=name,
                named_by="table",
                handler=handler,
                handler_name=code.name(handler),
                dispatch="table",
                arm=handler,
                basis="drm",
            )

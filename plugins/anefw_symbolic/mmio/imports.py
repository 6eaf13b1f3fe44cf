"""What the functions of Linux, XNU and the C library do with the pointers that they take and give."""

import re
from collections.abc import Iterator, Sequence

from anefw import CodeImage
from anefw.arm64 import Flow, Instruction
from anefw_symbolic.engine.algebra import binary
from anefw_symbolic.engine.terms import Value, load, mask, term
from anefw_symbolic.engine.trace import Access, Call, Trace

LINUX_MAPS_DEVICE = re.compile(r"ioremap|(of|pci|pcim)_iomap(_range|_region)?$|of_io_request_and_map")
XNU_MAPS_DEVICE = re.compile(r"^ml_io_map")
MAPS_ANYTHING = re.compile(r"IOMemoryMap(::|\d+)get(Virtual)?Address|^mmap(64)?$")
"""These map buffers as well as devices."""
DESCRIBES_DEVICE = re.compile(r"mapDeviceMemory")
"""Its result is an object, and a method of that gives the address."""
ALLOCATES = re.compile(r"alloc|memdup|^_+Zn[wa]m", re.IGNORECASE)
TAKES_MEMORY = re.compile(r"^_*(mem(cpy|set|move|cmp)|str[a-z]+|bzero|k?v?free|IOFree|Zd[la]Pv.*)$")

_XNU_ACCESSOR = re.compile(r"ml_io_(?P<direction>read|write)(?P<bits>8|16|32|64)?")
_LINUX_ACCESSOR = re.compile(r"io(?P<direction>read|write)(?P<bits>8|16|32|64)")
# A map's own width is set at run time. Its functions pass registers as 32 bits.
_REGMAP_WIDTH = 4
# On arm64e a virtual call is signed with a hash of the method's name. These are the hashes that clang gives.
_VIRTUAL_METHODS = {0x34F6: "IOMemoryMap::getVirtualAddress", 0xD52D: "IOService::mapDeviceMemoryWithIndex"}
# In instructions, from the `movk` that blends the hash in to the call.
_HASH_REACH = 8


def is_regmap(name: str) -> bool:
    return name.startswith("regmap_")


def imported_accesses(image: CodeImage, trace: Trace) -> Iterator[Access]:
    """Calls to imported accessors, as the accesses that they make. Their `instruction` is the import."""
    for call in trace.calls:
        name = image.imports.get(call.target, "") if isinstance(call.target, int) else ""
        first, second, third = call.arguments[:3]
        if is_regmap(name):
            yield from _regmap_accesses(call, name)
        elif accessor := _XNU_ACCESSOR.fullmatch(name):
            is_write = accessor["direction"] == "write"
            given_width = third if is_write else second
            width = int(accessor["bits"]) // 8 if accessor["bits"] else given_width
            if isinstance(width, int) and width in (1, 2, 4, 8):
                yield _write(call, first, width, second) if is_write else _read(call, first, width)
        elif accessor := _LINUX_ACCESSOR.fullmatch(name):
            width = int(accessor["bits"]) // 8
            yield _write(call, second, width, first) if accessor["direction"] == "write" else _read(call, first, width)


def virtual_method(code: Sequence[Instruction], call: int) -> str | None:
    """The name of the method that an authenticated call goes to, if it is one that maps devices."""
    if code[call].mnemonic not in ("blraa", "braa"):
        return None
    for before in reversed(code[max(call - _HASH_REACH, 0) : call]):
        if before.flow is not Flow.NEXT:
            break
        if before.mnemonic == "movk" and before.rd == code[call].rd:
            return _VIRTUAL_METHODS.get(before.immediate >> 48)
    return None


def _read(call: Call, address: Value, width: int) -> Access:
    """What is read is the call's result, so that what the caller does with that counts as done to the register."""
    assert isinstance(call.target, int)
    return Access(call.site, call.target, call.block, False, width, address, term("result", (call.target,), call.site))


def _write(call: Call, address: Value, width: int, value: Value) -> Access:
    return _read(call, address, width)._replace(is_write=True, value=value)


def _regmap_accesses(call: Call, name: str) -> Iterator[Access]:
    """The map stands for the device's base."""
    registers, offset, third, fourth = call.arguments[:4]
    address = binary("add", registers, offset, 64)
    old = load(address, call.site, _REGMAP_WIDTH)
    if name in ("regmap_read", "regmap_test_bits", "regmap_update_bits_base"):
        yield _read(call, address, _REGMAP_WIDTH)._replace(value=old)
    if name == "regmap_write":
        yield _write(call, address, _REGMAP_WIDTH, third)
    elif name == "regmap_update_bits_base":
        kept = binary("and", old, binary("xor", third, mask(32), 32), 32)
        yield _write(call, address, _REGMAP_WIDTH, binary("or", kept, binary("and", fourth, third, 32), 32))

"""What the functions of Linux, XNU and the C library do with the pointers that they take and give."""

import re
from collections.abc import Iterator, Sequence

from anefw import CodeImage
from anefw.arm64 import Flow, Instruction
from anefw.code import parse_accessor
from anefw_symbolic.engine.accessors import accesses_of
from anefw_symbolic.engine.terms import load
from anefw_symbolic.engine.trace import Access, Call, Trace

LINUX_MAPS_DEVICE = re.compile(r"ioremap|(of|pci|pcim)_iomap(_range|_region)?$|of_io_request_and_map")
XNU_MAPS_DEVICE = re.compile(r"^ml_io_map")
MAPS_ANYTHING = re.compile(r"IOMemoryMap(::|\d+)get(Virtual)?Address|^mmap(64)?$")
"""These map buffers as well as devices."""
_MAPS_FOR_CLIENT = re.compile(r"IOConnectMapMemory|CreateMapping")
"""IOKit's and DriverKit's, which give the address through a pointer."""
DESCRIBES_DEVICE = re.compile(r"mapDeviceMemory")
"""Its result is an object, and a method of that gives the address."""
ALLOCATES = re.compile(r"alloc|memdup|^_+Zn[wa]m", re.IGNORECASE)
TAKES_MEMORY = re.compile(r"^_*(mem(cpy|set|move|cmp)|str[a-z]+|bzero|k?v?free|IOFree|Zd[la]Pv.*)$")

_XNU_ACCESSOR = re.compile(r"ml_io_(?P<direction>read|write)(?P<bits>8|16|32|64)?")
_LINUX_ACCESSOR = re.compile(r"io(?P<direction>read|write)(?P<bits>8|16|32|64)")
# The map stands for the device's base. Its own width is set at run time, but these pass registers as 32 bits.
_REGMAP_ACCESSORS = {
    "regmap_read": "read32(arg0 + arg1)",
    "regmap_test_bits": "read32(arg0 + arg1)",
    "regmap_write": "write32(arg0 + arg1, arg2)",
    "regmap_update_bits_base": "update32(arg0 + arg1, arg2, arg3)",
}
# On arm64e a virtual call is signed with a hash of the method's name. These are the hashes that clang gives.
_VIRTUAL_METHODS = {0x34F6: "IOMemoryMap::getVirtualAddress", 0xD52D: "IOService::mapDeviceMemoryWithIndex"}
# In instructions, from the `movk` that blends the hash in to the call.
_HASH_REACH = 8


def concerns_devices(name: str) -> bool:
    """Whether an import may map a device or access one."""
    patterns = (LINUX_MAPS_DEVICE, XNU_MAPS_DEVICE, MAPS_ANYTHING, _MAPS_FOR_CLIENT, _XNU_ACCESSOR, _LINUX_ACCESSOR)
    return any(pattern.search(name) for pattern in patterns)


def is_regmap(name: str) -> bool:
    return name.startswith("regmap_")


def imported_accesses(image: CodeImage, trace: Trace) -> Iterator[Access]:
    """Calls to imported accessors, as the accesses that they make. Their `instruction` is the import."""
    for call in trace.calls:
        if not isinstance(call.target, int) or call.target in image.notes.accessors:
            continue
        name = image.imports.get(call.target, "")
        if declaration := _declaration(name, call):
            for access in accesses_of(parse_accessor(declaration), call):
                # These give the value through a pointer, or as a truth, so their result is not the register's.
                is_indirect = is_regmap(name) and not access.is_write
                yield access._replace(value=load(access.address, call.site, access.width)) if is_indirect else access


def _declaration(name: str, call: Call) -> str | None:
    if linux := _LINUX_ACCESSOR.fullmatch(name):
        return f"write{linux['bits']}(arg1, arg0)" if linux["direction"] == "write" else f"read{linux['bits']}(arg0)"
    if xnu := _XNU_ACCESSOR.fullmatch(name):
        is_write = xnu["direction"] == "write"
        width = int(xnu["bits"]) // 8 if xnu["bits"] else call.arguments[2 if is_write else 1]
        if not isinstance(width, int) or width not in (1, 2, 4, 8):
            return None
        return f"write{8 * width}(arg0, arg1)" if is_write else f"read{8 * width}(arg0)"
    return _REGMAP_ACCESSORS.get(name)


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

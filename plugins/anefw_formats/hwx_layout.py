"""The structures of an .hwx file, shared by its loader and its writer.

Slots are in the program descriptor: flavor 1 for H13, and later flavor 4, with 16 bytes to a slot. That is from
joshuaswarren/mil-hwx-compiler, research/inspect_hwx.py. The M6 has a `__RUNTIME` segment in place of descriptors, from
751K/Apple-Neural-Engine-Microarchitecture-Study-M6, notes/hwx_h18g.md.
"""

from struct import Struct
from typing import Literal, NamedTuple

MAGIC = (0xBEEFFACE).to_bytes(4, "little")
CPU_TYPE = 0x80
OWN_BANNER = "anefw "

WORD = Struct("<I")
HEADER = Struct("<4s7I")
COMMAND = Struct("<2I")

SYMBOLS_COMMAND = 0x2
THREAD_COMMAND = 0x4
BANNER_COMMAND = 0x8
SEGMENT_COMMAND = 0x19
BINDING_COMMAND = 0x40
BINDINGS = {0x6: Struct("<I4xI"), BINDING_COMMAND: Struct("<I4xQ")}  # the name's offset, and the address

SEGMENT = Struct("<16s4Q4I")
SECTION = Struct("<16s16s2Q5I12x")
TENSOR_SEGMENT = "__FVMLIB"
RUNTIME_SEGMENT = "__RUNTIME"  # From H18G on, a graph of run-time operations takes the place of the descriptors.
STREAM_SYMBOL_PREFIX = "text_section_start_for_"

SYMBOLS = Struct("<4I")
SYMBOL = Struct("<IBBHQ")
DEFINED_SYMBOL = 0xF
LOCAL_SYMBOL = 0xE
TYPE_STAB = 0x80


class ProgramForm(NamedTuple):
    size: int
    slot_bytes: int
    count_at: int
    first_size_at: int | None


LINKED_FLAVOR, SIZED_FLAVOR = 1, 4
PROGRAM_FORMS = {
    LINKED_FLAVOR: ProgramForm(size=0x880, slot_bytes=8, count_at=0x81C, first_size_at=0x818),
    SIZED_FLAVOR: ProgramForm(size=0x890, slot_bytes=16, count_at=0x830, first_size_at=None),
}
SLOT_TABLE_AT = 0x10
SLOT_TABLE = Struct("<256Q")
ENTRY_AT = 0x810

TENSOR_FLAVOR = 3
TENSOR_AT = 0x14
# Direction, the offsets of the network's name and the tensor's, type, shape, strides, size, 1, the symbol's name.
TENSOR = Struct("<2I4x2I4I24x4QQ2I")
DIRECTIONS: dict[int, Literal["in", "out"]] = {1: "in", 2: "out"}
TYPE_NAMES = {2: "int8", 3: "uint8", 4: "int16", 5: "float16", 6: "float", 15: "uint16"}
DTYPES = {"float16": "fp16", "float": "fp32"}

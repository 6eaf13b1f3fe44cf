"""Calls to Linux's regmap functions, as the accesses that they make. The map stands for the device's base."""

from collections.abc import Iterator

from anefw import CodeImage
from anefw_symbolic.engine.algebra import binary
from anefw_symbolic.engine.terms import Value, load, mask
from anefw_symbolic.engine.trace import Access, Trace

# A map's own width is set at run time. Its functions pass registers as 32 bits.
_WIDTH = 4


def regmap_accesses(image: CodeImage, trace: Trace) -> Iterator[Access]:
    for call in trace.calls:
        if not isinstance(call.target, int) or not (name := image.imports.get(call.target, "")).startswith("regmap_"):
            continue
        registers, offset, third, fourth = call.arguments[:4]
        address = binary("add", registers, offset, 64)
        read = Access(call.site, call.target, call.block, False, _WIDTH, address, load(address, call.site, _WIDTH))
        if name in ("regmap_read", "regmap_test_bits", "regmap_update_bits_base"):
            yield read
        if name == "regmap_write":
            yield read._replace(is_write=True, value=third)
        elif name == "regmap_update_bits_base":
            yield read._replace(is_write=True, value=_updated(read.value, third, fourth))


def _updated(old: Value, bits: Value, new: Value) -> Value:
    kept = binary("and", old, binary("xor", bits, mask(32), 32), 32)
    return binary("or", kept, binary("and", new, bits, 32), 32)

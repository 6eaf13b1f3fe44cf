"""The accesses that a call to an accessor stands for."""

from collections.abc import Callable, Iterator

from anefw.code import Accessor, PointerPath
from anefw_symbolic.engine.algebra import binary, weighted_sum
from anefw_symbolic.engine.terms import Value, load, mask, term
from anefw_symbolic.engine.trace import Access, Call

Load = Callable[[Value, int, int], Value]
"""What a load gives, from its address, its instruction and its width."""

_POINTER_SIZE = 8


def accesses_of(accessor: Accessor, call: Call, read: Load = load) -> Iterator[Access]:
    """Their `instruction` is the callee."""
    assert isinstance(call.target, int)

    def value_of(path: PointerPath) -> Value:
        value: Value = call.arguments[path.number] if path.root == "register" else 0
        for step in path.steps:
            value = read(binary("add", value, step.offset, 64), call.site, _POINTER_SIZE)
        return value

    address, *operands = (
        weighted_sum(((value_of(path), weight) for path, weight in one.terms), one.constant)
        for one in (accessor.address, *accessor.operands)
    )
    old = load(address, call.site, accessor.width)
    reading = Access(call.site, call.target, call.block, False, accessor.width, address, old)
    if accessor.operation == "read":
        # What the caller does with the result then counts as done to the register.
        yield reading._replace(value=term("result", (call.target,), call.site))
        return
    if accessor.operation == "write":
        yield reading._replace(is_write=True, value=operands[0])
        return
    bits = 8 * accessor.width
    changed = operands[0]
    inserted = {"set": changed, "clear": 0, "update": binary("and", operands[-1], changed, bits)}[accessor.operation]
    kept = binary("and", old, binary("xor", changed, mask(bits), bits), bits)
    yield reading
    yield reading._replace(is_write=True, value=binary("or", kept, inserted, bits))

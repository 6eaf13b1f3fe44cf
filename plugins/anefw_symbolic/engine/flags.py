"""Turn VEX's record of the last flag-setting operation into a comparison.

cmp w0, #5; b.hi     VEX keeps (32-bit subtraction, w0, 5) and asks for HI, which gives ugt(w0, 5)
"""

from anefw_symbolic.engine.algebra import binary, negate
from anefw_symbolic.engine.terms import Value, term

_COPY = 0
"""The flags are given outright, as by a conditional compare whose condition fails."""
_OPERATIONS = {
    1: ("add", 32),
    2: ("add", 64),
    3: ("sub", 32),
    4: ("sub", 64),
    9: ("and", 32),
    10: ("and", 64),
}
_EQ, _CS, _MI, _HI, _GE, _GT, _ALWAYS = 0, 2, 4, 8, 10, 12, 14
_AFTER_SUBTRACTION = {_EQ: "eq", _CS: "uge", _HI: "ugt", _GE: "sge", _GT: "sgt"}
_AFTER_LOGIC = {_EQ: "eq", _MI: "slt", _GE: "sge", _GT: "sgt"}


def condition(code: int, operation: Value, a: Value, b: Value) -> Value:
    """Whether an arm64 condition code holds. Each odd code is the opposite of the one before it."""
    if code >= _ALWAYS:
        return 1
    holds = _even_condition(code & ~1, operation, a, b)
    return negate(holds) if code & 1 else holds


def _even_condition(code: int, operation: Value, a: Value, b: Value) -> Value:
    if operation == _COPY and isinstance(a, int):
        n, z, c, v = (a >> bit & 1 for bit in (31, 30, 29, 28))
        return int((z, c, n, v, c and not z, n == v, n == v and not z)[code // 2])
    if isinstance(operation, int) and operation in _OPERATIONS:
        op, bits = _OPERATIONS[operation]
        if op == "and":
            if code in _AFTER_LOGIC:
                return binary(_AFTER_LOGIC[code], a, 0, bits)
        elif code == _MI:
            return binary("slt", binary(op, a, b, bits), 0, bits)
        elif code in _AFTER_SUBTRACTION:
            return binary(_AFTER_SUBTRACTION[code], a, b if op == "sub" else binary("sub", 0, b, bits), bits)
    return term("flags", (operation, a, b), code, 1)

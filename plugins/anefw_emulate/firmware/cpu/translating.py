"""The instruction `at`, which asks the MMU about an address and leaves the answer in PAR_EL1."""

from collections.abc import Iterable

from anefw import Section
from anefw.arm64 import SystemRegister
from anefw_emulate.firmware.cpu.mmu import Mmu

PAR = SystemRegister(3, 0, 7, 4, 0)
MAIR = SystemRegister(3, 0, 10, 2, 0)

# `sys #op1, C7, C8 or C9, #op2, Xt`
_AT_MASK = 0xFFF8FE00
_AT = 0xD5087800
_PLAIN_FORMS = 8
"""Their CRm. The others ask as EL1, and differ only in checks that are not modelled."""
_WRITES = 1
_AS_EL0 = 2
_BOTH_STAGES = 4
"""These three are bits of op2."""

# Of a descriptor.
_EL0_MAY_ACCESS = 1 << 6
_READ_ONLY = 1 << 7
# Of PAR_EL1.
_FAULT = 1
_ALWAYS_SET = 1 << 11
_PAGE_ADDRESS = (1 << 48) - (1 << 12)
_TRANSLATION_FAULT = 0b000100
_PERMISSION_FAULT = 0b001100


def is_at(operation: SystemRegister) -> bool:
    return (operation.op0, operation.crn) == (1, 7) and operation.crm in (8, 9)


def has_at(sections: Iterable[Section]) -> bool:
    import numpy as np

    code = (np.frombuffer(one.data, "<u4", len(one.data) // 4) for one in sections if one.executable)
    return any(bool(np.any(words & _AT_MASK == _AT)) for words in code)


def at_result(mmu: Mmu, form: SystemRegister, address: int, attributes: int) -> int:
    """PAR_EL1. `attributes` is MAIR_EL1. Stage 2 and the MMUs of EL2 and EL3 are always off."""
    uses_el1_tables = form.op1 == 0 or form.op2 & _BOTH_STAGES
    if not mmu.is_on or not uses_el1_tables:
        return address & _PAGE_ADDRESS | _ALWAYS_SET
    walk = mmu.walk(address)
    if walk.physical is None:
        return _fault(_TRANSLATION_FAULT | walk.level)
    is_write_refused = form.op2 & _WRITES and walk.descriptor & _READ_ONLY
    is_el0_refused = form.crm == _PLAIN_FORMS and form.op2 & _AS_EL0 and not walk.descriptor & _EL0_MAY_ACCESS
    if is_write_refused or is_el0_refused:
        return _fault(_PERMISSION_FAULT | walk.level)
    attribute_index = walk.descriptor >> 2 & 7
    attribute = attributes >> 8 * attribute_index & 0xFF
    shareability = walk.descriptor >> 8 & 3
    return attribute << 56 | walk.physical & _PAGE_ADDRESS | _ALWAYS_SET | shareability << 7


def _fault(status: int) -> int:
    return _ALWAYS_SET | status << 1 | _FAULT

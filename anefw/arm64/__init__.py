"""arm64 instructions by name. No other module takes an instruction word apart."""

from anefw.arm64.equivalents import ATOMICS, plain_equivalent, without_authentication, without_protection
from anefw.arm64.instructions import (
    CALLS,
    CONTINUES,
    NOP,
    SP,
    Flow,
    Instruction,
    branch_targets,
    decode,
    decode_all,
    flow_changes,
    named_pages,
    return_offsets,
)
from anefw.arm64.system import SystemRegister

__all__ = [
    "ATOMICS",
    "CALLS",
    "CONTINUES",
    "NOP",
    "SP",
    "Flow",
    "Instruction",
    "SystemRegister",
    "branch_targets",
    "decode",
    "decode_all",
    "flow_changes",
    "named_pages",
    "plain_equivalent",
    "return_offsets",
    "without_authentication",
    "without_protection",
]

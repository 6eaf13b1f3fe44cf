"""Chip facts, read from YAML. See docs/specs.md."""

from anefw.spec.chips import name_key
from anefw.spec.library import Specs
from anefw.spec.model import Bits, CommandTable, Field, Grammar, RecordKind, Register, Rule, Spec, Term

__all__ = [
    "Bits",
    "CommandTable",
    "Field",
    "Grammar",
    "RecordKind",
    "Register",
    "Rule",
    "Spec",
    "Specs",
    "Term",
    "name_key",
]

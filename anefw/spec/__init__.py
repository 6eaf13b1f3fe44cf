"""Chip facts, read from YAML. See docs/specs.md."""

from typing import TYPE_CHECKING

from anefw.lazy import import_on_use
from anefw.spec.chips import name_key
from anefw.spec.datapath import common_datapath
from anefw.spec.library import Specs
from anefw.spec.model import (
    Bits,
    Checked,
    CommandTable,
    Datapath,
    Field,
    Grammar,
    Harmless,
    RecordKind,
    Register,
    Rule,
    Spec,
    Term,
    array_indices,
    array_name,
)
from anefw.spec.roles import ROLES

if TYPE_CHECKING:
    from anefw.spec.editor_schema import json_schema
else:
    __getattr__ = import_on_use(__name__, {"anefw.spec.editor_schema": ("json_schema",)})

__all__ = [
    "ROLES",
    "Bits",
    "Checked",
    "CommandTable",
    "Datapath",
    "Field",
    "Grammar",
    "Harmless",
    "RecordKind",
    "Register",
    "Rule",
    "Spec",
    "Specs",
    "Term",
    "array_indices",
    "array_name",
    "common_datapath",
    "json_schema",
    "name_key",
]

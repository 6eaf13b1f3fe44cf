"""The layers of a program, each with its inverse: stream, registers, operations. See docs/architecture.md."""

from typing import TYPE_CHECKING

from anefw.isa.memory import ELEMENT_SIZES, ELEMENT_TYPES, Buffer, Tensor, make_tensor
from anefw.isa.operations import Doubt, Extent, Neural, Operation, Planar, Shape, View, Weights, Window
from anefw.isa.program import Program
from anefw.isa.records import Layout, Record, make_records
from anefw.isa.registers import field_bits, field_value, register_value, set_field, signed, with_field
from anefw.isa.slots import infer_bindings, renumber_slots
from anefw.isa.stream import Stream, Task, align, decode, encode, with_kept_values
from anefw.lazy import import_on_use

if TYPE_CHECKING:
    from anefw.isa.assembler import assemble
    from anefw.isa.constants import Constants, fetch_constants
    from anefw.isa.disassembler import describe_tasks, disassemble
    from anefw.isa.explanation import explain
    from anefw.isa.functions import FUNCTIONS
    from anefw.isa.lifter import lift
    from anefw.isa.lowering import check_lifts, lower, lower_roles
    from anefw.isa.table_names import TableMatch, name_table
    from anefw.isa.table_results import table_values
    from anefw.isa.tables import TABLE_SIZE, Table, pack_table, unpack_table
    from anefw.isa.weights import WeightLayout, pack_weights, unpack_weights, weight_layout
else:
    __getattr__ = import_on_use(
        __name__,
        {
            "anefw.isa.assembler": ("assemble",),
            "anefw.isa.constants": ("Constants", "fetch_constants"),
            "anefw.isa.table_names": ("TableMatch", "name_table"),
            "anefw.isa.table_results": ("table_values",),
            "anefw.isa.disassembler": ("describe_tasks", "disassemble"),
            "anefw.isa.explanation": ("explain",),
            "anefw.isa.functions": ("FUNCTIONS",),
            "anefw.isa.lifter": ("lift",),
            "anefw.isa.lowering": ("check_lifts", "lower", "lower_roles"),
            "anefw.isa.tables": ("TABLE_SIZE", "Table", "pack_table", "unpack_table"),
            "anefw.isa.weights": ("WeightLayout", "pack_weights", "unpack_weights", "weight_layout"),
        },
    )

__all__ = [
    "ELEMENT_SIZES",
    "ELEMENT_TYPES",
    "FUNCTIONS",
    "TABLE_SIZE",
    "Buffer",
    "Constants",
    "Doubt",
    "Extent",
    "Layout",
    "Neural",
    "Operation",
    "Planar",
    "Program",
    "Record",
    "Shape",
    "Stream",
    "Table",
    "TableMatch",
    "Task",
    "Tensor",
    "View",
    "WeightLayout",
    "Weights",
    "Window",
    "align",
    "assemble",
    "check_lifts",
    "decode",
    "describe_tasks",
    "disassemble",
    "encode",
    "explain",
    "fetch_constants",
    "field_bits",
    "field_value",
    "infer_bindings",
    "lift",
    "lower",
    "lower_roles",
    "make_records",
    "make_tensor",
    "name_table",
    "pack_table",
    "pack_weights",
    "register_value",
    "renumber_slots",
    "set_field",
    "signed",
    "table_values",
    "unpack_table",
    "unpack_weights",
    "weight_layout",
    "with_field",
    "with_kept_values",
]

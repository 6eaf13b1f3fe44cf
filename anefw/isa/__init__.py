"""The layers of a program, each with its inverse: stream, registers, operations. See docs/architecture.md."""

from anefw.isa.assemble import assemble
from anefw.isa.disassemble import describe_tasks, disassemble
from anefw.isa.explain import explain
from anefw.isa.memory import ELEMENT_SIZES, Buffer, Tensor, make_tensor
from anefw.isa.operations import Extent, Neural, Operation, Planar, Shape, View, Weights, Window
from anefw.isa.program import Program
from anefw.isa.records import Layout
from anefw.isa.registers import field_value, register_value
from anefw.isa.slots import infer_bindings, renumber_slots
from anefw.isa.stream import Stream, Task, align, decode, encode

__all__ = [
    "ELEMENT_SIZES",
    "Buffer",
    "Extent",
    "Layout",
    "Neural",
    "Operation",
    "Planar",
    "Program",
    "Shape",
    "Stream",
    "Task",
    "Tensor",
    "View",
    "Weights",
    "Window",
    "align",
    "assemble",
    "decode",
    "describe_tasks",
    "disassemble",
    "encode",
    "explain",
    "field_value",
    "infer_bindings",
    "make_tensor",
    "register_value",
    "renumber_slots",
]

"""Run programs without a chip. See docs/emulator.md."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING

import anefw
from anefw import hookimpl

if TYPE_CHECKING:
    import click
    from numpy.typing import ArrayLike

    from anefw.isa import Program
    from anefw_emulate.program.numbers import Halves

__all__ = ["run"]


def run(program: "Program | str | PathLike[str]", inputs: "Mapping[str, ArrayLike]") -> "dict[str, Halves]":
    """A program's outputs by name. Arrays are N, C, H, W; inputs are cast to fp16.

    Raise `UsageError` for inputs that the program does not take, and `UnsupportedError` for what is not modelled.
    Hazards, such as a read of memory that nothing wrote, become a `RuntimeWarning` each.
    """
    import warnings

    from anefw_emulate.program.arrays import emulate

    outputs, hazards = emulate(anefw.load_program(program) if isinstance(program, str | PathLike) else program, inputs)
    for hazard in hazards:
        warnings.warn(str(hazard), RuntimeWarning, stacklevel=2)
    return outputs


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_emulate.program import commands

    return [commands.run]

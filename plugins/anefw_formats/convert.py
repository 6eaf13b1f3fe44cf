"""`convert`."""

from pathlib import Path

import click

import anefw
from anefw.cli import generation_option, note, output_option, program_argument, with_environment
from anefw_formats.ane_writer import AneWriter, driver_slots


@click.command()
@program_argument
@output_option
@generation_option
@with_environment
def convert(file: Path, output: Path, generation: str | None, environment: anefw.Environment) -> None:
    """Write a program in another format: .ane, .hwx or .td.

    An .ane gets its slots in the order that the Linux driver expects: outputs from 4, then inputs.
    """
    program = anefw.load_program(file, generation=generation, environment=environment)
    is_synthetic = anefw.load(file, generation=generation, environment=environment).synthetic
    anefw.save(program, output, synthetic=is_synthetic, environment=environment)
    if output.suffix.lower() in AneWriter.suffixes:
        for slot, tensor in driver_slots(program.tensors).items():
            note(f"slot {slot}: {tensor.direction}put {tensor.name}" + f" (was {tensor.slot})" * (slot != tensor.slot))

"""`explain`, `disasm` and `asm`."""

import dataclasses
from pathlib import Path

import click

import anefw
from anefw import Environment, isa
from anefw.cli import (
    format_option,
    generation_option,
    note,
    output_option,
    print_json,
    print_lines,
    program_argument,
    read_text,
    with_environment,
)
from anefw_decode.analyzer import operation_finding
from anefw_decode.instructions import describe_instructions, instruction_lines
from anefw_decode.lint import lint


@click.command()
@program_argument
@generation_option
@click.option("--shapes", is_flag=True, help="End each line with the result's channels, height and width.")
@format_option("text", "json")
@with_environment
def explain(file: Path, generation: str | None, shapes: bool, output_format: str, environment: Environment) -> None:
    """Say what a program computes, a line for each task.

    As JSON, a task has the columns of the view `operations`.
    """
    program = anefw.load_program(file, generation=generation, environment=environment)
    if output_format == "json":
        print_json([_described(program, operation) for operation in program.operations])
    else:
        print_lines(_line(program, operation, shapes) for operation in program.operations)
    _warn(program)


@click.command()
@program_argument
@generation_option
@format_option("text", "json")
@with_environment
def disasm(file: Path, generation: str | None, output_format: str, environment: Environment) -> None:
    """Print a program as text that `asm` reads, or list the fields of fixed-width instructions."""
    image = anefw.load(file, generation=generation, environment=environment)
    if isinstance(image, anefw.InstructionImage):
        if output_format == "json":
            print_json({"generation": image.generation, "instructions": list(describe_instructions(image))})
        else:
            print_lines(instruction_lines(image))
        return
    program = anefw.load_program(file, generation=generation, environment=environment)
    if output_format == "json":
        print_json(isa.describe_tasks(program))
    else:
        print_lines(isa.disassemble(program))


@click.command()
@click.argument(
    "text",
    type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
    help="A file in the form that `disasm` prints, or - for stdin.",
)
@output_option
@generation_option
@with_environment
def asm(text: Path, output: Path, generation: str | None, environment: Environment) -> None:
    """Assemble text into a program.

    The output's ending picks the format: .td for the tasks alone, .hwx, or .ane with its slots renumbered.
    """
    source = read_text(text)
    if generation:
        generation = environment.specs.generation(generation)
    program = isa.assemble(source, environment.specs, generation=generation, name=str(text))
    anefw.save(program, output, synthetic=True, environment=environment)
    _warn(isa.infer_bindings(program) if not program.tensors else program)


def _line(program: isa.Program, operation: isa.Operation, shapes: bool) -> str:
    line = f"t{operation.task}: {isa.explain(program, operation)}"
    if shapes and operation.result:
        groups, depth, channels, height, width = operation.result.shape
        line += f"  # {f'{depth}x' * (depth > 1)}{groups * channels}x{height}x{width}"
    return line


def _described(program: isa.Program, operation: isa.Operation) -> dict[str, object]:
    lists = {"not_modelled": list(operation.not_modelled), "assumed": list(operation.assumed)}
    return dataclasses.asdict(operation_finding(program, operation)) | lists


def _warn(program: isa.Program) -> None:
    places: dict[str, list[str]] = {}
    for found in lint(program, program.operations):
        places.setdefault(found.message, []).append(found.location)
    for message, (first, *others) in places.items():
        note(f"warning: {first}{f' and {len(others)} more' if others else ''}: {message}")

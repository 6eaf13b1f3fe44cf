"""`explain`, `disasm` and `asm`."""

import dataclasses
from pathlib import Path
from typing import Any

import click

import anefw
from anefw import CodeRequest, Environment, isa
from anefw.cli import (
    asks_for_code,
    base_option,
    code_database_option,
    code_lister,
    command_option,
    expecting_program,
    format_option,
    function_option,
    generation_option,
    model_options,
    note,
    output_option,
    print_code,
    print_json,
    print_lines,
    program_from_options,
    program_or_code_argument,
    read_text,
    refuse_model_options,
    target_option,
    with_environment,
)
from anefw_decode.analyzer import operation_finding
from anefw_decode.instructions import describe_instructions, instruction_lines


@click.command()
@click.argument(
    "file",
    type=click.Path(exists=True, readable=False, path_type=Path),
    help="A .hwx, .ane or .td file. With -g, a model. With --function, arm64 code, bare or in a container.",
)
@target_option
@click.option("--shapes", is_flag=True, help="End each line with the result's channels, height and width.")
@click.option("--layers", is_flag=True, help="A line for each layer of the network, and not for each task.")
@model_options
@command_option
@code_database_option
@base_option
@format_option("text", "json")
@with_environment
def explain(
    file: Path,
    generation: str | None,
    shapes: bool,
    layers: bool,
    command: str | None,
    db: Path | None,
    base: int | None,
    output_format: str,
    environment: Environment,
    **options: Any,
) -> None:
    """Say what a program or a model computes, a line for each task, or decompile a function to C.

    As JSON, a task has the columns of the view `operations`.
    """
    # Models have functions too, so --function asks for code only in other files.
    function = None if file.suffix.lower() in environment.model_formats else options.pop("function")
    request = CodeRequest(
        path=file, environment=environment, function=function, command=command, db=db, generation=generation, base=base
    )
    if asks_for_code(request):
        refuse_model_options(file, options)
        print_code(code_lister(environment).decompile(request), output_format)
        return
    with expecting_program(request):
        program = program_from_options(file, generation, options, environment)
    if layers:
        from anefw_decode.layers import print_layers

        with anefw.blaming(file):
            print_layers(program, output_format)
    elif output_format == "json":
        print_json([_described(program, operation) for operation in program.operations])
    else:
        print_lines(_line(program, operation, shapes) for operation in program.operations)
    _warn(program)


@click.command()
@program_or_code_argument
@generation_option
@function_option
@code_database_option
@base_option
@format_option("text", "json")
@with_environment
def disasm(
    file: Path,
    generation: str | None,
    function: str | None,
    db: Path | None,
    base: int | None,
    output_format: str,
    environment: Environment,
) -> None:
    """Print a program as text that `asm` reads, or list a function of arm64 code, or fixed-width instructions."""
    request = CodeRequest(
        path=file, environment=environment, function=function, db=db, generation=generation, base=base
    )
    if asks_for_code(request):
        print_code(code_lister(environment).disassemble(request), output_format)
        return
    image = anefw.load(file, generation=generation, environment=environment)
    if isinstance(image, anefw.InstructionImage):
        if output_format == "json":
            print_json({"generation": image.generation, "instructions": list(describe_instructions(image))})
        else:
            print_lines(instruction_lines(image))
        return
    with expecting_program(request):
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

    The output's ending picks the format: .td for raw tasks, .hwx, or .ane with its slots renumbered.
    """
    source = read_text(text)
    if generation:
        generation = environment.specs.generation(generation)
    program = isa.assemble(source, environment.specs, generation=generation, name=str(text))
    anefw.save(program, output, environment=environment)
    _warn(isa.infer_bindings(program) if not program.tensors else program)


def _line(program: isa.Program, operation: isa.Operation, shapes: bool) -> str:
    line = f"t{operation.task}: {isa.explain(program, operation)}"
    if shapes and operation.result:
        groups, depth, channels, height, width = operation.result.shape
        size = f"{groups * channels}x{height}x{width}"
        line += f"  # {depth}x{size}" if depth > 1 else f"  # {size}"
    return line


def _described(program: isa.Program, operation: isa.Operation) -> dict[str, object]:
    lists = {"not_modelled": list(operation.not_modelled), "assumed": list(operation.assumed)}
    return dataclasses.asdict(operation_finding(program, operation)) | lists


def _warn(program: isa.Program) -> None:
    places: dict[str, list[str]] = {}
    for found in anefw.verify(program):
        places.setdefault(found.message, []).append(found.location)
    for message, (first, *others) in places.items():
        note(f"warning: {first}{f' and {len(others)} more' if others else ''}: {message}")

"""`decompile`."""

from collections import Counter
from pathlib import Path

import click

import anefw
from anefw import CodeRequest, Environment, UsageError, isa
from anefw.cli import (
    asks_for_code,
    base_option,
    code_database_option,
    code_lister,
    command_option,
    expecting_program,
    function_option,
    generation_option,
    note,
    print_lines,
    printable,
    program_or_code_argument,
    with_environment,
)


@click.command()
@program_or_code_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. A network needs one, and C is printed without.",
)
@generation_option
@function_option
@command_option
@code_database_option
@base_option
@with_environment
def decompile(
    file: Path,
    output: Path | None,
    generation: str | None,
    function: str | None,
    command: str | None,
    db: Path | None,
    base: int | None,
    environment: Environment,
) -> None:
    """Turn a program back into a network, or a function of arm64 code into C.

    A network is written as ONNX in float32, or to a .mil as Core ML's text. Weights that did not come with
    the program become inputs of the model.
    """
    request = CodeRequest(
        path=file, environment=environment, function=function, command=command, db=db, generation=generation, base=base
    )
    if asks_for_code(request):
        lines = code_lister(environment).decompile(request).lines
        if output is None:
            print_lines(lines)
        else:
            anefw.write_file(output, "".join(f"{printable(line)}\n" for line in lines))
        return
    with expecting_program(request):
        program = anefw.load_program(file, generation=generation, environment=environment)
    if output is None:
        raise UsageError("give -o with the file to write the network to, such as model.onnx")
    _write_network(program, file, output, environment)


def _write_network(program: isa.Program, file: Path, output: Path, environment: Environment) -> None:
    from anefw.graph import decompile as decompile_program
    from anefw.graph import is_known

    formats = environment.model_formats
    model_format = formats.get(output.suffix.lower(), formats[".onnx"])
    with anefw.blaming(file):
        network = decompile_program(program)
        names = {layer.node: layer.name for layer in network.layers}
        files = model_format.files(network.graph, output, name=file.stem, layer_names=names)
    with anefw.writing_together():
        for path, content in files.items():
            anefw.write_file(path, content)
    kinds = ", ".join(
        f"{count} {kind}" for kind, count in Counter(layer.kind for layer in network.layers).most_common()
    )
    noun = "tasks" if len(program.tasks) > 1 else "task"
    print_lines([f"{output}: {len(program.tasks)} {noun} as {kinds or 'a copy'}"])
    if missing := sum(node.op == "constant" and not is_known(node) for node in network.graph.nodes):
        note(f"warning: {missing} arrays of weights did not come with the program, and are inputs of the model")
    if network.table_errors:
        named = ", ".join(f"{name} within {error:.1g}" for name, error in network.table_errors.items())
        note(f"its tables are written as the functions that they follow: {named}")
    doubts = (doubt for operation in program.operations for doubt in operation.doubts)
    for message in dict.fromkeys(doubt.message for doubt in doubts):
        note(f"warning: {message}")

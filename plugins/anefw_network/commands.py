"""`decompile`."""

from collections import Counter
from pathlib import Path

import click

import anefw
from anefw import Environment
from anefw.cli import generation_option, note, output_option, print_lines, program_argument, with_environment


@click.command()
@program_argument
@output_option
@generation_option
@with_environment
def decompile(file: Path, output: Path, generation: str | None, environment: Environment) -> None:
    """Turn a program back into a network, and write it as ONNX in float32, or to a .mil as Core ML's text.

    Weights that did not come with the program become inputs of the model.
    """
    from anefw.graph import decompile as decompile_program
    from anefw.graph import is_known

    formats = environment.model_formats
    model_format = formats.get(output.suffix.lower(), formats[".onnx"])
    program = anefw.load_program(file, generation=generation, environment=environment)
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
    print_lines([f"{output}: {len(program.tasks)} task{'s' * (len(program.tasks) > 1)} as {kinds or 'a copy'}"])
    if missing := sum(node.op == "constant" and not is_known(node) for node in network.graph.nodes):
        note(f"warning: {missing} arrays of weights did not come with the program, and are inputs of the model")
    if network.table_errors:
        named = ", ".join(f"{name} within {error:.1g}" for name, error in network.table_errors.items())
        note(f"its tables are written as the functions that they follow: {named}")
    doubts = (doubt for operation in program.operations for doubt in operation.doubts)
    for message in dict.fromkeys(doubt.message for doubt in doubts):
        note(f"warning: {message}")

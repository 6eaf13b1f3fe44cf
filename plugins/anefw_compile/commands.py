"""`compile`. It imports numpy only when it is used."""

from pathlib import Path
from typing import Any

import click

from anefw import AnefwError, Environment
from anefw.cli import (
    INPUT_FILE,
    NAME_OR_PATH,
    complete_generation,
    model_options,
    print_lines,
    whole_number,
    with_environment,
)

_COUNT = whole_number(1)


def _shape(text: str) -> tuple[int, ...]:
    sizes = text.lower().replace("x", ",").split(",")
    if len(sizes) > 4 or not all(size.strip().isdecimal() and int(size) for size in sizes):
        raise ValueError("a shape is up to four positive numbers, such as 1,64,8,8")
    return (1,) * (4 - len(sizes)) + tuple(map(int, sizes))


def _pad(text: str) -> str | int:
    return int(text) if text.isdecimal() else text.lower()


@click.command("compile")
@click.argument(
    "operation",
    metavar="MODEL_OP_OR_PLAN",
    type=NAME_OR_PATH,
    help="A model in ONNX or Core ML, one of the operations above, or a plan of probes (.yaml).",
)
@click.option(
    "-g",
    "--generation",
    metavar="GENERATION",
    required=True,
    shell_complete=complete_generation,
    help="The one to compile for. Any name will do: h13, m1, m4.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    required=True,
    help="A .td, .hwx, .ane or .anec file; for a plan, a folder.",
)
@model_options
@click.option(
    "-i",
    "--input",
    "samples",
    metavar="NAME=FILE",
    multiple=True,
    help="Real inputs of a model, as for `run`. Their ranges choose the scales of its tensors. Repeatable.",
)
@click.option("--second-shape", type=_shape, metavar="N,C,H,W", help="The second input's shape, if it is broadcast.")
@click.option("--scalar", metavar="NUMBER", type=float, help="A number in place of the second input.")
@click.option("--rows", metavar="N", type=_COUNT, help="The rows of the input of matmul, linear or ffn.")
@click.option("--weights", type=INPUT_FILE, help="A .npy; or a .npz of w and b, or for ffn of w1, b1, w2 and b2.")
@click.option("--stride", metavar="N", type=_COUNT, help="The stride of a conv.  [default: 1]")
@click.option("--pad", type=_pad, metavar="same|valid|N", help="The padding of a conv.  [default: same]")
@click.option("--groups", metavar="N", type=_COUNT, help="The groups of a conv.  [default: 1]")
@click.option("--activation", metavar="OP", help="After matmul, linear or conv; inside ffn, where the default is gelu.")
@with_environment
def compile_command(operation: str, generation: str, output: Path, environment: Environment, **options: Any) -> None:
    """Compile a model, an operation, or each probe of a plan, without Apple's tools.

    \b
    OP is one of:
      add sub mul div min max
      abs relu relu6 sigmoid tanh silu gelu exp log2 sqrt rsqrt reciprocal
      matmul linear ffn conv
    """
    from anefw_compile.jobs import compile_model, compile_operation, compile_plan

    given = {name: value for name, value in options.items() if value not in (None, ())}
    jobs = {".yaml": compile_plan, ".yml": compile_plan, **dict.fromkeys(environment.model_formats, compile_model)}
    job = jobs.get(Path(operation).suffix.lower(), compile_operation)
    try:
        if "shape" in given and job is not compile_model:
            given["shape"] = _shape(given["shape"][-1])
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="'--shape'") from None
    try:
        summary = job(operation, generation, output, given, environment)
    except OSError as error:
        raise AnefwError(f"{error.filename or output}: {error.strerror}") from None
    print_lines([*summary, "This code has not been run on a chip."])

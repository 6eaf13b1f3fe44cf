"""What the verbs that take a trained model share: its options, and the compiler's warnings."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from anefw.cli.options import Command, complete_generation
from anefw.cli.output import note
from anefw.environment import Environment
from anefw.errors import ShapeError, UsageError, blaming

if TYPE_CHECKING:
    from anefw.graph import Graph
    from anefw.isa import Program

model_or_program_argument = click.argument(
    "file",
    metavar="MODEL_OR_PROGRAM",
    type=click.Path(exists=True, readable=False, path_type=Path),
    help="A .hwx, .ane or .td file; or with -g, a model in ONNX or Core ML.",
)
target_option = click.option(
    "-g",
    "--generation",
    metavar="GENERATION",
    shell_complete=complete_generation,
    help="The one to compile a model for, or that of a file that names none. Any name will do: h13, m1, m4.",
)

_OPTIONS = (
    click.option(
        "--shape",
        multiple=True,
        metavar="[NAME=]N,C,H,W",
        help="The input's shape. For a model, that of the input or the dynamic axis NAME. Repeatable.",
    ),
    click.option("--inputs", metavar="NAME,...", help="Start a model at these tensors."),
    click.option("--outputs", metavar="NAME,...", help="End a model at these tensors."),
    click.option("--function", metavar="NAME", help="Take this one of a model's functions, or of arm64 code's."),
    click.option(
        "--scale-norms/--no-scale-norms",
        default=None,
        help="Keep the squares of a model's norms out of fp16, where they may overflow.  [default: yes]",
    ),
    click.option(
        "--split-gelu/--no-split-gelu",
        default=None,
        help="Compute a model's GELU as x times a gate. One table is quicker, and far coarser.  [default: yes]",
    ),
)


def model_options(command: Command) -> Command:
    """They are None or empty unless they are given."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def model_from_options(
    path: Path | str, options: Mapping[str, Any], environment: Environment, given: Sequence[str] = ()
) -> "tuple[Graph, dict[str, Any]]":
    """The model, with its shapes and cuts, and the options that are left for the compiler.

    `given` has the values of `-i`. Without `--shape`, the sizes that the model leaves open are those of these inputs.
    """
    from anefw.api.models import load_model
    from anefw.files.arrays import load_inputs

    chosen = reader_options(options)
    try:
        graph = load_model(path, environment=environment, **chosen)
    except ShapeError:
        if chosen["shapes"] or not given:
            raise
        arrays = load_inputs(given, [""])
        chosen["shapes"] = {name: array.shape for name, array in arrays.items() if name and array.ndim and array.size}
        graph = load_model(path, environment=environment, **chosen)
    if given and not chosen["shapes"] and (shapes := _other_shapes(graph, given)):
        # A flexible Core ML model has a default shape. For any other, the check of the inputs says what it takes.
        chosen["shapes"] = shapes
        with suppress(UsageError):
            graph = load_model(path, environment=environment, **chosen)
    return graph, compiler_options(options)


def _other_shapes(graph: "Graph", given: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """Those of the given arrays that have their input's axes, with other sizes."""
    from anefw.files.arrays import load_inputs

    taken = {node.name: node.shape for node in graph.inputs}
    shapes = {name: array.shape for name, array in load_inputs(given, list(taken)).items() if name in taken}
    return {name: shape for name, shape in shapes.items() if len(shape) == len(taken[name]) and shape != taken[name]}


def reader_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for `load_model`."""
    chosen: dict[str, Any] = {key: _names(options.get(key) or "") for key in ("inputs", "outputs")}
    return chosen | {"function": options.get("function"), "shapes": named_shapes(options.get("shape") or ())}


def compiler_options(options: Mapping[str, Any]) -> dict[str, Any]:
    left = (name for name in options if name not in ("shape", "inputs", "outputs", "function"))
    return {name: options[name] for name in left if options[name] is not None}


def named_shapes(texts: Iterable[str]) -> dict[str, tuple[int, ...]]:
    """From texts such as `pixels=1,3,224,224` and `batch=1`."""
    return dict(map(_named_shape, texts))


def is_model(path: Path, generation: str | None, options: Mapping[str, Any], environment: Environment) -> bool:
    """Whether the path is a model to compile, and not a program. Raise `UsageError` if the flags do not suit it."""
    if path.suffix.lower() in environment.model_formats:
        if generation is None:
            raise UsageError(f"{path}: a model needs -g, with the generation to compile it for")
        return True
    refuse_model_options(path, options)
    return False


def refuse_model_options(path: Path, options: Mapping[str, Any]) -> None:
    if given := [name for name, value in options.items() if value not in (None, ())]:
        raise UsageError(f"{path}: --{given[0].replace('_', '-')} is for a model, and this is none")


def program_from_options(
    path: Path, generation: str | None, options: Mapping[str, Any], environment: Environment
) -> "Program":
    """The program in a file, or the one that a model compiles to, with the compiler's warnings on stderr."""
    from anefw.api.models import compile_model
    from anefw.files.direct import load_program

    if is_model(path, generation, options, environment) and generation:
        with blaming(path), noting_warnings():
            graph, chosen = model_from_options(path, options, environment)
            return compile_model(graph, generation, environment=environment, **chosen).program
    return load_program(path, generation=generation, environment=environment)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, shape = text.rpartition("=")
    sizes = shape.lower().replace("x", ",").split(",")
    if not name or not all(size.strip().isdecimal() and int(size) for size in sizes):
        advice = "for a model, write a name and positive numbers, such as pixels=1,3,224,224 or batch_size=1"
        raise click.BadParameter(advice, param_hint="'--shape'")
    return name.strip(), tuple(map(int, sizes))


@contextmanager
def noting_warnings(told: set[str] | None = None, prefix: str = "") -> Iterator[None]:
    """Print each warning as one line, and those that differ only in numbers as one, unless it was `told` already."""
    told = set() if told is None else told
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    alike = defaultdict(list)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        if message not in told:
            told.add(message)
            alike[re.sub(r"[-\d.e]*\d|\[.*\]", "", message)].append(message)
    for first, *others in alike.values():
        note(f"warning: {prefix}{first}" + (f"; and {len(others)} more like it" if others else ""))

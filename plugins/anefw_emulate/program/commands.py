"""`run`, `weights`, `mutate` and `verify`. Each imports numpy only when it is used."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import anefw
from anefw import Environment, isa
from anefw.cli import INPUT_FILE, generation_option, note, output_option, print_lines, with_environment

if TYPE_CHECKING:
    from anefw_emulate.program.machine import Step

_FOLDER = click.Path(file_okay=False, path_type=Path)

input_option = click.option(
    "-i",
    "--input",
    "assignments",
    metavar="NAME=FILE",
    multiple=True,
    help="An input as a .npy in N, C, H, W order; or, without a name, a .npz of inputs. Repeatable.",
)


@click.command()
@click.argument("file", type=INPUT_FILE)
@input_option
@click.option("--random", "seed", type=click.IntRange(0), metavar="SEED", help="Draw the inputs that are not given.")
@output_option
@click.option("--dump", type=_FOLDER, help="Write each task's result into this folder.")
@generation_option
@with_environment
def run(
    file: Path,
    assignments: tuple[str, ...],
    seed: int | None,
    output: Path,
    dump: Path | None,
    generation: str | None,
    environment: Environment,
) -> None:
    """Run a program in the hardware's arithmetic, and write its outputs to a .npz."""
    from anefw_emulate.program.arrays import emulate
    from anefw_emulate.program.files import save_arrays

    def observe(step: "Step") -> None:
        if dump:
            dump.mkdir(parents=True, exist_ok=True)
            save_arrays(dump / f"task{step.operation.task}.npy", {"": step.stored})

    program = anefw.load_program(file, generation=generation, environment=environment)
    with _blaming(file):
        outputs, hazards = emulate(program, _inputs(program, assignments, seed), observe)
    save_arrays(output, outputs)
    for hazard in hazards:
        note(f"warning: {hazard}")
    print_lines(f"{name} {list(array.shape)}" for name, array in outputs.items())


def _inputs(program: isa.Program, assignments: tuple[str, ...], seed: int | None) -> dict[str, Any]:
    from anefw_emulate.program.arrays import random_inputs, tensors
    from anefw_emulate.program.files import load_arrays

    names = [tensor.name for tensor in tensors(program, "in")]
    inputs: dict[str, Any] = {}
    for assignment in assignments:
        name, _, path = assignment.partition("=") if "=" in assignment else ("", "", assignment)
        arrays = load_arrays(Path(path))
        if name or "" in arrays:
            if name not in arrays and len(arrays) != 1:
                raise anefw.UsageError(f"{path} holds no {name}, but {', '.join(arrays) or 'nothing'}")
            if not name and len(names) != 1:
                raise anefw.UsageError(f"write NAME={path}. The program takes {', '.join(names) or 'no input'}")
            arrays = {name or names[0]: arrays.get(name, next(iter(arrays.values())))}
        if repeated := arrays.keys() & inputs.keys():
            raise anefw.UsageError(f"{min(repeated)} is given twice")
        inputs |= arrays
    return inputs if seed is None else random_inputs(program, seed) | inputs


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except anefw.AnefwError as error:
        error.path = error.path or str(file)
        raise

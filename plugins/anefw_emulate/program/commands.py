"""`run`, `precision`, `weights`, `mutate` and `verify`. Each imports numpy only when it is used."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import anefw
from anefw import AnefwError, Environment, UsageError, isa
from anefw.cli import (
    format_option,
    generation_option,
    input_option,
    is_model,
    model_from_options,
    model_options,
    model_or_program_argument,
    note,
    noting_warnings,
    output_option,
    print_json,
    print_lines,
    print_rows,
    program_argument,
    target_option,
    whole_number,
    with_environment,
)

if TYPE_CHECKING:
    from anefw.graph import Node
    from anefw_emulate.program.judge import Effect, Judge
    from anefw_emulate.program.machine import Step
    from anefw_emulate.program.mutation import Mutant
    from anefw_emulate.program.precision.measuring import Precision

_FOLDER = click.Path(file_okay=False, path_type=Path)
_SEED = whole_number(0)
_WARNINGS_OF_A_KIND = 3

_random_option = click.option(
    "--random", "seed", type=_SEED, metavar="SEED", help="Draw the inputs that are not given, with this seed."
)


@click.command()
@model_or_program_argument
@input_option
@_random_option
@output_option
@click.option("--dump", type=_FOLDER, help="Write each task's result into this folder.")
@target_option
@model_options
@with_environment
def run(
    file: Path,
    assignments: tuple[str, ...],
    seed: int | None,
    output: Path,
    dump: Path | None,
    generation: str | None,
    environment: Environment,
    **options: Any,
) -> None:
    """Run a program or a model in the hardware's arithmetic, and write its outputs to a .npz."""
    from anefw_emulate.program.files import make_folder, save_arrays
    from anefw_emulate.program.runner import runner_for

    def observe(step: "Step") -> None:
        if dump:
            make_folder(dump)
            save_arrays(dump / f"task{step.operation.task}.npy", {"": step.stored})

    subject: Path | anefw.CompiledModel = file
    if is_model(file, generation, options, environment) and generation:
        with anefw.blaming(file), noting_warnings():
            graph, chosen = model_from_options(file, options, environment, assignments)
            subject = anefw.compile_model(graph, generation, environment=environment, **chosen)
    runner = runner_for(subject, generation, environment, {})
    with anefw.blaming(file), noting_warnings():
        outputs, hazards = runner.step(_given(runner.inputs, assignments, seed), observe)
    save_arrays(output, outputs)
    for kind in dict.fromkeys(hazard.kind for hazard in hazards):
        alike = [hazard for hazard in hazards if hazard.kind == kind]
        for hazard in alike[:_WARNINGS_OF_A_KIND]:
            note(f"warning: {hazard}")
        if others := alike[_WARNINGS_OF_A_KIND:]:
            note(f"warning: {len(others)} more of the kind {kind}")
    if overflows := [hazard.task for hazard in hazards if hazard.kind == "overflow"]:
        note(f"warning: {_overflow_advice(subject, overflows[0])}")
    print_lines(f"{name} {list(array.shape)}" for name, array in outputs.items())


def _overflow_advice(subject: Path | anefw.CompiledModel, task: int | None) -> str:
    """A norm or a softmax makes infinities finite again, so the outputs alone may not show the harm."""
    placements = subject.placements if isinstance(subject, anefw.CompiledModel) else {}
    layer = next((node.name for node, placement in placements.items() if task in placement.tasks), None)
    return (
        f"fp16 overflows, first in {layer or f'task {task}'}, so the outputs may be wrong even where they are finite. "
        "`anefw precision` says by how much. `anefw compile -i` scales a model's tensors to fit these inputs"
    )


@click.command()
@model_or_program_argument
@input_option
@_random_option
@click.option(
    "--top", type=whole_number(1), default=10, show_default=True, metavar="N", help="How many layers to list."
)
@target_option
@model_options
@click.option(
    "--calibrate",
    is_flag=True,
    default=None,
    help="Let the inputs choose the scales of a model's tensors, as `compile -i` does.",
)
@format_option("table", "json")
@with_environment
def precision(
    file: Path,
    assignments: tuple[str, ...],
    seed: int | None,
    top: int,
    generation: str | None,
    output_format: str,
    environment: Environment,
    **options: Any,
) -> None:
    """Compile and run a model, compare it with its source, and say why an output is off. Or do so for a program."""
    from anefw_emulate.program.precision.measuring import measure_model, measure_program

    if is_model(file, generation, options, environment) and generation:
        with anefw.blaming(file), noting_warnings():
            graph, chosen = model_from_options(file, options, environment, assignments)
            found = measure_model(graph, _given(graph.inputs, assignments, seed), generation, environment, **chosen)
    else:
        program = anefw.load_program(file, generation=generation, environment=environment)
        with anefw.blaming(file):
            found = measure_program(program, _inputs(program, assignments, seed), environment)
    if output_format == "json":
        print_json(asdict(found))
    else:
        _print_precision(found, top)


def _print_precision(found: "Precision", top: int) -> None:
    from anefw_emulate.program.precision.cures import ALARM

    rows = [(one.name, one.kind, _runs(one.tasks), float(f"{one.error:.2g}"), one.cause) for one in found.layers[:top]]
    print_rows(("layer", "kind", "tasks", "error", "cause"), rows)
    lines = ["", *(f"{name} is off by {error:.3g} of its size" for name, error in found.outputs.items())]
    lines += dict.fromkeys(f"{one.layer}: {one.cause} ({one.detail}); {one.cure}" for one in found.diagnoses)
    if not found.diagnoses:
        is_harmless = any(layer.error >= ALARM for layer in found.layers)
        lines.append(f"no output is off by {ALARM:.0%}" if is_harmless else f"no layer adds an error of {ALARM:.0%}")
    lines += [f"{one.layer}, under Core ML: {one.detail}; {one.advice} ({one.source})" for one in found.under_core_ml]
    print_lines(lines)
    if found.reference == "model":
        note("note: this is anefw's program, and it cannot know all of Core ML's choices")
    else:
        note("note: this has not seen the model, so it misses what compiling changed. Give it the model to check that")


def _runs(tasks: tuple[int, ...]) -> str:
    """As in `3 7-12`."""
    starts = [task for task in tasks if task - 1 not in tasks]
    ends = [task for task in tasks if task + 1 not in tasks]
    return " ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))


@click.command()
@program_argument
@output_option
@generation_option
@with_environment
def weights(file: Path, output: Path, generation: str | None, environment: Environment) -> None:
    """Write a program's weights, biases and tables to a .npz, in the source model's order."""
    from anefw_emulate.program.extraction import named_arrays, quantised_forms
    from anefw_emulate.program.files import save_arrays

    program = anefw.load_program(file, generation=generation, environment=environment)
    arrays, problems, assumptions = named_arrays(program)
    if arrays or not problems:
        save_arrays(output, arrays)
        forms = {name: f", stored as {form}" for name, form in quantised_forms(program).items()}
        print_lines(f"{name} {list(array.shape)}{forms.get(name, '')}" for name, array in arrays.items())
    for assumption in assumptions:
        note(f"warning: {assumption}")
    if problems:
        raise AnefwError(f"{file}: {problems[0]}" + (f" (and {len(problems) - 1} more)" if problems[1:] else ""))
    if not arrays:
        note("the program has no constant weights, biases or tables")


@click.command()
@program_argument
@click.option("--set", "edits", metavar="FIELD=VALUE", multiple=True, help="Set this, and flip nothing. Repeatable.")
@click.option(
    "--field", "patterns", metavar="PATTERN", multiple=True, help="Flip only these, as in 'ne.*'. Repeatable."
)
@click.option("--task", "tasks", metavar="N", type=whole_number(0), multiple=True, help="Only this task. Repeatable.")
@input_option
@click.option(
    "--random",
    "seed",
    type=_SEED,
    metavar="SEED",
    default=0,
    show_default=True,
    help="Draw the inputs that are not given, with this seed.",
)
@click.option("-o", "--output", type=_FOLDER, help="Write the mutants into this folder, as cases for `verify`.")
@generation_option
@format_option("table", "json", "csv")
@with_environment
def mutate(
    file: Path,
    edits: tuple[str, ...],
    patterns: tuple[str, ...],
    tasks: tuple[int, ...],
    assignments: tuple[str, ...],
    seed: int,
    output: Path | None,
    generation: str | None,
    output_format: str,
    environment: Environment,
) -> None:
    """Flip each field of each task, or set some, and say what that does to the output."""
    from anefw_emulate.program import mutation
    from anefw_emulate.program.judge import Judge
    from anefw_emulate.program.watch import cast_hazards

    program = anefw.load_program(file, generation=generation, environment=environment)
    if edits and patterns:
        raise UsageError("give --set or --field, not both")
    if max(tasks, default=0) >= len(program.tasks):
        raise UsageError(f"there is no task {max(tasks)}: {file} has {len(program.tasks)}")
    chosen = tasks or range(len(program.tasks))
    with anefw.blaming(file):
        inputs = _inputs(program, assignments, seed)
        judge = Judge(program, inputs)
    for hazard in cast_hazards(inputs):
        note(f"warning: {hazard}")
    mutants = mutation.settings(program, chosen, edits) if edits else mutation.flips(program, chosen, patterns)
    with anefw.writing_together():
        rows = _judged(mutants, judge, inputs, output, environment)
    columns = ("task", "field", "old", "new", "effect", "detail", "file")[: 7 if output else 6]
    print_rows(columns, [row[: len(columns)] for row in rows], output_format)
    note(_tally([row[4] for row in rows]))


@click.command()
@click.argument(
    "folder",
    metavar="DIRECTORY",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with a cases.yaml, as `mutate -o` writes.",
)
@format_option("table", "json", "csv")
@with_environment
def verify(folder: Path, output_format: str, environment: Environment) -> None:
    """Hold the emulator against a folder of expected outputs."""
    from anefw_emulate.program import golden

    verdicts = list(golden.verify(folder, environment))
    print_rows(golden.Verdict._fields, verdicts, output_format)
    note(_tally([verdict.result for verdict in verdicts]))
    if any(verdict.result != "passed" for verdict in verdicts):
        click.get_current_context().exit(1)


def _inputs(program: isa.Program, assignments: tuple[str, ...], seed: int | None) -> dict[str, Any]:
    from anefw_emulate.program.arrays import tensors

    return _given(tensors(program, "in"), assignments, seed)


def _given(wanted: "Sequence[isa.Tensor | Node]", assignments: tuple[str, ...], seed: int | None) -> dict[str, Any]:
    from anefw.graph import without_unread
    from anefw_emulate.program.arrays import drawn

    names = [tensor.name for tensor in wanted]
    with noting_warnings():
        inputs = without_unread(anefw.load_inputs(assignments, names), names)
    is_asked = click.get_current_context().get_parameter_source("seed") == ParameterSource.COMMANDLINE
    if is_asked and names and inputs.keys() >= set(names):
        raise UsageError("--random has nothing to draw, since -i gives every input")
    return inputs if seed is None else drawn(wanted, seed) | inputs


def _judged(
    mutants: "Iterable[Mutant]", judge: "Judge", inputs: dict[str, Any], folder: Path | None, environment: Environment
) -> list[tuple[Any, ...]]:
    """A row for each mutant. With a folder, each is also written there as a case."""
    from anefw_emulate.program.files import make_folder, save_arrays
    from anefw_emulate.program.golden import write_cases

    if folder:
        make_folder(folder)
        save_arrays(folder / "inputs.npz", inputs)
        save_arrays(folder / "original.npz", judge.outputs)
    rows = []
    cases = {}
    for mutant in mutants:
        effect = judge(mutant)
        name = _save_mutant(folder, mutant, effect, environment) if folder else None
        rows.append((*mutant[:4], effect.effect, effect.detail, name and f"{name}.hwx"))
        if name and effect.outputs is not None:
            expected = f"{name}.npz" if effect.effect == "changed" else "original.npz"
            cases[name] = {
                "program": f"{name}.hwx",
                "inputs": dict.fromkeys(inputs, "inputs.npz"),
                "expected": dict.fromkeys(effect.outputs, expected),
                "source": "the emulator's prediction",
            }
    if folder:
        write_cases(folder, cases)
    return rows


def _save_mutant(folder: Path, mutant: "Mutant", effect: "Effect", environment: Environment) -> str:
    from anefw_emulate.program.files import save_arrays

    name = re.sub(r"[^\w.-]+", "_", f"task{mutant.task}.{mutant.field}")[:120]
    anefw.save(mutant.program, folder / f"{name}.hwx", environment=environment)
    if effect.outputs is not None and effect.effect == "changed":
        save_arrays(folder / f"{name}.npz", effect.outputs)
    return name


def _tally(words: list[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in Counter(words).most_common())

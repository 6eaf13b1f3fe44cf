"""Run programs and firmware without a chip. See docs/emulator.md and docs/firmware-emulation.md."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anefw
from anefw import Analyzer, hookimpl

if TYPE_CHECKING:
    import click
    from numpy.typing import ArrayLike

    from anefw.graph import Graph
    from anefw.isa import Program
    from anefw_emulate.program.numbers import Halves
    from anefw_emulate.program.precision.measuring import Precision
    from anefw_emulate.program.runner import Runner

__all__ = ["load", "precision", "run"]


def run(program: "Program | Path | str", inputs: "Mapping[str, ArrayLike]") -> "dict[str, Halves]":
    """A program's outputs by name. Arrays are N, C, H, W; inputs are cast to fp16.

    A file whose model has a part on the host takes and gives that model's own tensors.
    Raise `UsageError` for inputs that the program does not take, and `UnsupportedError` for what is not modelled.
    Hazards, such as overflow or an input that fp16 cannot hold, become a `RuntimeWarning` each.
    """
    return load(program)(inputs)


def load(
    subject: "anefw.CompiledModel | Graph | Program | Path | str",
    generation: str | None = None,
    *,
    environment: anefw.Environment | None = None,
    **options: Any,
) -> "Runner":
    """Keep a program loaded, with the host's part of its model, to call it many times. See docs/language-models.md.

    A model needs a generation, and takes the options of `anefw.compile_model`.
    """
    from anefw_emulate.program.runner import runner_for

    return runner_for(subject, generation, environment or anefw.Environment(), options)


def precision(
    subject: "Graph | Program | Path | str",
    inputs: "Mapping[str, ArrayLike]",
    generation: str | None = None,
    *,
    environment: anefw.Environment | None = None,
    **options: Any,
) -> "Precision":
    """What `anefw precision` finds for a model or a program.

    A model needs a generation, and takes the options `scale_norms`, `split_gelu` and `calibrate`. For shapes and cuts,
    pass what `anefw.load_model` gives.
    """
    from anefw.graph import Graph
    from anefw_emulate.program.precision.measuring import measure_model, measure_program

    environment = environment or anefw.Environment()
    if isinstance(subject, Path | str) and Path(subject).suffix.lower() in environment.model_formats:
        subject = anefw.load_model(subject, environment=environment)
    elif isinstance(subject, Path | str):
        subject = anefw.load_program(subject, generation=generation, environment=environment)
    if isinstance(subject, Graph):
        if generation is None:
            raise anefw.UsageError("a model needs the generation to compile it for")
        return measure_model(subject, inputs, generation, environment, **options)
    if options:
        raise anefw.UsageError(f"{min(options)} is for a model, and a program is compiled already")
    return measure_program(subject, inputs, environment)


@hookimpl
def anefw_analyzers() -> list[Analyzer]:
    from anefw_emulate.firmware.analyzer import BootAnalyzer, ExampleAnalyzer
    from anefw_emulate.program.analyzer import EmulateAnalyzer, WeightsAnalyzer

    return [EmulateAnalyzer(), WeightsAnalyzer(), BootAnalyzer(), ExampleAnalyzer()]


@hookimpl
def anefw_commands() -> "list[click.Command]":
    from anefw_emulate.firmware.commands import emulate
    from anefw_emulate.program import commands

    return [commands.run, commands.precision, commands.weights, commands.mutate, commands.verify, emulate]


@hookimpl
def anefw_devices() -> "list[type[anefw.Device]]":
    from anefw_emulate.firmware.devices import mailbox, rings, task_manager, uart

    return [uart.Uart, mailbox.Mailbox, rings.Rings, task_manager.TaskManager]


@hookimpl
def anefw_stubs() -> "list[anefw.Stub]":
    from anefw_emulate.firmware.devices.stubs import STUBS

    return list(STUBS)

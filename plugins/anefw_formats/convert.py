"""`convert`."""

from pathlib import Path

import click

import anefw
from anefw import UsageError, isa
from anefw.cli import generation_option, note, output_option, program_argument, with_environment
from anefw_formats import ane, m2_package
from anefw_formats.ane_writer import EilnWriter, package


@click.command()
@program_argument
@output_option
@generation_option
@click.option("--eiln", is_flag=True, help="Write an M1 package for eiln/ane's library, with its payload at 0x800.")
@click.option(
    "--sections",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write the six sections that the M2's firmware loads, as generic.bin and so on, into this folder.",
)
@with_environment
def convert(
    file: Path, output: Path, generation: str | None, eiln: bool, sections: Path | None, environment: anefw.Environment
) -> None:
    """Write a program in another format: .ane, .anec, .hwx or .td.

    An .ane or .anec is a package for omarchy-ane, the Linux driver, with its slots as that expects them.
    """
    program = anefw.load_program(file, generation=generation, environment=environment)
    is_package = output.suffix.lower() in ane.AneLoader.suffixes
    kind = program.spec.datapath.linux_package
    if eiln and not (is_package and kind == ane.M1_PACKAGE):
        raise UsageError("--eiln is for an M1 program that is written as .ane")
    if sections and kind != ane.M2_PACKAGE:
        raise UsageError(f"--sections is for M2 programs, and this one is {program.spec.generation}")
    with anefw.writing_together():
        host = anefw.load_host(file, environment=environment)
        anefw.save(program, output, host=host, writer=EilnWriter() if eiln else None, environment=environment)
        if not (is_package or sections):
            return
        with anefw.blaming(output):
            packed = package(program)
        if sections:
            parts = m2_package.load_sections(packed.program, packed.entries, packed.tasks, packed.constants)
            for name, data in parts.items():
                anefw.write_file(sections / f"{name}.bin", data, parents=True)
    before = {tensor.name: tensor.slot for tensor in isa.infer_bindings(program).tensors}
    indices = {tensor.slot: index for index, tensor in packed.entries.items()}
    for tensor in sorted(packed.program.tensors, key=lambda tensor: (indices[tensor.slot], tensor.offset)):
        index = indices[tensor.slot]
        place = f"slot {index}" if index == tensor.slot else f"buffer {index}, slot {tensor.slot}"
        if packed.program.is_packed:
            place += f", offset {tensor.offset:#x}"
        was = f" (was {before[tensor.name]})" if before[tensor.name] != tensor.slot else ""
        note(f"{place}: {tensor.direction}put {tensor.name}{was}")

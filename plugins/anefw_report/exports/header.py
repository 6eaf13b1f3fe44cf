"""A C header in the Linux kernel's style."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from anefw import ExportRequest, __version__
from anefw.code import notes_in
from anefw.spec import Spec, Specs
from anefw_report.exports.c_commands import command_ids, command_names, named_addresses, selectors
from anefw_report.exports.c_grammar import GrammarWriter
from anefw_report.exports.c_messages import message_structs
from anefw_report.exports.c_registers import RegisterWriter
from anefw_report.exports.c_text import comment, define, number
from anefw_report.exports.described import spec_blocks, spec_field
from anefw_report.exports.names import Names, identifier
from anefw_report.exports.recovered import CodeFile, named_drivers
from anefw_report.exports.register_maps import Block, Known

_EVIDENCE = (
    "Each definition says how it is known:",
    "hardware: its effect was measured on a chip",
    "observed: read from a real binary, or shown to follow a parameter in real compiler output",
    "documented: a public source says so; not checked",
    "inferred: an analysis or an analogy proposes it",
)
_BIT_MACROS = """
#ifdef __KERNEL__
#include <linux/bitfield.h>
#include <linux/bits.h>
#include <linux/types.h>
#else
#include <stdint.h>
""" + "".join(
    f"#ifndef {name.partition('(')[0]}\n#define {name}\t{value}\n#endif\n"
    for name, value in (
        ("BIT(nr)", "(1UL << (nr))"),
        ("BIT_ULL(nr)", "(1ULL << (nr))"),
        ("GENMASK(high, low)", "((2UL << (high)) - (1UL << (low)))"),
        ("GENMASK_ULL(high, low)", "((2ULL << (high)) - (1ULL << (low)))"),
        ("FIELD_GET(mask, word)", "(((word) & (mask)) / ((mask) & -(mask)))"),
        ("FIELD_PREP(mask, value)", "(((value) * ((mask) & -(mask))) & (mask))"),
    )
)


def header(request: ExportRequest) -> Iterator[str]:
    """Each generation and each driver has a guard of its own, so any two headers can be included together."""
    drivers, names, generation = named_drivers(request), Names(), request.generation
    registers, parts = RegisterWriter(names), []
    if generation and (request.specs.digest(generation) or not drivers):
        prefix = identifier("ANE", generation)
        parts += _guarded(prefix, _generation(generation, prefix, request.specs, names, registers))
    for (code, blocks), prefix in zip(
        drivers.items(), names.take_all(identifier("ANE", code.stem) for code in drivers), strict=True
    ):
        parts += _guarded(
            f"{prefix}_{code.image[:8].upper()}", _driver(request, code, blocks, prefix, names, registers)
        )
    sources = [f"[{position}] {source}" for source, position in registers.sources.items()]
    yield "/* SPDX-License-Identifier: MIT */\n"
    yield from comment(
        f"Written by anefw {__version__}. Do not edit: run `anefw export --format c` again.",
        "",
        *_EVIDENCE,
        *(["", "Sources:", *sources] if sources else []),
    )
    yield from (_BIT_MACROS, "#endif\n", *parts)


def _guarded(name: str, lines: Iterable[str]) -> list[str]:
    return [f"\n#ifndef __{name}_H__\n#define __{name}_H__\n\n", *lines, f"\n#endif /* __{name}_H__ */\n"]


def _generation(generation: str, prefix: str, specs: Specs, names: Names, registers: RegisterWriter) -> Iterator[str]:
    if instructions := specs.instruction_set(generation):
        yield from comment(f"The instructions of {generation}. Each is one {instructions.byte_order}-endian number.")
        yield define(names.take(f"{prefix}_INSTRUCTION_BYTES"), str(instructions.size))
        fields = [spec_field(field) for field in instructions.fields]
        yield from registers.instruction(f"{prefix}_INSTRUCTION", fields, instructions.size)
    else:
        yield from _tasks(specs[generation], prefix, names, registers)


def _tasks(spec: Spec, prefix: str, names: Names, registers: RegisterWriter) -> Iterator[str]:
    yield from GrammarWriter(spec.grammar, prefix, names).text()
    spaces = (
        (prefix, spec.header, "The task header. Offsets are bytes from the start of the task."),
        (
            prefix,
            spec.registers,
            "Task registers: {}. Only a task's records write these; they are not memory-mapped. _RESET is what a task "
            "that does not write one sees.",
        ),
        (f"{prefix}_MMIO", spec.mmio, "Memory-mapped registers: {}. Offsets are bytes from the engine's base."),
    )
    blocks = [(f"{start}_{block.name}", block, doc) for start, space, doc in spaces for block in spec_blocks(space)]
    for (_, block, doc), lines in zip(blocks, registers.blocks([one[:2] for one in blocks]), strict=True):
        yield from ("\n", *comment(doc.format(block.name)), *lines)
    if spec.engine_offset is not None:
        yield from ("\n", *comment("Where the spec puts the engine's base, in the first range of the `ane` device."))
        yield define(names.take(f"{prefix}_ENGINE_OFFSET"), number(spec.engine_offset))
    for table in spec.commands:
        known = registers.cite(Known(table.evidence, table.source))
        yield from _commands(
            f"Firmware commands: {table.name}; {known}. {table.doc}", f"{prefix}_{table.name}", table.names, names
        )


def _driver(
    request: ExportRequest, code: CodeFile, blocks: list[Block], prefix: str, names: Names, registers: RegisterWriter
) -> Iterator[str]:
    yield from comment(f"What the code of {code} does. The device may have other registers, and allow other accesses.")
    starts = [identifier(prefix, block.name) for block in blocks]
    for start, block, lines in zip(
        starts, blocks, registers.blocks(list(zip(starts, blocks, strict=True))), strict=True
    ):
        yield from (
            "\n",
            *comment(f"{block.name}: the device at {block.doc}. Offsets are bytes from there.", *block.remarks),
        )
        if block.base is not None:
            yield define(names.take(f"{start}_BASE"), number(block.base))
        yield from lines
    select = partial(request.select, image=code.image)
    notes = notes_in(select)
    commands = sorted(select("commands"), key=lambda row: (row["dispatcher"], row["id"]))
    given = command_names(commands, prefix, names)
    yield from command_ids(commands, given, notes)
    yield from selectors(select, prefix, names)
    yield from message_structs(select, given, notes, names)
    yield from named_addresses(notes, prefix, names)


def _commands(doc: str, prefix: str, commands: Mapping[int, str], names: Names) -> Iterator[str]:
    yield from ("\n", *comment(doc.strip()))
    given = names.take_all(identifier(prefix, name) for name in commands.values())
    yield from (define(name, number(command)) for name, command in zip(given, commands, strict=True))

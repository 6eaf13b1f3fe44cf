"""The flags of `anefw emulate`, and how they add to the machine file."""

from dataclasses import dataclass, replace
from pathlib import Path

from anefw import UsageError
from anefw.document import Place, Table, Text, read_document
from anefw_emulate.firmware.cpu import REGISTERS
from anefw_emulate.firmware.machine_file import BufferEntry, MachineFile
from anefw_emulate.firmware.names import number


@dataclass(frozen=True, kw_only=True)
class Flags:
    path: Path
    machine: Path | None
    call: str | None
    arguments: tuple[str, ...]
    sends: tuple[str, ...]
    settings: dict[str, str]
    buffers: dict[str, str]
    files: dict[str, str]
    saves: dict[str, str]
    devices: tuple[str, ...]
    until: str | None
    max_instructions: int | None
    max_seconds: float | None
    symbolic: bool | None
    member: str | None
    db: Path | None
    label: str | None
    last: int
    base: int | None
    generation: str | None
    output_format: str


def machine_for(flags: Flags) -> MachineFile:
    machine = read_document(flags.machine, MachineFile) if flags.machine else MachineFile()
    if flags.sends and flags.call:
        raise UsageError("give --call or --send, not both")
    registers = {place: value for place, value in flags.settings.items() if place.lower() in REGISTERS}
    stop = replace(
        machine.stop,
        output=flags.until or machine.stop.output,
        instructions=flags.max_instructions or machine.stop.instructions,
        seconds=flags.max_seconds or machine.stop.seconds,
    )
    machine = replace(
        machine,
        buffers=machine.buffers | {name: _buffer(text) for name, text in flags.buffers.items()},
        devices=(*machine.devices, *(_device(text, position) for position, text in enumerate(flags.devices, 1))),
        registers=machine.registers | registers,
        memory=machine.memory | {place: value for place, value in flags.settings.items() if place not in registers},
        call=flags.call or machine.call,
        arguments=flags.arguments or machine.arguments,
        stop=stop,
    )
    for name, path in flags.files.items():
        machine = _with_file(machine, name, path)
    return machine


def _buffer(text: str) -> BufferEntry:
    if text.startswith("hex:"):
        return BufferEntry(hex=text.removeprefix("hex:"))
    if (size := number(text)) is None or size <= 0:
        raise UsageError(f"--buffer takes a size or hex:BYTES, not {text!r}")
    return BufferEntry(size=size)


def _device(text: str, position: int) -> Table:
    """As its entry in a machine file would be read."""
    head, *options = text.split(",")
    parts = [head.partition("@"), *(option.partition("=") for option in options)]
    if not all(map(all, parts)):
        raise UsageError(f"write --device TYPE@WHERE[,KEY=VALUE], not {text!r}")
    entry = Table()
    entry.place = Place(Path("--device"), position)
    for key, _, value in (("type", "", parts[0][0]), ("at", "", parts[0][2]), *parts[1:]):
        name, setting = Text(key.strip()), Text(value.strip())
        name.place = setting.place = entry.place
        entry[name] = setting
    return entry


def _with_file(machine: MachineFile, name: str, path: str) -> MachineFile:
    owner, _, tensor = name.partition(".")
    if program := machine.programs.get(owner):
        program = replace(program, inputs=program.inputs | {tensor: path}) if tensor else replace(program, file=path)
        return replace(machine, programs=machine.programs | {owner: program})
    buffer = replace(machine.buffers.get(name, BufferEntry()), file=path)
    return replace(machine, buffers=machine.buffers | {name: buffer})

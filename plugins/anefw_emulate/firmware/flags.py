"""The flags of `anefw emulate`, and how they add to the machine file."""

from dataclasses import dataclass, replace
from pathlib import Path

from anefw import UsageError
from anefw.document import Place, Table, Text, read_document
from anefw_emulate.firmware.cpu.core import ARGUMENTS, REGISTERS
from anefw_emulate.firmware.machine.file import BufferEntry, MachineFile
from anefw_emulate.firmware.machine.names import number


@dataclass(frozen=True, kw_only=True)
class Flags:
    path: Path
    machine: Path | None
    order: tuple[str, ...]
    """The names of these fields, as their flags were typed."""
    call: tuple[str, ...]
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


def calls_of(flags: Flags) -> list[tuple[str, list[str]]]:
    """Each function with the `--arg`s that follow it. The first also takes those before it."""
    arguments, position = iter(flags.arguments), -1
    calls: list[tuple[str, list[str]]] = [(function, []) for function in flags.call]
    if calls:
        for name in flags.order:
            if name == "call":
                position += 1
            elif name == "arguments":
                calls[max(position, 0)][1].append(next(arguments))
    return calls


def machine_for(flags: Flags) -> MachineFile:
    """Its `call` and `arguments` are those of the first `--call`."""
    machine = read_document(flags.machine, MachineFile) if flags.machine else MachineFile()
    calls = calls_of(flags)
    call, arguments = calls[0] if calls else (machine.call, flags.arguments)
    registers = {place: value for place, value in flags.settings.items() if place.lower() in REGISTERS}
    argument_count = max([len(arguments), *(len(given) for _, given in calls)])
    taken = set(ARGUMENTS[:argument_count])
    _refuse_idle_flags(flags, taken)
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
        registers={name: value for name, value in machine.registers.items() if name.lower() not in taken} | registers,
        memory=machine.memory | {place: value for place, value in flags.settings.items() if place not in registers},
        call=call,
        arguments=tuple(arguments) or machine.arguments,
        stop=stop,
    )
    for name, path in flags.files.items():
        machine = _with_file(machine, name, path)
    return machine


def _refuse_idle_flags(flags: Flags, argument_registers: set[str]) -> None:
    """Raise for a flag that could have no effect beside the others."""
    if flags.sends and flags.call:
        raise UsageError("give --call or --send, not both")
    if flags.sends and flags.symbolic is False:
        raise UsageError("--send needs the symbolic analysis, which finds the commands")
    if flags.label and not flags.db:
        raise UsageError("--label names a run in a knowledge base; give --db too")
    if "last" in flags.order and flags.output_format == "json":
        raise UsageError("--last shortens the table, and --format json has every access")
    if len({Path(path).resolve() for path in flags.saves.values()}) < len(flags.saves):
        raise UsageError("--save names one file twice")
    for place in flags.settings:
        if place.lower() in argument_registers:
            raise UsageError(f"--arg and --set both give {place}")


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

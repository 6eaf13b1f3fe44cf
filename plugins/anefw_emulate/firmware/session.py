"""What `anefw emulate` does: find the code, run it, then store, save and show the results."""

from dataclasses import replace
from pathlib import Path

import anefw
from anefw import ARM64, AnefwError, CodeImage, Command, Environment, UnsupportedError, UsageError
from anefw.cli import note, print_lines
from anefw.code import command_label
from anefw_emulate.firmware import report, rows
from anefw_emulate.firmware.flags import Flags, calls_of, machine_for
from anefw_emulate.firmware.host import Host
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.machine.emulator import Emulator
from anefw_emulate.firmware.machine.file import BufferEntry, MachineFile, mistake
from anefw_emulate.firmware.machine.knowledge import FOR_RUNNING, FOR_SENDING, REQUIRED, Knowledge
from anefw_emulate.firmware.machine.layout import Block
from anefw_emulate.firmware.sending import MESSAGE_SIZE, Reply, check_registers, command_to_send

_QUICKLY_ANALYSED = 64 << 10
"""Bytes of code. A boot needs little from the analysis, and so does not wait long for it."""


def run_session(flags: Flags, environment: Environment) -> Stop:
    try:
        return _run(flags, environment)
    except Stop as stop:  # From setting the machine up or reading it afterwards, where there is no run to end.
        raise AnefwError(f"{flags.path}: {stop.reason}: {stop.details}") from stop


def _run(flags: Flags, environment: Environment) -> Stop:
    flags = replace(flags, base=anefw.base_for(flags.path, flags.base, flags.db))
    machine, image = machine_for(flags), _code(flags, environment)
    sends = _sends(flags)
    blank = {name: BufferEntry() for _, name in sends if name.startswith("message#")}
    given_sizes = {name: buffer.size for name, buffer in machine.buffers.items()}
    machine = _with_room_for_replies(replace(machine, buffers=blank | machine.buffers), {name for _, name in sends})
    knowledge = _knowledge(flags, machine, image, environment)
    show = (lambda line: print_lines([line])) if flags.output_format == "text" else None
    emulator = Emulator(image, machine, environment, knowledge, show=show, record_calls=flags.db is not None)
    saves = {Path(path): _block(emulator, name) for name, path in flags.saves.items()}
    messages = [(command_to_send(knowledge.commands, wanted), _block(emulator, name)) for wanted, name in sends]
    lengths = {name: given_sizes.get(name) or emulator.layout.filled.get(name, 0) for _, name in sends}
    replies: list[tuple[str, Reply]] = []
    for command, _ in messages:
        check_registers(emulator, command)
    host = Host(emulator)
    for (command, message), (_, name) in zip(messages, sends, strict=True):
        if not replies or replies[-1][1].stop.reason == "returned":
            host.boot(command.dispatcher)
            is_example = name in blank and name not in flags.buffers
            reply = host.send_example(command, message) if is_example else host.send(command, message, lengths[name])
            replies.append((command_label(command), reply))
    calls = _call_each(emulator, machine, flags) if machine.call and not sends else []
    if replies:
        stop = replies[-1][1].stop
    elif calls:
        stop = calls[-1][1]
    else:
        stop = _start(emulator, machine, flags.path)
    if skipped := [*flags.sends[len(replies) :], *flags.call[len(calls) :]]:
        note(f"warning: the run stopped ({stop.reason}) before {', '.join(skipped)}")
    if flags.output_format == "json":
        report.print_as_json(emulator, stop, replies, calls)
    else:
        report.print_as_text(emulator, stop, replies, calls, flags.last)
    with anefw.writing_together():
        for path, block in saves.items():
            _save(emulator, block, path)
    if flags.db:
        label = flags.label or "+".join(name for name, _ in replies) or "+".join(name for name, *_ in calls) or "boot"
        anefw.record(
            flags.path,
            image,
            rows.findings(emulator, label),
            plugin="emulate",
            name=f"emulate:{label}",
            db=flags.db,
            environment=environment,
            base=flags.base,
            generation=flags.generation,
        )
    return stop


def _code(flags: Flags, environment: Environment) -> CodeImage:
    loaded = anefw.load_all([flags.path], generation=flags.generation, base=flags.base, environment=environment)
    code = {name: image for name, image in loaded if isinstance(image, CodeImage) and image.architecture == ARM64}
    if not code:
        raise UnsupportedError(f"{flags.path}: it holds no arm64 code; if it is raw code, give --base")
    if flags.member:
        inner = {name: name.partition("!")[2] for name in code}
        exact = [name for name in code if inner[name].rpartition("!")[2] == flags.member]
        chosen = exact or [name for name in code if flags.member in inner[name]]
    else:
        chosen = [name for name, image in code.items() if not image.background] or list(code)
    if len(chosen) != 1:
        names = ", ".join(name.rpartition("!")[2] for name in (chosen or list(code))[:20])
        raise UsageError(f"{flags.path}: choose one with --member: {names}")
    image = code[chosen[0]]
    if flags.base is not None and (image.format != "raw-arm64" or image.base != flags.base):
        raise UsageError(f"{flags.path}: --base is for raw code, and this is loaded at {image.base:#x}")
    if flags.generation and environment.specs.generation(flags.generation) != image.generation:
        raise UsageError(f"{flags.path}: it is for {image.generation}, and --generation is for files that name none")
    return image


def _sends(flags: Flags) -> list[tuple[str, str]]:
    """Each command, with the name of the buffer for its message."""
    parts = (text.partition("=") for text in flags.sends)
    return [(command, buffer or f"message#{n}") for n, (command, _, buffer) in enumerate(parts, 1)]


def _with_room_for_replies(machine: MachineFile, messages: set[str]) -> MachineFile:
    buffers = {
        name: replace(buffer, size=MESSAGE_SIZE) if name in messages and not buffer.size and not buffer.at else buffer
        for name, buffer in machine.buffers.items()
    }
    return replace(machine, buffers=buffers)


def _knowledge(flags: Flags, machine: MachineFile, image: CodeImage, environment: Environment) -> Knowledge:
    is_small = sum(len(section.data) for section in image.sections if section.executable) <= _QUICKLY_ANALYSED
    if not (flags.symbolic if flags.symbolic is not None else is_small or machine.call or flags.sends):
        return Knowledge(image)
    if not is_small or (flags.sends and not flags.db):
        note("analysing the code first; --db keeps the findings for the next run")
    context = anefw.context_for(
        flags.path,
        image,
        (Command,) if flags.sends else (),
        optional=(*REQUIRED, *FOR_SENDING) if flags.sends else FOR_RUNNING,
        db=flags.db,
        environment=environment,
        base=flags.base,
        generation=flags.generation,
    )
    return Knowledge(image, context)


def _call_each(emulator: Emulator, machine: MachineFile, flags: Flags) -> list[report.CallResult]:
    """In order, until one does not return. Names are looked up first, so that a typo costs no run."""
    wanted = [(machine.call or "", machine.arguments), *calls_of(flags)[1:]]
    planned = [(name, emulator.value(name), list(map(emulator.value, arguments))) for name, arguments in wanted]
    results = []
    for name, address, arguments in planned:
        with emulator.span("call", emulator.knowledge.describe(address)):
            stop = emulator.call(address, arguments=arguments)
        results.append((str(name), stop, emulator.cpu["x0"] if stop.reason == "returned" else None))
        if stop.reason != "returned":
            break
    return results


def _start(emulator: Emulator, machine: MachineFile, path: Path) -> Stop:
    image = emulator.image
    if machine.entry:
        return emulator.start(emulator.value(machine.entry))
    if image.entry is not None or image.format == "raw-arm64":
        return emulator.start(image.base if image.entry is None else image.entry)
    if (initialiser := emulator.knowledge.names.address("init_module")) is not None:
        return emulator.call(initialiser)
    raise UsageError(f"{path}: it has no entry point; name a function with --call")


def _block(emulator: Emulator, name: str) -> Block:
    if name not in emulator.layout.blocks:
        raise mistake(name, f"there is no buffer {name!r}; known: {', '.join(emulator.layout.blocks) or 'none'}")
    return emulator.layout.blocks[name]


def _save(emulator: Emulator, block: Block, path: Path) -> None:
    data = emulator.read(block.address, block.size)
    if block.tensor and path.suffix == ".npy":
        from anefw_emulate.firmware.machine.tensors import save_tensor

        with anefw.blaming(path):
            save_tensor(block.tensor, data, path)
    else:
        anefw.write_file(path, data)

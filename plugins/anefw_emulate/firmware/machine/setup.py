"""Put a machine file's values and devices in place."""

from anefw import Environment, Machine
from anefw.document import DocumentError, Problem, Table, Text, convert
from anefw_emulate.firmware.cpu.core import ARGUMENTS, REGISTERS
from anefw_emulate.firmware.machine.bus import Bus, Mount
from anefw_emulate.firmware.machine.file import MachineFile, mistake
from anefw_emulate.firmware.machine.layout import Layout
from anefw_emulate.firmware.machine.memory import AddressSpace
from anefw_emulate.firmware.machine.names import Names, number


def apply_settings(
    machine: MachineFile, layout: Layout, names: Names, memory: AddressSpace, bus: Bus
) -> dict[str, int]:
    """Fill memory, and give the registers that every run starts with."""
    layout.load(memory)
    registers = {}
    for name in machine.registers:
        if name.lower() not in REGISTERS:
            raise mistake(name, f"unknown register {name!r}; known: x0 to x30, {', '.join(list(REGISTERS)[31:])}")
    given = dict(zip(ARGUMENTS, machine.arguments, strict=False))
    settings = {name.lower(): text for name, text in machine.registers.items()}
    for name, text in (given | settings).items():
        registers[name] = names.address(text)
        if name in ARGUMENTS:
            names.known[f"arg{ARGUMENTS.index(name)}"] = (registers[name],)
    layout.fill(memory, names.values)
    for place, text in machine.memory.items():
        address, value = names.place(place), names.value(text)
        is_word = number(text) is not None and -(1 << 31) <= value < 1 << 32
        bus.give(address, 4 if is_word else 8, value)
    return {name: registers[name] for name in settings}


def mount_devices(file: MachineFile, machine: Machine, environment: Environment) -> list[Mount]:
    kinds = {kind.name: kind for _, kind in environment.devices}
    mounts: list[Mount] = []
    for entry in file.devices:
        options = Table({key: value for key, value in entry.items() if key.lower() not in ("type", "at")})
        options.place = entry.place
        name, at = (_required(entry, key) for key in ("type", "at"))
        if (kind := kinds.get(name.lower())) is None:
            raise mistake(name, f"unknown device {name!r}; known: {', '.join(sorted(kinds))}")
        start, device = machine.value(at), kind(machine, convert(options, kind.Options))
        if machine.ram(start) is not None or machine.ram(start + device.size - 1) is not None:
            raise mistake(at, f"the {name} at {start:#x} lies in RAM")
        for other in mounts:
            if other.start < start + device.size and start < other.start + other.device.size:
                raise mistake(at, f"the {name} at {start:#x} overlaps the {other.device.name} at {other.start:#x}")
        mounts.append(Mount(start, device))
    return mounts


def _required(entry: Table, key: str) -> Text:
    value = next((value for name, value in entry.items() if name.lower() == key), None)
    if not isinstance(value, Text):
        raise DocumentError([Problem(entry.place, f"a device needs one `{key}`")])
    return value

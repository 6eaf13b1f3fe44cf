"""Choose one accepted message, and work out what it leaves behind.

A field that one command keeps, and that a later one follows as a pointer, is given the address of an empty buffer.
"""

from contextlib import suppress
from dataclasses import dataclass, field

from anefw import Setting
from anefw.code import PointerPath
from anefw_symbolic.solver.delivery import LONGEST_MESSAGE
from anefw_symbolic.solver.explorer import Explorer
from anefw_symbolic.solver.fields import uses
from anefw_symbolic.solver.formulas import Formula, TooHard, all_of, claripy, evaluated
from anefw_symbolic.solver.gates import gate_places, gate_settings, obstacles
from anefw_symbolic.solver.memory import pinned
from anefw_symbolic.solver.paths import HandlerPath
from anefw_symbolic.solver.questions import can_hold, least
from anefw_symbolic.solver.unknowns import INPUTS, Unknown

_MOST_TRIES = 4
_POINTER = 8


@dataclass
class Example:
    message: bytes
    length_register: str | None
    length: int
    settings: tuple[Setting, ...] = ()
    is_solved: bool = False
    obstacles: int = 0
    """How many of its decisions need another state than the firmware is in."""
    wanted: set[int] = field(default_factory=set)
    """The addresses of the state that its accepted paths test."""
    effects: dict[int, int] = field(default_factory=dict)
    """The bytes of state that it changes, with those that the commands before it changed."""
    kept: dict[int, int] = field(default_factory=dict)
    """The fields of 8 bytes that it stores without a look: by the address in the state, the offset in the message."""
    pointers: set[int] = field(default_factory=set)
    """The addresses of the state that its accepted paths follow as pointers, and that nothing has set."""
    after: tuple[int, ...] = ()


def example(run: Explorer) -> Example:
    """Of the paths that the state allows, the one that does most. An early return is valid, and shows little.

    With none accepted, it is the one that got furthest without an error. The emulator will tell what that is worth.
    """
    accepted = sorted(run.accepted, key=lambda p: (obstacles(run, p), bool(p.detour), -len(p.register_writes)))
    others = [path for path in run.paths if path.ending not in ("error", "unrelated")]
    others.sort(key=lambda path: (not path.is_served, obstacles(run, path), bool(path.detour)))
    for path in (accepted or others)[:_MOST_TRIES]:
        with suppress(TooHard):
            return _example_of(run, path)
    return _example_of(run, None)


def _example_of(run: Explorer, path: HandlerPath | None) -> Example:
    model = _model(run, path) if path else {}
    message = _message(run, path, model)
    length = run.length if run.length and not (path and run.length.name in path.pins) else None
    register = f"x{length.places[0]}" if length else None
    if path is None:
        return Example(message, register, len(message))
    size = model[length.name] if length and uses(path, length) else len(message)
    tested = (u for one in run.accepted for u in run.unknowns.of(all_of(one.constraints)) if u.kind == "state")
    return Example(
        message=message.ljust(size, b"\0") if size < LONGEST_MESSAGE else message,
        length_register=register,
        length=size,
        settings=(*_settings(run, path, model), *gate_settings(run, path)),
        is_solved=path.ending == "returned",
        obstacles=obstacles(run, path),
        wanted={place + position for u in tested for place in u.places for position in range(u.width)},
        effects=_effects(run, path, model),
        kept=_kept(run, path, model),
        pointers={place for one in run.accepted for place in _unset_pointers(run, one)},
    )


def _model(run: Explorer, path: HandlerPath) -> dict[str, int]:
    """The least values, so that every solver gives the same ones. A field that is kept for later is not left at 0."""
    unknowns, constraints = run.unknowns, path.constraints

    def prefer(condition: Formula) -> None:
        if can_hold(condition, constraints):
            constraints.append(condition)

    for unknown in unknowns.of(all_of(constraints)):
        if unknown.kind == "state":
            prefer(unknown.symbol == unknown.held)
    for pin in pinned(path, unknowns):
        prefer(pin)
    for unknown in _arguments(run, path):
        prefer(unknown.symbol[63:32] == 0)  # The code does not look at the upper half of an `int`.
    stored = [byte.value for address, byte in path.written.items() if _is_state(run, address)]
    kept = {name for value in (*stored, *(value for _, value in path.indexed.values())) for name in value.variables}
    kept -= {name for address, _ in path.indexed.values() for name in address.variables}
    model = {}
    inputs = [unknown for unknown in unknowns.by_name.values() if unknown.kind in INPUTS]
    for unknown in sorted(inputs, key=lambda unknown: unknown is run.length):
        if unknown is run.length:
            prefer(claripy.UGE(unknown.symbol, _extent(run, path)))
        elif unknown.name in kept:
            prefer(unknown.symbol != 0)
        model[unknown.name] = least(unknown.symbol, constraints)
        constraints.append(unknown.symbol == model[unknown.name])
    for unknown in unknowns.by_name.values():
        if unknown.kind == "state":
            model[unknown.name] = evaluated(unknown.held, unknowns.symbols, model)
    return model


def _fields(run: Explorer, path: HandlerPath | None) -> list[Unknown]:
    return [u for u in run.unknowns.by_name.values() if u.kind == "field" and path and u.name in path.reads]


def _extent(run: Explorer, path: HandlerPath | None) -> int:
    """The bytes that a path touches, in whole words."""
    places = [
        (run.command.id_offset or 0, run.command.id_size or 0),
        run.status or (0, 0),
        *(path.replies if path else ()),
    ]
    end = max(map(sum, places + [(unknown.places[0], unknown.width) for unknown in _fields(run, path)]))
    return end + -end % 4


def _message(run: Explorer, path: HandlerPath | None, model: dict[str, int]) -> bytes:
    command = run.command
    if command.message_path is None:
        arguments = {u.places[0]: model[u.name] for u in _arguments(run, path)} | {command.id_argument or 0: command.id}
        return b"".join(arguments.get(n, 0).to_bytes(8, "little") for n in range(max(arguments) + 1))
    message = bytearray(_extent(run, path))
    for offset in range(len(message)):
        if byte := run.memory.initial.get(run.memory.message.start + offset):
            message[offset] = evaluated(byte.value, run.unknowns.symbols, model) >> 8 * byte.position & 0xFF
    return bytes(message)


def _arguments(run: Explorer, path: HandlerPath | None) -> list[Unknown]:
    return [u for u in run.unknowns.by_name.values() if u.kind == "argument" and path and uses(path, u)]


def _settings(run: Explorer, path: HandlerPath, model: dict[str, int]) -> list[Setting]:
    """An argument that only has to point somewhere is left to the emulator."""
    given = [u for u in _arguments(run, path) if u is not run.length and model[u.name] not in run.snapshot.fresh]
    settings = [Setting(PointerPath.register(u.places[0]), u.width, model[u.name]) for u in given]
    for unknown in run.unknowns.by_name.values():
        if unknown.kind == "pointee" and unknown.name in path.reads:
            settings.append(Setting(run.memory.host_place(unknown.places[0]), unknown.width, model[unknown.name]))
    return settings


def _effects(run: Explorer, path: HandlerPath, model: dict[str, int]) -> dict[int, int]:
    symbols, data = run.unknowns.symbols, {}
    for address, byte in path.written.items():
        if _is_state(run, address):
            data[address] = evaluated(byte.value, symbols, model) >> 8 * byte.position & 0xFF
    for address, value in path.indexed.values():
        start = run.snapshot.physical(evaluated(address, symbols, model))
        data |= dict(enumerate(evaluated(value, symbols, model).to_bytes(value.size() // 8, "little"), start))
    set_anew = gate_places(run, path)
    return {at: byte for at, byte in data.items() if run.snapshot.read(at, 1) != byte and at not in set_anew}


def _kept(run: Explorer, path: HandlerPath, model: dict[str, int]) -> dict[int, int]:
    stores = {address: byte.value for address, byte in path.written.items() if byte.position == 0}
    for address, value in path.indexed.values():
        stores[run.snapshot.physical(evaluated(address, run.unknowns.symbols, model))] = value
    looked_at = {*all_of(path.constraints).variables, *path.pins}
    free = [unknown for unknown in _fields(run, path) if unknown.width == _POINTER and unknown.name not in looked_at]
    offsets = {unknown.symbol.hash(): unknown.places[0] for unknown in free}
    return {at: offsets[value.hash()] for at, value in stores.items() if value.hash() in offsets and _is_state(run, at)}


def _unset_pointers(run: Explorer, path: HandlerPath) -> list[int]:
    followed = (run.unknowns.by_name[name] for name in path.pins)
    return [place for unknown in followed if unknown.kind == "state" for place in unknown.places]


def _is_state(run: Explorer, address: int) -> bool:
    return not run.snapshot.is_own_stack(address) and address not in run.memory.message

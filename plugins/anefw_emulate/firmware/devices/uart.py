"""A serial port that is always ready."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from anefw import Device, Machine


class _Model(NamedTuple):
    transmit: int
    receive: int
    statuses: dict[int, tuple[int, int]]
    """By offset, the value without and with input waiting."""


_MODELS = {
    "samsung": _Model(0x20, 0x24, {0x10: (0x6, 0x7), 0x14: (0, 0), 0x18: (0, 1)}),
    "pl011": _Model(0x0, 0x0, {0x18: (0x90, 0x80)}),
    "16550": _Model(0x0, 0x0, {0x5: (0x60, 0x61), 0x14: (0x60, 0x61)}),
}


class Uart(Device):
    name = "uart"
    size = 0x1000

    @dataclass(frozen=True)
    class Options:
        model: Literal["samsung", "pl011", "16550"] = "samsung"
        """Apple's is Samsung's."""
        input: str = ""

    def __init__(self, machine: Machine, options: Options) -> None:
        super().__init__(machine, options)
        self._model = _MODELS[options.model]
        self._input = bytearray(options.input.encode())

    def read(self, offset: int, width: int) -> int | None:
        if offset == self._model.receive:
            return self._input.pop(0) if self._input else 0
        status = self._model.statuses.get(offset)
        return status[bool(self._input)] if status else None

    def write(self, offset: int, width: int, value: int) -> None:
        if offset == self._model.transmit:
            self.machine.print(bytes([value & 0xFF]))

    def register_name(self, offset: int) -> str | None:
        model = self._model
        names = {model.transmit: "transmit", model.receive: "data" if model.receive == model.transmit else "receive"}
        name = "status" if offset in model.statuses else names.get(offset)
        return name and f"uart.{name}"

"""What a plugin adds to the machine that emulated code runs in: devices, and stand-ins for imported functions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, NoReturn, Protocol

if TYPE_CHECKING:
    from anefw.model.code import CodeImage
    from anefw.spec import Specs


class Machine(Protocol):
    """What a device or a stub may do to the run that it is part of."""

    image: CodeImage
    specs: Specs

    @property
    def instructions(self) -> int:
        """How many have been executed."""

    def read(self, address: int, size: int) -> bytes:
        """Read memory. It reaches no device, and is not logged."""

    def write(self, address: int, data: bytes) -> None:
        """Write memory likewise."""

    def ram(self, address: int) -> memoryview | None:
        """The RAM from an address to the end of its range, for DMA, or None if it is no RAM."""

    def value(self, text: str) -> int:
        """What a number, a name or a path in the machine file stands for."""

    def allocate(self, name: str, kind: Literal["pointers", "zeros", "device"]) -> int:
        """A pointer to fresh memory. Where nothing wrote, it holds pointers to more, zeros, or logged registers.

        It counts as a result of the function `name`, and so is shown as `name()`.
        """

    def nanoseconds(self, wait: int = 0) -> int:
        """Read the emulated timer, after moving it on by `wait`."""

    def print(self, text: bytes) -> None:
        """Write to the console."""

    def event(self, category: str, name: str, details: str = "") -> None:
        """Record that something happened now."""

    def stop(self, reason: str, details: str, *, failed: bool = True) -> NoReturn:
        """End the run. `reason` is a short name, such as `unbound-slot`."""


class Device(ABC):
    """A model of some registers. Each entry of a machine file's `devices` makes one."""

    name: ClassVar[str]
    """The `type` of such an entry."""
    size: int = 0x4000

    @dataclass(frozen=True)
    class Options:
        """The entry's other keys. A device with any declares its own dataclass of this name."""

    def __init__(self, machine: Machine, options: Any) -> None:
        self.machine = machine
        self.options = options

    @abstractmethod
    def read(self, offset: int, width: int) -> int | None:
        """A register's value, or None to have one made up, and recorded as made up."""

    @abstractmethod
    def write(self, offset: int, width: int, value: int) -> None:
        """Take a value."""

    def preset(self, offset: int, value: int) -> None:  # noqa: B027
        """Take a value that the user set before the run, without acting on it. Reads give it until the code writes."""

    def register_name(self, offset: int) -> str | None:
        return None


class Call(NamedTuple):
    """A call to an imported function."""

    machine: Machine
    name: str
    arguments: tuple[int, ...]
    """x0 to x7."""
    stack: int


class Stub(NamedTuple):
    """Stands in for the imports whose whole name matches the regular expression `names`. `run` gives x0."""

    names: str
    run: Callable[[Call], int]

"""A mailbox whose other side sends a list of messages, and takes whatever comes back."""

from collections import deque
from dataclasses import dataclass

from anefw import Device, Machine

_EMPTY = 1 << 17
_PATIENCE = 64
"""Looks at an empty inbox, with nothing sent between them, that end the run."""


class Mailbox(Device):
    name = "mailbox"
    size = 0x1000

    @dataclass(frozen=True)
    class Options:
        """The offsets are those that a coprocessor of Apple's sees."""

        messages: tuple[str, ...] = ()
        inbox_status: int = 0x110
        outbox_status: int = 0x114
        receive: int = 0x810
        send: int = 0x820

    def __init__(self, machine: Machine, options: Options) -> None:
        super().__init__(machine, options)
        self._inbox = deque((text, machine.value(text)) for text in options.messages)
        self._names = {getattr(options, name): name for name in ("inbox_status", "outbox_status", "receive", "send")}
        self._empty_looks = 0

    def read(self, offset: int, width: int) -> int | None:
        match self._names.get(offset):
            case "inbox_status":
                return 0 if self._inbox else self._find_empty()
            case "outbox_status":
                return _EMPTY
            case "receive":
                return self._receive()
        return None

    def write(self, offset: int, width: int, value: int) -> None:
        if offset == self.options.send:
            self._empty_looks = 0
            self.machine.event("message", "sent", self._described(value))

    def register_name(self, offset: int) -> str | None:
        return f"mailbox.{self._names[offset]}" if offset in self._names else None

    def _receive(self) -> int:
        if not self._inbox:
            self.machine.stop("empty-mailbox", "it read a message, and there is none")
        text, message = self._inbox.popleft()
        self.machine.event("message", "received", f"{text}: {self._described(message)}")
        return message

    def _find_empty(self) -> int:
        self._empty_looks += 1
        if self._empty_looks >= _PATIENCE:
            self.machine.stop("idle", "it waits for a message, and none is left", failed=False)
        return _EMPTY

    def _described(self, message: int) -> str:
        pointed_at = self.machine.ram(message)
        return f"{message:#x}" + (f", which points to {pointed_at[:16].hex(' ', -4)}" if message and pointed_at else "")

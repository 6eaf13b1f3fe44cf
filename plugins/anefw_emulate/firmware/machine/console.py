"""What the code prints."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from anefw_emulate.firmware.journal import Stop

_TEXT = frozenset(b"\t\n\r\x08\x1b" + bytes(range(0x20, 0x7F)))
_TERMINAL_CODES = re.compile(r"\x1b(\[[0-9;?]*[A-Za-z]|[78])|\x08")
_SHORTEST_LINE = 2
_MAX_SIZE = 1 << 24


class Console:
    def __init__(self, awaited: str | None, show: Callable[[str], None] | None) -> None:
        self._awaited, self._show = awaited, show
        self._data = bytearray()
        self._shown = 0
        self._candidates: dict[int, bytearray] = defaultdict(bytearray)
        self._transmitters: set[int] = set()

    @property
    def text(self) -> str:
        return _decoded(self._data)

    @contextmanager
    def muted(self) -> Iterator[None]:
        """What is printed meanwhile is neither shown, awaited nor kept."""
        saved, self._awaited, self._show = (self._awaited, self._show), None, None
        yield
        self._awaited, self._show = saved
        self.clear()

    def clear(self) -> None:
        self._data = bytearray()
        self._shown = 0

    def print(self, data: bytes) -> None:
        start = len(self._data)
        self._data += data.replace(b"\r", b"")
        if b"\n" in data:
            self.flush(self._data.rindex(b"\n") + 1)
        if self._awaited and (awaited := self._awaited.encode()) in self._data[max(start - len(awaited) + 1, 0) :]:
            raise Stop("output", f"it printed {self._awaited!r}", failed=False)
        if len(self._data) > _MAX_SIZE:
            raise Stop("log-limit", f"it printed {_MAX_SIZE} bytes")

    def overhear(self, address: int, value: int) -> None:
        """Take a register that no device models for a UART's, once it has been sent a line of text."""
        if address in self._transmitters:
            self.print(bytes([value & 0xFF]))
        elif value not in _TEXT:
            self._candidates.pop(address, None)
        else:
            line = self._candidates[address]
            line.append(value)
            if value == ord("\n") and len(line.strip()) >= _SHORTEST_LINE:
                self._transmitters.add(address)
                self.print(bytes(line))

    def flush(self, end: int | None = None) -> None:
        pending = self._data[self._shown : end]
        self._shown += len(pending)
        if self._show and pending:
            for line in _decoded(pending).removesuffix("\n").split("\n"):
                self._show(_TERMINAL_CODES.sub("", line).expandtabs())


def _decoded(data: bytearray) -> str:
    return data.decode(errors="backslashreplace")

"""The host's side of the M2's transport: the boot handshake, the doorbell and the shared rings.

All of it is `documented`, by the lab notes in joshuaswarren/omarchy-ane. Whoever sends writes a slot with bit 0 of its
address clear and rings the channel's bit, and the other side sets that bit when it has answered.
"""

import struct
from collections import deque
from dataclasses import dataclass

from anefw import Device, Machine
from anefw.isa import align

_READY, _WAKE = 0x08042006, 0xF7FBDFF9
_ADDRESS_LOW, _ADDRESS_HIGH, _ACKNOWLEDGEMENT, _STATE, _SCRATCH_WORDS = 0, 1, 3, 7, 8
_PENDING, _ACKNOWLEDGE = 0x8000, 0xC000
"""From the doorbell."""
_CHANNEL = struct.Struct("<64s4xIQQ168x")  # Name, bit, slots, ring.
_SLOT = struct.Struct("<3Q40x")  # Address, length, reply length.
_CHANNELS = 8
_ANSWERED = 1
_PAGE = 0x4000
_PATIENCE = 64
"""Looks at the doorbell, with nothing sent between them, that end the run."""


@dataclass(frozen=True)
class Message:
    at: str
    length: int
    event: bool = False
    """Whether it is over only after an event on IO_T2H too, as a call is."""


@dataclass
class _Channel:
    name: str
    bit: int
    slots: int
    ring: int
    position: int = 0

    @property
    def slot(self) -> int:
        return self.ring + _SLOT.size * (self.position % self.slots)


class Rings(Device):
    name = "rings"

    @dataclass(frozen=True)
    class Options:
        """The offsets are the M2 Max's, from the ANE's base."""

        memory: str
        """The buffer that the host shares: first for the rings, and then for what SHAREDMALLOC asks."""
        ring_bytes: int = 0x10000
        messages: tuple[Message, ...] = ()
        scratch: int = 0x1840048
        doorbell: int = 0x1844000

    def __init__(self, machine: Machine, options: Options) -> None:
        super().__init__(machine, options)
        self.size = max(options.scratch + 4 * _SCRATCH_WORDS, options.doorbell + _ACKNOWLEDGE + 4)
        self._names = {options.scratch + 4 * index: f"scratch[{index}]" for index in range(_SCRATCH_WORDS)}
        self._names |= {
            options.doorbell + offset: name
            for offset, name in ((0, "doorbell"), (_PENDING, "pending"), (_ACKNOWLEDGE, "acknowledge"))
        }
        self._scratch = [0] * _SCRATCH_WORDS
        self._memory = machine.value(options.memory)
        self._free = self._memory + options.ring_bytes
        self._unsent = deque((message, machine.value(message.at)) for message in options.messages)
        self._channels: dict[str, _Channel] = {}
        self._awaited: set[str] = set()
        """The channels that must answer before the next message goes."""
        self._is_woken, self._pending, self._empty_looks = False, 0, 0

    def register_name(self, offset: int) -> str | None:
        return f"rings.{self._names[offset]}" if offset in self._names else None

    def read(self, offset: int, width: int) -> int | None:
        if (index := self._scratch_index(offset)) is not None:
            return self._scratch[index]
        if offset != self.options.doorbell + _PENDING:
            return None
        self._empty_looks = 0 if self._pending else self._empty_looks + 1
        if self._empty_looks >= _PATIENCE:
            if self._awaited or self._unsent:
                missing = " and ".join(sorted(self._awaited)) or "the handshake"
                self.machine.stop("no-answer", f"it waits for the host, and the host for {missing}")
            self.machine.stop("idle", "it waits for a message, and none is left", failed=False)
        return self._pending

    def write(self, offset: int, width: int, value: int) -> None:
        if (index := self._scratch_index(offset)) is not None:
            self._scratch[index] = value
            if (index, value) == (_STATE, _READY):
                self._shake_hands()
        elif offset == self.options.doorbell + _ACKNOWLEDGE:
            self._pending &= ~value
        elif offset == self.options.doorbell:
            for channel in self._channels.values():
                if value >> channel.bit & 1:
                    self._serve(channel)
            self._send_next()

    def _scratch_index(self, offset: int) -> int | None:
        index, within = divmod(offset - self.options.scratch, 4)
        return index if 0 <= index < _SCRATCH_WORDS and not within else None

    def _shake_hands(self) -> None:
        """First the firmware asks for memory, and then it says where in it the channels are described."""
        scratch = self._scratch
        if not self._is_woken:
            scratch[_ADDRESS_HIGH], scratch[_ADDRESS_LOW] = divmod(self._memory, 1 << 32)
            scratch[_STATE], self._is_woken = _WAKE, True
            return
        table = scratch[_ADDRESS_HIGH] << 32 | scratch[_ADDRESS_LOW]
        for name, bit, slots, ring in _CHANNEL.iter_unpack(self._shared(table, _CHANNELS * _CHANNEL.size)):
            channel = _Channel(name.partition(b"\0")[0].decode(errors="replace"), bit % 32, slots % (1 << 32), ring)
            if channel.slots:
                self._shared(ring, channel.slots * _SLOT.size)
                self._channels[channel.name] = channel
        if "IO" not in self._channels:
            self.machine.stop("bad-ring", f"the table at {table:#x} describes no channel IO")
        scratch[_ACKNOWLEDGEMENT] = _READY
        self.machine.event("message", "handshake", f"channels {', '.join(self._channels)}")
        self._send_next()

    def _send_next(self) -> None:
        if self._unsent and self._channels and not self._awaited:
            (message, address), channel = self._unsent.popleft(), self._channels["IO"]
            self._awaited = {"IO", "IO_T2H"} if message.event else {"IO"}
            self.machine.event("message", "received", f"{message.at}: {self._described(address)}")
            self._put(channel, address, message.length, message.length)

    def _serve(self, channel: _Channel) -> None:
        for _ in range(channel.slots):
            address, length, _ = _SLOT.unpack(self._shared(channel.slot, _SLOT.size))
            is_reply = channel.name == "IO"
            if is_reply != bool(address & _ANSWERED) or (is_reply and "IO" not in self._awaited):
                return
            self._awaited.discard(channel.name)
            if channel.name == "SHAREDMALLOC" and not address:
                address, self._free = self._free, align(self._free + length, _PAGE)
                self._shared(address, length)
                self.machine.event("message", "allocated", f"{length} bytes at {address:#x}")
            else:
                self.machine.event("message", "sent", f"{channel.name}: {self._described(address & ~_ANSWERED)}")
            if not is_reply:
                self._put(channel, address | _ANSWERED, 0, 0)
            channel.position += 1

    def _put(self, channel: _Channel, *words: int) -> None:
        self.machine.write(channel.slot, _SLOT.pack(*words))
        self._pending |= 1 << channel.bit

    def _shared(self, address: int, size: int) -> memoryview:
        memory = self.machine.ram(address)
        if memory is None or len(memory) < size:
            self.machine.stop("bad-ring", f"{size} shared bytes at {address:#x} are not all RAM")
        return memory[:size]

    def _described(self, address: int) -> str:
        return f"{address:#x}, which holds {self.machine.read(address, 16).hex(' ', -4)}"

"""Where devices, registers and their fields are in the new version."""

from collections import Counter, defaultdict
from functools import cached_property

from anefw.code import NoteKey
from anefw_symbolic.carry.code_places import CodePlaces
from anefw_symbolic.carry.places import NoPlace, Placed, elected
from anefw_symbolic.carry.version import ImageVersion
from anefw_symbolic.diff.registers import Entry, paired_registers
from anefw_symbolic.registers.fields import masks
from anefw_symbolic.registers.merge import ABSOLUTE, Register


class DevicePlaces:
    """Keys of the old version are as its notes have them. Those of the new one are as before any merge."""

    def __init__(self, old: ImageVersion, new: ImageVersion, code: CodePlaces) -> None:
        self._old, self._new, self._code = old, new, code
        self._merges = [note for note in old.image.notes.of_kind("device") if note.same_as]

    def device(self, device: str | None) -> Placed:
        if device in self._by_instructions:
            return Placed(NoteKey("device", device=self._by_instructions[device]), "the instructions that reach it")
        if device in self._by_registers:
            return Placed(NoteKey("device", device=self._by_registers[device]), "its registers")
        if device in _devices_of(self._old):
            raise NoPlace("no device or candidate is clearly its counterpart")
        # The user may have made up the device that others are merged into.
        if any(note.same_as == device for note in self._merges) and device not in _devices_of(self._new):
            return Placed(NoteKey("device", device=device), "the devices that are merged into it")
        raise NoPlace("the old version has no such device")

    def register(self, key: NoteKey) -> Placed:
        spellings = self._unmerged(key)
        if pair := self._pair(key):
            moved = pair[0].register.offset != pair[1].register.offset
            return Placed(_key_of(pair[1].device, pair[1].register), "its uses" if moved else "its offset and its uses")
        if any(spelling in self._old_registers for spelling in spellings):
            raise NoPlace("no register is clearly its counterpart")
        # No code uses it, or only as an element of an array.
        device = self.device(spellings[0].device).key.device
        own = [
            (old, _key_of(b.device, b.register))
            for old, (_, b) in self._pairs.items()
            if old.device == spellings[0].device
        ]
        if any(old.offset != new.offset for old, new in own):
            raise NoPlace("no code uses it, and other registers of its device have moved")
        return Placed(spellings[0]._replace(device=device).normal(), "its offset, since none of its device has moved")

    def field(self, key: NoteKey) -> Placed:
        """It stays unless a mask that touched it is gone. If that was just its bits, it goes to the one new mask."""
        assert key.msb is not None and key.lsb is not None
        register = key._replace(kind="register", msb=None, lsb=None)
        place = self.register(register).key._replace(kind="field", msb=key.msb, lsb=key.lsb)
        before, after = (masks(entry.register) for entry in pair) if (pair := self._pair(register)) else (set(), set())
        ones = (1 << key.msb - key.lsb + 1) - 1
        lost = {(use, mask) for use, mask in before - after if mask & ones << key.lsb}
        if not lost or any(mask == ones << key.lsb for _, mask in before & after):
            return Placed(place, "its register and its bits")
        uses = {use for use, _ in lost}
        gained = {mask for use, mask in after - before if use in uses}
        if {mask for use, mask in before - after if use in uses} == {ones << key.lsb} and len(gained) == 1:
            (mask,) = gained
            shift = mask.bit_length() - ones.bit_length()
            if shift >= 0 and mask == ones << shift:
                return Placed(place._replace(msb=mask.bit_length() - 1, lsb=shift), "the mask that took its place")
        raise NoPlace("the code uses other bits of its register now")

    def _pair(self, register: NoteKey) -> tuple[Entry, Entry] | None:
        return next(filter(None, map(self._pairs.get, self._unmerged(register))), None)

    def _unmerged(self, register: NoteKey) -> list[NoteKey]:
        """The register in its own device, and in each that is merged into that."""
        assert register.offset is not None
        parts = [(note.device, note.same_as_offset or 0) for note in self._merges if note.same_as == register.device]
        return [
            register._replace(device=device, offset=register.offset - start).normal()
            for device, start in [(register.device, 0), *parts]
        ]

    @cached_property
    def _by_instructions(self) -> dict[str | None, str]:
        """A path such as `arg0->0x10` changes with a structure, and may then be that of another device."""
        votes: dict[str | None, Counter[str]] = defaultdict(Counter)
        for address, before in self._old.sites.items():
            after = self._new.sites.get(self._code.instruction_address(address) or -1, set())
            if len(before) == len(after) == 1:
                (olds,), (news,) = before, after
                for old, new in {olds[1]: news[1], olds[0]: news[0]}.items():
                    votes[old][new] += 1
        return elected(votes)

    @cached_property
    def _by_registers(self) -> dict[str | None, str | None]:
        votes: dict[str | None, Counter[str | None]] = defaultdict(Counter)
        for key, (a, b) in self._pairs.items():
            if a.users & b.users:
                votes[key.device][_key_of(b.device, b.register).device] += 1
        return elected(votes)

    @cached_property
    def _old_registers(self) -> dict[NoteKey, Register]:
        devices = self._old.side.devices
        return {_key_of(device, register): register for device in devices for register in devices[device]}

    @cached_property
    def _pairs(self) -> dict[NoteKey, tuple[Entry, Entry]]:
        """`diff` favours devices of one spelling, so each of the old version is given that of its counterpart."""
        devices: dict[str, list[Register]] = {}
        for device, registers in self._old.side.devices.items():
            spelling = ABSOLUTE if device == ABSOLUTE else self._by_instructions.get(device)
            devices[f"old {device}" if spelling is None or spelling in devices else spelling] = registers
        keys = {register: key for key, register in self._old_registers.items()}
        pairs = paired_registers(self._old.side._replace(devices=devices), self._new.side, self._code.matches)
        return {keys[a.register]: (a, b) for a, b in pairs if a.users & b.users or a.device == b.device}


def _key_of(device: str, register: Register) -> NoteKey:
    return NoteKey("register", device="0x0" if device == ABSOLUTE else device, offset=register.offset).normal()


def _devices_of(version: ImageVersion) -> set[str]:
    return {spelling for devices in version.sites.values() for spellings in devices for spelling in spellings}

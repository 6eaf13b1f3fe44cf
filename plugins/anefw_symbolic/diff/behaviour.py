"""What a function does, in a form that two images can be compared by."""

from collections.abc import Hashable, Mapping
from functools import cache
from itertools import count
from typing import NamedTuple

from anefw import CodeImage
from anefw.arm64 import NOP, Flow, branch_targets
from anefw_symbolic.diff.digests import Digests, Referent, digest_of
from anefw_symbolic.diff.effects import ObservedEffect
from anefw_symbolic.diff.features import UNMATCHED, Describer, Feature, Features
from anefw_symbolic.diff.runner import EffectRunner
from anefw_symbolic.diff.side import Side
from anefw_symbolic.diff.tables import table_at
from anefw_symbolic.engine.runs import Run, straight_run
from anefw_symbolic.engine.terms import Term, Value
from anefw_symbolic.instructions import read_code


class Behaviour(NamedTuple):
    sure: frozenset[bytes]
    """The digests of its effects."""
    possible: frozenset[bytes]
    """Those, and what it may or may not mean to pass on."""
    features: Features
    callees: dict[Feature, int]
    """The addresses of the functions among them."""

    def is_like(self, other: "Behaviour") -> bool:
        return self.sure <= other.possible and other.sure <= self.possible


class Behaviours:
    """Of the functions of one image. `identities` has what both images call a function, by its address here."""

    def __init__(self, side: Side, other: Side, identities: Mapping[int, Hashable]) -> None:
        self.side = side
        self.identities = identities
        lacking = set(side.image.imports.values()) - set(other.image.imports.values())
        self._unknown_there = lacking if _has_nameless_imports(other.image) else set()
        """The names of imports that the other image may have without a name."""
        self._device_sites = {
            access.address or 0 for registers in side.devices.values() for one in registers for access in one.accesses
        }
        self._referenced = set(side.referenced)
        self._places = Digests(side.image, self._code_at)
        self._straight_run = cache(lambda address: straight_run(side.image, address, side.functions))

    def is_from_source(self, address: int) -> bool:
        """Whether a function is none of a toolchain's own: a stub, padding, or instructions that it has outlined."""
        code = read_code(self.side.image, address, self.side.functions[address].size)
        is_padding = all(instruction.word in (0, NOP) for instruction in code)
        if address in self.side.image.stubs or is_padding:
            return False
        return not self._is_outlined(address) or self._is_entry_point(address)

    def _is_entry_point(self, address: int) -> bool:
        """A read that only flushes writes looks outlined too. But outlined code has no name, and no pointer to it."""
        function = self.side.functions[address]
        is_named = function.named_by == "symbol" and "OUTLINED" not in function.name
        return is_named or address in self._referenced

    def _is_outlined(self, address: int) -> bool:
        run = self._straight_run(address)
        return bool(run and run.is_outlined)

    def text_of(self, address: int) -> list[object]:
        """A function's instructions, with what they refer to in place of its address.

        It costs far less than a behaviour, and where it is equal, so is that.
        """
        size = self.side.functions[address].size
        text: list[object] = []
        for site, instruction in zip(count(address, 4), read_code(self.side.image, address, size)):
            destination = site + instruction.distance
            if instruction.flow is Flow.CALL or not address <= destination < address + size:
                run = self._run_at(destination)
                words = [one.word for one in run.code] if run else None
                text.append((instruction.mnemonic, instruction.registers, self._content(destination), words))
            elif targets := self.side.targets.get(site):
                text.append((instruction.form, instruction.registers, *map(self._content, targets)))
            else:
                is_page = instruction.mnemonic == "adrp" and self.side.targets
                text.append((instruction.mnemonic, instruction.rd) if is_page else instruction.word)
        return text

    def _content(self, address: int) -> object:
        place = self._places.place(address)
        if place.kind != "data":
            return place
        held = self.side.image.read_integer(address, 8)
        is_pointer = held and (address in self.side.image.pointers or held in self.side.image.imports)
        return table_at(self.side, address), self._places.place(held) if held and is_pointer else None

    def of(self, address: int) -> Behaviour:
        digests = Digests(self.side.image, self._code_at)
        runner = EffectRunner(self.side, self.side.functions[address], digests, self._run_at, self._device_sites)
        effects = runner.effects()
        sure = [effect for effect in effects if effect.is_sure]
        # A loop's variable matters if something that is sure depends on it.
        rounds: dict[Value, list[ObservedEffect]] = {}
        for effect in effects:
            if effect.kind == "round" and effect.values:
                rounds.setdefault(effect.values[0], []).append(effect)
        seen: set[Term] = set()
        describer = Describer(self.side, digests)
        for effect in sure:
            describer.add_effect(effect)
            for value in effect.values:
                for inner in digests.reached(value, seen):
                    describer.add_term(inner)
                    sure += rounds.pop(inner, ())

        def digest(effect: ObservedEffect) -> bytes:
            values = [] if effect.kind == "test" else list(map(digests, effect.values))
            return digest_of(effect.kind, effect.history, values, effect.detail)

        return Behaviour(
            frozenset(map(digest, sure)), frozenset(map(digest, effects)), describer.features, describer.callees
        )

    def _code_at(self, address: int) -> Referent | None:
        image = self.side.image
        if address in image.imports or (image.linked_in is not None and not image.section_at(address)):
            name = image.imports.get(address)
            return Referent("import", None if name in self._unknown_there else name)
        return Referent("function", self.identities.get(address, UNMATCHED)) if address in self.side.functions else None

    def _run_at(self, address: int) -> Run | None:
        """The code of a callee that is outlined or has no counterpart, since the other image may have it inline."""
        if address in self.identities and not self._is_outlined(address):
            return None
        return None if address in self.side.image.stubs else self._straight_run(address)


def _has_nameless_imports(image: CodeImage) -> bool:
    """A part of a stripped collection calls the other parts by their addresses alone."""
    if image.linked_in is None:
        return False
    code = (section for section in image.sections if section.executable)
    targets = (image.stubs.get(to, to) for section in code for to in branch_targets(section.data, section.address))
    return any(target not in image.imports and not image.section_at(target) for target in targets)

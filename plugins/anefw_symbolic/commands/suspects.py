"""A switch that may be a dispatcher, and the facts about it that the rules ask for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from anefw import Function
from anefw_symbolic.commands.arms import Arm, Switch
from anefw_symbolic.commands.code import Code
from anefw_symbolic.commands.ids import atoms
from anefw_symbolic.commands.messages import Message
from anefw_symbolic.commands.names import NameTables, Naming
from anefw_symbolic.commands.origins import IdSource, Provenance, provenance
from anefw_symbolic.commands.paths import Ending, Event
from anefw_symbolic.commands.uses import MessageUses, Read, Use
from anefw_symbolic.commands.vtables import Vtable, find_vtables, slot_of
from anefw_symbolic.engine.algebra import binary
from anefw_symbolic.engine.terms import Term, Value


@dataclass
class Suspect:
    code: Code
    tables: NameTables
    function: Function
    selector: Term
    endings: list[Ending]
    switch: Switch
    message: Message | None
    siblings: Sequence[Suspect] = ()
    """The function's other switches."""

    @cached_property
    def word(self) -> Term:
        """The load, the register or the result that the id is cut from."""
        (word,) = atoms(self.selector)
        return word

    @cached_property
    def load_site(self) -> int | None:
        """The instruction that first loads the id."""
        events = (event for ending in self.endings for event in ending.events)
        return next((event.site for event in events if self._is_load_of_id(event)), None)

    @cached_property
    def traced_word(self) -> Term:
        """The same, as it is in any round of a loop and not only in the first."""
        if self.load_site is None:
            return self.word
        loads = (access for access in self.code.own_trace(self.function).accesses if not access.is_write)
        words = (access.value for access in loads if access.instruction == self.load_site)
        alike = [word for word in words if isinstance(word, Term) and word.op == "load"]
        # One instruction may load a pair, or be in a getter that is called for several structures.
        same = [word for word in alike if word.args == self.word.args]
        return alike[0] if len(alike) == 1 else next(iter(same), self.word)

    @cached_property
    def traced_start(self) -> Value | None:
        """Where the message starts, likewise."""
        return binary("sub", self.traced_word.args[0], self.message.id_offset, 64) if self.message else None

    @cached_property
    def ids(self) -> list[int]:
        return [arm.id for arm in self.switch.arms]

    @cached_property
    def cases(self) -> list[Arm]:
        """One arm for each handler. Ids that share one count once."""
        return list({arm.call.target if arm.call else arm.address: arm for arm in self.switch.arms}.values())

    @cached_property
    def calls(self) -> list[Event]:
        """The cases' calls of their handlers."""
        return [arm.call for arm in self.cases if arm.call]

    @cached_property
    def vtables(self) -> dict[Value, Vtable]:
        return find_vtables(self.code, self.function, [arm.call for arm in self.switch.arms if arm.call])

    def handler(self, arm: Arm) -> int | None:
        """None if it is called through a table that is not found."""
        if arm.call is None:
            return arm.address
        if isinstance(arm.call.target, int):
            return arm.call.target
        slot = slot_of(arm.call)
        if slot is None or slot.table not in self.vtables:
            return None
        return self.code.vtables.function_at(self.vtables[slot.table].address + slot.offset)

    @cached_property
    def naming(self) -> Naming | None:
        return self.tables.best({arm.id: self.handler(arm) for arm in self.switch.arms})

    @cached_property
    def uses(self) -> dict[int, set[Use]]:
        """By id."""
        if self.message is None:
            return {number: set() for number in self.ids}
        uses = MessageUses(self.code, self.message)
        return {arm.id: uses.of_arm(arm, self.handler(arm)) for arm in self.switch.arms}

    def reads(self, number: int) -> list[Read]:
        return sorted(use for use in self.uses[number] if isinstance(use, Read))

    @cached_property
    def readers(self) -> int:
        """How many cases read the message."""
        return sum(1 for arm in self.cases if self.reads(arm.id))

    @cached_property
    def provenance(self) -> Provenance:
        if self.code.is_device_read(self.word):
            return Provenance(frozenset({IdSource.MAILBOX}), stored=frozenset())
        earlier: dict[Event, None] = {}
        if self.word.op == "load":
            for ending in self.endings:
                before = list(takewhile(lambda event: not self._is_load_of_id(event), ending.events))
                if len(before) < len(ending.events):
                    earlier.update(dict.fromkeys(event for event in before if event.kind == "call"))
        return provenance(self.code, self.function, self.traced_word, list(earlier))

    def _is_load_of_id(self, event: Event) -> bool:
        return event.kind == "load" and self.word.op == "load" and event.target == self.word.args[0]

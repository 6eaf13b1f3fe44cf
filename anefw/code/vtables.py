"""Tables of function pointers, such as C++'s virtual tables."""

from collections.abc import Container, Iterator
from functools import cached_property

from anefw.model.code import CodeImage

_SLOT = 8


class Vtables:
    """A table ends before the first slot that holds no function, or that something else refers to.

    `referenced` has the addresses that code takes. Those of the image's pointers and symbols need not be given.
    """

    def __init__(self, image: CodeImage, functions: Container[int], referenced: Container[int] = ()) -> None:
        self._image = image
        self._functions = functions
        self._taken_by_code = referenced

    def function_at(self, slot: int) -> int | None:
        """The function or the import that a slot points to."""
        if (target := self._image.pointers.get(slot)) in self._functions:
            return target
        target = self._image.read_integer(slot, _SLOT)
        return target if target in self._image.imports or slot in self._into_collection else None

    def methods(self, start: int) -> list[int]:
        """The functions of the table that starts here, slot by slot."""
        methods: list[int] = []
        slot = start
        while (method := self.function_at(slot)) is not None and (slot == start or not self._is_referenced(slot)):
            methods.append(method)
            slot += _SLOT
        return methods

    def slots(self, start: int) -> list[int | None]:
        """Like `methods`, with None for an empty slot. GCC leaves those of an abstract class's destructors empty."""
        slots: list[int | None] = []
        section = self._image.section_at(start)
        for slot in range(start, section.end if section else start, _SLOT):
            method = self.function_at(slot)
            is_empty = self._image.read_integer(slot, _SLOT) == 0 and slots[-2:] != [None, None]
            if (method is None and not is_empty) or (slots and self._is_referenced(slot)):
                break
            slots.append(method)
        while slots and slots[-1] is None:
            slots.pop()
        return slots

    def starts_holding(self, method: int) -> Iterator[int]:
        """Every address at which a table that holds this function may start."""
        for slot in [slot for slot, target in self._image.pointers.items() if target == method]:
            yield slot
            while not self._is_referenced(slot) and self.function_at(slot - _SLOT) is not None:
                slot -= _SLOT
                yield slot

    def _is_referenced(self, address: int) -> bool:
        return address in self._taken_by_code or address in self._taken_by_data

    @cached_property
    def _taken_by_data(self) -> set[int]:
        return {*self._image.pointers.values(), *(symbol.address for symbol in self._image.symbols)}

    @cached_property
    def _into_collection(self) -> set[int]:
        """The slots that point to another part of a collection, which may have no name for what is there."""
        if self._image.linked_in is None:
            return set()
        return {*(self._image.pointer_slots or ())} - self._image.pointers.keys()

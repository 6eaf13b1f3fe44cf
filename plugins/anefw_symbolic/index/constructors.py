"""What constructors and destructors tell of classes that have no type information.

    Derived::Derived:   bl Base::Base           an object gets the vtable of each of its base classes in turn,
                        str vtable, [this]      and then its own. A destructor goes the other way

An object that `new(size)` made, and that ends with a vtable, gives the size of that vtable's class.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from anefw import CodeImage
from anefw_symbolic.index.labels import Labels
from anefw_symbolic.index.values import IMAGE, POINTER_SIZE, STACK, THIS, Value, Walk
from anefw_symbolic.index.vtables import VtableLayout
from anefw_symbolic.index.walk import blocks_after, graph_of

# In calls from one constructor to the next. Deeper hierarchies are found from their middle.
_DEEPEST = 24
_SIZED_DELETE = "operator delete(void*, unsigned long"


class _VtableStore(NamedTuple):
    """An instruction after which an object has a vtable."""

    instruction: int
    vtable: int
    is_call: bool


class Constructors:
    def __init__(
        self,
        image: CodeImage,
        labels: Labels,
        walks: Sequence[Walk],
        vtables: Mapping[int, VtableLayout],
        dead_ends: Container[int],
    ) -> None:
        self._labels = labels
        self._graph_of = lru_cache(maxsize=1)(lambda function: graph_of(image, function, dead_ends))
        self._walks = {walk.function.address: walk for walk in walks}
        self._vtables = {address: vtable for address, vtable in vtables.items() if not vtable.object_offset}
        self._methods = self._virtual_methods()
        self._built: dict[int, int | None] = {}
        """For each function, the vtable of the class that it constructs or destroys in its first argument."""
        self._bases: dict[int, Counter[int]] = defaultdict(Counter)
        self._allocated: dict[int, set[int]] = defaultdict(set)
        self.globals: dict[int, set[int]] = defaultdict(set)
        """For each global object, the vtables that functions leave it with."""
        if self._vtables:
            for address in self._walks:
                self._class_built_by(address, _DEEPEST)

    def parent(self, vtable: int) -> int | None:
        """The nearest base class that was seen. An optimiser may have left no trace of one between."""
        bases = [base for base, votes in self._bases[vtable].items() if votes > self._bases[base][vtable]]
        nearest = [base for base in bases if not any(base in self._bases[other] for other in bases)]
        return max(nearest, key=lambda base: len(self._vtables[base].slots), default=None)

    def size(self, vtable: int) -> int | None:
        """What its destructor tells `delete`. Or else the least that `new` was asked for, which may hold more."""
        walks = (self._walks[method] for method in self._vtables[vtable].slots if method in self._walks)
        deleted = (
            call.arguments[1].number
            for walk in walks
            for call in walk.seen.transfers
            if call.arguments[0] == THIS
            and call.arguments[1]
            and (self._labels.name(call.callee) or "").startswith(_SIZED_DELETE)
        )
        return max(filter(None, deleted), default=None) or min(self._allocated[vtable], default=None)

    def _virtual_methods(self) -> set[int | None]:
        """With those that they hand their object to. If one of these sets a vtable, it is a destructor."""
        methods = {method for vtable in self._vtables.values() for method in vtable.slots}
        calls = (call for method in methods if method in self._walks for call in self._walks[method].seen.transfers)
        return methods | {self._callee(call.callee) for call in calls if call.arguments[0] == THIS}

    def _callee(self, address: int | None) -> int | None:
        return None if address is None else self._labels.destination(address)

    def _class_built_by(self, function: int | None, depth: int) -> int | None:
        if function is None or function not in self._walks or not (depth or function in self._built):
            return None
        if function not in self._built:
            self._built[function] = None
            self._study(self._walks[function], depth)
        return self._built[function]

    def _study(self, walk: Walk, depth: int) -> None:
        firsts = ((call.result, call.arguments[0]) for call in walk.seen.transfers)
        sizes = {result: first.number for result, first in firsts if first and first.number}
        for place, steps in self._steps(walk, depth).items():
            lineage = self._lineage(walk, place, steps)
            if not lineage:
                continue
            for base, derived in pairwise(lineage):
                self._bases[derived][base] += 1
            if place == THIS:
                self._built[walk.function.address] = lineage[-1]
            elif place.base == IMAGE:
                self.globals[place.offset].add(lineage[-1])
            elif (size := sizes.get(place)) and size > 0 and size % POINTER_SIZE == 0:
                self._allocated[lineage[-1]].add(size)

    def _steps(self, walk: Walk, depth: int) -> dict[Value, list[_VtableStore]]:
        """By object. One place on the stack may hold several objects in turn, so those are left out."""
        steps: dict[Value, list[_VtableStore]] = defaultdict(list)
        same: dict[Value, Value] = {}
        for call in walk.seen.transfers:
            place = call.arguments[0]
            if place and (vtable := self._class_built_by(self._callee(call.callee), depth - 1)) is not None:
                place = same[call.result] = same.get(place, place)  # Apple's constructors return their object.
                steps[place].append(_VtableStore(call.instruction, vtable, is_call=True))
        for store in walk.seen.stores:
            if store.address in self._vtables:
                place = same.get(store.destination, store.destination)
                steps[place].append(_VtableStore(store.instruction, store.address, is_call=False))
        return {place: found for place, found in steps.items() if place.base != STACK}

    def _lineage(self, walk: Walk, place: Value, steps: list[_VtableStore]) -> list[int]:
        """The vtables that an object gets, from its first base class on. Empty if they lie on different paths."""
        first: dict[int, _VtableStore] = {}
        for step in sorted(steps, key=lambda step: (step.instruction, not step.is_call)):
            first.setdefault(step.vtable, step)
        ordered = list(first.values())
        if len(ordered) > 1 and not self._is_one_path(walk, ordered):
            return []
        lineage = list(first)
        is_virtual = place == THIS and walk.function.address in self._methods
        if is_virtual or (ordered[-1].is_call and not ordered[0].is_call):
            lineage.reverse()
        # A class has all the slots of its base class, whatever the order seems to be.
        return sorted(lineage, key=lambda vtable: len(self._vtables[vtable].slots))

    def _is_one_path(self, walk: Walk, steps: Sequence[_VtableStore]) -> bool:
        graph = self._graph_of(walk.function)
        return all(
            any(block.address <= later.instruction < block.end for block in blocks_after(graph, earlier.instruction))
            for earlier, later in pairwise(steps)
        )

"""The classes of an image. Type information tells most, then IOKit's metaclasses, and then constructors."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from anefw import CodeImage
from anefw.code import Vtables
from anefw_symbolic.index.constructors import Constructors
from anefw_symbolic.index.findings import ClassRow, ClassSource, VtableEntry
from anefw_symbolic.index.labels import Labels
from anefw_symbolic.index.metaclasses import metaclasses
from anefw_symbolic.index.rtti import TypeRecord, type_records
from anefw_symbolic.index.values import POINTER_SIZE, Walk
from anefw_symbolic.index.vtables import HEADER_SIZE, VtableLayout, class_of_symbol, object_offset


class Classes:
    def __init__(self, image: CodeImage, labels: Labels, walks: Sequence[Walk], dead_ends: Container[int]) -> None:
        self._image, self._labels = image, labels
        references = [reference for walk in walks for reference in walk.seen.references]
        self._stored = {store.address for walk in walks for store in walk.seen.stores}
        # To authenticate a method, code takes the address of the slot that it reads. No table starts there.
        read = {reference.target for reference in references if reference.kind == "read"} - self._stored
        self._taken = {reference.target for reference in references if reference.kind == "address"} - read
        self._reader = Vtables(image, labels.functions.keys() | labels.stubs.keys(), self._taken)
        self.rows: list[ClassRow] = []
        self._vtables: dict[int, VtableLayout] = {}
        self._owners: dict[int, int] = {}
        """For each vtable, the first vtable of its class."""

        for record in type_records(image, labels):
            self._add_record(record)
        self._add_vtables(self._untyped_vtables())
        self._constructors = Constructors(image, labels, walks, self._vtables, dead_ends)
        self._add_metaclasses(walks)
        self._add_the_rest()
        vtables = {row.name: row.vtable for row in self.rows}
        self.rows = [
            replace(row, size=self._size(row), parent_vtable=vtables.get(row.parent or "")) for row in self.rows
        ]
        self._starts = sorted(self._vtables)
        self._children: dict[str | None, list[ClassRow]] = defaultdict(list)
        for row in self.rows:
            self._children[row.parent].append(row)

    def entries(self) -> Iterator[VtableEntry]:
        rows = {row.vtable: row for row in self.rows}
        for address in self._starts:
            vtable, row = self._vtables[address], rows[self._owners[address]]
            for slot, method in enumerate(vtable.slots):
                target = None if method is None else self._labels.destination(method)
                yield VtableEntry(
                    evidence=row.evidence,
                    vtable=address,
                    class_name=row.name,
                    slot=slot,
                    target=target,
                    target_name=None if target is None else self._labels.code_name(target),
                    object_offset=vtable.object_offset,
                    class_vtable=self._owners[address],
                )

    def vtable_holding(self, slot: int) -> VtableLayout | None:
        position = bisect_right(self._starts, slot)
        vtable = self._vtables[self._starts[position - 1]] if position else None
        return vtable if vtable and slot < vtable.end else None

    def of_global(self, address: int) -> VtableLayout | None:
        """The vtable of a global object, if the file and all code that constructs it agree on one."""
        found = {*self._constructors.globals.get(address, ()), self._image.pointers.get(address)} - {None}
        return self._vtables.get(found.pop() or 0) if len(found) == 1 else None

    def inherited(self, parent: str, slot: int) -> tuple[int | None, str]:
        """The address and the name of a method of an imported class, from that slot of the classes below it.

        One that inherits the method has its address. One that overrides it has its name.
        """
        name = f"{parent}::slot_{slot}"
        for row in self._children[parent]:
            slots = self._vtables[row.vtable].slots if row.vtable else []
            if not 0 <= slot < len(slots) or (method := slots[slot]) is None:
                continue
            label = self._labels.name(method) or ""
            if self._labels.is_import(method) and label and not label.startswith("__cxa_"):
                return method, label
            if label.startswith(f"{row.name}::"):
                name = parent + label.removeprefix(row.name).replace(f"~{row.name}", f"~{parent}")
        return None, name

    def _layout(self, address: int) -> VtableLayout | None:
        offset = object_offset(self._image, address)
        return None if offset is None else VtableLayout(address, offset, self._reader.slots(address))

    def _add_vtables(self, vtables: Sequence[VtableLayout]) -> None:
        """In address order. The further vtables of a class follow its first."""
        owner = None
        for vtable in vtables:
            if not vtable.object_offset:
                owner = vtable.address
            if owner is not None:
                self._vtables[vtable.address] = vtable
                self._owners[vtable.address] = owner

    def _add_record(self, record: TypeRecord) -> None:
        groups: list[list[VtableLayout]] = []
        for vtable in filter(None, map(self._layout, record.vtables)):
            if not vtable.object_offset:
                groups.append([])
            if groups:
                groups[-1].append(vtable)
        own = max(filter(self._may_be_own, groups), key=self._likelihood, default=[])
        self._add_vtables(own)
        self._add_row(record.name, own[0].address if own else None, "rtti", record.parents)

    def _may_be_own(self, group: list[VtableLayout]) -> bool:
        """A symbol settles it. With none, something must show that it is a table: a method, or a use."""
        first = group[0]
        label = self._labels.holding(first.address - POINTER_SIZE)
        if label and label.size:
            return class_of_symbol(label.name) is not None
        return bool(first.slots) or first.address in self._taken or first.address in self._stored

    def _likelihood(self, group: list[VtableLayout]) -> tuple[int, ...]:
        """While a class with virtual bases is constructed, other tables stand in for those of its base classes.

        They name the base class's record too. But no code takes their address, and they describe a larger object.
        """
        first = group[0].address
        return first in self._stored, first in self._taken, -max(vtable.object_offset for vtable in group)

    def _untyped_vtables(self) -> list[VtableLayout]:
        """Tables with a header and no type information, that code stores or that a symbol names.

        In C, a table of operations may happen to follow two zeros. Most of its kind then do not, or have holes.
        """
        image = self._image
        named = {symbol.address + HEADER_SIZE for symbol in image.symbols if symbol.name.startswith("_ZTV")}
        tables = [at for at in sorted((self._stored | named) - self._vtables.keys()) if self._reader.slots(at)]
        without_type = (at for at in tables if image.read_integer(at - POINTER_SIZE, POINTER_SIZE) == 0)
        vtables = [one for one in map(self._layout, without_type) if one and self._labels.name(one.address) is None]
        names = (*image.imports.values(), *(symbol.name for symbol in image.symbols))
        full = sum(None not in vtable.slots for vtable in vtables)
        is_cpp = bool(self.rows) or any(name.startswith("_Z") for name in names) or 2 * full > len(tables)
        return vtables if is_cpp else []

    def _add_metaclasses(self, walks: Sequence[Walk]) -> None:
        untyped = {address: self._vtables[address] for address in self._without_row()}
        for one in metaclasses(self._image, self._labels, walks, untyped):
            self._add_row(one.name, one.vtable, "metaclass", (one.parent,) if one.parent else (), one.size)
            if one.own_vtable in untyped:
                self._add_row(f"{one.name}::MetaClass", one.own_vtable, "metaclass", ("OSMetaClass",))

    def _add_the_rest(self) -> None:
        names = {row.vtable: row.name for row in self.rows}
        rest = self._without_row()
        names |= {address: self._name(address) for address in rest}
        for address in rest:
            parent = self._constructors.parent(address)
            parents = () if parent is None else (names[parent],)
            self._add_row(names[address], address, "constructor" if address in self._stored else "symbol", parents)

    def _name(self, vtable: int) -> str:
        label = self._labels.holding(vtable - HEADER_SIZE)
        return class_of_symbol(label and label.name) or f"class_{vtable:x}"

    def _without_row(self) -> list[int]:
        return sorted(set(self._owners.values()) - {row.vtable for row in self.rows})

    def _add_row(
        self, name: str, vtable: int | None, source: ClassSource, parents: tuple[str, ...], size: int | None = None
    ) -> None:
        self.rows.append(
            ClassRow(
                evidence="inferred" if source == "constructor" else "observed",
                name=name,
                vtable=vtable,
                parent=parents[0] if parents else None,
                size=size,
                found_by=source,
                parents=parents,
            )
        )

    def _size(self, row: ClassRow) -> int | None:
        return row.size if row.size or row.vtable is None else self._constructors.size(row.vtable)

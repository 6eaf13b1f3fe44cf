"""The rows of the index."""

from dataclasses import dataclass
from typing import Any, Literal

from anefw import Address, Finding, Hex
from anefw.code import UserNames

CallKind = Literal["direct", "tail", "import", "indirect", "virtual"]
Resolution = Literal["constant", "table", "vtable", "global object", "superclass"]
XrefKind = Literal["read", "write", "address"]
ClassSource = Literal["rtti", "metaclass", "constructor", "symbol"]


@dataclass(frozen=True, kw_only=True)
class CallRow(Finding):
    """An instruction that calls a function, or jumps to one. The jump of a `switch` is none.

    One that paths reach with different targets in its register has a row for each.
    """

    view = "calls"
    subject = "{caller_name} at {address:#x}"
    summary = "{kind} call of {callee_name}"
    index = ("callee",)

    address: Address
    """Of the instruction."""
    caller: Address | None
    """The address of the function that holds it. None in code that is in no function, such as exception vectors."""
    callee: Address | None
    """The address of the function or the import that it reaches, past any stub. None if that is not known."""
    kind: CallKind
    """A `direct` call or a `tail` call within the image, either of these to an `import`, an `indirect` one through a
    pointer, or a `virtual` one through a vtable."""
    caller_name: str | None
    """The caller's name in `functions`."""
    callee_name: str | None
    """The callee's name. A method of a superclass in another image has a name, and no address."""
    is_tail: bool = False
    """Whether it is a jump, so that the callee returns to the caller's caller."""
    slot: int | None = None
    """Of a virtual call: which entry of the vtable it takes, from 0."""
    pointer: Address | None = None
    """Of a call through a register: the global variable or the table that its target is loaded from."""
    stub: Address | None = None
    """The linker's stub or veneer that the instruction goes to first."""
    resolved_by: Resolution | None = None
    """How the target in a register is known: it is a `constant`, or lies in a `table` that cannot change, in a known
    `vtable`, in that of a `global object`, or in that of an imported `superclass`."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        return {"caller_name": names.at(self.caller), "callee_name": names.at(self.callee)}


@dataclass(frozen=True, kw_only=True)
class Xref(Finding):
    """An instruction that reads, writes or takes a fixed address, or a pointer in data. Calls are in `calls`."""

    view = "xrefs"
    subject = "{address:#x}"
    summary = "{kind} of {target:#x}, {target_name}"
    index = ("target",)

    address: Address
    """Of the instruction, or of the pointer."""
    function: str | None
    """The name of the function that holds the instruction. None for a pointer in data."""
    target: Address
    """What it refers to. For an access with an index, this is the start of the array."""
    kind: XrefKind
    """It is a `read` or a `write` of the target, or it takes or holds its `address`."""
    function_address: Address | None = None
    """Where that function starts."""
    target_name: str | None = None
    """The name of the function, the import or the variable that the target is, or lies in."""
    target_offset: Hex | None = None
    """Bytes from the start of what has that name."""
    text: str | None = None
    """The string at the target, if there is one."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        function = names.at(self.function_address)
        if name := names.at(self.target):
            return {"function": function, "target_name": name, "target_offset": 0}
        return {"function": function, "target_name": names.at(self.target - (self.target_offset or 0))}


@dataclass(frozen=True, kw_only=True)
class ClassRow(Finding):
    """A C++ class that has virtual functions, type information or an IOKit metaclass."""

    view = "classes"
    subject = "{name}"
    summary = "derives from {parent}, has {size} bytes, found by {found_by}"

    name: str
    """A class that nothing names is called `class_` and the address of its vtable."""
    vtable: Address | None
    """The address that its objects hold: that of the first slot, after the header. None if the image has no vtable."""
    parent: str | None
    """The name of its first base class. None if it has none, or if no constructor shows one."""
    size: int | None
    """Of an object, in bytes, if a metaclass, a `new` or a `delete` tells it."""
    found_by: ClassSource
    """What shows the class: `rtti`, an IOKit `metaclass`, a `constructor` that stores its vtable, or a `symbol`."""
    parents: tuple[str, ...] = ()
    """The names of all its base classes that are known."""
    parent_vtable: Address | None = None
    """The `vtable` of its parent, if the image has that."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        parent = _class_name(names, self.parent_vtable)
        parents = (parent, *self.parents[1:]) if parent else None
        return {"name": _class_name(names, self.vtable), "parent": parent, "parents": parents}


@dataclass(frozen=True, kw_only=True)
class VtableEntry(Finding):
    """A slot of a vtable. The view `vtable_entries` shows it, since no field can be called `class`."""

    view = "_vtable_entries"
    index = ("target",)

    vtable: Address
    class_name: str
    slot: int
    target: Address | None
    target_name: str | None
    object_offset: Hex
    class_vtable: Address

    def renamed(self, names: UserNames) -> dict[str, Any]:
        return {"class_name": _class_name(names, self.class_vtable), "target_name": names.at(self.target)}


@dataclass(frozen=True, kw_only=True)
class CommandCode(Finding):
    """A stretch of a dispatcher that may run for a command, once its id is told from the others."""

    view = "command_code"
    subject = "{id:#x} in {dispatcher:#x}"
    summary = "may run {size} bytes at {address:#x}"
    index = ("dispatcher", "id")

    dispatcher: Address
    """As in `commands`."""
    id: Address
    """The command's number."""
    address: Address
    """Of the first instruction."""
    size: int
    """In bytes."""


def _class_name(names: UserNames, vtable: int | None) -> str | None:
    """The user names a class by naming its vtable."""
    name = names.at(vtable)
    return name and name.removesuffix("_vtable")


VTABLE_ENTRIES = """
    -- A slot of a class's vtable.
    -- vtable: The address of slot 0.
    -- class: The name of the class in `classes`.
    -- slot: Which entry it is, from 0. Each has 8 bytes.
    -- target: The address of the function or the import. NULL if the compiler left the slot empty.
    -- target_name: Its name.
    -- object_offset: Where an object holds this vtable. It is 0 but for the further vtables of multiple inheritance.
    SELECT r.generation, r.sha256, r.image, r.plugin, t.vtable, t.class_name AS class, t.slot, t.target, t.target_name,
        t.object_offset, t.evidence
    FROM _vtable_entries t JOIN runs r USING (run)"""

"""The checks that every kind of spec shares: names, sources, enums and fields."""

import re
from collections.abc import Collection, Mapping

from anefw.document import Place, Problem
from anefw.spec.model import Field
from anefw.spec.schema import Entry, FieldEntry
from anefw.text import unknown_name

LEFTOVER = "other"
"""What assembly text calls the bits that no field names."""

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NAME_RULE = "a name is letters, digits and _, and does not start with a digit"
_FLOAT_WIDTHS = {"fp16": 16, "fp32": 32}


class Checker:
    """Gathers `problems` instead of stopping at the first."""

    def __init__(
        self, sources: dict[str, str], enums: dict[str, dict[int, str]], roles: Collection[str], place: Place
    ) -> None:
        self.sources = sources
        self.roles = roles
        self.problems: list[Problem] = []
        self.role_owners: dict[str, str] = {}
        self.enums = {name: {value: str(text) for value, text in enum.items()} for name, enum in enums.items()}
        for meanings in enums.values():
            self.check_distinct(meanings.values(), place)
            misnamed = (name for name in meanings.values() if not _NAME.fullmatch(name))
            self.problems += [Problem(getattr(name, "place", place), f"{name!r}: {_NAME_RULE}") for name in misnamed]

    def require(self, condition: object, entry: Entry, message: str) -> None:
        if not condition:
            self.problems.append(Problem(entry.place, message))

    def require_known(self, what: str, name: str, known: Collection[str], entry: Entry) -> None:
        if name not in known:
            self.problems.append(Problem(getattr(name, "place", entry.place), unknown_name(what, name, known)))

    def check_name(self, name: str, entry: Entry, reserved: str = "") -> None:
        self.require(_NAME.fullmatch(name), entry, f"{name!r}: {_NAME_RULE}")
        self.require(name.lower() != reserved, entry, f"the name {name!r} is reserved")

    def check_distinct(self, names: Collection[str], place: Place) -> None:
        """Assembly text ignores case, so names must differ in more than that."""
        seen: set[str] = set()
        for name in names:
            if name.lower() in seen:
                self.problems.append(Problem(getattr(name, "place", place), f"duplicate name {name!r}"))
            seen.add(name.lower())

    def cited(self, sources: tuple[str, ...], entry: Entry) -> str:
        for source in sources:
            self.require_known("source", source, self.sources, entry)
        return "; ".join(self.sources.get(source, "") for source in sources)

    def fields(self, name: str, entries: Mapping[str, FieldEntry], *owners: Entry) -> list[Field]:
        """A field without evidence or a source takes that of the first of `owners` that has one."""
        self.check_distinct(entries, owners[0].place)
        fields: list[Field] = []
        for field_name, entry in entries.items():
            self.check_name(field_name, entry, reserved=LEFTOVER)
            field = self.field(str(field_name), name, entry, owners)
            for other in fields:
                if other.mask & field.mask:
                    self.require(False, entry, f"{name}.{field.name} overlaps {other.name}")
            fields.append(field)
        return sorted(fields, key=lambda field: field.lsb)

    def field(self, name: str, register_name: str, entry: FieldEntry, owners: tuple[Entry, ...]) -> Field:
        lsb, width = entry.bits
        evidence = next((item.evidence for item in (entry, *owners) if item.evidence), None)
        sources = next((item.source for item in (entry, *owners) if item.source), ())
        self.require(evidence and sources, entry, f"{name} needs evidence and a source")
        self.require(0 < entry.scale <= 1 << 24, entry, "scale must be from 1 to 2^24")
        self.require(_FLOAT_WIDTHS.get(entry.type, width) == width, entry, f"{entry.type} is not {width} bits wide")
        enum = self.enums.get(entry.enum or "", {})
        if entry.enum:
            self.require_known("enum", entry.enum, self.enums, entry)
            self.require(all(0 <= v < 1 << width for v in enum), entry, f"enum {entry.enum} does not fit {name}")
        if entry.role:
            self.require_known("role", entry.role, self.roles, entry)
            owner = self.role_owners.setdefault(entry.role, f"{register_name}.{name}")
            self.require(owner == f"{register_name}.{name}", entry, f"{owner} has the role {entry.role} already")
        is_number = entry.type not in _FLOAT_WIDTHS and not entry.enum
        self.require(is_number or not entry.bias, entry, "a float or an enum has no bias")
        self.require(abs(entry.bias) < 1 << 32, entry, "the bias does not fit 32 bits")
        return Field(
            name=name,
            register=register_name,
            address=0,
            lsb=lsb,
            width=width,
            type=entry.type,
            scale=entry.scale,
            bias=entry.bias,
            enum=enum,
            role=entry.role and str(entry.role),
            evidence=evidence or "inferred",
            source=self.cited(sources, entry),
            doc=str(entry.doc),
        )

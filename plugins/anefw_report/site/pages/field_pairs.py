"""Which field of one generation is which field of another."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator

from anefw.spec import Field
from anefw_report.site.registers import Chip, Register

Place = tuple[Register, Field]
Likeness = Callable[[Register, Field], Hashable]


def _operand(register: Register) -> str:
    """Such as `source_dma.source1` for `source_dma.source1_config`."""
    return register.title.rpartition("_")[0] if "_" in register.title.partition(".")[2] else register.title


# From the surest to the least sure. Each pairs only fields that it tells from all others in both specs, so a name as
# common as `enable` is never taken to have moved.
_LIKENESSES: tuple[Likeness, ...] = (
    lambda register, field: field.role,
    lambda register, field: (register.space, register.title, field.name),
    lambda register, field: (register.space, _operand(register), field.name),
    lambda register, field: (register.space, register.block, field.name),
)


def field_pairs(old: Chip, new: Chip) -> Iterator[tuple[Place | None, Place | None]]:
    """In the order of the new spec, and then the fields that only the old one has."""
    before = [(register, field) for register in old.registers for field in register.fields]
    after = [(register, field) for register in new.registers for field in register.fields]
    partners: dict[int, int] = {}
    """Positions in `before`, by position in `after`."""
    for likeness in _LIKENESSES:
        taken = set(partners.values())
        in_old = _told_apart(before, likeness)
        for key, position in _told_apart(after, likeness).items():
            if key in in_old and in_old[key] not in taken:
                partners.setdefault(position, in_old[key])
    for position, place in enumerate(after):
        yield (before[partners[position]] if position in partners else None), place
    taken = set(partners.values())
    yield from ((place, None) for position, place in enumerate(before) if position not in taken)


def _told_apart(places: list[Place], likeness: Likeness) -> dict[Hashable, int]:
    """The position of each field whose key no other has."""
    keys = [likeness(*place) for place in places]
    uses = Counter(keys)
    return {key: position for position, key in enumerate(keys) if key is not None and uses[key] == 1}

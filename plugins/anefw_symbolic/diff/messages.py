"""How one command's message and conditions differ between two images."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from anefw import Change, Command, CommandField
from anefw_symbolic.diff.conditions import Requirement, requirements
from anefw_symbolic.diff.side import Side, kind_of_change

Pair = tuple[CommandField | None, CommandField | None]


def message_changes(subject: str, old: tuple[Side, Command], new: tuple[Side, Command]) -> Iterator[Change]:
    olds, news = _fields(*old), _fields(*new)
    pairs = _paired_fields(_rolled_up(olds, news), _rolled_up(news, olds))
    for a, b in pairs:
        names = [field.name or f"+{field.offset:#x}" for field in (a, b) if field]
        label = min(names, key=lambda name: name.startswith("+"))
        if label != "id" and not (a and b and _is_same(a, b)):
            yield _change("message field", f"{subject} {label}", _described(a), _described(b))
    before = _requirements(*old, [a for a, _ in pairs])
    after = _requirements(*new, [b for _, b in pairs])
    for key in dict.fromkeys((*before, *after)):
        x, y = before.get(key), after.get(key)
        if not (x and y and x.meaning == y.meaning):
            yield _change("condition", subject, x and x.text, y and y.text)


def _fields(side: Side, command: Command) -> list[CommandField]:
    return [field for field in side.fields if (field.dispatcher, field.id) == (command.dispatcher, command.id)]


def _rolled_up(fields: list[CommandField], others: list[CommandField]) -> list[CommandField]:
    """Where the other build shows an array, one whose loop is unrolled shows each element."""
    for array in (other for other in others if other.stride and other.count):
        places = {(array.offset + index * (array.stride or 0), array.width) for index in range(array.count or 0)}
        elements = [field for field in fields if (field.offset, field.width) in places and not field.stride]
        if len(elements) == len(places):
            first = min(elements, key=lambda field: field.offset)
            whole = replace(first, stride=array.stride, count=array.count)
            fields = [whole, *(field for field in fields if field not in elements)]
    return list(fields)


def _paired_fields(olds: list[CommandField], news: list[CommandField]) -> list[Pair]:
    """By name, so that a field that moved is one change, and then by place, so that one that was renamed is none."""
    keys: list[Callable[[CommandField], Hashable]] = [
        lambda field: (field.name, field.offset, field.width, field.direction),
        lambda field: field.name,
        lambda field: (field.offset, field.width),
        lambda field: field.offset,
    ]
    pairs: list[Pair] = []
    for key in keys:
        for a in list(olds):
            if key(a) is not None and (b := next((b for b in news if key(b) == key(a)), None)):
                olds.remove(a)
                news.remove(b)
                pairs.append((a, b))
    pairs += [(a, None) for a in olds] + [(None, b) for b in news]
    return sorted(pairs, key=lambda pair: min(field.offset for field in pair if field))


def _is_same(a: CommandField, b: CommandField) -> bool:
    """A bound that the solver did not find in one image is not known to differ."""
    has_bounds = None not in (a.minimum, a.maximum, b.minimum, b.maximum)
    return _layout(a) == _layout(b) and (not has_bounds or (a.minimum, a.maximum) == (b.minimum, b.maximum))


def _layout(field: CommandField) -> str:
    text = f"{field.direction}, {field.width} bytes at {field.offset:#x}"
    return f"{text} in {field.count or 'several'} records of {field.stride:#x} bytes" if field.stride else text


def _described(field: CommandField | None) -> str | None:
    if field is None:
        return None
    bounds = field.minimum, field.maximum
    if None in bounds or bounds == (0, (1 << 8 * field.width) - 1):
        return _layout(field)
    return f"{_layout(field)}, {field.minimum} to {field.maximum}"


def _requirements(
    side: Side, command: Command, fields: Sequence[CommandField | None]
) -> dict[frozenset[str], Requirement]:
    """A field is called by its place among `fields`, which are in one order for both images."""
    names: dict[str, str] = {}
    for position, field in enumerate(fields):
        if field:
            names |= dict.fromkeys((f"field_{field.offset:x}", field.name or ""), f"paired_{position}")
    own = [one for one in side.conditions if (one.dispatcher, one.id) == (command.dispatcher, command.id)]
    return requirements([one.portable_condition or one.condition for one in own], names)


def _change(what: str, subject: str, old: str | None, new: str | None) -> Change:
    return Change(change=kind_of_change(old, new), what=what, subject=subject, old=old, new=new, evidence="inferred")

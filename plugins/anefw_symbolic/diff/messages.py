"""How one command's message and conditions differ between two images."""

import re
from collections.abc import Iterator

from anefw import Change, Command, CommandField
from anefw_symbolic.diff.side import Side


def message_changes(subject: str, old: tuple[Side, Command], new: tuple[Side, Command]) -> Iterator[Change]:
    for what, describe in (("message field", _fields), ("condition", _conditions)):
        before, after = describe(*old), describe(*new)
        for key in dict.fromkeys((*before, *after)):
            a, b = before.get(key), after.get(key)
            if a != b:
                change = "changed" if a and b else "removed" if a else "added"
                label = f"{subject} {key}" if what == "message field" else subject
                yield Change(change=change, what=what, subject=label, old=a, new=b, evidence="inferred")


def _fields(side: Side, command: Command) -> dict[str, str]:
    """By name, so that a field that moved is one change, or else by offset."""
    own = (field for field in side.fields if (field.dispatcher, field.id) == (command.dispatcher, command.id))
    return {field.name or f"+{field.offset:#x}": _described(field) for field in own if field.name != "id"}


def _described(field: CommandField) -> str:
    text = f"{field.direction}, {field.width} bytes at {field.offset:#x}"
    if field.stride:
        text += f" in {field.count or 'several'} records of {field.stride:#x} bytes"
    if (
        field.minimum is None
        or field.maximum is None
        or (field.minimum, field.maximum + 1) == (0, 1 << 8 * field.width)
    ):
        return text
    return f"{text}, {field.minimum} to {field.maximum}"


def _conditions(side: Side, command: Command) -> dict[str, str]:
    """By their text without its numbers, so that a bound that moved is one change."""
    own = (one for one in side.conditions if (one.dispatcher, one.id) == (command.dispatcher, command.id))
    texts: dict[str, str] = {}
    for text in sorted({one.portable_condition or one.condition for one in own}):
        key = re.sub(r"\b(0x\w+|\d+)", "", text)
        texts[text if key in texts else key] = text
    return texts

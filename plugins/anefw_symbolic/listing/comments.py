"""The comments on a function's instructions, from the findings at hand."""

from collections.abc import Iterator, Mapping
from typing import Any

from anefw import CommandField
from anefw.code import Note, code_comments, field_label
from anefw_symbolic.listing.subject import Subject


def comments_by_address(subject: Subject) -> dict[int, list[str]]:
    views = {kind.view: findings for kind, findings in subject.found.items()} | {Note.view: list(subject.image.notes)}

    def select(view: str) -> Iterator[Mapping[str, Any]]:
        return map(vars, views.get(view, ()))

    return {address: own for address, own in code_comments(select).items() if address in subject.addresses}


def command_title(name: str | None, number: int) -> str:
    return name or f"command {number:#x}"


def field_name(field: CommandField) -> str:
    return field_label(field.name, field.offset)

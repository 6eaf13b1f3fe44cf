"""Apply the user's verdicts and sizes to the functions that were found."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from anefw import CodeImage, Function
from anefw.code import NoteEffect


def with_notes(image: CodeImage, functions: Sequence[Function]) -> Iterator[Function | NoteEffect]:
    """`functions` are in address order. One that the user gives a size takes in those that start within it."""
    notes = image.notes.by_address("function")
    end = 0
    for function in functions:
        note = notes.get(function.address)
        if note and note.verdict:
            yield note.had_effect(f"{function.size} bytes {note.verdict}ed")
        if function.address < end or (note and note.verdict == "reject"):
            continue
        if note and note.size:
            section = image.section_at(function.address)
            assert section is not None
            end = min(function.address + note.size, section.end)
            function = replace(function, size=end - function.address)
        yield function

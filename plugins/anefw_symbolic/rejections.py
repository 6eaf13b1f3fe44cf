"""Leave out the dispatchers, commands and sent messages that the user rejects."""

from collections import Counter
from collections.abc import Iterable, Iterator

from anefw import Command, CommandRead, ExternalMethod, Finding
from anefw.code import Note, NoteKey, Notes
from anefw_symbolic.commands.findings import DispatcherCandidate
from anefw_symbolic.sent.findings import SentField


def without_rejected(findings: Iterable[Finding], notes: Notes) -> Iterator[Finding]:
    """The findings that stand, and then what each note did."""
    rejected: Counter[Note] = Counter()
    for finding in findings:
        if note := notes.rejecting(_subjects(finding)):
            rejected[note] += 1
        else:
            yield finding
    yield from (note.had_effect(f"{count} of the findings rejected") for note, count in rejected.items())


def _subjects(finding: Finding) -> list[NoteKey]:
    match finding:
        case (
            Command(dispatcher=address, id=number)
            | CommandRead(dispatcher=address, id=number)
            | ExternalMethod(dispatcher=address, selector=number)
            | SentField(sender_address=address, id=number)
        ):
            return [NoteKey("dispatcher", address), NoteKey("command", address, id=number)]
        case DispatcherCandidate():
            return [NoteKey("dispatcher", finding.address)]
    return []

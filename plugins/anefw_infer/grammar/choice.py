"""Choose the grammar that explains most of the streams, and set the others aside by name."""

from collections.abc import Sequence
from typing import NamedTuple

from anefw import FormatError
from anefw.spec import Grammar
from anefw_infer.grammar.commands import find_command_grammar
from anefw_infer.grammar.search import Found, decode, find_grammar
from anefw_infer.probes import Probe


class Decoded(NamedTuple):
    found: Found
    probes: Sequence[Probe]
    """The streams that it explains, with their tasks."""
    misfits: Sequence[tuple[str, str]]
    """The name of each other stream, and the cause."""


def choose_grammar(probes: Sequence[Probe], known: Sequence[Grammar] = ()) -> Decoded | None:
    """`known` are other generations' grammars. `None` if no grammar fits."""
    streams = [probe.data for probe in probes if probe.data]
    slots = {tensor.slot for probe in probes for tensor in probe.tensors}
    found = find_grammar(streams, slots) or find_command_grammar(streams)
    for candidate in (*(Found(grammar, 0, 0, (), True) for grammar in known), *filter(None, [found])):
        decoded = _decoded(probes, candidate)
        if len(decoded.probes) >= len(decoded.misfits):
            return decoded
    return None


def _decoded(probes: Sequence[Probe], found: Found) -> Decoded:
    decoded, misfits = [], []
    for probe in probes:
        try:
            decoded.append(probe.with_tasks(decode(probe.data, found.grammar)))
        except FormatError as error:
            misfits.append((probe.name, str(error)))
    return Decoded(found, decoded, misfits)

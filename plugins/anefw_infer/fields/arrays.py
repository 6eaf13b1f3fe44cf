"""Find arrays of registers: runs that all hold one value, or its multiples in turn."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from anefw_infer.bits import lowest, varying
from anefw_infer.fields.claims import COINCIDENCE, Array, Claim, Column
from anefw_infer.probes import Location

_STRIDES = (4, 8, 12, 16, 32)
_SHORTEST = 4
_LONGEST = 256


class Run(NamedTuple):
    array: Array
    multiples: bool
    """Element i holds i times the value, where otherwise each holds the value itself."""

    @property
    def model(self) -> Location:
        """The element that holds the value."""
        return self.array.locations[self.multiples]


def find_runs(columns: Mapping[Location, Column]) -> Iterator[Run]:
    taken: set[Location] = set()
    for location in sorted(columns):
        if location.in_header or location in taken or not varying(columns[location].values()):
            continue
        for stride, multiples in ((stride, multiples) for stride in _STRIDES for multiples in (True, False)):
            length = 1
            while length < _LONGEST - 1 and _is_multiple(
                columns.get(Location(location.address + length * stride), {}), columns[location], 1 + length * multiples
            ):
                length += 1
            run = Run(Array(location.address - stride * multiples, length + multiples, stride), multiples)
            starts_at_zero = not multiples or not any(columns.get(run.array.locations[0], {}).values())
            if (
                run.array.length >= _SHORTEST
                and run.array.start >= 0
                and starts_at_zero
                and taken.isdisjoint(run.array.locations)
            ):
                taken.update(run.array.locations)
                yield run
                break


def _is_multiple(column: Column, model: Column, factor: int) -> bool:
    """Probes that use fewer elements leave the later ones out, or zero."""
    used = {probe: word for probe, word in column.items() if word}
    return len(set(used.values())) > 1 and all(model.get(probe, 0) * factor == word for probe, word in used.items())


def element_claims(run: Run, claims: Sequence[Claim], columns: Mapping[Location, Column]) -> Iterator[Claim]:
    """Restate the claims on a run's model for each of its elements."""
    for index, location in enumerate(run.array.locations):
        factor = index if run.multiples else 1
        column = columns.get(location, {})
        for claim in claims:
            agreeing = tuple(probe for probe in claim.probes if column.get(probe))
            if not factor or len(agreeing) < 2:
                continue
            element = replace(claim, location=location, array=run.array, probes=agreeing, held_out=len(agreeing) - 2)
            if factor > 1:
                largest = max(columns[run.model][probe] & claim.mask for probe in agreeing) * factor
                odd = factor >> lowest(factor)
                texts = [f"{odd} * ({text})" if odd > 1 else text for text in (claim.formula, *claim.rivals)]
                element = replace(
                    element,
                    lsb=claim.lsb + lowest(factor),
                    width=largest.bit_length() - claim.lsb - lowest(factor),
                    formula=texts[0],
                    rivals=tuple(
                        old if old == COINCIDENCE else new for old, new in zip(claim.rivals, texts[1:], strict=True)
                    ),
                    parameter=None,
                    bias=0,
                    reset=None,
                )
            yield element

"""Find arrays of registers: runs that all hold one value, or its multiples in turn."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from anefw_infer.bits import lowest, varying
from anefw_infer.fields.claims import COINCIDENCE, Array, Claim, Column
from anefw_infer.probes import Home

_STRIDES = (4, 8, 12, 16, 32)
_SHORTEST = 4
_LONGEST = 256


class Run(NamedTuple):
    array: Array
    multiples: bool
    """Element i holds i times the value, where otherwise each holds the value itself."""

    @property
    def model(self) -> Home:
        """The element that holds the value."""
        return self.array.homes[self.multiples]


def find_runs(columns: Mapping[Home, Column]) -> Iterator[Run]:
    taken: set[Home] = set()
    for home in sorted(columns):
        if home.in_header or home in taken or not varying(columns[home].values()):
            continue
        for stride, multiples in ((stride, multiples) for stride in _STRIDES for multiples in (True, False)):
            length = 1
            while length < _LONGEST - 1 and _is_multiple(
                columns.get(Home(home.address + length * stride), {}), columns[home], 1 + length * multiples
            ):
                length += 1
            run = Run(Array(home.address - stride * multiples, length + multiples, stride), multiples)
            starts_at_zero = not multiples or not any(columns.get(run.array.homes[0], {}).values())
            if (
                run.array.length >= _SHORTEST
                and run.array.start >= 0
                and starts_at_zero
                and taken.isdisjoint(run.array.homes)
            ):
                taken.update(run.array.homes)
                yield run
                break


def _is_multiple(column: Column, model: Column, factor: int) -> bool:
    """Probes that use fewer elements leave the later ones out, or zero."""
    used = {probe: word for probe, word in column.items() if word}
    return len(set(used.values())) > 1 and all(model.get(probe, 0) * factor == word for probe, word in used.items())


def element_claims(run: Run, claims: Sequence[Claim], columns: Mapping[Home, Column]) -> Iterator[Claim]:
    """Restate the claims on a run's model for each of its elements."""
    for index, home in enumerate(run.array.homes):
        factor, column = index if run.multiples else 1, columns.get(home, {})
        for claim in claims:
            agreeing = tuple(probe for probe in claim.probes if column.get(probe))
            if not factor or len(agreeing) < 2:
                continue
            element = replace(claim, home=home, array=run.array, probes=agreeing, held_out=len(agreeing) - 2)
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

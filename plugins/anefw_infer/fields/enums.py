"""Find the bits that a category, such as the operation, decides."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any

from anefw_infer.bits import ones, runs, varying
from anefw_infer.fields.claims import COINCIDENCE, LEAST_GAIN, Claim, Column, arrangements
from anefw_infer.fields.numbers import another
from anefw_infer.fields.scopes import Family
from anefw_infer.probes import Probe

_WIDEST = 8
_MOST_NUMERIC_CODES = 8


def enum_claims(column: Column, family: Family, free: int) -> Iterator[Claim]:
    probes = [probe for probe in family.probes if probe in column]
    # A number may be a code too, if it takes few values.
    coded = [name for name, values in family.variables.items() if len(set(values)) <= _MOST_NUMERIC_CODES]
    grouped = {name: _groups(probes, name) for name in dict.fromkeys([*family.categories, *coded])}
    decided = {name: _decided_bits(column, groups) for name, groups in grouped.items()}
    for name, groups in sorted(grouped.items(), key=lambda item: (item[0] not in family.categories, len(item[1]))):
        bits = decided[name] & free
        # One bit that is never set, between two that change apart, is taken to be of the same field.
        words = {column[group[0]] for group in groups.values()}
        bits |= (
            bits << 1
            & bits >> 1
            & free
            & varying(word << 1 ^ word >> 1 for word in words)
            & ~reduce(or_, column.values())
        )
        for lsb, width in runs(bits):
            mask = ones(lsb, width)
            codes = {value: (column[group[0]] & mask) >> lsb for value, group in groups.items()}
            chance = arrangements(column[probe] & mask for probe in probes) - arrangements(codes.values())
            repeated = {codes[value] for value, group in groups.items() if len({p.data for p in group}) > 1}
            is_category = name in family.categories
            if width > _WIDEST or chance < LEAST_GAIN:
                continue
            if not is_category and (len(repeated) < len(codes) or chance < 4 * LEAST_GAIN):
                continue
            free &= ~mask
            rivals = [
                other for other in family.categories if other != name and decided[other] & mask == decided[name] & mask
            ]
            if len(repeated) < 2:
                rivals.append(COINCIDENCE)
            yield Claim(
                lsb=lsb,
                width=width,
                formula=f"{name}: "
                + ", ".join(f"{value}={code}" for value, code in sorted(codes.items(), key=_by_code)),
                parameter=name if len(set(codes.values())) >= min(len(codes), 3) else None,
                probes=tuple(probes),
                held_out=len(probes) - len(groups),
                chance=chance / 2,
                gain=chance,
                rivals=tuple(rivals),
                next_probes=tuple(_repeats(groups, codes, repeated, rivals)) if rivals else (),
                enum=_meanings(groups, codes),
            )


def _by_code(entry: tuple[Any, int]) -> tuple[int, str]:
    return entry[1], str(entry[0])


def _groups(probes: Sequence[Probe], name: str) -> dict[Any, list[Probe]]:
    groups = defaultdict(list)
    for probe in probes:
        groups[probe.labels[name]].append(probe)
    return groups


def _decided_bits(column: Column, groups: Mapping[Any, list[Probe]]) -> int:
    within = reduce(or_, (varying(column[probe] for probe in group) for group in groups.values()), 0)
    return varying(column[group[0]] for group in groups.values()) & ~within


def _meanings(groups: Mapping[Any, list[Probe]], codes: Mapping[Any, int]) -> dict[int, str]:
    """Each code is named for its commonest value."""
    sharing = Counter(codes.values())
    meanings = dict[int, str]()
    for value in sorted(groups, key=lambda value: (-len(groups[value]), str(value))):
        is_shared = sharing[codes[value]] > 1
        meanings.setdefault(codes[value], f"{value}_etc" if is_shared else f"{value}")
    return meanings


def _repeats(
    groups: Mapping[Any, list[Probe]], codes: Mapping[Any, int], repeated: set[int], rivals: Sequence[str]
) -> Iterator[Mapping[str, Any]]:
    """A second probe for each code that has only one, and one that parts the category from each rival."""
    lone = {codes[value]: group[0].parameters for value, group in groups.items() if codes[value] not in repeated}
    for parameters in lone.values():
        sizes = [name for name, value in parameters.items() if type(value) is int]
        if size := max(sizes, key=parameters.__getitem__, default=None):
            yield {**parameters, size: another(parameters[size])}
    first, *others = (group[0].parameters for group in groups.values())
    for rival in rivals:
        if differing := [other[rival] for other in others if rival in other and other[rival] != first[rival]]:
            yield {**first, rival: differing[0]}

"""Choose among the formulas that fit a register, and name their rivals."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from anefw_infer.bits import lowest, ones, varying
from anefw_infer.fields.claims import COINCIDENCE, FIRM_GAIN, LEAST_GAIN, Claim, Column, arrangements
from anefw_infer.fields.fitting import Fit, fits, lone_value_fits
from anefw_infer.fields.scopes import Family
from anefw_infer.probes import Probe

_RIVAL_MARGIN = 3.9
"""Bits. A formula that is one whole operation longer than another that fits is not its rival."""
_MOST_RIVALS = 5


class _Scored(NamedTuple):
    gain: float
    chance: float
    fit: Fit
    reset: int | None


def number_claims(
    column: Column, silent: set[Probe], family: Family, category: str | None, scope: Sequence[Probe], free: int
) -> Iterator[Claim]:
    """Claims on the `free` bits, over `scope`. `silent` probes have the task, but leave the register out."""
    probes = [probe for probe in scope if probe in column]
    omitting = [probe for probe in scope if probe in silent]
    words = [column[probe] for probe in probes]
    if changing := varying(words):
        found = set(fits(family, probes, words, free))
    else:
        found = set(lone_value_fits(family, probes, words[0])) if probes and omitting else set()
    ranked = sorted(_scored(found, words, omitting, family), key=lambda s: (-s.gain, s.fit.lsb, s.fit.text))
    for best in ranked:
        if best.gain < LEAST_GAIN or best.fit.mask & ~free:
            continue
        if (
            best.fit.formula.template.startswith("floor({} / ")
            and best.fit.mask >> 1 & ~best.fit.mask & changing & free
        ):
            continue  # the high bits of a number that nothing explains
        free &= ~best.fit.mask
        agreeing = _extended(best.fit, column, family, category) if category else probes
        rivals = {
            other.fit.text: other.fit
            for other in ranked
            if other.gain > best.gain - _RIVAL_MARGIN
            and not _restates(other.fit, best.fit)
            and other.fit.mask & changing == best.fit.mask & changing
            and (not category or all(_holds(other.fit, column, family, probe) for probe in agreeing))
        }
        names = [*list(rivals)[:_MOST_RIVALS], *_stand_ins(best.fit, agreeing, family)]
        if best.gain < FIRM_GAIN or not changing:
            names.append(COINCIDENCE)
        values = sorted({str(probe.labels[category]) for probe in agreeing}) if category else []
        yield Claim(
            lsb=best.fit.lsb,
            width=max(best.fit.width, *((best.fit.predict(family.values(p)) or 0).bit_length() for p in agreeing)),
            formula=best.fit.text,
            parameter=best.fit.parameter if best.fit.parameter in probes[0].labels else None,
            probes=tuple(agreeing),
            held_out=len(agreeing) - (2 if changing else 1),
            chance=best.chance * (len({word & best.fit.mask for word in words}) > 2),
            gain=best.gain,
            condition=f"{category} in ({', '.join(values)})" if category else "",
            rivals=tuple(names),
            next_probes=tuple(_next_probes(best.fit, list(rivals.values()), agreeing, family) if names else ()),
            encoding=best.fit.encoding,
            bias=-int(best.fit.offset) if best.fit.parameter else 0,
            reset=best.reset,
        )


def _restates(other: Fit, best: Fit) -> bool:
    """Rounding that changes nothing in any probe explains nothing more."""
    only_rounds = best.formula.unit == 1 < other.formula.unit and {*best.formula.variables} == {
        *other.formula.variables
    }
    return only_rounds or other.formula == best.formula


def _scored(found: set[Fit], words: Sequence[int], omitting: Sequence[Probe], family: Family) -> Iterator[_Scored]:
    for fit in found:
        values = [word >> fit.lsb & ones(0, fit.width) for word in words]
        reset = _reset(fit, omitting, family)
        # Leaving a register out just when the formula gives one value is evidence too.
        left_out = [reset] * len(omitting) if reset is not None and reset not in values else []
        if len({*values, *left_out}) > 1:
            chance = arrangements([*values, *left_out])
            digits = sum(min(2 + (value >> max(lowest(value), 0)).bit_length(), 7) for value in set(values))
            yield _Scored(chance + digits - fit.cost, chance, fit, reset)


def _reset(fit: Fit, omitting: Sequence[Probe], family: Family) -> int | None:
    predictions = (fit.predict(family.values(probe)) for probe in omitting)
    first = next(predictions, None)
    return first if all(other == first for other in predictions) else None


def _holds(fit: Fit, column: Column, family: Family, probe: Probe) -> bool:
    expected = fit.predict(family.values(probe))
    return (
        expected is not None and column[probe] >> fit.lsb & ones(0, max(fit.width, expected.bit_length())) == expected
    )


def _extended(fit: Fit, column: Column, family: Family, category: str) -> list[Probe]:
    """The probes of each value of the category for which the formula holds throughout."""
    groups = ([probe for probe in group if probe in column] for group in family.categories[category].values())
    return [probe for group in groups if all(_holds(fit, column, family, p) for p in group) for probe in group]


def _twins(fit: Fit, probes: Sequence[Probe], family: Family) -> Iterator[tuple[str, str, Probe]]:
    """A parameter that only some probes have, and that equals one of the formula's in all of them."""
    others = dict.fromkeys(name for probe in probes for name in family.values(probe) if name not in family.variables)
    for other in others:
        having = [probe for probe in probes if other in family.values(probe)]
        if not 2 < len(having) < len(probes):
            continue
        for name in fit.formula.variables:
            if all(family.values(probe)[other] == family.values(probe)[name] for probe in having):
                yield name, other, having[0]


def _stand_ins(fit: Fit, probes: Sequence[Probe], family: Family) -> Iterator[str]:
    for name, other, probe in _twins(fit, probes, family):
        if other in probe.labels:
            variables = tuple(other if variable == name else variable for variable in fit.formula.variables)
            yield fit._replace(formula=fit.formula._replace(variables=variables)).text


def _next_probes(
    fit: Fit, rivals: Sequence[Fit], probes: Sequence[Probe], family: Family
) -> Iterator[Mapping[str, Any]]:
    """The change to one probe under which the fewest rivals would still agree with the formula."""
    names = list(dict.fromkeys(name for candidate in (fit, *rivals) for name in candidate.formula.variables))
    base = max(probes, key=lambda probe: sum(probe.labels.get(name, 0) not in (0, 1) for name in names))
    if not all(name in base.parameters for name in names):
        return
    moves = [{name: another(base.parameters[name], step)} for step in (1, 3) for name in names]
    moves.append({name: another(base.parameters[name], step) for step, name in enumerate(names, 1)})

    def agreeing(move: Mapping[str, Any]) -> int:
        values = {**base.labels, **move}
        expected = (fit.predict(values) or 0) << fit.lsb
        return sum((rival.predict(values) or 0) << rival.lsb == expected for rival in rivals)

    yield {**base.parameters, **min(moves, key=agreeing)}
    for _, other, probe in _twins(fit, probes, family):
        if other in probe.parameters:
            yield {**probe.parameters, other: another(probe.parameters[other])}


def another(value: Any, step: int = 1) -> Any:
    """A new value of the same kind: for a size, one that is odd and not much larger than is needed."""
    if isinstance(value, bool):
        return not value
    return (
        value * (step + 0.5)
        if isinstance(value, float)
        else (value * (step + 1) if value < 64 else value // (step + 1)) | 1
    )

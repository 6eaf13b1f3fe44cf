"""Find the fields of fixed-width instructions from a label for each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from anefw_infer.bits import lowest, ones, span, varying
from anefw_infer.fields.claims import Claim, arrangements
from anefw_infer.fixed.instructions import WIDEST, Instructions, Order, words_in
from anefw_infer.layout import Entry, describe, identifier
from anefw_infer.probes import Probe

Labels = Mapping[str, Sequence[Any]]

_WIDEST_ENUM = 8
_MOST_LABELLED = 4096
_CONVINCING = 20.0
_ADDRESS_WORDS = ("addr", "pointer", "ptr")


def from_labels(probes: Sequence[Probe]) -> Instructions | None:
    """A parameter is a list with a label for each instruction, or one label for a file of one instruction."""
    labelled = [probe for probe in probes if probe.parameters]
    lists = [{k: v if isinstance(v, list) else [v] for k, v in probe.parameters.items()} for probe in labelled]
    counts = [max(map(len, labels.values())) for labels in lists]
    sizes = {len(probe.data) / max(count, 1) for probe, count in zip(labelled, counts, strict=True)}
    if len(sizes) != 1 or not (size := sizes.pop()).is_integer() or size > WIDEST:
        return None
    labels = {
        name: [value for own, n in zip(lists, counts, strict=True) for value in (own[name] * n)[:n]][:_MOST_LABELLED]
        for name in lists[0]
        if all(len(own.get(name, ())) in (1, n) for own, n in zip(lists, counts, strict=True))
    }
    orders: tuple[Order, ...] = ("little", "big")
    found = {order: _claims(labels, words_in(labelled, int(size), order, _MOST_LABELLED), labelled) for order in orders}
    order = max(orders, key=lambda order: round(sum(claim.gain for claim in found[order])))
    if max((claim.chance for claim in found[order]), default=0) < _CONVINCING:
        return None
    entries = [_entry(claim) for claim in found[order]]
    addresses = [entry for entry in entries if any(word in entry.name.lower() for word in _ADDRESS_WORDS)]
    if len(addresses) == 1:
        addresses[0].role = "memory.address"
    return Instructions(int(size), order, labelled, entries, found[order])


def _entry(claim: Claim) -> Entry:
    name, _, unit = (
        claim.formula.rpartition(" / ") if claim.parameter is None and " / " in claim.formula else ("", "", "1")
    )
    return Entry(
        name=identifier(claim.parameter or name or claim.formula.rpartition(" ")[0][:-2]),
        lsb=claim.lsb,
        width=claim.width,
        type=claim.encoding,
        scale=int(unit),
        enum={code: identifier(meaning) for code, meaning in claim.enum.items()},
        notes=[describe(claim).partition(": ")[2]],
    )


def _claims(labels: Labels, words: Sequence[int], probes: Sequence[Probe]) -> list[Claim]:
    """The best range for each label. Ranges may not overlap, so the label with the most evidence chooses first."""
    claims = []
    taken = 0
    for name, values in sorted(labels.items(), key=lambda item: -arrangements(item[1])):
        chance = arrangements(values)
        found = [fit for fit in (*_numbers(name, values, words), *_codes(name, values, words)) if not fit[1] & taken]
        if chance >= 4 and found:
            (formula, mask, details), *others = found
            places = {lowest(other) for _, other, _ in others if not other & mask}
            taken |= mask
            lsb, width = span(mask)
            claims.append(
                Claim(
                    lsb=lsb,
                    width=width,
                    formula=formula,
                    parameter=name if formula == name or details.get("enum") else None,
                    probes=tuple(probes),
                    instructions=len(words),
                    held_out=len(words) - (len(details.get("enum", ())) or 2),
                    chance=chance if not details.get("enum") else chance - arrangements(set(values)),
                    gain=chance / (2 if details.get("enum") else 1),
                    rivals=tuple(f"{name} from bit {place}" for place in sorted(places)),
                    **details,
                )
            )
    return sorted(claims, key=lambda claim: claim.lsb)


def _numbers(name: str, values: Sequence[Any], words: Sequence[int]) -> Iterator[tuple[str, int, dict[str, Any]]]:
    """Ranges that hold the label itself, one less or more, or the label without its clear low bits."""
    if not all(isinstance(value, int) for value in values) or not any(values):
        return
    zeros = min(lowest(value) for value in values if value)
    forms = [(name, 0, 0), (f"{name} - 1", 0, -1), (f"{name} + 1", 0, 1)]
    forms += [(f"{name} / {1 << shift}", shift, 0) for shift in range(1, zeros + 1)]
    for formula, shift, offset in forms:
        numbers = [(value >> shift) + offset for value in values]
        signed = min(numbers) < 0
        width = max(max(numbers), ~min(numbers)).bit_length() + signed
        mask = ones(0, width)
        if 0 < width <= WIDEST and not (signed and offset):
            for lsb in range(max(words).bit_length()):
                if all(word >> lsb & mask == number & mask for word, number in zip(words, numbers, strict=True)):
                    yield formula, mask << lsb, {"encoding": "signed" if signed else "unsigned"}


def _codes(name: str, values: Sequence[Any], words: Sequence[int]) -> Iterator[tuple[str, int, dict[str, Any]]]:
    """The bits that the label decides, if they have a code for each of its values."""
    groups = defaultdict(list)
    for value, word in zip(values, words, strict=True):
        groups[value].append(word)
    decided = varying(words)
    for group in groups.values():
        decided &= ~varying(group)
    if decided and 2 * len(groups) <= len(words) and span(decided)[1] <= _WIDEST_ENUM:
        mask = ones(*span(decided))
        enum = {(group[0] & mask) >> lowest(mask): str(value) for value, group in groups.items()}
        if len(enum) == len(groups) and not mask & varying(words) & ~decided:
            yield f"{name}: " + ", ".join(f"{v}={code}" for code, v in sorted(enum.items())), mask, {"enum": enum}

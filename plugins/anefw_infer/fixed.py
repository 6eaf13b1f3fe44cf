"""Infer fixed-width instructions: their width, and their fields from labels or else from how the bits change."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from anefw_infer.bits import bits_text, lowest, ones, span, varying
from anefw_infer.fields.claims import Claim, arrangements
from anefw_infer.layout import Entry, describe, identifier
from anefw_infer.probes import Probe
from anefw_infer.writer import CITED, Tables, spec_text

Order = Literal["little", "big"]
Labels = Mapping[str, Sequence[Any]]

_WIDEST = 64
_WIDEST_ENUM = 8
_MOST_BYTES = 1 << 16
_MOST_LABELLED = 4096
_FEWEST_INSTRUCTIONS = 16
_CONVINCING = 20.0
_LEAST_SAVING = 0.03
_ADDRESS_WORDS = ("addr", "pointer", "ptr")


@dataclass(frozen=True)
class Instructions:
    """An inferred format of fixed-width instructions."""

    size: int
    byte_order: Order
    probes: Sequence[Probe]
    entries: Sequence[Entry]
    claims: Sequence[Claim] = ()
    rivals: tuple[str, ...] = ()

    @property
    def labelled(self) -> bool:
        return bool(self.claims)

    @property
    def summary(self) -> str:
        return f"{self.byte_order}-endian instructions of {self.size} bytes, with {len(self.entries)} fields"

    def remarks(self) -> Iterator[str]:
        if not self.labelled:
            yield f"without labels, fields are guessed at {', '.join(bits_text(e.lsb, e.width) for e in self.entries)}"

    def reset(self, claim: Claim) -> None:
        """Instructions leave nothing out."""

    def spec(self, generation: str) -> str:
        tables = Tables()
        instruction = {
            "bytes": self.size,
            "byte_order": self.byte_order,
            **CITED,
            "fields": tables.fields(self.entries),
        }
        source = f"anefw infer, on {sum(len(probe.data) for probe in self.probes) // self.size} instructions"
        return spec_text(generation, source, {"enums": tables.enums, "instruction": instruction})


def find_instructions(probes: Sequence[Probe]) -> Instructions | None:
    probes = [probe for probe in probes if probe.data]
    return _from_labels(probes) or _from_bytes(probes)


def _words(probes: Sequence[Probe], size: int, order: Order, limit: int) -> list[int]:
    data = b"".join(probe.data for probe in probes)[: limit * size]
    return [int.from_bytes(data[start : start + size], order) for start in range(0, len(data), size)]


def _from_labels(probes: Sequence[Probe]) -> Instructions | None:
    """A parameter is a list with a label for each instruction, or one label for a file of one instruction."""
    labelled = [probe for probe in probes if probe.parameters]
    lists = [{k: v if isinstance(v, list) else [v] for k, v in probe.parameters.items()} for probe in labelled]
    counts = [max(map(len, labels.values())) for labels in lists]
    sizes = {len(probe.data) / max(count, 1) for probe, count in zip(labelled, counts, strict=True)}
    if len(sizes) != 1 or not (size := sizes.pop()).is_integer() or size > _WIDEST:
        return None
    labels = {
        name: [value for own, n in zip(lists, counts, strict=True) for value in (own[name] * n)[:n]][:_MOST_LABELLED]
        for name in lists[0]
        if all(len(own.get(name, ())) in (1, n) for own, n in zip(lists, counts, strict=True))
    }
    orders: tuple[Order, ...] = ("little", "big")
    found = {order: _claims(labels, _words(labelled, int(size), order, _MOST_LABELLED), labelled) for order in orders}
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
    claims, taken = [], 0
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
        for lsb in range(max(words).bit_length()) if 0 < width <= _WIDEST and not (signed and offset) else ():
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


def _from_bytes(probes: Sequence[Probe]) -> Instructions | None:
    """The width is the period under which the bytes are cheapest to code, column by column."""
    data = np.frombuffer(b"".join(probe.data for probe in probes), np.uint8)
    sizes = [size for size in range(1, _WIDEST + 1) if all(len(probe.data) % size == 0 for probe in probes)]
    sizes = [size for size in sizes if len(data) >= size * _FEWEST_INSTRUCTIONS]
    costs = {size: _cost(data[: _MOST_BYTES // size * size].reshape(-1, size)) for size in sizes}
    size = min(costs, key=costs.__getitem__, default=1)
    if size == 1 or costs[size] > costs[1] * (1 - _LEAST_SAVING) or (costs[1] - costs[size]) * len(data) < 64:
        return None
    rows = data[: _MOST_BYTES // size * size].reshape(-1, size)
    # The bits of a number change less and less toward its top, so the right byte order has the fewest boundaries.
    cuts: dict[Order, list[int]] = {"little": _boundaries(rows), "big": _boundaries(rows[:, ::-1])}
    order = min(cuts, key=lambda order: len(cuts[order]))
    words = _words(probes, size, order, len(rows))
    note = "from how often its bits change; a neighbour whose bits change as often may be part of it"
    ranges = (span(mask) for low, high in pairwise(cuts[order]) if (mask := varying(words) & ones(low, high - low)))
    entries = [Entry(name=f"bits_{lsb}", lsb=lsb, width=width, notes=[note]) for lsb, width in ranges]
    return Instructions(size, order, probes, entries)


def _cost(rows: NDArray[np.uint8]) -> float:
    """Bits for a byte, when each column is coded bit by bit or from a table of its values, whichever is less."""
    count, total = len(rows), 0.0
    for column in rows.T:
        values = Counter(column.tolist())
        by_table = arrangements(values.elements()) + len(values) * (8 + np.log2(count) / 2)
        by_bits = sum(
            _entropy(n / count) * count + np.log2(count) for n in np.unpackbits(column[:, None], axis=1).sum(0)
        )
        total += min(by_table, by_bits)
    return float(total / rows.size)


def _entropy(share: float) -> float:
    return float(-sum(p * np.log2(p) for p in (share, 1 - share) if p > 0))


def _boundaries(rows: NDArray[np.uint8]) -> list[int]:
    """A field starts where a bit changes clearly more often than the bit below it."""
    bits = np.unpackbits(rows, axis=1, bitorder="little")
    rates = (bits[1:] != bits[:-1]).mean(axis=0)
    noise = 2.5 / len(rows) ** 0.5
    cuts = [0]
    for bit in range(1, len(rates)):
        if (
            rates[bit] > rates[bit - 1] + noise * min(1, 4 * rates[bit - 1]) + 1 / len(rows)
            or bit - cuts[-1] == _WIDEST
        ):
            cuts.append(bit)
    return [*cuts, len(rates)]

"""An inferred format of fixed-width instructions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from anefw_infer.bits import bits_text
from anefw_infer.fields.claims import Claim
from anefw_infer.layout import Entry
from anefw_infer.probes import Probe
from anefw_infer.writer import CITED, Tables, spec_text

Order = Literal["little", "big"]

WIDEST = 64


@dataclass(frozen=True)
class Instructions:
    size: int
    byte_order: Order
    probes: Sequence[Probe]
    entries: Sequence[Entry]
    claims: Sequence[Claim] = ()
    rivals: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return f"{self.byte_order}-endian instructions of {self.size} bytes, with {len(self.entries)} fields"

    def remarks(self) -> Iterator[str]:
        if not self.claims:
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


def words_in(probes: Sequence[Probe], size: int, order: Order, limit: int) -> list[int]:
    data = b"".join(probe.data for probe in probes)[: limit * size]
    return [int.from_bytes(data[start : start + size], order) for start in range(0, len(data), size)]

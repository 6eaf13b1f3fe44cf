"""One image's register maps, as findings."""

import operator
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce

from anefw import MmioAccess
from anefw.spec import Spec, Specs
from anefw_symbolic.instructions import PAGE
from anefw_symbolic.registers.fields import fields
from anefw_symbolic.registers.findings import MmioField, MmioRegister
from anefw_symbolic.registers.fit import Fit, best_fit
from anefw_symbolic.registers.merge import ABSOLUTE, Register, merge

_MAX_VALUES = 32


def candidate_specs(generation: str, specs: Specs) -> list[Spec]:
    """A generation's own spec. A driver for no one generation is tried on all, the best known first."""
    if own := specs.get(generation):
        return [own]
    known = filter(None, map(specs.get, specs.generations))
    return sorted(known, key=lambda spec: sum(one.evidence == "inferred" for one in spec.mmio.values()))


def register_rows(
    image: str, accesses: Iterable[MmioAccess], polls: Collection[tuple[int, int]], specs: Sequence[Spec]
) -> Iterator[MmioRegister | MmioField]:
    """`polls` holds the address of each poll, with that of its load."""
    for device, registers in sorted(merge(accesses).items()):
        # Absolute addresses may hold several engines.
        while fit := best_fit(registers, specs, device == ABSOLUTE):
            pages = {register.offset // PAGE for register in fit.named}
            for register in registers:
                if register.offset // PAGE in pages:
                    yield from _rows(image, device, register, polls, fit)
            registers = [register for register in registers if register.offset // PAGE not in pages]
        for register in registers:
            yield from _rows(image, device, register, polls, None)


def _rows(
    image: str, device: str, register: Register, polls: Collection[tuple[int, int]], fit: Fit | None
) -> Iterator[MmioRegister | MmioField]:
    offset, address = register.offset, None
    if device == ABSOLUTE:
        base = fit.start if fit else offset // PAGE * PAGE
        device, offset, address = hex(base), offset - base, offset
    known = fit.named.get(register) if fit else None
    accesses = register.accesses
    found = list(fields(register))
    is_seen = any(access.evidence != "inferred" for access in accesses) and not known
    values = sorted({access.value for access in accesses if access.direction == "write"} - {None})  # type: ignore[type-var]
    yield MmioRegister(
        evidence="observed" if is_seen else "inferred",
        image=image,
        device=device,
        offset=offset,
        address=address,
        name=known and known.name_for(register.strides),
        named_by="spec" if known else None,
        width=register.width,
        access="read-write" if len(register.directions) > 1 else accesses[0].direction,
        strides=register.strides,
        counts=tuple(known.counts[stride] if known else register.counts[stride] for stride in register.strides),
        fields=tuple(map(str, found)),
        bits_set=_union(access.bits_set for access in accesses),
        bits_cleared=_union(access.bits_cleared for access in accesses),
        bits_tested=_union(access.bits_tested for access in accesses),
        values_written=tuple(f"{value:#x}" for value in values[:_MAX_VALUES]),
        polled=any(
            a.direction == "read" and (a.address, getattr(a, "instruction", a.address)) in polls for a in accesses
        ),
        from_table=all(access.table_offsets for access in accesses),
        functions=tuple(sorted(register.functions)),
        name_support=fit.support if fit and known else None,
        basis=tuple(sorted({access.basis or access.origin for access in accesses})),
    )
    names = {field.mask: field.name for field in known.register.fields} if known else {}
    for field in found:
        yield MmioField(
            evidence="inferred",
            image=image,
            device=device,
            offset=offset,
            name=names.get(field.mask),
            named_by="spec" if field.mask in names else None,
            **field._asdict(),
        )


def _union(masks: Iterable[int | None]) -> int | None:
    return reduce(operator.or_, filter(None, masks), 0) or None

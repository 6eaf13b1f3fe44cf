"""Decide whether a device is the one that a spec describes, from how well its registers fit.

Code that uses 0x0, 0x4, 0x54 and 0x1000[0x148] fits the M1's task manager if the engine starts 0x20000 before its base.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from anefw.spec import Register as SpecRegister
from anefw.spec import Spec
from anefw_symbolic.instructions import PAGE
from anefw_symbolic.registers.fields import masks
from anefw_symbolic.registers.merge import Register

_WORD = 4
# Chosen so that the task manager fits and none of the sample drivers for other devices does.
_MIN_HITS, _MIN_SHARE, _MIN_SIGNS = 4, 0.75, 4
# Few devices have offsets or strides this large, so agreeing on one is a sign.
_FAR_OFFSET = 0x10000
_LONG_STRIDE = 0x100


class Known(NamedTuple):
    """A register of a spec, with the number of elements that follow it along each stride."""

    register: SpecRegister
    counts: dict[int, int]
    positions: dict[int, int]
    """By stride, where its index stands in the name."""

    def name_for(self, strides: Iterable[int]) -> str:
        """An array is named for all its elements, as in `task_queue[].slot[]`."""
        open_indices = {self.positions[stride] for stride in strides}
        return re.sub(r"\[\d+\]", lambda i: "[]" if i.start() in open_indices else i[0], self.register.name)


class Fit(NamedTuple):
    spec: Spec
    start: int
    """Where the engine's base lies, counted from the device's."""
    named: dict[Register, Known]
    tried: int
    signs: int

    @property
    def support(self) -> str:
        return (
            f"{len(self.named)} of {self.tried} registers fit the {self.spec.generation} spec"
            f" if the engine's base is at {self.start:#x}"
        )


def best_fit(registers: Sequence[Register], specs: Iterable[Spec], is_absolute: bool) -> Fit | None:
    """Any device has a few low offsets in a row, so a fit needs signs that do not come about by chance."""
    fits = (
        _fit(registers, spec, start, is_absolute)
        for spec in specs
        for start in sorted({r.offset // PAGE * PAGE - page for r in registers for page in _pages(spec)})
    )
    good = [fit for fit in fits if len(fit.named) >= max(_MIN_HITS, _MIN_SHARE * fit.tried) and fit.signs >= _MIN_SIGNS]
    return max(good, key=lambda fit: (len(fit.named), fit.signs), default=None)


def _fit(registers: Sequence[Register], spec: Spec, start: int, is_absolute: bool) -> Fit:
    pages = _pages(spec)
    known = _known(spec)
    tried = [register for register in registers if (register.offset - start) // PAGE * PAGE in pages]
    named = {
        register: entry
        for register in tried
        if (entry := known.get(register.offset - start))
        and register.width == _WORD
        and register.counts.keys() <= entry.counts.keys()
    }
    signs = sum(_signs(register, entry) for register, entry in named.items())
    # A far page that needed no shift is one sign, however many lie in it: mtk_scp has five in a row at 0x24000.
    signs += not is_absolute and start == 0 and any(register.offset >= _FAR_OFFSET for register in named)
    return Fit(spec, start, named, len(tried), signs)


def _signs(register: Register, entry: Known) -> int:
    """Odd strides, and masks that are the spec's fields."""
    strides = sum(1 + (stride >= _LONG_STRIDE) for stride in register.strides if stride.bit_count() > 1)
    fields = {field.mask for field in entry.register.fields} & {mask for _, mask in masks(register)}
    return strides + len(fields)


@cache
def _pages(spec: Spec) -> frozenset[int]:
    return frozenset(offset // PAGE * PAGE for offset in spec.mmio)


@cache
def _known(spec: Spec) -> dict[int, Known]:
    """A spec lists each element by itself, so the strides are read back from the names."""
    offsets = {register.name: offset for offset, register in spec.mmio.items()}
    known = {}
    for offset, register in spec.mmio.items():
        entry = known[offset] = Known(register, {}, {})
        for index in re.finditer(r"\[(\d+)\]", register.name):
            before = register.name[: index.start()]
            after = register.name[index.end() :]
            first = int(index[1])
            count = 1
            while f"{before}[{first + count}]{after}" in offsets:
                count += 1
            if count > 1:
                stride = offsets[f"{before}[{first + 1}]{after}"] - offset
                entry.counts[stride], entry.positions[stride] = count, index.start()
    return known

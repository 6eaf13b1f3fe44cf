"""The simplest guess about a new chip: that it keeps every field where a known one has it."""

from collections import defaultdict
from collections.abc import Sequence

from anefw.spec import Spec, array_name
from anefw_infer.fields.claims import Array
from anefw_infer.layout import Entry, Layout
from anefw_infer.probes import Home, Probe


def unchanged_layout(spec: Spec, probes: Sequence[Probe]) -> Layout:
    layout, arrays = Layout(probes), defaultdict(list)
    for in_header, registers in ((True, spec.header), (False, spec.registers)):
        for register in registers.values():
            home = Home(register.address, in_header)
            layout.names[home] = array_name(register.name)
            layout.entries[home] = [Entry.of(field, f"as in {spec.generation}") for field in register.fields]
            layout.resets |= {} if register.reset is None else {home: register.reset}
            arrays[array_name(register.name)].append(register.address)
    layout.arrays = {Array(first, 1 + len(rest), rest[0] - first) for first, *rest in arrays.values() if rest}
    layout.assumed = dict(spec.assumed)
    return layout

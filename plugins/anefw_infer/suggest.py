"""Improve a spec from real programs. Each lifted task is a probe, with its operation's sizes as the parameters."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from anefw import isa
from anefw.spec import Spec, array_name
from anefw_infer.bits import bits_text
from anefw_infer.fields.claims import Claim
from anefw_infer.fields.search import find_claims
from anefw_infer.layout import describe, framing_bits, identifier
from anefw_infer.probes import Location, Probe
from anefw_infer.resets import propose_resets, refuted_resets, written_words
from anefw_infer.writer import Hex, Table, yaml_text

_MOST_TASKS = 240
_LEAST_HELD_OUT = 12
_LEAST_CHANCE = 10.0
"""Bits."""
_SOURCE = "suggested"


class Suggestions(NamedTuple):
    patch: Table
    changes: int
    remarks: list[str]
    """What a patch cannot say: contradictions, and reset values that have rivals."""

    def text(self) -> str:
        return "".join(f"# {remark}\n" for remark in self.remarks) + yaml_text(self.patch)


def suggest(spec: Spec, programs: Sequence[isa.Program]) -> Suggestions:
    source = {_SOURCE: f"anefw spec suggest, on {len(programs)} programs"}
    patch: Table = {"generation": spec.generation, "extends": spec.generation, "sources": source}
    written = written_words(programs)
    remarks = list(_contradictions(spec, programs))
    count = 0

    def entry(location: Location) -> Table | None:
        """The patch's table for a register. An element of an array has none of its own."""
        register = (spec.header if location.in_header else spec.registers).get(location.address)
        if register and "[" in register.name:
            return None
        block, _, name = (register.name if register else f"{_SOURCE}.r{location.address:04x}").partition(".")
        parent = (
            patch.setdefault("header", {})
            if location.in_header
            else patch.setdefault("blocks", {}).setdefault(block, {})
        )
        table: Table = parent.setdefault("registers", {}).setdefault(
            name, {} if register else {"offset": Hex(location.address)}
        )
        return table

    addresses = {register.name: register.address for register in spec.registers.values()}
    resets = propose_resets(spec, programs, written)
    for reset in refuted_resets(spec, programs, written):
        remarks.append(f"contradicted: {reset.tasks} tasks do not fit the reset value of {reset.register}")
        resets.append(reset)
    for reset in resets:
        if reset.value is None:
            remarks.append(f"undecided: {reset.register} may reset to {' or '.join(map(hex, reset.rivals[:4]))}")
        elif (table := entry(Location(addresses[reset.register]))) is not None:
            table |= {"reset": Hex(reset.value), "reset_evidence": "inferred"}
            count += 1
    taken: Counter[Location] = Counter()
    for claim in _claims(spec, programs):
        if not taken[claim.location] & claim.mask and (table := entry(claim.location)) is not None:
            taken[claim.location] |= claim.mask
            field: Table = {"bits": bits_text(claim.lsb, claim.width), "doc": describe(claim).partition(": ")[2]}
            field |= {"bias": claim.bias} if claim.bias else {}
            name = identifier(f"{claim.parameter or 'bits'}_{claim.lsb}")
            table.setdefault("fields", {})[name] = field | {"evidence": "inferred", "source": _SOURCE}
            count += 1
    return Suggestions(patch, count, remarks)


def _parameters(operation: isa.Operation) -> dict[str, Any]:
    source, result = operation.input, operation.output
    assert source is not None and result is not None
    sizes = {"groups": source.groups, "in_c": source.channels, "in_h": source.height, "in_w": source.width}
    sizes |= {"out_c": result.channels, "out_h": result.height, "out_w": result.width}
    window = operation.window
    sizes |= {"kh": window.height, "kw": window.width, "stride": window.stride_x}
    kinds = {"engine": "neural" if operation.neural else "planar", "function": f"{operation.kind}_{operation.function}"}
    kinds |= {"source": operation.sources[0].space, "result": operation.result.space if operation.result else ""}
    kinds |= {"activation": operation.neural.activation if operation.neural else "none"}
    return (
        kinds
        | sizes
        | {"sources": len(operation.sources), "fetches": bool(operation.neural and operation.neural.weights)}
    )


def _claims(spec: Spec, programs: Sequence[isa.Program]) -> list[Claim]:
    """On bits without a name: those without a rival that are a parameter itself, or that chance would hardly give."""
    probes = {
        (task.header, task.values): Probe("", repr(task.values).encode(), _parameters(operation), tasks=(task,))
        for program in programs
        for task, operation in zip(program.tasks, program.operations, strict=True)
        if not operation.reason
    }
    sample = list(probes.values())[:: len(probes) // _MOST_TASKS + 1]
    named = framing_bits(spec.grammar)
    for in_header, registers in ((True, spec.header), (False, spec.registers)):
        for register in registers.values():
            location = Location(register.address, in_header)
            named[location] = named.get(location, 0) | register.named_bits
    claims = (
        claim for claim in find_claims(sample, named, trusting=True) if not claim.mask & named.get(claim.location, 0)
    )
    firm = (
        claim
        for claim in claims
        if not claim.rivals and claim.held_out >= _LEAST_HELD_OUT and (claim.parameter or claim.chance >= _LEAST_CHANCE)
    )
    return sorted(firm, key=lambda claim: -claim.gain)


def _contradictions(spec: Spec, programs: Sequence[isa.Program]) -> Iterator[str]:
    """Apple's compiler writes no task that hangs, and no code that has no meaning."""
    hanging = Counter(
        doubt.setting for p in programs for one in p.operations for doubt in one.doubts if doubt.effect == "hangs"
    )
    yield from (
        f"contradicted: {count} tasks have {setting}, which is said to hang" for setting, count in hanging.items()
    )
    codes: Counter[tuple[str, int]] = Counter()
    for address, words in written_words(programs).items():
        if address not in spec.registers:
            continue
        for field in spec.registers[address].fields:
            if not field.enum:
                continue
            for word, count in words.items():
                if (code := isa.field_bits(field, word)) not in field.enum:
                    codes[array_name(f"{field.register}.{field.name}"), code] += count
    for (name, code), count in sorted(codes.items()):
        yield f"contradicted: {count} tasks have {name} = {code}, which its enum lacks"

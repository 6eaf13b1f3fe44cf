"""Whether a function returns a value, which no instruction says: every `ret` leaves something in x0."""

from anefw_symbolic.index.effects import effect_of
from anefw_symbolic.listing.recovery.dataflow import Dataflow
from anefw_symbolic.listing.recovery.evidence import Chance, Evidence
from anefw_symbolic.listing.recovery.operands import V0, Operand
from anefw_symbolic.listing.recovery.routine import Kind, Step
from anefw_symbolic.listing.recovery.signatures import Signatures


def result_of(signatures: Signatures, address: int) -> Operand | None:
    flow = signatures.flow(address)
    general, vector = _sources(flow, 0), _sources(flow, V0)
    if any(_is_only_returned(signatures, flow, source, V0) for source in vector):
        return Operand(V0, min(_bits(flow, vector, V0), 64))
    result = Operand(0, _bits(flow, general, 0))
    if any(_is_only_returned(signatures, flow, source, 0) for source in general):
        return result
    if signatures.result_is_used(address):
        return result
    # With no caller to ask, a value is shown unless some path has none.
    has_value = bool(general) and all(_could_be_result(signatures, flow, source) for source in general)
    return result if has_value and signatures.result_is_used(address) is None else None


def further_results_of(signatures: Signatures, flow: Dataflow, first: Operand | None) -> list[Operand]:
    """A small struct or a 128-bit number also fills x1, and a struct of floats up to three more vector registers."""
    if first is None:
        return []
    evidence = Evidence(flow)
    returns = [step for step in flow.routine.steps if step.kind is Kind.RETURN]
    found = []
    further_registers = range(V0 + 1, V0 + 4) if first.number == V0 else (1,)
    for register in further_registers:
        sources = _sources(flow, register)
        is_meant = signatures.result_is_read(flow.routine.function.address, register) or all(
            _is_only_returned(signatures, flow, source, register) and not _may_be_flush(source, register)
            for source in sources
        )
        chances = [evidence.chance(step, register) for step in returns]
        if not (is_meant and all(chances) and max(chances) >= Chance.LIKELY):
            break
        found.append(Operand(register, min(_bits(flow, sources, register), 64)))
    return found


def _may_be_flush(source: Step, register: int) -> bool:
    """A device's register is often read only to flush writes, and a store may step its base for no use."""
    written = source.operands.written(register)
    is_narrow = written is not None and register < V0 and written.bits < 64
    return source.instruction.is_load_or_store and (is_narrow or effect_of(source.instruction).step not in (0, None))


def _sources(flow: Dataflow, register: int) -> list[Step]:
    returns = (step for step in flow.routine.steps if step.kind is Kind.RETURN)
    return list(dict.fromkeys(source for step in returns for source in flow.sources(step, register)))


def _is_only_returned(signatures: Signatures, flow: Dataflow, source: Step, register: int) -> bool:
    uses = flow.uses(source, register)
    if not source.operands.written(register) or uses.readers:
        return False
    return all(
        register not in (one.number for one in signatures.arguments(flow, call).registers) for call in uses.calls
    )


def _could_be_result(signatures: Signatures, flow: Dataflow, source: Step) -> bool:
    if source is flow.entry:
        return False
    readers = flow.uses(source, 0).readers
    if source.kind is Kind.CALL:
        callee = flow.routine.reached_by(source)
        return bool(readers) or callee is None or bool(signatures.result_is_used(callee))
    return not all(
        reader.instruction.is_load_or_store and effect_of(reader.instruction).source == 0 for reader in readers
    )


def _bits(flow: Dataflow, sources: list[Step], register: int) -> int:
    written = [operand.bits for source in sources if (operand := source.operands.written(register))]
    read = [flow.uses(source, register).bits(register) for source in sources if source.kind is Kind.CALL]
    return max(written + read, default=0) or 64

"""Propose reset values from what a compiler leaves out.

From H14 on, a task omits each register whose value would be the reset value. So that value is never written, and it
must make sense of every task that omits it. For example, no task writes 16 output channels, and the weights of those
that write no count have the size for 16 channels and for no other. Each candidate is tried in the lifter, and counts
its contradictions: refused tasks, weights of the wrong size, and tensors that are not covered exactly.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, product
from math import prod

from anefw import Evidence, Finding, Hex, UnsupportedError, isa
from anefw.spec import Field, Register, Spec

_MOST_CANDIDATES = 200
_MOST_PROGRAMS = 8
"""For each register. More would repeat the same contradictions."""
_MOST_MISFITS = 2
_SMALL_FIELD_BITS = 4
"""Every value of such a field is tried. A wider one gets powers of two, and the sizes of the tensors."""


@dataclass(frozen=True, kw_only=True)
class ResetValue(Finding):
    """A reset value that the spec lacks, as the tasks that omit the register suggest it."""

    view = "proposed_resets"
    subject = "{register}"
    summary = "{tasks} tasks omit it, and fit {value:#x}"

    register: str
    """The register's name."""
    value: Hex | None
    """The word that fits those tasks best, if one does. Bits that change no result have their simplest value."""
    tasks: int
    """How many tasks omit the register and need it."""
    rivals: tuple[int, ...]
    """Where there is no value, the words that fit alike and mean different things."""
    evidence: Evidence = "inferred"


def written_words(programs: Sequence[isa.Program]) -> dict[int, Counter[int]]:
    """How often each word is written, by address."""
    written: dict[int, Counter[int]] = defaultdict(Counter)
    for address, word in (write for program in programs for task in program.tasks for write in task.writes):
        written[address][word] += 1
    return written


def refuted_resets(
    spec: Spec, programs: Sequence[isa.Program], written: Mapping[int, Counter[int]]
) -> Iterator[ResetValue]:
    """Where programs lift but do not fit their tensors or weights: each other reset value under which they would."""
    lifted = [p for p in programs if not any(one.reason or one.not_modelled for one in p.operations)]
    misfits = sorted(filter(_contradictions, lifted), key=lambda program: len(program.tasks))

    def omit(some: Sequence[isa.Program], address: int) -> list[isa.Program]:
        return [p for p in some if any(address not in task.layout.last_write for task in p.tasks)]

    for register in spec.registers.values():
        omitting = omit(misfits, register.address)
        # Some sound programs do not fit either, such as a slice. A wrong value breaks most that rely on it.
        if register.reset is None or "[" in register.name or 2 * len(omitting) <= len(omit(lifted, register.address)):
            continue
        without = replace(spec, registers={**spec.registers, register.address: register._replace(reset=None)})
        for found in propose_resets(
            without, omitting[:_MOST_MISFITS], {register.address: written.get(register.address, Counter())}
        ):
            if found.value not in (None, register.reset):
                trial = _with_resets(spec, {register.address: found.value or 0})
                changes = [_contradictions(_under(trial, p)) - _contradictions(p) for p in programs]
                yield from [found] * (max(changes) <= 0 > min(changes))


def propose_resets(
    spec: Spec, programs: Sequence[isa.Program], written: Mapping[int, Counter[int]]
) -> list[ResetValue]:
    """`written` counts the words that all of the generation's tasks write, by address."""
    unknown = [
        register for register in spec.registers.values() if register.reset is None and written.get(register.address)
    ]
    sizes = {size for program in programs for tensor in program.tensors for size in tensor.shape}
    candidates = {
        register.address: found
        for register in unknown
        if any(field.role for field in register.fields)
        and (found := _candidates(register, written[register.address], sizes))
    }
    guesses = {address: words[0] for address, words in candidates.items()}
    needing = {address: _needing(spec, programs, guesses, address) for address in candidates}
    best: dict[int, list[int]] = {}
    # One task may omit several registers, so the second round tries each beside better guesses for the others.
    for address in [address for address, found in needing.items() if found] * 2:
        chosen = [
            program for program, _ in sorted(needing[address], key=lambda item: len(item[0].tasks))[:_MOST_PROGRAMS]
        ]
        twins = _twins(spec, address, needing, candidates)
        scores = {}
        for word in candidates[address]:
            trial = _with_resets(
                spec, guesses | {place: word for place in (address, *twins) if word in candidates[place]}
            )
            scores[word] = sum(_contradictions(_under(trial, program)) for program in chosen)
        best[address] = _between_written([w for w in scores if scores[w] == min(scores.values())], written[address])
        guesses[address] = best[address][0]
    proposals = []
    for address, (first, *others) in best.items():
        rivals = tuple(_other_meanings(spec, needing[address][0][0], guesses, address, others))
        name, tasks = spec.registers[address].name, sum(count for _, count in needing[address])
        value, rivals = (None, (first, *rivals)) if rivals else (first, ())
        proposals.append(ResetValue(register=name, value=value, tasks=tasks, rivals=rivals))
    return proposals


def _candidates(register: Register, written: Counter[int], sizes: set[int]) -> list[int]:
    """Words that are never written, the simplest first: each part is 0 if it ever is, or else has its usual value."""

    def usual(mask: int) -> list[int]:
        counts = Counter[int]()
        for word, count in written.items():
            counts[word & mask] += count
        return sorted(counts, key=lambda part: (part != 0, -counts[part]))

    def values(field: Field) -> list[int]:
        numbers = range(1 << field.width) if field.width <= _SMALL_FIELD_BITS else (1 << n for n in range(field.width))
        more = [*field.enum] or sorted({*numbers, *(size for size in sizes if size < 1 << field.width)})
        return list(dict.fromkeys([*usual(field.mask), *(number << field.lsb for number in more)]))

    with_roles = [field for field in register.fields if field.role]
    rest = sum(usual(field.mask)[0] for field in register.fields if not field.role)
    unnamed = Counter(word & ~register.named_bits for word in written.elements()).most_common(1)[0][0]
    simplest = sum(usual(field.mask)[0] for field in with_roles)
    # Sizes that share a word vary together. Otherwise one field at a time departs from the simplest word.
    if len(with_roles) > 1 and min(field.width for field in with_roles) > _SMALL_FIELD_BITS:
        parts: Iterator[int] = (sum(pair) for pair in product(*(values(field) for field in with_roles)))
        shifts = [field.lsb for field in with_roles]
        parts = iter(
            sorted(parts, key=lambda word: len({word >> shift & (1 << with_roles[0].width) - 1 for shift in shifts}))
        )
    else:
        parts = (simplest & ~field.mask | value for field in with_roles for value in values(field))
    words = dict.fromkeys(rest | unnamed | part for part in (simplest, *parts))
    return list(islice((word for word in words if word not in written), _MOST_CANDIDATES))


def _with_resets(spec: Spec, resets: Mapping[int, int]) -> Spec:
    changed = {address: spec.registers[address]._replace(reset=word) for address, word in resets.items()}
    return replace(spec, registers={**spec.registers, **changed})


def _under(spec: Spec, program: isa.Program) -> isa.Program:
    return replace(program, stream=program.stream._replace(spec=spec))


def _needing(
    spec: Spec, programs: Sequence[isa.Program], guesses: Mapping[int, int], address: int
) -> list[tuple[isa.Program, int]]:
    """The programs whose operations depend on a register that they omit, each with the number of such tasks."""
    with_it = _with_resets(spec, guesses)
    without = _with_resets(spec, {place: word for place, word in guesses.items() if place != address})
    found = []
    for program in programs:
        if omitting := tuple(task for task in program.tasks if address not in task.layout.last_write):
            pairs = zip(*(isa.lift(isa.Stream(trial, omitting)) for trial in (with_it, without)), strict=True)
            if count := sum(known != unknown for known, unknown in pairs):
                found.append((program, count))
    return found


def _twins(
    spec: Spec, address: int, needing: Mapping[int, list[tuple[isa.Program, int]]], candidates: Mapping[int, list[int]]
) -> list[int]:
    """Registers with the same fields that the same tasks omit, such as two sizes. Neither can be tried alone."""

    def form(place: int) -> object:
        return [field.mask for field in spec.registers[place].fields], [
            (id(one), count) for one, count in needing[place]
        ]

    return [place for place in candidates if place != address and form(place) == form(address)]


def _contradictions(program: isa.Program) -> int:
    count, reach, moved = 0, Counter[int | None](), Counter[int | None]()
    left_by: dict[tuple[int | None, int], isa.View] = {}
    is_streaming = False
    for operation in program.operations:
        if operation.reason or operation.not_modelled or operation.result is None:
            count += 1
            continue
        count += not _weights_fit(program, operation)
        count += is_streaming != any(view.space == "chain" for view in operation.sources)
        is_streaming = operation.result.space == "chain"
        for view in operation.sources:
            writer = left_by.get((view.slot, view.offset))
            count += writer is not None and prod(writer.shape) != prod(view.shape)
        for view in operation.operands.values():
            left_by |= {(None, view.kept.offset): view.kept} if view.kept else {}
            count += _overlaps_itself(view)
            reach[view.slot] = max(reach[view.slot], view.end)
            moved[view.slot] += prod(view.shape)
        left_by[operation.result.slot, operation.result.offset] = operation.result
    for tensor in program.tensors:
        count += reach[tensor.slot] != isa.View.of(tensor).end or moved[tensor.slot] < prod(tensor.shape)
    return count


def _overlaps_itself(view: isa.View) -> bool:
    steps = sorted(
        (stride, count) for count, stride in zip(view.counts, view.strides, strict=True) if count > 1 and stride
    )
    return view.space != "chain" and any(a * n > b for (a, n), (b, _) in pairwise(steps))


def _weights_fit(program: isa.Program, operation: isa.Operation) -> bool:
    """Each core that fetches has channels, and dense weights have a known size."""
    try:
        layout = isa.weight_layout(operation, program.spec.datapath)
    except UnsupportedError:
        return True
    if layout is None or operation.neural is None or (weights := operation.neural.weights) is None:
        return True
    channels = [sum(block.stop - block.start for block in layout.blocks(core)) for core in range(len(weights.streams))]
    if not all(channels) or layout.sparse or layout.palette_bits:
        return all(channels)
    step, sizes = program.spec.datapath.weight_alignment, [size for _, size in weights.streams]
    channel = layout.taps * isa.ELEMENT_SIZES[layout.dtype] + isa.ELEMENT_SIZES["fp16"] * (layout.bias + layout.scales)
    channel += layout.zero_points
    if weights.round_stride is not None:
        return set(sizes) == {isa.align(layout.lanes * channel, step)}
    lead = isa.TABLE_SIZE if operation.neural.activation == "table" and not operation.neural.table else 0
    return sizes == [lead + layout.groups * isa.align(count * channel, step) for count in channels]


def _between_written(words: list[int], written: Counter[int]) -> list[int]:
    """Of words that fit alike, one in a gap between those that are written is the one that was left out."""
    return [word for word in words if word - 1 in written and word + 1 in written] or words


def _other_meanings(
    spec: Spec, program: isa.Program, guesses: Mapping[int, int], address: int, words: list[int]
) -> Iterator[int]:
    meant = _under(_with_resets(spec, guesses), program).operations
    return (
        word for word in words if _under(_with_resets(spec, {**guesses, address: word}), program).operations != meant
    )

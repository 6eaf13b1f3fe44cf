"""Propose reset values from what a compiler leaves out.

From H14 on, a task omits each register whose value would be the reset value. So that value is never written, and it
must make sense of every task that omits it. For example, no task writes 16 output channels, and the weights of those
that write no count have the size for 16 channels and for no other. Each candidate is tried in the lifter, and counts
its contradictions: refused tasks, weights of the wrong size, and tensors that are not covered exactly.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

from anefw import Evidence, Finding, Hex, isa
from anefw.spec import Field, Register, Spec
from anefw_infer.contradictions import contradictions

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
    lifted = [p for p in programs if not any(one.refusal for one in p.operations)]
    misfits = sorted(filter(contradictions, lifted), key=lambda program: len(program.tasks))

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
                changes = [contradictions(_under(trial, p)) - contradictions(p) for p in programs]
                none_worse = max(changes) <= 0
                one_better = min(changes) < 0
                if none_worse and one_better:
                    yield found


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
            scores[word] = sum(contradictions(_under(trial, program)) for program in chosen)
        best[address] = _between_written([w for w in scores if scores[w] == min(scores.values())], written[address])
        guesses[address] = best[address][0]
    proposals = []
    for address, (first, *others) in best.items():
        rivals = tuple(_other_meanings(spec, needing[address][0][0], guesses, address, others))
        name = spec.registers[address].name
        tasks = sum(count for _, count in needing[address])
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

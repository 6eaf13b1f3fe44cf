"""Give each known field one place in the new generation: by behaviour first, and among equals by its neighbours."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import isfinite, log2

from anefw import isa
from anefw.spec import Field, Spec, array_name
from anefw_infer.bits import lowest, ones, varying
from anefw_infer.fields.claims import Array
from anefw_infer.layout import Entry, Layout
from anefw_infer.like.options import FLOAT_WIDTHS, Option, Options
from anefw_infer.like.pairs import Pair, Trace, traces
from anefw_infer.probes import Home

_TIE = 2.0
_STRIDES = (4, 8, 12, 16)
_RECODED_LAST = 8.0
"""Other codes fit many ranges, so fields that keep their values choose first."""
_NEAR = 0x40
"""Bytes. A register that no probe writes is taken to move with a neighbour no further off than this."""


def carry_over(spec: Spec, pairs: Sequence[Pair], layout: Layout, reserved: Mapping[Home, int]) -> None:
    """Add to `layout` the known fields that can be placed, and assume the roles that never change."""
    matcher = _Matcher(spec, pairs, layout, reserved)
    matcher.place_arrays()
    matcher.place_by_behaviour()
    matcher.place_by_slots()
    matcher.place_by_tensors()
    matcher.place_by_neighbours()
    matcher.widen()
    matcher.infer_resets()
    matcher.assume_the_rest()


class _Matcher:
    def __init__(self, spec: Spec, pairs: Sequence[Pair], layout: Layout, reserved: Mapping[Home, int]) -> None:
        self.spec, self.pairs, self.layout, self.reserved = spec, pairs, layout, reserved
        self.options = Options(pairs, reserved)
        found = list(traces(spec, pairs))
        self.slots = [trace for trace in found if self.options.relocates and (trace.field.role or "").endswith(".slot")]
        """Where records name the slots, no field does."""
        self.traces = [trace for trace in found if trace not in self.slots]
        fitting = {home: layout.roles_of(home, ones(0, 32)) for home in layout.written if any(layout.written[home])}
        self.strides = {home for home, roles in fitting.items() if any(role.endswith("stride") for role in roles)}
        """The registers that hold a tensor's stride."""
        self.placed: dict[int, tuple[Home, Entry]] = {}
        self.tenants: dict[Home, set[Home]] = defaultdict(set)
        """For each new register, the known ones whose fields it has."""
        self.moves: dict[str, dict[Home, Home]] = defaultdict(dict)
        """For each known block, where its registers went."""

    def _place(self, index: int, option: Option, note: str) -> None:
        trace = self.traces[index]
        field = trace.field
        codes = option.codes or {code: code for code in field.enum}
        entry = Entry(
            name=field.name,
            lsb=option.lsb,
            width=option.width,
            type=option.type or field.type,
            scale=field.scale << option.dropped,
            bias=field.bias + option.less,
            enum={code: field.enum[known] for code, known in codes.items() if known in field.enum},
            role=field.role,
            notes=[f"{self.spec.generation}'s {field.register}.{field.name}: {note}"],
            model=field,
        )
        self.layout.entries[option.home].append(entry)
        self.placed[index] = option.home, entry
        self.tenants[option.home].add(trace.home)
        if option.home.in_header == trace.home.in_header:
            self.moves[trace.block].setdefault(trace.home, option.home)

    def _is_free(self, option: Option) -> bool:
        return not option.mask & (self.layout.taken(option.home) | self.reserved.get(option.home, 0))

    def _strains(self, trace: Trace, options: Sequence[Option]) -> Iterator[float]:
        """Bits against each place, for its distance from where the nearest placed neighbour would put it."""
        moves = self.moves[trace.block]
        near = min(moves, key=lambda home: (abs(home.address - trace.home.address), home), default=None)
        expected = trace.home.address + (moves[near].address - near.address if near else 0)
        weight = 0.01 if near is None else 1.5 if near == trace.home else 1
        for option in options:
            distance = log2(1 + abs(option.home.address - expected) / 4)
            if option.home.in_header and trace.field.lsb >= 32:
                # Slots that leave their records are at home in the header, side by side.
                distance = 0 if self.tenants[option.home] else 2
            yield weight * distance + 2 * (near is None) + 0.5 * bool(self.tenants[option.home] - {trace.home})

    def _free_options(self, trace: Trace) -> list[Option]:
        options = [option for option in self.options.of(trace) if self._is_free(option)]
        # A stride that seldom changes has a lone bit, which would pass for any flag.
        return [option for option in options if trace.field.width > 1 or option.home not in self.strides]

    def place_arrays(self) -> None:
        """Elements often behave alike, and some show nothing. So an array goes where most of it fits."""
        arrays = defaultdict(list)
        for index, trace in enumerate(self.traces):
            if "[" in trace.field.register:
                arrays[array_name(trace.field.register), trace.field.name].append(index)
        for members in sorted(arrays.values(), key=lambda members: not self.traces[members[0]].field.role):
            first, *others = (self.traces[index].home.address for index in members)
            options = [self._free_options(self.traces[index]) for index in members]
            for array, option in _arrays(options, others[0] - first if others else 4):
                elements = [option._replace(home=home) for home in array.homes]
                if all(self._is_free(e) and self.layout.array_at(e.home) in (None, array) for e in elements):
                    self.layout.arrays.add(array)
                    for index, element in zip(members, elements, strict=True):
                        self._place(index, element, "behaves alike")
                    break

    def _lone_options(self, trace: Trace) -> list[Option]:
        return [option for option in self._free_options(trace) if not self.layout.array_at(option.home)]

    def _open(self) -> dict[int, Trace]:
        """The fields that have no place yet. An array's elements get none singly."""
        return {
            i: trace for i, trace in enumerate(self.traces) if i not in self.placed and "[" not in trace.field.register
        }

    def place_by_behaviour(self) -> None:
        options = {index: found for index, trace in self._open().items() if (found := self._lone_options(trace))}
        ties = {index: _tied_homes(found) for index, found in options.items()}
        verdicts: dict[int, tuple[float, Option]] = {}
        while options:
            for index in options.keys() - verdicts.keys():
                verdicts[index] = self._verdict(self.traces[index], options[index])
            index = max(verdicts, key=lambda index: (verdicts[index][0], -index))
            option, block = verdicts[index][1], self.traces[index].block
            if option.score < next(self._strains(self.traces[index], [option])):
                del options[index], verdicts[index]
                continue
            others = [str(home) for home in ties[index] if home != option.home]
            self._place(index, option, "behaves alike" + f", as does {', '.join(others[:4])}" * bool(others))
            del options[index], verdicts[index]
            for other, found in list(options.items()):
                touched = any(rival.home == option.home for rival in found)
                if touched:
                    options[other] = [rival for rival in found if rival.home != option.home or self._is_free(rival)]
                if touched or self.traces[other].block == block:
                    verdicts.pop(other, None)
                if not options[other]:
                    del options[other]

    def _verdict(self, trace: Trace, options: Sequence[Option]) -> tuple[float, Option]:
        """The best option, and how sure it is: the surest field is placed first, and guides its neighbours."""
        scores = (option.score - strain for option, strain in zip(options, self._strains(trace, options), strict=True))
        ranked = sorted(zip(scores, options, strict=True), key=lambda entry: -entry[0])
        score, best = ranked[0]
        second = next((other for other, option in ranked if option.home != best.home), 0.0)
        sureness = min(score - second, 8) + min(score, 60) / 4 + bool(trace.field.role and trace.needed)
        sureness -= _RECODED_LAST * bool(best.codes)
        return sureness - 20 * (len(trace.seen) < 2 and trace.home not in self.moves[trace.block]), best

    def place_by_slots(self) -> None:
        """A base address that the known generation lacks is in the first register relocated against its slot."""
        for slot in self.slots:
            role = (slot.field.role or "").removesuffix("slot") + "base"
            uses = [(pair.new.slots, used) for pair, used in zip(self.pairs, slot.used, strict=True) if used]
            for home in self.options.columns if uses and role not in self.spec.roles else ():
                option = Option(home, 0, 32, 0)
                follows = not home.in_header and all(slots.get(home.address) == used for slots, used in uses)
                if follows and self._is_free(option) and not self.layout.array_at(home):
                    note = f"relocated against the slot in {self.spec.generation}'s {slot.field.register}"
                    self.layout.entries[home].append(Entry(name="address", lsb=0, width=32, role=role, notes=[note]))
                    break

    def place_by_tensors(self) -> None:
        """For roles that only the new generation's further probes vary."""
        missing = {trace.field.role: index for index, trace in self._open().items() if len(trace.seen) < 2}
        found = defaultdict(list)
        for home, words in self.layout.written.items():
            if not home.in_header and not self.layout.taken(home) and not self.layout.array_at(home) and any(words):
                roles = self.layout.roles_of(home, ones(0, 32))
                if (
                    len(roles) == 1
                    and roles[0] in missing
                    and self.layout.coding_of(home, ones(0, 32), roles[0]) == (1, 0)
                ):
                    found[roles[0]].append(home)
        for role, (home, *others) in found.items():
            if not others and self.traces[missing[role]].field.scale == 1:
                moves = dict(self.moves[block := self.traces[missing[role]].block])
                self._place(
                    missing[role], Option(home, 0, max(self.layout.written[home]).bit_length(), 0), "fits the tensors"
                )
                self.moves[block] = moves

    def place_by_neighbours(self) -> None:
        """A field that shows nothing itself stays in its register, and a register between those that moved alike."""
        moves = {block: dict(moved) for block, moved in self.moves.items()}
        intact = self._intact()
        for index, trace in self._open().items():
            anchors = {home: new for home, new in moves.get(trace.block, {}).items() if home in intact}
            home = _between(trace.home, anchors, moves.get(trace.block, {}))
            home = home or self._beside(trace, anchors)
            if home is None or self.layout.array_at(home) or trace.field.lsb >= 32:
                continue
            option = Option(home, trace.field.lsb, trace.field.width, 0)
            words = self.options.columns.get(home, (None,) * len(self.pairs))
            agrees = all(
                (word & option.mask) >> option.lsb == value
                for value, word in zip(trace.values, words, strict=True)
                if word is not None and value is not None
            )
            foreign = self.tenants[home] - {trace.home}
            silent = trace.home in anchors or not any(trace.written) or home in self.options.columns
            if agrees and silent and not foreign and self._is_free(option):
                self._place(index, option, "placed by its neighbours; no probe shows it")
                self.placed[index][1].is_guess = True

    def _beside(self, trace: Trace, anchors: Mapping[Home, Home]) -> Home | None:
        """For a register that no pair writes: one that other probes write, right beside where its neighbour went."""
        for step in (-4, 4) if not any(trace.written) else ():
            if neighbour := anchors.get(Home(trace.home.address + step)):
                home = Home(neighbour.address - step)
                if home in self.layout.written and home not in self.options.columns:
                    return home
        return None

    def _intact(self) -> set[Home]:
        """The known registers whose placed fields have all kept their bits, and that have nothing new beside them."""
        homes, moved = defaultdict(set), set()
        for index, (home, entry) in self.placed.items():
            trace = self.traces[index]
            if self.moves[trace.block].get(trace.home) == home:
                homes[home].add(trace.home)
            if any(getattr(entry, name) != getattr(trace.field, name) for name in ("lsb", "type", "enum", "bias")):
                moved.add(trace.home)
        return {home for known in homes.values() if len(known) == 1 for home in known} - moved

    def widen(self) -> None:
        """Up to the known width, over bits that no other field has and that do not belie it."""
        for index, (home, entry) in self.placed.items():
            trace = self.traces[index]
            column = self.options.columns.get(home, ())
            busy = self.layout.taken(home) & ~entry.mask | self.reserved.get(home, 0) | 1 << 32
            for value, word in zip(trace.values, column, strict=False):
                busy |= word & ~entry.mask if word and value is not None else 0
            if entry.type not in FLOAT_WIDTHS:
                entry.width = max(entry.width, min(trace.field.width, lowest(busy >> entry.lsb)))
            entry.enum = {code: name for code, name in entry.enum.items() if code >> entry.width == 0}
        for array in self.layout.arrays:
            for same in zip(*(self.layout.entries[home] for home in array.homes), strict=True):
                for entry in same:
                    entry.width = min(other.width for other in same)

    def infer_resets(self) -> None:
        """From the known values in the tasks that leave a register out, or else from the known reset values."""
        resets: dict[Home, list[tuple[Entry, int | None]]] = defaultdict(list)
        omits = any(None in column for home, column in self.options.columns.items() if not home.in_header)
        for index, (home, entry) in self.placed.items():
            trace = self.traces[index]
            column = self.options.columns.get(home, (None,) * len(self.pairs))
            values = _left_out(trace.values, column)
            values = values if len(values) < 2 else _left_out(trace.used, column)
            known = self.spec.registers.get(trace.home.address)
            if None not in column and omits and known and known.reset is not None and not home.in_header:
                values = {isa.field_bits(trace.field, known.reset)}
            resets[home].append((entry, _bits(entry, values.pop() if len(values) == 1 else None)))
        for home, parts in resets.items():
            missing = [entry.role for entry, bits in parts if bits is None]
            if home.in_header or len(missing) == len(parts) or any(role and not _is_optional(role) for role in missing):
                continue
            words = self.layout.written.get(home, {0: 0})
            steady = next(iter(words)) & ~varying(words) & ~self.layout.taken(home)
            reset = steady | sum((bits or 0) << entry.lsb for entry, bits in parts)
            # A compiler that leaves out reset values never writes one.
            if None in self.options.columns.get(home, (None,)) or reset not in words:
                self.layout.resets[home] = reset

    def assume_the_rest(self) -> None:
        placed = {entry.role for entries in self.layout.entries.values() for entry in entries}
        for trace in self._open().values():
            role, values = trace.field.role, trace.needed or trace.seen
            if role and role not in placed and len(values) == 1:
                value = isa.field_value(trace.field, values.pop() << trace.field.lsb)
                if isinstance(value, str) or (not trace.field.enum and isfinite(value)):
                    self.layout.assumed[role] = value
        self.layout.lost = {t.field.role for t in self.traces if t.field.role and len(t.needed) > 1} - {*placed}


def _arrays(options: Sequence[Sequence[Option]], stride: int) -> Iterator[tuple[Array, Option]]:
    """The arrays that the elements' options point to, the likeliest first, each with its widest element."""
    fits: dict[tuple[Array, int, int], dict[int, Option]] = defaultdict(dict)
    for step in dict.fromkeys((stride, *_STRIDES)):
        for position, found in enumerate(options):
            for option in found:
                array = Array(option.home.address - position * step, len(options), step)
                if array.start >= 0 and not option.home.in_header:
                    fits[array, option.lsb, option.dropped].setdefault(position, option)
    showing = sum(map(bool, options))
    for (array, _, _), fit in sorted(fits.items(), key=lambda item: -sum(o.score for o in item[1].values())):
        if 2 * len(fit) > showing:
            yield array, max(fit.values(), key=lambda option: option.width)


def _left_out(values: Sequence[int | None], column: Sequence[int | None]) -> set[int]:
    return {value for value, word in zip(values, column, strict=True) if word is None and value is not None}


def _tied_homes(options: Sequence[Option]) -> list[Home]:
    best = max(option.score for option in options)
    return sorted({option.home for option in options if option.score > best - _TIE})


def _between(home: Home, anchors: Mapping[Home, Home], moves: Mapping[Home, Home]) -> Home | None:
    """Where a register lies if it moved as far as the nearest placed registers on both sides did."""
    if home in moves:
        return anchors.get(home)
    below = max((other for other in moves if other < home), default=None)
    above = min((other for other in moves if other > home), default=None)
    near = [other for other in (below, above) if other is not None]
    steps = {moves[other].address - other.address for other in near}
    if len(steps) != 1 or not all(other in anchors for other in near):
        return None
    is_near = len(near) == 2 or abs(near[0].address - home.address) <= _NEAR
    address = home.address + steps.pop()
    return Home(address, home.in_header) if is_near and address >= 0 and not home.in_header else None


def _bits(entry: Entry, value: int | None) -> int | None:
    """A known field's bits, as the new field holds them."""
    model: Field | None = entry.model
    if value is None or model is None:
        return None
    if value in model.enum:
        codes = {name: code for code, name in entry.enum.items()}
        unused = next((code for code in range(1 << entry.width) if code not in entry.enum), None)
        if model.enum[value] not in codes and unused is not None:
            entry.enum = {**entry.enum, unused: model.enum[value]}
            entry.notes.append(f"no probe writes {model.enum[value]}, so its code is a guess")
        return codes.get(model.enum[value], unused)
    if entry.type != model.type:
        here = replace(model, type=entry.type, lsb=0, width=entry.width)
        try:
            return isa.with_field(here, 0, isa.field_value(model, value << model.lsb))
        except ValueError:
            return None
    bits = (value * model.scale + model.bias - entry.bias) // entry.scale
    return bits if bits >> entry.width == 0 else None


def _is_optional(role: str) -> bool:
    """Whether the lifter reads it only in tasks that write it."""
    return role.endswith(("stride", ".slot"))

"""Assembly text to a program. See docs/assembly.md."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from anefw.errors import AnefwError
from anefw.isa.disassembler import header_defaults
from anefw.isa.memory import Buffer, Tensor, can_share_slot, make_tensor
from anefw.isa.program import Program
from anefw.isa.records import Layout, Record, make_records
from anefw.isa.registers import with_field
from anefw.isa.stream import Stream, Task, decode, encode, header_length
from anefw.spec import Specs
from anefw.spec.checker import LEFTOVER
from anefw.spec.model import Field, RecordKind, Register, Spec
from anefw.text import parse_integer, unknown_name

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|#.*|[^\s"#=]+\s*=\s*(?:[^\s"#,]+(?:\s*,\s*[^\s"#,]+)*)?|[^\s"#]+|"')
_RANGE = re.compile(r"(.+)\[([0-9]{1,5})\.\.([0-9]{1,5})\]")
_HEADER_WORD = re.compile(r"header\[([0-9]{1,3})\]")
_MAX_BYTES = 1 << 30

Settings = dict[str, str]


@dataclass
class _Run:
    """The writes under one `record` line. They become as many records as they need."""

    line: int
    kind: RecordKind
    slot: int | None = None
    leftover: int = 0
    addresses: list[int] = field(default_factory=list)


@dataclass
class _Draft:
    line: int
    gap: bytes
    header: dict[int, tuple[int, Settings]] = field(default_factory=dict)
    runs: list[_Run] = field(default_factory=list)
    values: list[int] = field(default_factory=list)


def assemble(text: str, specs: Specs | None = None, *, generation: str | None = None, name: str = "text") -> Program:
    """Build a program from text. `generation` serves text that names none; `name` is for error messages."""
    assembler = _Assembler(specs or Specs(), generation)
    try:
        for assembler.line, line in enumerate(re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff")), 1):
            tokens = [token for token in _TOKEN.findall(line) if not token.startswith("#")]
            if tokens:
                assembler.read(tokens[0].lower(), tokens[1:])
        return assembler.finish()
    except (ValueError, AnefwError) as error:
        raise AnefwError(f"{name}:{assembler.line}: {error}") from None


class _Assembler:
    def __init__(self, specs: Specs, generation: str | None) -> None:
        self.specs = specs
        self.generation = generation
        self.line = 1
        self.named: dict[str, Register] = {}
        self.chosen: Spec | None = None
        self.drafts: list[_Draft] = []
        self.tensors: list[Tensor] = []
        self.scratch: list[Buffer] = []
        self.constants: dict[int, bytearray] = {}
        self.gap = bytearray()
        self.open_bytes: bytearray | None = None
        self.directives: dict[str, Callable[[list[str]], None]] = {
            "generation": self.set_generation,
            "input": lambda tokens: self.add_tensor(tokens, is_input=True),
            "output": lambda tokens: self.add_tensor(tokens, is_input=False),
            "scratch": self.add_scratch,
            "constants": self.open_constants,
            "gap": self.open_gap,
            "bytes": self.add_bytes,
            "task": self.open_task,
            "record": self.open_record,
        }

    @property
    def spec(self) -> Spec:
        if self.chosen is None:
            if self.generation is None:
                raise ValueError("name the generation first, as in `generation h13`")
            self.chosen = self.specs[self.generation]
            registers = (*self.chosen.header.values(), *self.chosen.registers.values())
            self.named = {register.name.lower(): register for register in registers}
        return self.chosen

    @property
    def draft(self) -> _Draft:
        if not self.drafts or self.open_bytes is not None:
            raise ValueError("this belongs under a `task` line")
        return self.drafts[-1]

    def read(self, keyword: str, tokens: list[str]) -> None:
        if keyword in self.directives:
            self.directives[keyword](tokens)
        elif "." in keyword or keyword[0].isdigit() or _HEADER_WORD.fullmatch(keyword):
            self.add_write(keyword, _settings(tokens))
        else:
            raise ValueError(unknown_name("directive", keyword, self.directives))

    def set_generation(self, tokens: list[str]) -> None:
        if self.chosen:
            raise ValueError("the generation is named once, before the tasks")
        self.generation = " ".join(tokens)
        _ = self.spec

    def add_tensor(self, tokens: list[str], is_input: bool) -> None:
        if not tokens or ("=" in tokens[0] and not tokens[0].startswith('"')):
            raise ValueError("a tensor needs a name, as in `input x slot=5 shape=1,64,1,1`")
        name = json.loads(tokens[0]) if tokens[0].startswith('"') else tokens[0]
        given = _settings(tokens[1:], ("slot", "shape"), ("strides", "size", "dtype", "offset"))
        if any(tensor.name == name for tensor in self.tensors):
            raise ValueError(f"there is a tensor named {name!r} already")
        shape, strides = (
            tuple(parse_integer(number.strip()) for number in given[key].split(",")) if key in given else ()
            for key in ("shape", "strides")
        )
        dtype = given.get("dtype", "fp16").lower()
        slot, offset = _number(given["slot"], 8), _number(given.get("offset", "0"), 48)
        tensor = make_tensor(
            name, "in" if is_input else "out", slot, shape, strides, dtype, datapath=self.spec.datapath, offset=offset
        )
        tensor = tensor._replace(size=_number(given.get("size", str(tensor.size)), 48))
        self.free_slot(given, tensor)
        self.tensors.append(tensor)

    def add_scratch(self, tokens: list[str]) -> None:
        given = _settings(tokens, ("slot", "size"), ())
        self.scratch.append(Buffer(self.free_slot(given), _number(given["size"], 48)))

    def open_constants(self, tokens: list[str]) -> None:
        slot = self.free_slot(_settings(tokens, ("slot",), ()))
        self.open_bytes = self.constants[slot] = bytearray()

    def free_slot(self, given: Settings, tensor: Tensor | None = None) -> int:
        slot = _number(given["slot"], 8)
        if slot in (
            *self.constants,
            *(other.slot for other in self.tensors if not (tensor and can_share_slot(tensor, other))),
            *(b.slot for b in self.scratch),
        ):
            raise ValueError(f"slot {slot} is taken already")
        return slot

    def open_gap(self, tokens: list[str]) -> None:
        _settings(tokens, (), ())
        self.open_bytes = self.gap

    def add_bytes(self, tokens: list[str]) -> None:
        if self.open_bytes is None:
            raise ValueError("`bytes` belongs under a `constants` or `gap` line")
        digits = "".join(token for token in tokens if "=" not in token)
        if not re.fullmatch(r"[0-9a-fA-F]+", digits) or len(digits) % 2:
            raise ValueError("`bytes` takes pairs of hex digits")
        repeat = _number(_settings([token for token in tokens if "=" in token], (), ("repeat",)).get("repeat", "1"), 32)
        if len(self.open_bytes) + repeat * len(digits) // 2 > _MAX_BYTES:
            raise ValueError(f"more than {_MAX_BYTES >> 20} MiB of bytes")
        self.open_bytes += bytes.fromhex(digits) * repeat

    def open_task(self, tokens: list[str]) -> None:
        _settings(tokens, (), ())
        _ = self.spec
        self.drafts.append(_Draft(self.line, bytes(self.gap)))
        self.gap, self.open_bytes = bytearray(), None

    def open_record(self, tokens: list[str]) -> None:
        kinds = {kind.name.lower(): kind for kind in self.spec.grammar.records}
        name = tokens.pop(0).lower() if tokens and "=" not in tokens[0] else next(iter(kinds))
        if name not in kinds:
            raise ValueError(unknown_name("kind of record", name, kinds))
        given = _settings(tokens, (), ("slot", LEFTOVER))
        slot = _number(given["slot"], 8) if "slot" in given else None
        self.draft.runs.append(_Run(self.line, kinds[name], slot, _number(given.get(LEFTOVER, "0"), 32)))

    def add_write(self, name: str, given: Settings) -> None:
        draft, spec = self.draft, self.spec
        if name.startswith(("header.", "header[")):
            numbered = _HEADER_WORD.fullmatch(name)
            position = int(numbered[1]) if numbered else self.register(name).address // 4
            if position in draft.header:
                raise ValueError(f"{name} is set twice in this task")
            draft.header[position] = _word(spec.header.get(4 * position), given), given
            return
        if name[0].isdigit():
            addresses = [_number(name, 32)]
        elif run := _RANGE.fullmatch(name):
            addresses = [self.register(f"{run[1]}[{index}]").address for index in range(int(run[2]), int(run[3]) + 1)]
        else:
            addresses = [self.register(name).address]
        if not addresses:
            raise ValueError("write the lower index first")
        if not draft.runs:
            draft.runs.append(_Run(self.line, spec.grammar.records[0]))
        draft.runs[-1].addresses += addresses
        draft.values += [_word(spec.registers.get(addresses[0]), given)] * len(addresses)

    def register(self, name: str) -> Register:
        if name not in self.named:
            raise ValueError(unknown_name("register", name, self.named))
        return self.named[name]

    def finish(self) -> Program:
        if not self.drafts:
            raise ValueError("there is no `task`")
        tasks = tuple(self.task(index, draft) for index, draft in enumerate(self.drafts))
        data = encode(Stream(self.spec, tasks, bytes(self.gap)))
        # Decoding gives the offsets, and proves that the gaps do not read as tasks.
        stream = decode(data, self.spec, first_size=tasks[0].size, count=len(tasks))
        constants = [Buffer(slot, len(content), bytes(content)) for slot, content in self.constants.items()]
        return Program(stream, tuple(self.tensors), (*constants, *self.scratch))

    def task(self, index: int, draft: _Draft) -> Task:
        records: list[Record] = []
        for run in draft.runs:
            self.line = run.line
            records += make_records(run.kind, run.addresses, run.slot, run.leftover)
        self.line = draft.line
        header = [draft.header.get(position, (0,))[0] for position in range(self.spec.grammar.header_words + 1)]
        length = header_length(self.spec.grammar, header)
        if max(draft.header, default=-1) >= length:
            raise ValueError(f"header word {max(draft.header)} is set, but this header has {length} words")
        for (register_name, name), number in header_defaults(self.spec, index, index + 1 == len(self.drafts)).items():
            register = self.named[register_name.lower()]
            position = register.address // 4
            if name.lower() not in draft.header.get(position, (0, {}))[1]:
                header[position] = with_field(_field(register, name.lower()), header[position], number)
        return Task(tuple(header[:length]), Layout(records), tuple(draft.values), gap=draft.gap)


def _settings(tokens: list[str], required: tuple[str, ...] = (), optional: tuple[str, ...] | None = None) -> Settings:
    settings: Settings = {}
    for token in tokens:
        name, _, value = (part.strip() for part in token.partition("="))
        if not value:
            raise ValueError(f"expected name=value, not {token!r}")
        if optional is not None and name.lower() not in required + optional:
            raise ValueError(unknown_name("setting", name, required + optional))
        if name.lower() in settings:
            raise ValueError(f"{name} is given twice")
        settings[name.lower()] = value
    if missing := [name for name in required if name not in settings]:
        raise ValueError(f"{missing[0]}= is missing")
    return settings


def _number(text: str, bits: int) -> int:
    number = parse_integer(text)
    if not 0 <= number < 1 << bits:
        raise ValueError(f"{text} does not fit {bits} bits")
    return number


def _field(register: Register | None, name: str) -> Field:
    fields = {field.name.lower(): field for field in register.fields} if register else {}
    if name not in fields:
        raise ValueError(unknown_name("field", name, [*fields, LEFTOVER]))
    return fields[name]


def _word(register: Register | None, given: Settings) -> int:
    word = _number(given.get(LEFTOVER, "0"), 32)
    for name, text in given.items():
        if name != LEFTOVER:
            word = _with_text(_field(register, name), word, text)
    return word


def _with_text(field: Field, word: int, text: str) -> int:
    """Put a value, as assembly text writes it, into a word. Raise `ValueError` if it does not fit."""
    is_float = field.type in ("fp16", "fp32")
    if is_float and text.lower().startswith("0x"):
        return word & ~field.mask | _number(text, field.width) << field.lsb
    if text[0].isalpha() and not (is_float and text.lower() in ("inf", "nan")):
        return with_field(field, word, text)
    return with_field(field, word, float(text) if is_float else parse_integer(text))

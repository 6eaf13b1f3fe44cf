"""What decoding stores. Register writes are packed, a row to a task; views.py unpacks them."""

from dataclasses import dataclass

from anefw import Address, Evidence, Finding, Hex

OPERANDS = ("source1", "source2", "result", "weights", "table")
SPACES = {"l2": -1, "chain": -2}


@dataclass(frozen=True, kw_only=True)
class ProgramFinding(Finding):
    view = "programs"
    subject = "program"
    summary = "{tasks} tasks; fields name {named_set_bits} of its {set_bits} set bits"

    tasks: int
    compiler: str | None
    set_bits: int
    named_set_bits: int
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class PackedTask(Finding):
    view = "_tasks"
    index = ("task",)

    task: int
    offset: Hex
    size: int
    layout: int
    header: tuple[int, ...]
    words: tuple[int, ...]
    operands: tuple[int, ...]
    """Four numbers for each: its place in `OPERANDS`, its slot or else its `SPACES` code, offset and size."""
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class PackedLayout(Finding):
    """Where a task's packed words go. Tasks that write the same registers share this row."""

    view = "_layouts"
    index = ("layout",)

    layout: int
    addresses: tuple[int, ...]
    slots: str
    """A JSON object: the slot of each relocated write, by its position."""
    last_writes: str
    """A JSON object: the position of the write that counts, by address."""
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class UnnamedBits(Finding):
    """Bits of one register that no field names, over all of a program's writes to it."""

    view = "unnamed_bits"
    subject = "register {address:#x}"
    summary = "no field names the bits {ever_set:#x}"

    address: Address
    register: str | None
    ever_set: Hex
    always_set: Hex
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class TensorFinding(Finding):
    view = "tensors"
    subject = "{name}"
    summary = "{direction}put in slot {slot}: {dtype} [{n}, {c}, {h}, {w}]"

    name: str
    direction: str
    slot: int
    n: int
    c: int
    h: int
    w: int
    dtype: str
    strides: tuple[int, ...]
    size: int


@dataclass(frozen=True, kw_only=True)
class BufferFinding(Finding):
    view = "buffers"
    subject = "slot {slot}"
    summary = "{size} bytes of {kind}"

    kind: str
    slot: int
    size: int
    data_sha256: str | None
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class OperationFinding(Finding):
    """Channels are summed over groups. Sizes are the datapath's, before any transposing."""

    view = "operations"
    subject = "task {task}"
    summary = "{expression}"
    index = ("task",)

    task: int
    kind: str
    function: str | None
    in_c: int | None
    in_h: int | None
    in_w: int | None
    out_c: int | None
    out_h: int | None
    out_w: int | None
    kernel_h: int | None
    kernel_w: int | None
    stride_h: int | None
    stride_w: int | None
    groups: int | None
    activation: str | None
    expression: str
    reason: str | None
    evidence: Evidence = "inferred"

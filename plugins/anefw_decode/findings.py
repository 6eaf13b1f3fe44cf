"""What decoding stores. Register writes are packed, a row to a task; views.py unpacks them."""

from dataclasses import dataclass

from anefw import Address, Evidence, Finding, Hex

OPERANDS = ("source1", "source2", "result", "weights", "table")
SPACES = {"l2": -1, "chain": -2}


@dataclass(frozen=True, kw_only=True)
class ProgramFinding(Finding):
    """A decoded program."""

    view = "programs"
    subject = "program"
    summary = "{tasks} tasks; fields name {named_set_bits} of its {set_bits} set bits"

    tasks: int
    """How many tasks it has."""
    compiler: str | None
    """The compiler and its version, if the file says."""
    set_bits: int
    """How many bits are 1, over all of its register writes."""
    named_set_bits: int
    """How many of those lie in a field of the spec."""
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
    """The register's address in bytes."""
    register: str | None
    """Its name, if the spec has one."""
    ever_set: Hex
    """The unnamed bits that are 1 in any write."""
    always_set: Hex
    """Those that are 1 in every write."""
    first_tasks: tuple[int, ...] = ()
    """For each bit of `ever_set`, from the lowest, the first task that sets it."""
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class UnnamedHeaderBits(Finding):
    """Bits of one header word that neither a field nor the grammar explains, over all of a program's tasks."""

    view = "unnamed_header_bits"
    subject = "header byte {address:#x}"
    summary = "no field names the bits {ever_set:#x}"

    address: Address
    """The word's offset in the header, in bytes."""
    register: str | None
    """Its name, if the spec has one."""
    ever_set: Hex
    """The unnamed bits that are 1 in any task."""
    always_set: Hex
    """Those that are 1 in every task that has the word."""
    first_tasks: tuple[int, ...]
    """For each bit of `ever_set`, from the lowest, the first task that sets it."""
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class TensorFinding(Finding):
    """An input or an output of a program."""

    view = "tensors"
    subject = "{name}"
    summary = "{direction}put in slot {slot}: {dtype} [{n}, {c}, {h}, {w}]"

    name: str
    """Its name. Where the file has none, one like `slot4`."""
    direction: str
    """`in` or `out`."""
    slot: int
    """The slot through which tasks reach it."""
    offset: int = 0
    """Where it starts in that slot, in bytes."""
    n: int
    """The batch size."""
    c: int
    """The number of channels."""
    h: int
    """The height."""
    w: int
    """The width."""
    dtype: str
    """The type of its elements, such as `fp16`."""
    strides: tuple[int, ...]
    """The bytes from one element to the next along N, C, H and W."""
    size: int
    """In bytes, with padding."""


@dataclass(frozen=True, kw_only=True)
class BufferFinding(Finding):
    """A slot of constants or of scratch memory."""

    view = "buffers"
    subject = "slot {slot}"
    summary = "{size} bytes of {kind}"

    kind: str
    """`constants` or `scratch`."""
    slot: int
    """The slot through which tasks reach it."""
    size: int
    """In bytes."""
    data_sha256: str | None
    """The hash of its contents, if they came with the program."""
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class OperationFinding(Finding):
    """What a task computes. Channels are those of one item of the batch. Sizes are before any transposing."""

    view = "operations"
    subject = "task {task}"
    summary = "{expression}"
    index = ("task",)

    task: int
    kind: str
    """`convolve`, `pool`, `elementwise`, `reduce` or `unknown`."""
    function: str | None
    """The operation within that kind, such as `add`, `max` or `copy`."""
    in_c: int | None
    """The input's channels."""
    in_h: int | None
    """The input's height."""
    in_w: int | None
    """The input's width."""
    out_c: int | None
    """The output's channels."""
    out_h: int | None
    """The output's height."""
    out_w: int | None
    """The output's width."""
    kernel_h: int | None
    """The window's height."""
    kernel_w: int | None
    """The window's width."""
    stride_h: int | None
    """The window's step down, in elements."""
    stride_w: int | None
    """The window's step across, in elements."""
    groups: int | None
    """The groups of a convolution; a depthwise one has one for each channel. Any other task has 1."""
    activation: str | None
    """What is applied to the result, such as `none`, `relu` or `table`."""
    expression: str
    """The task as `anefw explain` prints it."""
    reason: str | None
    """Why the kind is `unknown`."""
    batch: int | None = None
    """The items that it works on independently. The compiler may also lay out rows or heads as a batch."""
    pad_top: int | None = None
    """Rows of padding above the input."""
    pad_bottom: int | None = None
    """Rows of padding below it."""
    pad_left: int | None = None
    """Columns of padding before it."""
    pad_right: int | None = None
    """Columns of padding after it."""
    bias: bool | None = None
    """Whether it adds a bias: one for each channel in the neural cores, or one number in the planar engine."""
    not_modelled: str | None = None
    """The task's settings that may change its result, and that the other columns leave out."""
    assumed: str | None = None
    """Its settings whose value or meaning is only assumed."""
    evidence: Evidence = "inferred"

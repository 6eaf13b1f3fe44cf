"""What the memory analysis stores."""

from dataclasses import dataclass

from anefw import Address, Evidence, Finding, Hex


@dataclass(frozen=True, kw_only=True)
class MemoryAccess(Finding):
    """A read or a write by a task. A count is None where the pattern is too irregular to give it."""

    view = "memory_accesses"
    subject = "task {task} {operand}"
    summary = "{direction}s {bytes} bytes of {buffer}: {pattern}"
    index = ("task",)

    task: int
    operand: str
    """`source1`, `source2`, `result`, `weights` or `table`."""
    direction: str
    """`read` or `write`."""
    buffer: str
    """The name of the tensor or buffer, or `l2`."""
    slot: int | None
    """Its slot, if it is in main memory."""
    offset: Hex
    """Bytes from the start of the buffer."""
    span: int
    """The distance from its first byte to its last."""
    bytes: int | None
    """The distinct bytes that it moves."""
    padding: int | None
    """The unused bytes of the lines that it touches."""
    pages: int | None
    """The pages that it touches, taking each slot to start on a page."""
    pattern: str
    """`contiguous`, or a run and its repetitions, as in `2 bytes, x64 every 64`."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class BufferUsage(Finding):
    """How a program uses one tensor, one buffer, or L2."""

    view = "buffer_usage"
    subject = "{buffer}"
    summary = "{bytes_read} bytes read and {bytes_written} written, in {pages} pages of {page_size}"

    buffer: str
    """The name of the tensor or buffer, or `l2`."""
    slot: int | None
    """Its slot, if it is in main memory."""
    size: int | None
    """In bytes, if the program says."""
    bytes_read: int | None
    """Summed over all reads."""
    bytes_written: int | None
    """Summed over all writes."""
    bytes_touched: int | None
    """The distinct bytes among both."""
    padding: int | None
    """Summed over its rows in `memory_accesses`."""
    pages: int | None
    """The distinct pages that are touched."""
    page_size: int
    """In bytes."""
    reuse: float | None
    """`bytes_read` over the distinct bytes among them."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class PageRun(Finding):
    """Adjacent pages of a buffer that are used equally often."""

    view = "page_runs"
    subject = "{buffer} from page {first_page}"
    summary = "{pages} pages, each with {reads} reads and {writes} writes"

    buffer: str
    """The name of the tensor or buffer."""
    slot: int
    """Its slot."""
    first_page: int
    """Counted from the start of the buffer."""
    pages: int
    """How many pages the run has."""
    reads: int
    """The accesses in `memory_accesses` that read from each page."""
    writes: int
    """Those that write to each page."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class Dataflow(Finding):
    """An earlier task whose bytes an operand reads."""

    view = "dataflow"
    subject = "task {consumer} {operand}"
    summary = "comes from task {producer}, through {buffer}"

    producer: int
    """The task that wrote them."""
    consumer: int
    """The task that reads them."""
    operand: str
    """The consumer's operand, as in `memory_accesses`."""
    buffer: str
    """The name of the tensor or buffer, `l2`, or `chain`."""
    bytes: int | None
    """How many. None for a chain, or where the patterns are too irregular."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class L2Occupancy(Finding):
    """A task during which L2 holds data that stays from one task to another."""

    view = "l2_occupancy"
    subject = "task {task}"
    summary = "{bytes} bytes of L2 are live, up to {top:#x}"

    task: int
    bytes: int | None
    """How many bytes are live."""
    top: Hex
    """The end of the highest live data."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class AddressPage(Finding):
    """A page that fixed-width instructions address."""

    view = "address_pages"
    subject = "page {page:#x}"
    summary = "{accesses} accesses"

    page: Address
    """Its first address."""
    page_size: int
    """In bytes."""
    accesses: int
    """How many instructions address it."""
    evidence: Evidence = "observed"

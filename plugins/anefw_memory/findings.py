"""What the memory analysis stores. A count is NULL where the pattern is too irregular to give it."""

from dataclasses import dataclass

from anefw import Address, Evidence, Finding, Hex


@dataclass(frozen=True, kw_only=True)
class MemoryAccess(Finding):
    view = "memory_accesses"
    subject = "task {task} {operand}"
    summary = "{direction}s {bytes} bytes of {buffer}: {pattern}"
    index = ("task",)

    task: int
    operand: str
    direction: str
    buffer: str
    slot: int | None
    offset: Hex
    span: int
    bytes: int | None
    padding: int | None
    pages: int | None
    pattern: str
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class BufferUsage(Finding):
    view = "buffer_usage"
    subject = "{buffer}"
    summary = "{bytes_read} bytes read and {bytes_written} written, in {pages} pages of {page_size}"

    buffer: str
    slot: int | None
    size: int | None
    bytes_read: int | None
    bytes_written: int | None
    bytes_touched: int | None
    padding: int | None
    pages: int | None
    page_size: int
    reuse: float | None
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
    view = "dataflow"
    subject = "task {consumer} {operand}"
    summary = "comes from task {producer}, through {buffer}"

    producer: int
    consumer: int
    operand: str
    buffer: str
    bytes: int | None
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class L2Occupancy(Finding):
    view = "l2_occupancy"
    subject = "task {task}"
    summary = "{bytes} bytes of L2 are live, up to {top:#x}"

    task: int
    bytes: int | None
    top: Hex
    evidence: Evidence = "inferred"


@dataclass(frozen=True, kw_only=True)
class AddressPage(Finding):
    view = "address_pages"
    subject = "page {page:#x}"
    summary = "{accesses} accesses"

    page: Address
    page_size: int
    accesses: int
    evidence: Evidence = "observed"

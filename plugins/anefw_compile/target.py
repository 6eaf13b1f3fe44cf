"""What the compiler knows about a chip: its spec, and its file in specs/compiler. See docs/compiler.md."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal

from anefw import Evidence, UnsupportedError
from anefw.document import DocumentError, Place, Problem, convert
from anefw.spec import Spec, Specs
from anefw_compile.facts import FOLDER, TABLES, read_chip_facts

Trait = Literal[
    "first",
    "last",
    "neural",
    "binary",
    "source_dma",
    "source_in_memory",
    "result_dma",
    "result_tile",
    "dependent",
    "kernel_dma",
    "weights",
    "table",
    "written_weights",
    "whole_weights",
    "zero_points",
    "reduces_max",
    "reduces_min",
]


def _positive(node: Any) -> int:
    if not isinstance(node, str) or (number := int(node, 0)) < 1:
        raise ValueError("expected a positive number")
    return number


Positive = Annotated[int, _positive]


@dataclass(kw_only=True)
class Fact:
    place: Place
    evidence: Evidence
    source: tuple[str, ...]
    doc: str = ""


@dataclass(kw_only=True)
class Limits(Fact):
    width: Positive
    height: Positive
    channels: Positive
    batch: Positive
    kernel_width: Positive
    kernel_height: Positive
    stride: Positive
    slot_bytes: Positive
    tasks: Positive


@dataclass(kw_only=True)
class Memory(Fact):
    l2: Positive
    l2_banks: Positive
    l2_bank_width: Positive
    core_weights: Positive
    """The bytes of weights that a core can hold, to use them for more than one work unit."""
    page: Positive | None = None
    """By default, the datapath's `page_bytes`."""


@dataclass(kw_only=True)
class SmallSource:
    """An output of at most this size runs in a mode of its own, with this shape of work unit and these lanes."""

    width: Positive
    height: Positive
    shape: int
    lanes: Positive


@dataclass(kw_only=True)
class Patch:
    """The piece of a plane that the planar engine takes at a time."""

    pixels: Positive
    narrowest: Positive
    widest: Positive


@dataclass(kw_only=True)
class Transpose:
    lanes: Positive
    """The rows that a core transposes at once, where there are enough for every core."""
    narrow_from: Positive
    narrow_shape: int
    """The work unit that is preferred from `narrow_from` rows up to as many as an L2 bank holds."""


@dataclass(kw_only=True)
class SharedGroups:
    """Several cores may work on one channel group, each on work units of its own."""

    least_units: Positive
    """A group gets no more cores than can have this many work units each."""
    most_stacked: Positive
    """Twice as many cores need a fat tile, whose work units are twice as wide."""
    fat_writes: bool = False
    """The two halves of a fat work unit are written to memory as one."""


@dataclass(kw_only=True)
class Tiling(Fact):
    cores: Positive | None = None
    """How many to use. By default, all that the datapath has."""
    lanes: Positive
    work_unit: Positive
    """Its pixels. Shape 0 is `widest_unit` wide, and each further shape half as wide."""
    widest_unit: Positive
    narrow_unit: Positive
    """Up to this width, the cores read `rows_per_read` rows of a work unit at once."""
    rows_per_read: Positive
    rows_per_write: Positive = 1
    """The rows of a result's tile that must lie in different banks."""
    fixed_span: Positive
    """The bytes of each row that such a read is taken to touch, in a small source or one that is kept."""
    small_source: SmallSource
    small_plane: SmallSource | None = None
    """A second such mode, for an output that does not fit the first."""
    padding_percent: Positive | None = None
    """How much wider a convolution's plane may be made to save narrow work units. By default, any amount."""
    least_tile: Positive = 1
    """The least width of a tile, in pixels, unless its plane is narrower."""
    lookahead: int = 0
    """The pixels that a tile holds past a work unit, where windows reach beyond it."""
    shared_groups: SharedGroups | None = None
    winograd_lanes: Positive | None = None
    """If given, dense 3x3 layers of stride 1 take Winograd's method, with at most these lanes."""
    weight_reuse_pixels: Positive
    """An output of more pixels needs the weights more than once."""
    result_buffer: Positive
    """The bytes of L2 that are left for the result on its way out."""
    patch: Patch
    transpose: Transpose


@dataclass(kw_only=True)
class Slots(Fact):
    first_tensor: int
    scratch: int
    constants: int | None = None
    """By default, the slot after the tensors."""


@dataclass(kw_only=True)
class Counters(Fact):
    tags: Positive
    """Tasks tag their transfers with their index, modulo this."""
    live_block: Positive
    """The bytes of L2 for each bit of the mask that says what later tasks still need."""


@dataclass(kw_only=True)
class Products(Fact):
    lanes: Positive
    """The rows of the first tensor that a core takes at once, interleaved."""


@dataclass(kw_only=True)
class Style(Fact):
    sparse_writes: bool
    """Leave out reset values, and the strides of axes of size 1."""
    spills: bool
    """What stays in L2 between tasks also gets a place in scratch memory."""
    lone_bias: bool = False
    """The bias of a convolution with one output channel goes into a register."""
    probed: tuple[Literal["elementwise", "matmul", "conv", "product", "pool", "reduction"], ...] = ()
    """The kinds of operation for which Apple's output is known."""


@dataclass(kw_only=True)
class Quantised(Fact):
    """The forms in which the cores can hold quantised weights."""

    whole_bits: tuple[Positive, ...] = ()
    palette_bits: tuple[Positive, ...] = ()
    channel_scales: bool = False
    """Each output channel may have a scale, and the biases a shift. Otherwise a second task has to apply the scales."""
    zero_points: bool = False
    shown: tuple[str, ...] = ()
    """The forms that a sample or a run on the chip shows for a dense layer of stride 1, such as `int8`."""


@dataclass(kw_only=True)
class Filler(Fact):
    """A write without effect. It is repeated until the next task would not start on a line of the stream."""

    address: int
    word: int
    line: Positive
    """In bytes."""
    origin: int
    """Where in a line the first task starts."""


@dataclass(kw_only=True)
class Conditional:
    place: Place
    when: tuple[Trait, ...] = ()
    unless: tuple[Trait, ...] = ()

    def applies(self, traits: frozenset[Trait]) -> bool:
        return traits.issuperset(self.when) and traits.isdisjoint(self.unless)


@dataclass(kw_only=True)
class Run(Conditional):
    """Registers that are written together, and the slot that they are relocated against."""

    first: int
    last: int
    slot: str | None = None

    @property
    def addresses(self) -> range:
        return range(self.first, self.last + 4, 4)


@dataclass(kw_only=True)
class Setting(Conditional, Fact):
    set: dict[str, dict[str, str]]
    """Values by register and field."""


@dataclass(kw_only=True)
class Conventions:
    sources: dict[str, str]
    limits: Limits
    memory: Memory
    tiling: Tiling
    slots: Slots
    counters: Counters
    products: Products
    style: Style
    quantised: Quantised | None = None
    records: tuple[Run, ...]
    settings: tuple[Setting, ...]
    filler: Filler | None = None


@dataclass(frozen=True)
class Target:
    specs: Specs
    spec: Spec
    conventions: Conventions

    @property
    def cores(self) -> int:
        return self.conventions.tiling.cores or self.spec.datapath.cores

    @property
    def page_bytes(self) -> int:
        return self.conventions.memory.page or self.spec.datapath.page_bytes

    @property
    def row_bytes(self) -> int:
        """Every address and stride of the DMA is a multiple of this, but for the stride within a row."""
        return self.spec.datapath.row_bytes

    @property
    def quantised(self) -> Quantised:
        """With no forms, if the chip's file names none."""
        place = self.conventions.limits.place
        return self.conventions.quantised or Quantised(place=place, evidence="inferred", source=())

    def check_limit(self, name: str, value: int) -> None:
        if value > (limit := getattr(self.conventions.limits, name)):
            what = name.replace("_", " ")
            raise UnsupportedError(f"{what} {value} is past the limit of {limit} on {self.spec.generation}")


@lru_cache(maxsize=8)
def find_target(specs: Specs, name: str) -> Target:
    generation = specs.generation(name)
    files = specs.subfolder(FOLDER)
    known = sorted(files.keys() - {TABLES})
    if generation not in known:
        raise UnsupportedError(f"the compiler knows {', '.join(known)}, but not {generation}")
    conventions = convert(read_chip_facts(specs, generation), Conventions)
    facts: list[Fact] = [
        conventions.limits,
        conventions.memory,
        conventions.tiling,
        conventions.slots,
        conventions.counters,
        conventions.products,
        conventions.style,
        *conventions.settings,
        *filter(None, [conventions.quantised, conventions.filler]),
    ]
    check_sources(facts, conventions.sources)
    return Target(specs, specs[generation], conventions)


def check_sources(facts: list[Fact], sources: dict[str, str]) -> None:
    unknown = [(fact, source) for fact in facts for source in fact.source if source not in sources]
    if unknown:
        raise DocumentError([Problem(fact.place, f"{source} is not among the sources") for fact, source in unknown])

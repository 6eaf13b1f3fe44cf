"""The operation layer: what a task computes, in terms that hold for every generation."""

from math import prod
from typing import Literal, NamedTuple

from anefw.isa.memory import ELEMENT_SIZES, Tensor

Kind = Literal["convolve", "pool", "elementwise", "reduce", "unknown"]
Strides = tuple[int, int, int, int, int]


class Shape(NamedTuple):
    """Channels are those of one group."""

    groups: int
    depth: int
    channels: int
    height: int
    width: int

    def transposed(self) -> "Shape":
        """With the channels and the width swapped, which is the one transpose that the engines have."""
        return Shape(self.groups, self.depth, self.width, self.height, self.channels)


class View(NamedTuple):
    """A strided tensor in memory, as it is stored. Strides are bytes, in the order of `Shape`."""

    space: Literal["slot", "l2", "chain"]
    """`chain` is a small buffer through which one task streams into the next."""
    slot: int | None
    offset: int
    shape: Shape
    strides: Strides
    dtype: str
    interleave: int = 1
    """This many channels lie side by side, and the channel stride steps over all of them."""
    transposed: bool = False
    """The engine sees the channels as the width, and the width as the channels."""
    kept: "View | None" = None
    """Where data that moves by DMA also stays in L2, for later tasks."""

    @classmethod
    def of(cls, tensor: Tensor, offset: int = 0) -> "View":
        """All of a tensor. The items of its batch are the view's groups."""
        (batch, *sizes), (item, plane, row, column) = tensor.shape, tensor.strides
        return cls("slot", tensor.slot, offset, Shape(batch, 1, *sizes), (item, item, plane, row, column), tensor.dtype)

    @property
    def counts(self) -> Shape:
        """How many steps of each stride there are. One step covers all of a set of interleaved channels."""
        groups, depth, channels, height, width = self.shape
        return Shape(groups, depth, -(-channels // self.interleave), height, width)

    def without_idle_strides(self) -> "View":
        """With a stride of 0 for each axis that has one step, as `lift` gives it."""
        group, depth, channel, row = (step * (n > 1) for step, n in zip(self.strides[:4], self.counts, strict=False))
        return self._replace(strides=(group, depth, channel, row, self.strides[4]))

    @property
    def end(self) -> int:
        """The offset just past the last byte."""
        groups, depth, channels, height, width = self.shape
        group, slice_, plane, row, column = self.strides
        planes, lane = divmod(channels - 1, self.interleave)
        last = (groups - 1) * group + (depth - 1) * slice_ + planes * plane + (height - 1) * row
        return self.offset + last + (width - 1) * column + (lane + 1) * ELEMENT_SIZES[self.dtype]


class Extent(NamedTuple):
    """A run of bytes in a slot."""

    slot: int
    offset: int
    size: int


class Window(NamedTuple):
    height: int = 1
    width: int = 1
    stride_y: int = 1
    stride_x: int = 1
    pad_top: int = 0
    pad_left: int = 0


class Weights(NamedTuple):
    """Where each core fetches its weights, and how they are packed."""

    slot: int
    cores: tuple[tuple[int, int], ...]
    """Offset and size for each core that fetches."""
    dtype: str
    sparse: bool
    palettized: bool
    run_time: bool
    active_cores: int | None = None
    lanes: int | None = None
    """The most output channels that a core works on at once."""
    shared: bool = False
    """Every group uses the same weights, as the items of a batch do."""

    @property
    def extent(self) -> Extent:
        start = min(self.cores)[0]
        return Extent(self.slot, start, max(map(sum, self.cores)) - start)


class Neural(NamedTuple):
    """A pass of the neural cores: combine a window of inputs, add the bias, scale, and activate."""

    window: Window
    inputs_per_output: int | None
    """Each output channel reads this many input channels of its own; `None` if it reads all of its group."""
    weights: Weights | None
    table: Extent | None
    """The lookup table, where it is not at the head of each core's weights."""
    bias: bool
    channel_scale: bool
    scale: float
    activation: str
    accumulator_bias: float = 0.0
    """What every sum starts from."""
    padding: str | int = "zero"
    """What lies outside the input: `zero`, `lowest`, or the number of a mode that is not understood."""


class Planar(NamedTuple):
    """A pass of the planar engine: `f(±a, ±b * pre_scale) * scale + bias`, then the other steps in order."""

    negate_first: bool
    negate_second: bool
    pre_scale: float
    scale: float
    bias: float
    condition: str
    reduction: str | None
    final_scale: float
    epsilon: float
    activation: str


class Operation(NamedTuple):
    """One task. An `unknown` one has a `reason`, and as much of the rest as could be read.

    | Kind | `function` |
    |---|---|
    | convolve | `convolve` |
    | pool | `sum`, `max` or `multiply`, over the window and the input channels |
    | elementwise | `copy`, `add`, `multiply`, `max`, `min`, `square_of_sum`, or `affine`: `(a + b[0]) * b[1]` |
    | reduce | one of the elementwise functions, then `reduction` over each channel's height and width |
    """

    task: int
    kind: Kind
    function: str | None = None
    input: Shape | None = None
    output: Shape | None = None
    sources: tuple[View, ...] = ()
    result: View | None = None
    input_relu: tuple[bool, ...] = ()
    neural: Neural | None = None
    planar: Planar | None = None
    reason: str | None = None

    @property
    def batch(self) -> int | None:
        """The items that the task works on independently.

        The hardware has one count for both a batch and a convolution's groups. Only constant weights that differ from
        one to the next make them groups.
        """
        if self.output is None:
            return None
        weights = self.neural.weights if self.neural and self.kind == "convolve" else None
        return 1 if weights and not (weights.shared or weights.run_time) else self.output.groups

    @property
    def groups(self) -> int | None:
        """Groups as a model's author counts them: a depthwise convolution has one per channel."""
        if self.output is None or not self.batch:
            return None
        depthwise = self.kind == "convolve" and self.neural and self.neural.inputs_per_output
        return self.output.groups // self.batch * (self.output.channels if depthwise else 1)

    @property
    def padding(self) -> tuple[int, int, int, int] | None:
        """The cells above, below, left and right of the input that windows reach. The output's size implies two."""
        if self.input is None or self.output is None or not (self.neural or self.planar):
            return None
        height, width, stride_y, stride_x, top, left = self.neural.window if self.neural else Window()
        bottom = (self.output.height - 1) * stride_y + height - top - self.input.height
        right = (self.output.width - 1) * stride_x + width - left - self.input.width
        return top, max(bottom, 0), left, max(right, 0)

    @property
    def operands(self) -> dict[str, View]:
        """The views of `source1`, `source2` and `result`, as far as the task has them."""
        operands = {f"source{number}": view for number, view in enumerate(self.sources, 1)}
        return operands | ({"result": self.result} if self.result else {})

    @property
    def taps(self) -> int:
        """How many inputs go into each output: those of a window, in every channel that it reads."""
        if self.input is None or self.neural is None:
            return 1
        return (self.neural.inputs_per_output or self.input.channels) * prod(self.neural.window[:2])

    @property
    def multiply_adds(self) -> int:
        return prod(self.output) * self.taps if self.output and self.kind == "convolve" else 0

    def accesses(self) -> list[tuple[Literal["read", "write"], Extent]]:
        """The bytes of slots that the task reaches, from the first to the last."""
        reads = [_extent(view) for view in self.sources]
        if self.neural:
            reads += [self.neural.weights.extent if self.neural.weights else None, self.neural.table]
        accesses: list[tuple[Literal["read", "write"], Extent]] = [("read", read) for read in reads if read]
        if self.result and (written := _extent(self.result)):
            accesses.append(("write", written))
        return accesses


def _extent(view: View) -> Extent | None:
    return None if view.slot is None else Extent(view.slot, view.offset, view.end - view.offset)

"""The operation layer: what a task computes, in terms that hold for every generation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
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
        strides = (item, item, plane, row, column)
        return cls("slot", tensor.slot, tensor.offset + offset, Shape(batch, 1, *sizes), strides, tensor.dtype)

    @property
    def counts(self) -> Shape:
        """How many steps of each stride there are. One step covers all of a set of interleaved channels."""
        if self.interleave == 1:
            return self.shape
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


@dataclass(frozen=True, kw_only=True)
class Weights:
    """Where each core fetches its weights, and how they are packed."""

    slot: int
    cores: tuple[tuple[int, int], ...]
    """Offset and size for each core that fetches."""
    dtype: str = "fp16"
    sparse: bool = False
    run_time: bool = False
    active_cores: int | None = None
    """The channel groups: the shares into which the output channels are dealt."""
    cores_per_group: int = 1
    """The cores that work on one channel group, each on pixels of its own."""
    copies: int = 1
    """How many of a channel group's cores fetch its weights: all, or only the first. They are neighbours in `cores`."""
    lanes: int | None = None
    """The most output channels that a core works on at once."""
    shared: bool = False
    """Every group uses the same weights, as the items of a batch do."""
    palette_bits: int | None = None
    """The size of an index, where the weights are indices into a palette."""
    zero_points: bool = False
    """Each output channel has a number that is subtracted from its weights."""
    fills_lower_cores: bool = False
    """The last round gives its first cores all of their lanes, where otherwise all cores share it evenly."""
    round_stride: int | None = None
    """With one, `cores` covers only the first round of the first group, and the others lie these far apart."""
    group_stride: int = 0

    @property
    def quantised_form(self) -> str | None:
        """In words. None for weights that are stored in fp16."""
        if self.palette_bits is None and self.dtype == "fp16":
            return None
        form = f"{self.palette_bits}-bit indices into a palette of {self.dtype}" if self.palette_bits else self.dtype
        return f"{form} with zero points" if self.zero_points else form

    @property
    def offset(self) -> int:
        """Where the first of them lies in the slot."""
        return min(offset for offset, _ in self.cores)

    @property
    def streams(self) -> tuple[tuple[int, int], ...]:
        """Offset and size for each channel group that has work, without the copies."""
        return self.cores[:: self.copies]

    @property
    def enabled(self) -> tuple[int, ...]:
        """The number of each core that fetches."""
        return _cores_that_fetch(len(self.cores), self.copies, self.cores_per_group)


@lru_cache(maxsize=256)
def _cores_that_fetch(count: int, copies: int, cores_per_group: int) -> tuple[int, ...]:
    places = (divmod(position, copies) for position in range(count))
    return tuple(group * cores_per_group + copy for group, copy in places)


@dataclass(frozen=True, kw_only=True)
class Neural:
    """A pass of the neural cores: start from the bias, combine a window of inputs, scale, and activate."""

    window: Window = field(default_factory=Window)
    inputs_per_output: int | None = None
    """Each output channel reads this many input channels of its own; `None` if it reads all of its group."""
    weights: Weights | None = None
    table: Extent | None = None
    """The lookup table, where it is not at the head of each core's weights."""
    bias: bool = False
    bias_shift: int = 0
    """The fetched biases are multiplied by two to this power."""
    channel_scale: bool = False
    scale: float = 1.0
    activation: str = "none"
    accumulator_bias: float = 0.0
    """What every sum starts from."""
    padding: str | int = "zero"
    """What lies outside the input: `zero`, `lowest`, `edge`, or the number of a mode that is not understood."""
    upsample: tuple[int, int] = (1, 1)
    """Each place of the window gives this many rows and columns of outputs, each phase with weights of its own."""


@dataclass(frozen=True, kw_only=True)
class Planar:
    """A pass of the planar engine: `f(±a, ±b * pre_scale) * scale + bias`, then the other steps in order.

    A lone source is `a * pre_scale`.
    """

    negate_first: bool = False
    negate_second: bool = False
    pre_scale: float = 1.0
    scale: float = 1.0
    bias: float = 0.0
    condition: str = "none"
    """`abs`, or a comparison with zero, such as `less`, which gives 1 or 0."""
    reduction: str | None = None
    final_scale: float = 1.0
    epsilon: float = 0.0
    activation: str = "none"
    clamp: tuple[float, float] | None = None
    """The limits of the value after the condition. A ReLU has 0 and infinity."""
    window: Window | None = None
    """What a pooling combines."""
    padding: str | int = "zero"


@dataclass(frozen=True)
class Doubt:
    """A setting of a task that its operation may not do justice to."""

    effect: Literal["hangs", "unknown", "ignored", "assumed"]
    """The emulator refuses the first two. It runs the others, with a warning."""
    setting: str
    """Such as `ne.config.matrix_bias = 1`."""
    message: str


@dataclass(frozen=True, kw_only=True)
class Operation:
    """One task. An `unknown` one has a `reason`, and as much of the rest as could be read.

    | Kind | `function` |
    |---|---|
    | convolve | `convolve` |
    | pool | `sum`, `max` or `multiply` over the window and the input channels, in the neural cores |
    | | `max`, `min`, `average` or `average_inside` (without the padding) over the window, in the planar engine |
    | elementwise | `copy`, `square`, `add`, `multiply`, `max`, `min`, `square_of_sum` or `affine` |
    | reduce | one of the elementwise functions, then `reduction` over each channel's depth, height and width |

    `affine` is `(a + b[0]) * b[1]`.
    """

    task: int = 0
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
    doubts: tuple[Doubt, ...] = field(default=(), compare=False)

    @property
    def refusal(self) -> str | None:
        """Why the task cannot be run or decompiled, if it cannot."""
        blocking = (doubt.message for doubt in self.doubts if doubt.effect in ("hangs", "unknown"))
        return self.reason or next(blocking, None)

    @property
    def not_modelled(self) -> tuple[str, ...]:
        """The settings of the task that may change its result, and that this operation does not hold."""
        return tuple(doubt.setting for doubt in self.doubts if doubt.effect != "assumed")

    @property
    def assumed(self) -> tuple[str, ...]:
        """The settings whose value or meaning is only assumed."""
        return tuple(doubt.setting for doubt in self.doubts if doubt.effect == "assumed" and doubt.setting)

    @property
    def window(self) -> Window:
        engine = self.neural or self.planar
        return (engine and engine.window) or Window()

    @property
    def padding_mode(self) -> str | int:
        engine = self.neural or self.planar
        return engine.padding if engine else "zero"

    @property
    def positions(self) -> tuple[int, int]:
        """The places of the window, down and across. They are the output's size unless the task upsamples."""
        assert self.output is not None
        down, across = self.neural.upsample if self.neural else (1, 1)
        return self.output.height // down, self.output.width // across

    @property
    def weight_runs(self) -> list[Extent]:
        """What the cores fetch: one run for each, or with a `round_stride` one for each group and block of channels."""
        weights = self.neural.weights if self.neural else None
        if weights is None or self.output is None:
            return []
        if weights.round_stride is None:
            return [Extent(weights.slot, *core) for core in weights.cores]
        runs = []
        for group in range(1 if weights.shared else self.output.groups):
            for block in range(-(-self.output.channels // (weights.lanes or 1))):
                turn, stream = divmod(block, len(weights.streams))
                step = group * weights.group_stride + turn * weights.round_stride
                copies = weights.cores[stream * weights.copies :][: weights.copies]
                runs += [Extent(weights.slot, offset + step, size) for offset, size in copies]
        return runs

    @property
    def weight_extent(self) -> Extent | None:
        """From the first byte of the weights to the last."""
        weights = self.neural.weights if self.neural else None
        if weights is None:
            return None
        start = weights.offset
        if self.output is None or weights.round_stride is None:
            return Extent(weights.slot, start, max(map(sum, weights.cores)) - start)
        turns, last = divmod((self.output.channels - 1) // (weights.lanes or 1), len(weights.streams))
        end = max(map(sum, weights.cores[: (last + 1) * weights.copies])) + turns * weights.round_stride
        if turns:
            end = max(end, max(map(sum, weights.cores)) + (turns - 1) * weights.round_stride)
        return Extent(weights.slot, start, end + (self.output.groups - 1) * weights.group_stride - start)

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
        height, width, stride_y, stride_x, top, left = self.window
        bottom = (self.positions[0] - 1) * stride_y + height - top - self.input.height
        right = (self.positions[1] - 1) * stride_x + width - left - self.input.width
        return top, max(bottom, 0), left, max(right, 0)

    @cached_property
    def operands(self) -> Mapping[str, View]:
        """The views of `source1`, `source2` and `result`, as far as the task has them."""
        operands = dict(zip(("source1", "source2"), self.sources, strict=False))
        if self.result:
            operands["result"] = self.result
        return operands

    @property
    def taps(self) -> int:
        """How many inputs go into each output: those of a window, in every channel that it reads."""
        if self.input is None or self.neural is None:
            return prod(self.window[:2])
        return (self.neural.inputs_per_output or self.input.channels) * prod(self.neural.window[:2])

    @property
    def multiply_adds(self) -> int:
        return prod(self.output) * self.taps if self.output and self.kind == "convolve" else 0

    def accesses(self) -> list[tuple[Literal["read", "write"], Extent]]:
        """The bytes of slots that the task reaches, from the first to the last."""
        reads = [_extent(view) for view in self.sources]
        if self.neural:
            reads += [self.weight_extent, self.neural.table]
        accesses: list[tuple[Literal["read", "write"], Extent]] = [("read", read) for read in reads if read]
        if self.result and (written := _extent(self.result)):
            accesses.append(("write", written))
        return accesses


def _extent(view: View) -> Extent | None:
    return None if view.slot is None else Extent(view.slot, view.offset, view.end - view.offset)

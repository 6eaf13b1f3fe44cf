"""The analyzer that finds a program's layers."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

from anefw import Analyzer, Context, Evidence, Finding, Image, ProgramImage, UnsupportedError


@dataclass(frozen=True, kw_only=True)
class LayerRow(Finding):
    """A layer of the network that a program computes. If they cannot be told, it has one, of the kind `unknown`."""

    view = "layers"
    subject = "{name}"
    summary = "{expression}"
    index = ("position",)

    position: int
    """Its place in the network, from 0."""
    name: str
    """The model's name for it if the program has those, and else its kind with a number."""
    kind: str
    """Such as `conv`, `linear`, `matmul`, `max_pool`, `global_mean`, `add`, `softmax` or `layer_norm`."""
    expression: str
    """As `explain --layers` prints it, or why the layers are not known."""
    inputs: tuple[str, ...] = ()
    """The names of the layers and input tensors that it reads."""
    tasks: tuple[int, ...] = ()
    """Those that compute it. One that only moves data is in no layer."""
    input_shape: tuple[int, ...] = ()
    """N, C, H, W of its first input."""
    output_shape: tuple[int, ...] = ()
    """N, C, H, W."""
    kernel: tuple[int, ...] = ()
    """Height and width."""
    stride: tuple[int, ...] = ()
    """Down and across."""
    padding: tuple[int, ...] = ()
    """Top, left, bottom and right."""
    groups: int | None = None
    """Of a convolution. A depthwise one has a group for each channel."""
    activation: str | None = None
    """The function that ends it."""
    evidence: Evidence = "inferred"


@dataclass(frozen=True)
class LayerAnalyzer(Analyzer):
    name = "layers"
    version = 3
    produces = (LayerRow,)

    max_values: int = 200_000_000
    """The values that all tasks may write, where a task counts as 50,000 more."""

    def accepts(self, image: Image) -> bool:
        return isinstance(image, ProgramImage) and image.stream is not None

    def analyze(self, image: ProgramImage, context: Context) -> Iterator[LayerRow]:
        from anefw.graph import decompile

        program = image.program
        try:
            work = 50_000 * len(program.tasks)
            if (
                work > self.max_values
                or work + sum(prod(one.output or ()) for one in program.operations) > self.max_values
            ):
                raise UnsupportedError("the program is past the option layers.max_values")
            layers = decompile(program, with_weights=False).layers
        except UnsupportedError as error:
            yield LayerRow(position=0, name="unknown", kind="unknown", expression=error.message)
            return
        for position, layer in enumerate(layers):
            attributes = layer.main.attributes
            yield LayerRow(
                position=position,
                name=layer.name,
                kind=layer.kind,
                expression=str(layer),
                inputs=layer.inputs,
                tasks=layer.tasks,
                input_shape=layer.input_shape,
                output_shape=layer.output_shape,
                kernel=layer.kernel or (),
                stride=attributes["stride"] if layer.kernel else (),
                padding=attributes["pad"] if layer.kernel else (),
                groups=attributes.get("groups"),
                activation=layer.activation,
            )

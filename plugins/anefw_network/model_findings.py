"""What is stored of a trained model, so that SQL can ask across many."""

from dataclasses import dataclass
from typing import Literal

from anefw import Evidence, Finding


@dataclass(frozen=True, kw_only=True)
class ModelRow(Finding):
    """A trained model. The counts are NULL if anefw could not read all of it: `model_risks` then says why."""

    view = "models"
    subject = "model"
    summary = "{layers} layers, {parameters} parameters"

    inputs: tuple[str, ...] = ()
    """Each as its name and shape."""
    outputs: tuple[str, ...] = ()
    """Likewise."""
    layers: int | None = None
    """How many rows it has in `model_layers`."""
    parameters: int | None = None
    """The numbers in all its weights."""
    has_assumed_shapes: bool = False
    """Whether it leaves sizes open that the option `models.shapes` does not give. Those are taken for 1."""
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class ModelLayer(Finding):
    """A layer of a trained model, as its file has it. Those that depend on no input are left out."""

    view = "model_layers"
    subject = "{name}"
    summary = "{operator} to {output_shape}"
    index = ("position",)

    position: int
    """Its place in the model, from 0."""
    name: str
    """The model's name for it."""
    operator: str
    """As the model's format has it, such as `Gemm` or `linear`."""
    kind: str
    """The same for every format, such as `conv`, `linear`, `add` or `softmax`."""
    inputs: tuple[str, ...]
    """The names of the layers and input tensors that it reads."""
    input_shape: tuple[int, ...]
    """Of the first of those."""
    output_shape: tuple[int, ...]
    """Of its last result."""
    parameters: int
    """The numbers in its weights."""
    evidence: Evidence = "observed"


@dataclass(frozen=True, kw_only=True)
class ModelWeights(Finding):
    """A constant of a trained model that has more than one number."""

    view = "model_weights"
    subject = "{layer}"
    summary = "{count} numbers, {form}"

    layer: str
    """The name of the first layer that reads it."""
    shape: tuple[int, ...]
    """As that layer takes it."""
    count: int
    """How many numbers it has."""
    form: Literal["plain", "integers", "palette"]
    """Quantised weights are `integers` with a scale, or indices into a `palette`."""
    bits: int | None
    """For each quantised number."""
    minimum: float | None
    """The least of its finite numbers."""
    maximum: float | None
    """The greatest."""
    zeros: int
    """How many are 0."""
    lost_in_fp16: int
    """How many others become 0 or infinite in fp16."""
    evidence: Evidence = "observed"

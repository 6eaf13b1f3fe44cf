"""The image of a trained model, and what may go wrong with it on a chip."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from anefw.model.findings import Finding
from anefw.model.images import Image


@dataclass(frozen=True, kw_only=True)
class ModelImage(Image):
    """A model in a format that a plugin reads. `anefw.load_model(image.path)` gives its graph.

    If it is a folder, its bytes are a list of the files in it, with their hashes.
    """

    kind = "model"

    path: Path
    total_size: int
    digests: tuple[str, ...] = ()
    """Of the files beside it that hold its weights."""

    @property
    def size(self) -> int:
        return self.total_size

    def identity(self) -> tuple[object, ...]:
        return self.digests


@dataclass(frozen=True, kw_only=True)
class ModelRisk(Finding):
    """Why a layer of a model may leave the ANE, or give wrong numbers there. Core ML's own choices are not known."""

    view = "model_risks"
    subject = "{layer}"
    summary = "{risk}: {detail}"

    layer: str
    """The model's name for it."""
    operator: str
    """As the model's format has it."""
    risk: Literal["limit", "spelling", "host", "unread"]
    """It is past a `limit` of the chip, Apple's `spelling` of it fails on some values, it belongs on the `host`, or
    it is `unread` because anefw lacks the operator."""
    chip: str | None = None
    """The generation whose limit it is. The other risks hold for all."""
    limit_name: str | None = None
    """As in the compiler's spec, such as `width` or `kernel_width`."""
    size: int | None = None
    """What the layer needs."""
    allowed: int | None = None
    """What the chip has."""
    detail: str
    """The risk in words."""
    advice: str | None = None
    """A way round it."""
    source: str | None = None
    """Where the limit or the report is from."""

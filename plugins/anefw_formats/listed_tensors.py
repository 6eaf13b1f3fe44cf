"""Give a container's tensors what only the manifest knows: their names, and their places in a shared slot."""

from dataclasses import replace

from anefw import Lint, ProgramImage
from anefw.isa import Tensor, slot_tensors


def with_listed_tensors(image: ProgramImage) -> ProgramImage:
    """The file has the last word, since it may have been replaced after its entry was written."""
    listed = image.source.hints.tensors
    if not listed or image.stream is None:
        return image
    if set(map(_outline, slot_tensors(listed))) == set(map(_outline, image.tensors)):
        return replace(image, tensors=listed)
    message = "its tensors differ from the file's in slot, direction or shape, so they are not used"
    return replace(image, lints=(*image.lints, Lint(rule="listed-tensors", location="manifest", message=message)))


def _outline(tensor: Tensor) -> tuple[object, ...]:
    return tensor.slot, tensor.direction, tensor.shape

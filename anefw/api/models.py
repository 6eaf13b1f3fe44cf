"""Read a trained model, in any format that a plugin registers."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from anefw.environment import Environment
from anefw.errors import UsageError, blaming
from anefw.graph import Graph
from anefw.running import note_inputs


def load_model(
    path: Path | str,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    environment: Environment | None = None,
) -> Graph:
    """The suffix chooses the format.

    `shapes` has sizes by the name of an input or of a dynamic axis. `inputs` and `outputs` cut the model at tensors.
    """
    path, formats = Path(path), (environment or Environment()).model_formats
    with blaming(path):
        if path.suffix.lower() not in formats:
            raise UsageError(f"the name of a model ends in {' or '.join(formats)}")
        note_inputs(path)
        return formats[path.suffix.lower()].read(path, shapes=shapes or {}, inputs=inputs, outputs=outputs)

"""Read a trained model, in any format that a plugin registers, and compile it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from anefw.environment import Environment
from anefw.errors import UnsupportedError, UsageError, blaming
from anefw.graph import Graph
from anefw.model.compilers import CompiledModel, ModelCompiler
from anefw.running import note_inputs


def load_model(
    path: Path | str,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    function: str | None = None,
    environment: Environment | None = None,
) -> Graph:
    """The suffix chooses the format.

    `shapes` has sizes by the name of an input or of a dynamic axis. `inputs` and `outputs` cut the model at tensors.
    `function` chooses one of a Core ML model's functions, in place of its default.
    """
    path, formats = Path(path), (environment or Environment()).model_formats
    with blaming(path):
        if path.suffix.lower() not in formats:
            raise UsageError(f"the name of a model ends in {' or '.join(formats)}")
        note_inputs(path)
        model_format = formats[path.suffix.lower()]
        read = model_format.read if function is None else partial(model_format.read_function, function=function)
        return read(path, shapes=shapes or {}, inputs=inputs, outputs=outputs)


def compile_model(
    graph: Graph, generation: str, *, environment: Environment | None = None, **options: Any
) -> CompiledModel:
    """Compile as `anefw compile` does. The options are `scale_norms`, `split_gelu`, and for `-i` a dict `samples`."""
    environment = environment or Environment()
    compilers = environment.registered("anefw_model_compilers")
    if not compilers:
        raise UnsupportedError("no plugin that compiles models is installed")
    compiler: ModelCompiler = compilers[-1][1]
    return compiler.compile(graph, generation, environment, **options)

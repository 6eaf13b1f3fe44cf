"""Read a trained model, in any format that a plugin registers, and compile it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from anefw.environment import Environment
from anefw.errors import ShapeError, UnsupportedError, UsageError, blaming
from anefw.graph import Fault, Graph, refusal
from anefw.graph.refusals import faults_of
from anefw.model.compilers import CompiledModel, ModelCompiler
from anefw.running import note_inputs

OTHER_SIZES = "*"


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

    `shapes` has sizes by the name of an input or of a dynamic axis, and under `*` that of all other such axes.
    `inputs` and `outputs` cut the model at tensors.
    `function` chooses one of a Core ML model's functions, in place of its default.
    """
    path = Path(path)
    formats = (environment or Environment()).model_formats
    with blaming(path):
        if path.suffix.lower() not in formats:
            raise UsageError(f"the name of a model ends in {' or '.join(formats)}")
        note_inputs(path)
        model_format = formats[path.suffix.lower()]
        read = model_format.read if function is None else partial(model_format.read_function, function=function)
        return read(path, shapes=shapes or {}, inputs=inputs, outputs=outputs)


def load_any_shape(path: Path | str, *, shapes: Mapping[str, Sequence[int]], **options: Any) -> tuple[Graph, bool]:
    """As `load_model`, but a size that stays open is 1, and `shapes` may have names that this model lacks.

    Also say whether any size was open.
    """
    given = dict(shapes)
    left_open: ShapeError | None = None
    while True:
        try:
            return load_model(path, shapes=given, **options), left_open is not None
        except ShapeError as error:
            if error.unknown in shapes.keys() & given.keys():
                del given[error.unknown]
            elif left_open is None:
                given[OTHER_SIZES], left_open = (1,), error
            else:
                raise left_open from None
        except UnsupportedError as error:
            if left_open is None:
                raise
            cause = f"the sizes that it leaves open were taken for 1, which may not suit it: {left_open.message}"
            raise refusal([*faults_of(error), Fault(node="its inputs", operator="shapes", cause=cause)]) from None


def compile_model(
    graph: Graph, generation: str, *, environment: Environment | None = None, **options: Any
) -> CompiledModel:
    """Compile as `anefw compile` does. The options are `scale_norms`, `split_gelu`, and for `-i` a dict `samples`."""
    environment = environment or Environment()
    return model_compiler(environment).compile(graph, generation, environment, **options)


def model_compiler(environment: Environment) -> ModelCompiler:
    compilers = environment.registered("anefw_model_compilers")
    if not compilers:
        raise UnsupportedError("no plugin that compiles models is installed")
    compiler: ModelCompiler = compilers[-1][1]
    return compiler

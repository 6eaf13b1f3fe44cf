"""What a compiler of models gives to the verbs that take a model in place of a program."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from anefw.environment import Environment
    from anefw.graph import Graph, Host, Node
    from anefw.isa import Program
    from anefw.model.models import ModelRisk


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where a node's values lie in fp16, just after the last of its tasks. Later tasks may overwrite them."""

    tasks: range
    slot: int
    offset: int
    strides: tuple[int, ...]
    """In bytes, for each axis of the node."""


class Stage(NamedTuple):
    """The graph after a pass."""

    name: str
    graph: Graph
    changes: str | None = None
    """What the pass may change: `constants`, `mask` or `underflow`. None if it is exact in real numbers."""


@dataclass(frozen=True, kw_only=True)
class CompiledModel:
    source: Graph
    """The chip's part of the model. It is the whole model if nothing was left to the host."""
    host: Host
    """The rest. `host.inputs` are the model's own, and `host.prepare` gives those of `source` from them."""
    lowered: Graph
    """What the program computes. A node that holds a tensor of the source has that as its `origin`."""
    program: Program
    placements: Mapping[Node, Placement]
    """For each lowered node that takes tasks. The others are views of their inputs."""
    stages: Callable[[], Iterator[Stage]]
    """Runs the passes again, since each stage may hold a copy of the weights."""


class ModelCompiler(ABC):
    @abstractmethod
    def compile(self, graph: Graph, generation: str, environment: Environment, **options: Any) -> CompiledModel:
        """The options are `samples`, which are real inputs by name, and the flags `scale_norms` and `split_gelu`.

        Raise `UnsupportedError` for what the chip cannot run.
        """

    def risks(self, graph: Graph, generation: str, environment: Environment) -> Iterable[ModelRisk]:
        """The layers that are past the chip's limits, or belong on the host. Raise as for an unknown chip."""
        return ()

"""An ML program as plain data, the same whether it came as text or as protobuf."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from anefw import UsageError
from anefw.graph import Shape

OLDER_KIND = (
    "it is of the older neuralNetwork kind, and only ML programs are read; convert its source model again, with "
    'coremltools.convert(model, convert_to="mlprogram")'
)


@dataclass(frozen=True)
class MilType:
    element: str
    """As the text spells it, such as `fp16` or `uint4`. For what is no tensor, its kind, such as `list`."""
    shape: tuple[int | None, ...] | None = ()
    """A size is None if it depends on the inputs, and the shape is None if even its length does."""
    is_state: bool = False

    @property
    def fixed_shape(self) -> Shape | None:
        known = tuple(size for size in self.shape or () if size is not None)
        return known if known == self.shape else None

    def admits(self, shape: Sequence[int]) -> bool:
        if self.shape is None:
            return True
        pairs = zip(self.shape, shape, strict=False)
        return len(self.shape) == len(shape) and all(own in (None, size) for own, size in pairs)


@dataclass(frozen=True)
class Blob:
    """A place in a file of weights."""

    path: str
    offset: int


@dataclass(frozen=True)
class Literal:
    type: MilType
    content: Blob | bytes | Any
    """Bytes are packed as in a blob. All else is a number, a string, or a sequence of such."""


Argument = tuple[str | Literal, ...]
"""Names and values. Only a few parameters take more than one, such as the `values` of a concat."""


@dataclass(frozen=True, kw_only=True)
class Statement:
    operator: str
    arguments: Mapping[str, Argument]
    """Attributes are here too: before iOS 18, the operands of compressed weights are given as such."""
    results: Mapping[str, MilType]
    blocks: Sequence["Block"] = ()

    @property
    def name(self) -> str:
        return next(iter(self.results), self.operator)

    @property
    def reads(self) -> list[str]:
        """Its operands, and what its blocks take from outside."""
        operands = [one for argument in self.arguments.values() for one in argument if isinstance(one, str)]
        return [*operands, *(name for block in self.blocks for name in block.reads)]


@dataclass(frozen=True, kw_only=True)
class Block:
    """The condition of a loop, or its body."""

    inputs: Mapping[str, MilType]
    statements: Sequence[Statement]
    outputs: Sequence[str]

    @property
    def types(self) -> dict[str, MilType]:
        return {**self.inputs, **{name: kind for one in self.statements for name, kind in one.results.items()}}

    @property
    def reads(self) -> list[str]:
        """What it needs and has not made by then."""
        made = set(self.inputs)
        names = []
        for statement in self.statements:
            names += [name for name in statement.reads if name not in made]
            made.update(statement.results)
        return [*names, *(name for name in self.outputs if name not in made)]


@dataclass(frozen=True, kw_only=True)
class Flexibility:
    """The shapes that an input may have."""

    default: Shape = ()
    choices: Sequence[Shape] = ()
    ranges: Sequence[Sequence[int]] = ()
    """The least and the largest size of each axis. A largest of -1 is no bound."""


@dataclass(frozen=True, kw_only=True)
class MilFunction:
    release: int
    """The version of iOS whose operators it uses."""
    inputs: Mapping[str, MilType]
    statements: Sequence[Statement]
    outputs: Sequence[str]
    flexible: Mapping[str, Flexibility] = field(default_factory=dict)
    unknown_attributes: Sequence[str] = ()


@dataclass(frozen=True)
class MilProgram:
    functions: Mapping[str, MilFunction]
    default: str = "main"

    def names(self) -> list[str]:
        """The default comes first."""
        return sorted(self.functions, key=lambda name: name != self.default)

    def function(self, name: str | None) -> MilFunction:
        names = self.names()
        if name is None and (self.default in names or len(names) == 1):
            name = names[0]
        if name is None or name not in self.functions:
            problem = "it names no default function" if name is None else f"it has no function {name!r}"
            raise UsageError(f"{problem}; give --function with one of {', '.join(names)}")
        return self.functions[name]


class Names:
    """Hands out names that nothing else in a function has."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._uses = Counter(taken)

    def new(self, stem: str) -> str:
        name = stem
        while self._uses[name]:
            name = f"{stem}_{self._uses[stem]}"
            self._uses[stem] += 1
        self._uses[name] += 1
        return name

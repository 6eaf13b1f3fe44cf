"""A probe: a compiled stream, with what is known of its source."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from anefw import ProgramImage, isa

_AXES = ("batch", "channels", "height", "width")
_STRIDES = ("batch_stride", "channel_stride", "row_stride")


class Location(NamedTuple):
    """A register, or a word of the header by its offset."""

    address: int
    in_header: bool = False

    def __str__(self) -> str:
        return f"header[{self.address // 4}]" if self.in_header else f"{self.address:#x}"


@dataclass(frozen=True, eq=False)
class Probe:
    name: str
    data: bytes
    parameters: Mapping[str, Any]
    tensors: tuple[isa.Tensor, ...] = ()
    buffers: tuple[isa.Buffer, ...] = ()
    tasks: tuple[isa.Task, ...] = ()

    @classmethod
    def of(cls, name: str, image: ProgramImage) -> "Probe":
        # Tensors that were inferred through a spec are no evidence.
        tensors = tuple(tensor for tensor in image.tensors if tensor.evidence != "inferred")
        tasks = image.stream.tasks if image.stream else ()
        return cls(name, image.task_bytes, image.source.hints.parameters, tensors, image.buffers, tasks)

    def with_tasks(self, tasks: tuple[isa.Task, ...]) -> "Probe":
        return replace(self, tasks=tasks)

    def first_tasks(self, count: int) -> "Probe":
        """Cut short, it no longer computes what its parameters say."""
        return self if count >= len(self.tasks) else replace(self, tasks=self.tasks[:count], parameters={})

    @cached_property
    def labels(self) -> dict[str, Any]:
        """The parameters, with a list's elements as `name[0]`, `name[1]` and so on."""
        labels: dict[str, Any] = {}
        for name, value in self.parameters.items():
            is_list = isinstance(value, list | tuple)
            labels |= {f"{name}[{i}]": item for i, item in enumerate(value[:8])} if is_list else {name: value}
        return labels

    @cached_property
    def operands(self) -> dict[str, isa.Tensor]:
        """The tensors as `input`, `input2`, `output` and so on, in the order in which they are listed."""
        return {
            f"{side}put{number if number > 1 else ''}": tensor
            for side in ("in", "out")
            for number, tensor in enumerate((tensor for tensor in self.tensors if tensor.direction == side), 1)
        }

    @cached_property
    def measures(self) -> dict[str, int]:
        """The tensors' sizes and strides, as `input.width`, `output.row_stride` and so on."""
        return {
            f"{operand}.{name}": number
            for operand, tensor in self.operands.items()
            for names, numbers in ((_AXES, tensor.shape), (_STRIDES, tensor.strides))
            for name, number in zip(names, numbers, strict=False)
        }


def words_of(task: isa.Task) -> dict[Location, int]:
    """A task's header words, and the last value that it writes to each register."""
    header = {Location(4 * index, True): word for index, word in enumerate(task.header)}
    return header | {Location(address): value for address, value in task.writes}

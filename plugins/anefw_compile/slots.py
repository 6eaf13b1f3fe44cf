"""Give a program's inputs and outputs their slots."""

from collections.abc import Sequence

from anefw import isa
from anefw.graph import Graph
from anefw_compile.emit import Pass
from anefw_compile.scratch import with_views
from anefw_compile.storage import four_axes
from anefw_compile.target import Target


def bind_tensors(target: Target, graph: Graph) -> list[isa.Tensor]:
    """Each gets a slot, in the order of their names. If there are too many for that, they are packed."""
    named = {node.name: node for node in graph.inputs} | dict(graph.outputs)
    first, datapath = target.conventions.slots.first_tensor, target.spec.datapath
    tensors = []
    for name in sorted(named):
        shape = four_axes(named[name].shape)
        tensors.append(isa.make_tensor(name, "out" if name in graph.outputs else "in", first, shape, datapath=datapath))
    if len(tensors) > datapath.tensor_slots:
        return _packed(target, tensors)
    return [tensor._replace(slot=slot) for slot, tensor in enumerate(tensors, first)]


def _packed(target: Target, tensors: list[isa.Tensor]) -> list[isa.Tensor]:
    """The inputs lie end to end in one slot, and the outputs in another. A full slot is followed by the next."""
    packed: list[isa.Tensor] = []
    slot = target.conventions.slots.first_tensor - 1
    for direction in ("in", "out"):
        end = 0
        for tensor in (tensor for tensor in tensors if tensor.direction == direction):
            if not end or end + tensor.size > target.spec.datapath.linux_buffer_bytes:
                slot, end = slot + 1, 0
            packed.append(tensor._replace(slot=slot, offset=end))
            end += tensor.size
    return packed


def with_strides_in_buffers(passes: Sequence[Pass], tensors: Sequence[isa.Tensor]) -> list[Pass]:
    """Shorten the outer strides that pass the end of a tensor's buffer, which the M1's library refuses.

    Every third of 16 channels spans 18. No step is ever taken with such a stride, so the result is the same.
    """
    sizes = {tensor.slot: tensor.size for tensor in isa.slot_tensors(tensors)}

    def shortened(view: isa.View) -> isa.View:
        if view.slot is None or view.slot not in sizes:
            return view
        group, depth, channel, row, column = view.strides
        return view._replace(strides=(min(group, sizes[view.slot]), min(depth, sizes[view.slot]), channel, row, column))

    return [with_views(step, shortened) for step in passes]

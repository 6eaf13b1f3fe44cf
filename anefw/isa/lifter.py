"""Lift tasks to operations, reading their registers by role alone."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import Any, Literal

from anefw.isa import role_tables as tables
from anefw.isa.accounting import auditor_for, told_apart
from anefw.isa.limits import beyond_limits
from anefw.isa.memory import ELEMENT_SIZES
from anefw.isa.operations import Extent, Kind, Neural, Operation, Planar, Shape, Strides, View, Weights, Window
from anefw.isa.roles import Roles, as_array, read_roles
from anefw.isa.stream import Stream, Task, with_kept_values
from anefw.spec.model import Spec
from anefw.spec.roles import ROLES, WITH_ENUMS

_input_shape = itemgetter("groups.count", *(f"input.{size}" for size in tables.SIZES))
_output_shape = itemgetter("groups.count", *(f"output.{size}" for size in tables.SIZES))
_window = itemgetter(*tables.WINDOW.values())
_table = itemgetter(*tables.TABLE.values())
_POOL_OF_SQUARES = ("pool", "square_of_sum")


class _Refusal(Exception):
    """The task holds a value that the operation layer cannot express."""


class _Recorder(dict[str, Any]):
    """Roles that remember which of them were read."""

    def __init__(self, roles: Roles) -> None:
        super().__init__(roles)
        self.read: set[str] = set()

    def __getitem__(self, role: str) -> Any:
        self.read.add(role)
        return super().__getitem__(role)


def lift(stream: Stream, first: int = 0) -> list[Operation]:
    """One operation for each task, numbered from `first`. What cannot be lifted is `unknown`, with the reason.

    Each bit that may matter and is not in its operation is among the operation's `doubts`.
    """
    return lift_seen(stream.spec, with_kept_values(stream).tasks, first)


def lift_seen(spec: Spec, tasks: tuple[Task, ...], first: int) -> list[Operation]:
    """As `lift`, for tasks that have their kept values already."""
    stream = Stream(spec, tasks)
    operations = {}
    auditor = auditor_for(spec)
    for position, roles in read_roles(stream, tables.WITHOUT_FEATURE):
        known: dict[str, Any] = {}
        try:
            if spec.assumed or spec.checked:
                _require_listed(stream, position)
            known["kind"], known["function"] = _lift_task(spec, roles, known)
        except _Refusal as refusal:
            known.update(kind="unknown", reason=str(refusal))
        except KeyError as missing:
            known.update(kind="unknown", reason=_why_missing(stream, missing.args[0]))
        operation = Operation(task=first + position, **known)
        doubts = auditor.doubts(stream.tasks[position], partial(_roles_read, spec, roles, operation))
        if not operation.reason:
            doubts += (*beyond_limits(operation), *(told_apart(spec.checked, roles) if spec.checked else ()))
        operations[position] = replace(operation, doubts=doubts) if doubts else operation
    return [operations[position] for position in range(len(operations))]


def roles_used(stream: Stream) -> list[frozenset[str]]:
    """For each task, the roles that its operation is made from. For one that is refused, those read until then."""
    tasks = read_roles(with_kept_values(stream), tables.WITHOUT_FEATURE)
    used = {position: frozenset(_record_roles(stream.spec, roles)) for position, roles in tasks}
    return [used[position] for position in range(len(used))]


def _roles_read(spec: Spec, roles: Roles, operation: Operation) -> set[str] | None:
    return None if operation.reason else _record_roles(spec, roles)


def _record_roles(spec: Spec, roles: Roles) -> set[str]:
    recorder = _Recorder(roles)
    with suppress(_Refusal, KeyError):
        _lift_task(spec, recorder, {})
    return recorder.read


def _require_listed(stream: Stream, position: int) -> None:
    """A register that the spec has never seen may be the home of a role whose value it assumes."""
    if unlisted := stream.tasks[position].layout.last_write.keys() - stream.spec.registers.keys():
        raise _Refusal(f"the spec does not list {min(unlisted):#x}, so the values that it assumes may not hold")


def _why_missing(stream: Stream, role: str) -> str:
    if role in stream.spec.roles:
        return f"{role} is not written, and its reset value is unknown"
    if role.endswith(".slot") and role.removesuffix("slot") + "base" in stream.spec.roles:
        return f"{role} is unknown: no relocated record writes its base address"
    return f"the {stream.spec.generation} spec has no field for {role}"


def _lift_task(spec: Spec, roles: Roles, known: dict[str, Any]) -> tuple[Kind, str]:
    """Fill `known` step by step, so that a refusal keeps what came before it."""
    known["input"], known["output"] = Shape(*_input_shape(roles)), Shape(*_output_shape(roles))
    for side in ("input", "output"):
        if 0 in known[side]:
            raise _Refusal(f"the {side} has zero {Shape._fields[known[side].index(0)]}")
    if _named(roles, "task.type") == "neural":
        return _lift_neural(spec, roles, known)
    return _lift_planar(spec, roles, known)


def _lift_neural(spec: Spec, roles: Roles, known: dict[str, Any]) -> tuple[Kind, str]:
    upsample = roles["kernel.upsample_y"], roles["kernel.upsample_x"]
    if upsample != (1, 1):
        if not set(upsample) <= {1, 2}:
            raise _Refusal(f"kernel.upsample_y = {upsample[0]} with kernel.upsample_x = {upsample[1]} is not modelled")
        output = known["output"]  # Its registers count the places of the window.
        known["output"] = output._replace(height=output.height * upsample[0], width=output.width * upsample[1])
    known["sources"] = (_SOURCE1.view(roles, known["input"], False),)
    known["result"] = _DESTINATION.view(roles, known["output"], bool(roles["ne.transposed"]))
    known["input_relu"] = (bool(roles["source1.relu"]),)
    mode = (roles["ne.mode"], roles["ne.unit_kernel"])
    if mode not in tables.NEURAL_FUNCTIONS:
        raise _Refusal(f"ne.mode = {mode[0]} with ne.unit_kernel = {mode[1]} is not understood")
    kind, function = tables.NEURAL_FUNCTIONS[mode]
    # An M1 runs a flat task alike with a kernel depth of 0 and of 1.
    if roles["kernel.depth"] != 1 and (roles["kernel.depth"], known["input"].depth) != (0, 1):
        raise _Refusal(f"kernel.depth = {roles['kernel.depth']} is not modelled")
    has_start = function != "copy"
    bias_shift = roles["ne.bias_shift"] if has_start or roles["ne.bias"] else 0
    known["neural"] = Neural(
        window=_kernel(roles),
        inputs_per_output=1 if function == "copy" else _unicast_inputs(roles),
        weights=_weights(spec, roles, known["output"], kind),
        table=Extent(*_table(roles)) if roles["table.enable"] else None,
        scale=(1 if roles["ne.channel_scale"] else roles["ne.post_scale"]) / 2 ** roles["ne.post_shift"],
        accumulator_bias=roles["ne.accumulator_bias"] * 2**bias_shift if has_start else 0.0,
        bias_shift=bias_shift,
        padding=roles["kernel.padding_mode"],
        upsample=upsample,
        **_flags(roles, tables.NEURAL_FLAGS),
        **_attributes(roles, tables.NEURAL),
    )
    return kind, function


def _kernel(roles: Roles) -> Window:
    window = Window(*_window(roles))
    if 0 in window[:4]:
        raise _Refusal(f"the kernel has zero {Window._fields[window.index(0)]}")
    return window


def _weights(spec: Spec, roles: Roles, output: Shape, kind: Kind) -> Weights | None:
    enabled = as_array(roles["weights.enable"])
    if not any(enabled):
        return None
    base = roles["weights.base"]
    offsets, sizes = (list(compress(as_array(roles[role]), enabled)) for role in ("weights.offset", "weights.size"))
    for role, values in (("weights.offset", offsets), ("weights.size", sizes)):
        if None in values or len(values) < sum(map(bool, enabled)):
            raise KeyError(role)
    cores = zip([base + offset for offset in offsets], sizes, strict=True)
    known = {name: 1 << roles[role] for name, role in tables.WEIGHT_EXPONENTS.items() if role in roles}
    known |= {"dtype": _named(roles, "weights.format"), "slot": roles["weights.slot"]}
    known |= _flags(roles, tables.WEIGHT_FLAGS)
    known["cores_per_group"] = 1 << roles["task.stack_log2"] + roles["task.fat_tile"]
    known["copies"] = known["cores_per_group"] if spec.datapath.weight_copies else 1
    if roles["weights.palettized"]:
        known["palette_bits"] = roles["weights.palette_bits"]
    if known["run_time"] and kind == "convolve" and "weights.round_stride" in spec.roles:
        has_rounds = output.channels > len(offsets) // known["copies"] * known.get("lanes", 1)
        known["round_stride"] = roles["weights.round_stride"] if has_rounds else 0
        known["group_stride"] = roles["weights.group_stride"] if output.groups > 1 and not known["shared"] else 0
    weights = Weights(cores=tuple(cores), **known)
    fetching = tuple(compress(range(len(enabled)), enabled))
    if fetching != weights.enabled or len(fetching) % weights.copies:
        raise _Refusal(
            f"weights.enable is set for cores {', '.join(map(str, fetching))}, which does not fit channel groups of "
            f"{weights.cores_per_group} cores, of which {weights.copies} fetch"
        )
    return weights


def _unicast_inputs(roles: Roles) -> int | None:
    return roles["groups.unicast_inputs"] if roles["groups.unicast"] else None


def _lift_planar(spec: Spec, roles: Roles, known: dict[str, Any]) -> tuple[Kind, str]:
    task_type, shape = roles["task.type"], known["input"]
    if task_type not in tables.PLANAR_TYPES:
        raise _Refusal(f"task.type = {task_type} is not modelled")
    kind, source_count = tables.PLANAR_TYPES[task_type]
    if kind == "reduce":
        known["output"] = known["output"]._replace(depth=1, height=1, width=1)
    sources = [_SOURCE1.planar_source(roles, shape)]
    if task_type == "affine":
        if roles["source2.broadcast_height"]:
            raise _Refusal("task.type = affine with source2.broadcast_height = 1 is not understood")
        sources.append(_SOURCE2.planar_source(roles, shape._replace(height=2, width=1)))
    elif source_count == 2:
        sources.append(_SOURCE2.planar_source(roles, shape))
    known["sources"] = tuple(sources)
    known["result"] = _DESTINATION.view(roles, known["output"], bool(roles["destination.transposed"]))
    known["input_relu"] = (bool(roles["source1.relu"]), bool(roles["source2.relu"]))[:source_count]
    second, function = _named(roles, "pe.second_source"), _named(roles, "pe.operation")
    if source_count == 2 and second == "none":
        raise _Refusal(f"task.type = {task_type} with pe.second_source = none is not understood")
    if source_count == 1 and (
        second != "none" or function not in tables.LONE_FUNCTIONS or (kind, function) == _POOL_OF_SQUARES
    ):
        raise _Refusal(f"one source with pe.operation = {function}, pe.second_source = {second} is not understood")
    if task_type == "affine" and function != "add":
        raise _Refusal(f"task.type = affine with pe.operation = {function} is not understood")
    known["planar"] = Planar(
        negate_first=_named(roles, "pe.first_source") == "negated",
        negate_second=second == "negated",
        reduction=_named(roles, "pe.pool_mode") if kind == "reduce" else None,
        **_attributes(roles, tables.PLANAR),
    )
    if roles["pe.clamp"]:
        known["planar"] = replace(known["planar"], clamp=_clamp(spec, roles))
    if kind == "pool":
        known["planar"] = replace(known["planar"], window=_kernel(roles), padding=roles["kernel.padding_mode"])
        return kind, tables.POOL_FUNCTIONS[_named(roles, "pe.pool_mode")]
    if source_count == 1:
        return kind, tables.LONE_FUNCTIONS[function]
    return kind, "affine" if task_type == "affine" else function


def _clamp(spec: Spec, roles: Roles) -> tuple[float, float]:
    if "pe.clamp_low" in spec.roles:
        return roles["pe.clamp_low"], roles["pe.clamp_high"]
    if "pe.curve" in spec.roles:
        written = {position: word for position, word in enumerate(roles["pe.curve"]) if word is not None}
        if written != spec.datapath.relu_curve:
            words = ", ".join(f"[{position}] = {word:#x}" for position, word in written.items())
            raise _Refusal(f"pe.curve is understood only as a ReLU, not with {words or 'no word written'}")
    return tables.RELU


def _attributes(roles: Roles, table: dict[str, str]) -> dict[str, Any]:
    return {name: _named(roles, role) if role in WITH_ENUMS else roles[role] for name, role in table.items()}


def _flags(roles: Roles, table: dict[str, str]) -> dict[str, Any]:
    return {name: bool(roles[role]) for name, role in table.items()}


def _named(roles: Roles, role: str) -> str:
    value = roles[role]
    if not isinstance(value, str):
        raise _Refusal(f"{role} = {value} has no known meaning")
    return value


class _Operand:
    """Reads the view of one source, or of the destination."""

    def __init__(self, name: str) -> None:
        self.role = {role.partition(".")[2]: role for role in ROLES if role.startswith(f"{name}.")}
        self.strides = [f"{name}.{stride}" for stride in tables.STRIDES]
        self.l2_strides = [f"{name}.l2_{stride}" for stride in tables.STRIDES]
        self.broadcast = itemgetter(*(f"{name}.broadcast_{size}" for size in tables.SIZES))

    def planar_source(self, roles: Roles, shape: Shape) -> View:
        if any(broadcast := self.broadcast(roles)):
            shape = Shape(shape.groups, *(1 if on else size for on, size in zip(broadcast, shape[1:], strict=True)))
        return self.view(roles, shape, bool(roles[self.role["transposed"]]))

    def view(self, roles: Roles, shape: Shape, transposed: bool) -> View:
        role = self.role
        if transposed:
            shape = shape.transposed()
        mode = roles[role["l2_mode"]]
        if "l2_direct" in role and (direct := roles[role["l2_direct"]]) is not None:
            mode = tables.L2_MODES[2 * roles[role["dma"]] + direct]
        elif mode not in ("resident", "chained") and not roles[role["dma"]]:
            mode = "resident"
        if mode in ("resident", "chained"):
            return self.l2_view(roles, shape, transposed, "chain" if mode == "chained" else "l2")
        dtype = _dtype(roles, role["memory_format"])
        # Where the second source has no field of its own, the first one's holds for both.
        interleave = roles[role["interleave"] if role["interleave"] in roles else "source1.interleave"] or 1
        if role["format"] in roles and (seen := roles[role["format"]]) != dtype:
            raise _Refusal(f"{role['format']} = {seen} with {role['memory_format']} = {dtype} is not modelled")
        strides = _strides(roles, self.strides, shape, dtype, interleave)
        kept = self.l2_view(roles, shape, transposed, "l2") if mode == "kept" else None
        slot, base = roles[role["slot"]], roles[role["base"]]
        return View("slot", slot, base, shape, strides, dtype, interleave, transposed, kept)

    def l2_view(self, roles: Roles, shape: Shape, transposed: bool, space: Literal["l2", "chain"]) -> View:
        dtype = _dtype(roles, self.role["format"])
        strides = _strides(roles, self.l2_strides, shape, dtype, 1)
        return View(space, None, roles[self.role["l2_base"]], shape, strides, dtype, 1, transposed)


def _dtype(roles: Roles, role: str) -> str:
    dtype: str = roles[role]
    if dtype not in ELEMENT_SIZES:
        raise _Refusal(f"{role} = {dtype} is not modelled")
    return dtype


def _strides(roles: Roles, names: list[str], shape: Shape, dtype: str, interleave: int) -> Strides:
    """The compiler leaves out the stride of an axis of size 1."""
    group, depth, channel, row = names
    return (
        roles[group] if shape.groups > 1 else 0,
        roles[depth] if shape.depth > 1 else 0,
        roles[channel] if shape.channels > interleave else 0,
        roles[row] if shape.height > 1 else 0,
        ELEMENT_SIZES[dtype] * interleave,
    )


_SOURCE1, _SOURCE2, _DESTINATION = map(_Operand, tables.OPERANDS)

"""Seeded random ONNX models, each spelled as its opset has it, with inputs from 1e-3 to 1e3."""

from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np
import onnx
from onnx import helper, numpy_helper

FIRST_OPSET = 7
MORE_STEPS_FROM = 1_000_000
"""Seeds from this one on draw from more steps. Lower ones stay the models that tests and figures name."""
STEPS = []


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple


def step(since=FIRST_OPSET, rank=None, first_seed=0):
    """Adds a way to extend a model, from this opset on, and from a tensor of this rank."""

    def register(function):
        STEPS.append((function, since, rank, first_seed))
        return function

    return register


class Model:
    def __init__(self, seed, newest_opset):
        self.random = np.random.default_rng(seed)
        self.opset = int(self.random.integers(FIRST_OPSET, newest_opset + 1))
        self.nodes, self.known, self.inputs, self.tensors = [], {}, {}, []

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def size(self, most):
        return int(self.random.integers(1, most + 1))

    def magnitude(self, decades):
        return 10 ** self.random.uniform(-decades, decades)

    def axis(self, x):
        """Negative axes came with opset 11."""
        axis = int(self.random.integers(len(x.shape)))
        return axis - len(x.shape) if self.opset >= 11 and self.pick(0, 1) else axis

    def input(self, shape):
        values = (self.random.normal(size=shape) + self.pick(0, 0, 1)) * self.magnitude(3)
        self.inputs[name := f"x{len(self.inputs)}"] = values.astype("f4")
        return Tensor(name, tuple(shape))

    def constant(self, values):
        array = np.asarray(values)
        array = array.astype("f4") if array.dtype.kind == "f" else array
        name = f"c{len(self.known)}"
        self.known[name] = numpy_helper.from_array(array, name)
        return Tensor(name, array.shape)

    def weights(self, *shape, fan_in=1):
        return self.constant(self.random.normal(size=shape) / fan_in**0.5 * self.pick(1, 1, self.magnitude(3)))

    def __call__(self, op, *operands, settings=None, outputs=1, **attributes):
        """`settings` gives, for each attribute that became an input, its value and the opset in which it did."""
        operands = [one if isinstance(one, Tensor) else self.constant(one) for one in operands]
        for name, (value, since) in (settings or {}).items():
            if self.opset >= since:
                operands.append(self.constant(value))
            else:
                attributes[name] = value
        names = [f"{op}_{len(self.nodes)}_{index}" for index in range(outputs)]
        node = helper.make_node(op, [one.name for one in operands], names, f"{op}_{len(self.nodes)}", **attributes)
        self.nodes.append(node)
        alone = self.model([node], {one.name: one.shape for one in operands if one.name not in self.known}, {})
        for value in alone.graph.input:
            if value.name.startswith(("Greater", "Less", "Equal", "And", "Or", "Xor", "Not")):
                value.type.tensor_type.elem_type = onnx.TensorProto.BOOL
        inferred = onnx.shape_inference.infer_shapes(alone, strict_mode=True).graph.value_info
        shapes = {one.name: tuple(dim.dim_value for dim in one.type.tensor_type.shape.dim) for one in inferred}
        name = self.pick(*names)
        return Tensor(name, shapes.get(name, operands[0].shape))  # onnx infers nothing for a group norm.

    def reduce(self, op, x, axes, **attributes):
        return self(op, x, settings={"axes": (axes, 13 if op == "ReduceSum" else 18)}, **attributes)

    def clip(self, x, low, high):
        return self("Clip", x, settings={"min": (low, 11), "max": (high, 11)})

    def positive(self, x):
        return self("Add", self(self.pick("Abs", "Relu"), x), self.pick(1e-12, 1e-6, 1e-4, 0.01, 1.0))

    def partner(self, x):
        """An earlier tensor, a new input or a constant, which can be broadcast to x."""
        shape = [self.pick(size, size, 1) for size in x.shape[self.random.integers(len(x.shape) + 1) :]]
        kind = self.pick("earlier", "earlier", "input", "constant", "constant")
        if kind == "earlier":
            return self.pick(*(one for one in (*self.tensors, x) if one.shape == x.shape))
        return self.input(shape) if kind == "input" and shape else self.weights(*shape)

    def model(self, nodes, inputs, outputs):
        described = (
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in tensors.items()]
            for tensors in (inputs, outputs)
        )
        used = [array for name, array in self.known.items() if any(name in node.input for node in nodes)]
        graph = helper.make_graph(nodes, "random", *described, used)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)


def random_model(seed, newest_opset):
    """The model, and its inputs."""
    m = Model(seed, newest_opset)
    x = m.input(
        m.pick(*([m.size(2), m.size(8), 2 + m.size(10), 2 + m.size(14)],) * 2, [m.size(3), m.size(9), m.size(70)])
    )
    for _ in range(1 + m.size(5)):
        m.tensors.append(x)
        fitting = [
            function
            for function, since, rank, first_seed in STEPS
            if m.opset >= since and rank in (None, len(x.shape)) and seed >= first_seed
        ]
        x = m.pick(*fitting)(m, x)
    outputs = {one.name: one.shape for one in (x, *m.pick([], [], m.tensors[-1:])) if one.name not in m.inputs}
    return m.model(m.nodes, {name: values.shape for name, values in m.inputs.items()}, outputs), m.inputs


@step()
@step()
def function(m, x):
    since = {"Erf": 9, "HardSwish": 14, "Mish": 18, "Gelu": 20}
    plain = ("Relu", "Abs", "Neg", "Sigmoid", "Tanh", "Softplus", "Softsign", "Elu", "Selu", "HardSigmoid")
    return m(m.pick(*plain, *(op for op in since if m.opset >= since[op])), x)


@step()
def function_with_settings(m, x):
    op = m.pick("LeakyRelu", "Elu", "HardSigmoid", "Selu", "Clip", "PRelu", *["Celu"] * (m.opset >= 12))
    if op == "Clip":
        return m.clip(x, m.pick(0.0, -1.0, -1e6), m.pick(6.0, 0.5, 1e6))
    return m(op, x, m.weights(*x.shape[-1:])) if op == "PRelu" else m(op, x, alpha=m.random.uniform(0.05, 2))


@step()
def guarded(m, x):
    x = m("Add", m("Exp", m("Neg", m("Abs", x))), m.pick(1e-9, 1e-4)) if m.pick(0, 0, 1) else m.positive(x)
    op = m.pick("Log", "Sqrt", "Reciprocal", "Pow")
    return m(op, x, m.pick(0.5, -0.5, -1.0, 2.0, 3.0)) if op == "Pow" else m(op, x)


@step()
@step()
def arithmetic(m, x):
    # Before opset 8, these three do not broadcast.
    op = m.pick("Add", "Sub", "Mul", "Div", *["Min", "Max", "Mean"] * (m.opset >= 8))
    z = m.partner(x)
    return m(op, x, m.positive(z)) if op == "Div" else m(op, *m.pick((x, z), (z, x)))


@step(since=9)
def spelled_activation(m, x):
    near = m.pick(1, 1, 1, 1.05)  # A near miss must not be taken for the function.
    kind = m.pick("gelu", "tanh", "silu", "softplus")
    if kind == "silu":
        return m("Mul", x, m("Sigmoid", m("Mul", x, 1.702 * near)))
    if kind == "softplus":
        return m("Log", m("Add", m("Exp", m.clip(x, -80.0, 80.0)), 1.0 * near))
    if kind == "gelu":
        gate = m("Erf", m("Div", x, 2**0.5 * near))
    else:
        gate = m("Tanh", m("Mul", m("Add", x, m("Mul", m("Pow", x, 3.0), 0.044715)), 0.7978846 * near))
    return m("Mul", m("Mul", x, 0.5), m("Add", gate, 1.0))


@step()
def reduction(m, x):
    names = ("Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp")
    axes = sorted({m.axis(x) % len(x.shape) for _ in range(m.size(2))})
    return m.reduce(f"Reduce{m.pick(*names)}", x, axes, keepdims=int(len(axes) == len(x.shape) or m.pick(0, 1)))


@step()
def softmax(m, x):
    op = m.pick("Softmax", "Softmax", "LogSoftmax")
    if op == "Softmax" and m.pick(0, 1):
        hidden = m.random.random(x.shape) < 0.3
        hidden[np.indices(x.shape).min(0) == 0] = False  # No row is hidden whole.
        x = m("Add", x, np.where(hidden, m.pick(-1e4, -1e6, -1e9, -np.inf), 0.0))
    return m(op, x, axis=m.axis(x))


@step()
def spelled_norm(m, x):
    axes, epsilon = [m.axis(x)], m.pick(1e-12, 1e-8, 1e-6, 1e-5, 1e-3)
    x = m("Sub", x, m.reduce("ReduceMean", x, axes)) if m.pick(0, 1) else x
    squares = m("Mul", x, x) if m.pick(0, 1) else m("Pow", x, 2.0)
    total = m.reduce(m.pick("ReduceMean", "ReduceSum"), squares, m.pick(axes, axes, axes, [m.axis(x)]))
    root = m("Sqrt", m("Add", total, epsilon) if m.pick(0, 1, 1) else m.clip(total, epsilon, 3e38))
    return m("Div", x, root) if m.pick(0, 1) else m("Mul", m("Reciprocal", root), x)


@step(since=17)
def layer_norm(m, x):
    axis, op = m.axis(x), m.pick("LayerNormalization", *["RMSNormalization"] * (m.opset >= 23))
    affine = [m.weights(*x.shape[axis:]) for _ in range(m.size(2) if op == "LayerNormalization" else 1)]
    return m(op, x, *affine, axis=axis, epsilon=m.pick(1e-12, 1e-6, 1e-5))


def batch_norm(m, x):
    scale, shift, mean = (m.weights(x.shape[1]) for _ in range(3))
    return m("BatchNormalization", x, scale, shift, mean, m.random.uniform(0.5, 2, x.shape[1]) * m.magnitude(4))


@step(rank=4)
def channel_norm(m, x):
    channels = x.shape[1]
    kind = m.pick("batch", "instance", *["group"] * (m.opset >= 18))
    if kind == "batch":
        return batch_norm(m, x)
    if kind == "instance":
        return m("InstanceNormalization", x, m.weights(channels), m.weights(channels))
    groups = m.pick(*(n for n in range(1, channels + 1) if channels % n == 0))
    size = channels if m.opset >= 21 else groups
    return m("GroupNormalization", x, m.weights(size), m.weights(size), num_groups=groups)


@step()
@step()
def dense(m, x):
    inputs, outputs = x.shape[-1], m.size(40)
    if len(x.shape) == 2 and m.pick(0, 1):
        weights = m.weights(outputs, inputs, fan_in=inputs)
        return m("Gemm", x, weights, m.weights(outputs), transB=1, alpha=m.pick(1.0, 0.3), beta=m.pick(1.0, -2.0))
    y = m("MatMul", x, m.weights(inputs, outputs, fan_in=inputs))
    return m("Add", y, m.weights(outputs)) if m.pick(0, 1) else y


@step()
def product(m, x):
    if len(x.shape) < 2:
        return dense(m, x)
    if m.pick(0, 0, 1):
        return m("MatMul", m.weights(m.size(20), x.shape[-2], fan_in=x.shape[-2]), x)
    order = [*range(len(x.shape) - 2), len(x.shape) - 1, len(x.shape) - 2]
    scores = m("Mul", m("MatMul", x, m("Transpose", x, perm=order)), x.shape[-1] ** -0.5)
    return m("MatMul", m("Softmax", scores, axis=len(x.shape) - 1), x) if m.pick(0, 1) else scores


def window(m, x, can_dilate):
    kernel = [m.size(min(size, 5)) for size in x.shape[2:]]
    attributes = {"kernel_shape": kernel, "strides": [m.pick(1, 1, 2, 3) for _ in kernel]}
    if can_dilate and m.pick(0, 0, 1):
        attributes["dilations"] = [2 if 2 * k - 1 <= n else 1 for k, n in zip(kernel, x.shape[2:], strict=True)]
    elif m.pick(0, 0, 1) and all(k >= s for k, s in zip(kernel, attributes["strides"], strict=True)):
        return attributes | {"auto_pad": m.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    return attributes | {"pads": [int(m.random.integers(k)) for k in kernel * 2]}


@step(rank=3)
@step(rank=4)
@step(rank=4)
def convolution(m, x):
    groups = m.pick(*(n for n in (1, 1, 2, x.shape[1]) if x.shape[1] % n == 0))
    attributes, outputs, inputs = window(m, x, can_dilate=True), groups * m.size(5), x.shape[1] // groups
    weights = m.weights(outputs, inputs, *attributes["kernel_shape"], fan_in=inputs * prod(attributes["kernel_shape"]))
    y = m("Conv", x, weights, *m.pick([], [m.weights(outputs)]), group=groups, **attributes)
    return batch_norm(m, y) if m.pick(0, 1) else y


@step(rank=3)
@step(rank=4)
def pool(m, x):
    op = m.pick("MaxPool", "AveragePool", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool")
    if op.startswith("Global"):
        return m(op, x)
    attributes = window(m, x, can_dilate=m.opset >= (10 if op == "MaxPool" else 19))
    if m.opset >= 22 and "pads" in attributes:  # Before, onnx's shapes and onnxruntime disagree about the last window.
        attributes["ceil_mode"] = m.pick(0, 1)
    return m(op, x, **attributes, **({"count_include_pad": m.pick(0, 1)} if op == "AveragePool" else {}))


@step(since=10, rank=4)
def resize(m, x):
    scales, mode = [1.0, 1.0, m.pick(1.0, 2.0, 3.0), 2.0], m.pick("nearest", "linear")
    if prod(x.shape) > 4000:
        return function(m, x)
    if m.opset == 10:
        return m("Resize", x, scales, mode=mode)
    places = m.pick("half_pixel", "asymmetric", "align_corners")
    return m("Resize", x, np.zeros(0), scales, mode=mode, coordinate_transformation_mode=places)


@step()
@step()
def move(m, x):
    kind, axis, rank = (
        m.pick("transpose", "reshape", "slice", "concat", "pad", "split", "gather"),
        m.axis(x),
        len(x.shape),
    )
    if kind == "transpose":
        return m("Transpose", x, perm=m.random.permutation(rank).tolist())
    if kind == "reshape":
        return m("Flatten", x, axis=axis) if m.pick(0, 1) else m("Reshape", x, [1, 1, -1, x.shape[-1]])
    if kind == "concat":
        return m("Concat", x, m.pick(m("Tanh", x), m.weights(*x.shape)), axis=axis)
    if kind == "pad":
        pads = [int(m.random.integers(3)) for _ in range(2 * rank)]
        return m("Pad", x, settings={"pads": (pads, 11), "value": (m.pick(0.0, 0.0, 1.5), 11)})
    if kind == "split" and x.shape[axis] > 1:
        first = m.size(x.shape[axis] - 1)
        return m("Split", x, settings={"split": ([first, x.shape[axis] - first], 13)}, axis=axis, outputs=2)
    if kind == "gather":
        return m("Gather", x, m.random.integers(x.shape[axis], size=m.size(3)), axis=axis)
    settings = {"starts": ([int(m.random.integers(x.shape[axis]))], 10), "ends": ([1000], 10), "axes": ([axis], 10)}
    return m("Slice", x, settings=settings | ({"steps": ([m.size(3)], 10)} if m.opset >= 10 else {}))


@step(since=9)
def where(m, x):
    return m("Where", m.random.random(x.shape[-1:]) < 0.5, *m.pick((x, m.partner(x)), (m.partner(x), x)))


@step()
def folded(m, x):
    """A step on a constant, which the reader computes by itself."""
    made = m.pick(function, function_with_settings, softmax, reduction)(m, m.constant(m.random.normal(size=x.shape)))
    return m("Add", x, made) if len(made.shape) == len(x.shape) else x if x.name not in m.inputs else function(m, x)


later_step = partial(step, first_seed=MORE_STEPS_FROM)


@later_step(rank=3)
@later_step(rank=4)
@later_step(rank=4)
def transposed_convolution(m, x):
    if prod(x.shape) > 4000:
        return function(m, x)
    groups = m.pick(*(n for n in (1, 1, 2, x.shape[1]) if x.shape[1] % n == 0))
    kernel, strides, dilations = ([m.size(most) for _ in x.shape[2:]] for most in (5, 4, m.pick(1, 3)))
    window = {
        "strides": strides,
        "dilations": dilations,
        "pads": [int(m.random.integers((k + 1) // 2)) for k in kernel * 2],
        "output_padding": [int(m.random.integers(stride)) for stride in strides],
    }
    weights = m.weights(x.shape[1], outputs := m.size(4), *kernel, fan_in=x.shape[1] // groups)
    return m("ConvTranspose", x, weights, *m.pick([], [m.weights(groups * outputs)]), group=groups, **window)


@later_step(rank=3)
@later_step(rank=4)
def wide_convolution(m, x):
    groups = m.pick(1, x.shape[1])
    kernel = [m.pick(1, 3, 8, 14, 35) for _ in x.shape[2:]]
    pads = [m.pick(k // 2, k - 1) for k in kernel * 2]
    weights = m.weights(groups * m.size(3), x.shape[1] // groups, *kernel, fan_in=prod(kernel))
    return m("Conv", x, weights, group=groups, pads=pads, strides=[m.size(6) for _ in kernel])


@later_step(since=23, rank=4)
@later_step(since=23, rank=4)
@later_step(since=23, rank=4)
def attention(m, x):
    batch, heads, tokens, width = x.shape
    shared, keys = m.pick(*(n for n in range(1, heads + 1) if heads % n == 0)), tokens + m.pick(0, 0, 3)
    key, value = (m("Tanh", m.input((batch, shared, keys, size))) for size in (width, m.size(9)))
    is_seen = (m.random.random((tokens, keys)) < 0.7) | (np.arange(keys) == 0)
    mask = m.pick([], [is_seen], [np.where(is_seen, 0, -1e9)], [m.weights(1, heads, tokens, keys)])
    return m("Attention", x, key, value, *mask, is_causal=m.pick(0, int(keys == tokens)), softcap=m.pick(0.0, 0.0, 5.0))


@later_step(since=23, rank=4)
def rotation(m, x):
    if x.shape[3] % 2 or x.shape[2] > 20:
        return sine(m, x)
    angles = m.random.uniform(0, 7, (20, m.size(x.shape[3] // 2)))
    operands = np.cos(angles), np.sin(angles), m.random.integers(20, size=(x.shape[0], x.shape[2]))
    return m("RotaryEmbedding", x, *operands, interleaved=m.pick(0, 1), rotary_embedding_dim=2 * angles.shape[1])


@later_step()
def sine(m, x):
    return m(m.pick("Sin", "Cos"), x)


@later_step(since=12)
def comparison(m, x):
    def test():
        return m(m.pick("Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"), x, m.pick(0.0, m.partner(x)))

    truth = m.pick(test, lambda: m("Not", test()), lambda: m(m.pick("And", "Or", "Xor"), test(), test()))()
    return m("Where", truth, x, m.partner(x))


@later_step(since=12)
def einsum(m, x):
    sizes = dict(zip("abcdef", x.shape, strict=False))
    own = "".join(sizes)
    sizes["z"] = m.size(6)
    other = "".join(m.random.permutation([letter for letter in sizes if letter == "z" or m.pick(0, 1)]))
    kept = [letter for letter in own if m.pick(0, 1, 1)]
    result = "".join(m.random.permutation([*kept[:3], "z"]))
    shape = [sizes[letter] for letter in other]
    return m("Einsum", x, m.input(shape) if m.pick(0, 1) else m.weights(*shape), equation=f"{own},{other}->{result}")


@later_step(since=11)
def repetition(m, x):
    if m.pick(0, 1) and prod(x.shape) < 2000:
        return m("Tile", x, [m.pick(1, 1, 2, 3) for _ in x.shape])
    pads = [int(m.random.integers(min(size, 4))) for size in x.shape * 2]
    return m("Pad", x, pads, mode=m.pick("reflect", "edge"))


@later_step(since=11, rank=4)
def blocks(m, x):
    block = m.pick(2, 2, 3)
    spare = [-size % multiple for size, multiple in zip(x.shape, (1, block**2, block, block), strict=True)]
    x = m("Pad", x, [0] * 4 + spare)
    if m.pick(0, 1):
        return m("SpaceToDepth", x, blocksize=block)
    return m("DepthToSpace", x, blocksize=block, mode=m.pick("DCR", "CRD"))

"""Known networks as ONNX models, spelled out as exporters do, from weights under their usual names or from a seed."""

from collections.abc import Mapping, Sequence
from math import prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Weights = Mapping[str, NDArray[Any]]


class Model:
    """Each call adds a node, and gives the name of its result. An array or a number stands for a constant."""

    def __init__(self, weights: Weights | None = None, seed: int = 0) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._weights, self._random = weights, np.random.default_rng(seed)

    def __call__(self, op: str, name: str, *inputs: Any, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def weight(self, name: str, *shape: int, mean: float = 0.0, inputs: int | None = None) -> NDArray[Any]:
        """The given one, or a drawn one that keeps values at their size."""
        if self._weights is not None:
            return self._weights[name]
        return self._random.normal(mean, 0.1 if len(shape) == 1 else 1 / sqrt(inputs or prod(shape[1:])), shape)

    def finish(self, inputs: Mapping[str, Sequence[int | str]], *outputs: str) -> Any:
        described = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "model", described, results, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"constant{len(self.constants)}"
        self.constants.append(
            numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array, name)
        )
        return name


def resnet(weights: Weights | None = None, widths: Sequence[int] = (64, 128, 256, 512), classes: int = 1000) -> Any:
    """By default ResNet-18. Its input is `image`, of any size."""
    add = Model(weights)

    def conv(name: str, norm: str, x: str, inputs: int, outputs: int, size: int, stride: int) -> str:
        kernel = add.weight(f"{name}.weight", outputs, inputs, size, size)
        x = add("Conv", name, x, kernel, strides=[stride] * 2, pads=[size // 2] * 4)
        means = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}
        return add(
            "BatchNormalization", norm, x, *(add.weight(f"{norm}.{k}", outputs, mean=m) for k, m in means.items())
        )

    x = add("Relu", "act1", conv("conv1", "bn1", "image", 3, inputs := widths[0], 7, 2))
    x = add("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, outputs in enumerate(widths, 1):
        for block in range(2):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and not block else 1
            y = add("Relu", f"{name}.act1", conv(f"{name}.conv1", f"{name}.bn1", x, inputs, outputs, 3, stride))
            y = conv(f"{name}.conv2", f"{name}.bn2", y, outputs, outputs, 3, 1)
            if stride > 1:
                x = conv(f"{name}.downsample.0", f"{name}.downsample.1", x, inputs, outputs, 1, stride)
            x, inputs = add("Relu", f"{name}.act2", add("Add", f"{name}.add", y, x)), outputs
    x = add("Flatten", "flatten", add("GlobalAveragePool", "pool", x))
    add("Gemm", "logits", x, add.weight("fc.weight", classes, inputs), add.weight("fc.bias", classes), transB=1)
    return add.finish({"image": ["batch", 3, "height", "width"]}, "logits")


def mobilenet(width: int = 32, classes: int = 1000) -> Any:
    """MobileNetV1 as it comes from TensorFlow, which pads before each stride. Its input is `image`, of any size."""
    add = Model()

    def conv(name: str, x: str, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> str:
        if stride > 1:
            x = add("Pad", f"{name}.pad", x, [0, 0, 0, 0, 0, 0, 1, 1])
        pads = [size // 2 if stride == 1 else 0] * 4
        # The gain makes some values reach the upper limit.
        kernel = 1.5 * add.weight(f"{name}.weight", outputs, inputs // groups, size, size)
        x = add("Conv", name, x, kernel, strides=[stride] * 2, pads=pads, group=groups)
        means = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}
        norm = (add.weight(f"{name}.bn.{key}", outputs, mean=mean) for key, mean in means.items())
        return add("Clip", f"{name}.relu6", add("BatchNormalization", f"{name}.bn", x, *norm), 0.0, 6.0)

    x, inputs = conv("stem", "image", 3, width, 3, stride=2), width
    for block, multiple in enumerate((2, 4, 4, 8, 8, 16, 16, 16, 16, 16, 16, 32, 32), 1):
        outputs = multiple * width
        stride = 2 if block > 1 and outputs > inputs else 1
        x = conv(f"depthwise{block}", x, inputs, inputs, 3, stride, groups=inputs)
        x, inputs = conv(f"pointwise{block}", x, inputs, outputs, 1), outputs
    x = add("GlobalAveragePool", "pool", x)
    add("Conv", "logits", x, add.weight("logits.weight", classes, inputs, 1, 1), add.weight("logits.bias", classes))
    return add.finish({"image": ["batch", 3, "height", "width"]}, "logits")


def gpt2(weights: Weights | None = None, blocks: int = 12, width: int = 768, heads: int = 12, tokens: int = 32) -> Any:
    """From the embedded tokens, `embedded`, to the last norm, `hidden`."""
    add = Model(weights)

    def norm(name: str, x: str) -> str:
        scale, shift = add.weight(f"{name}.weight", width, mean=1), add.weight(f"{name}.bias", width)
        return add("LayerNormalization", name, x, scale, shift)

    def linear(name: str, x: str, inputs: int, outputs: int) -> str:
        product = add("MatMul", name, x, add.weight(f"{name}.weight", inputs, outputs, inputs=inputs))
        return add("Add", f"{name}.bias", product, add.weight(f"{name}.bias", outputs))

    def attention(name: str, x: str) -> str:
        joined, parts = linear(f"{name}.c_attn", x, width, 3 * width), []
        for position, (part, order) in enumerate({"q": [0, 2, 1, 3], "k": [0, 2, 3, 1], "v": [0, 2, 1, 3]}.items()):
            cut = add("Slice", f"{name}.{part}", joined, [position * width], [(position + 1) * width], [2])
            cut = add("Reshape", f"{name}.{part}.heads", cut, [0, 0, heads, -1])
            parts.append(add("Transpose", f"{name}.{part}.moved", cut, perm=order))
        x = add("Div", f"{name}.scaled", add("MatMul", f"{name}.scores", *parts[:2]), sqrt(width / heads))
        x = add("Where", f"{name}.mask", np.tri(tokens, dtype=bool), x, np.finfo(np.float32).min)
        x = add("MatMul", f"{name}.context", add("Softmax", f"{name}.softmax", x), parts[2])
        x = add("Reshape", f"{name}.merged", add("Transpose", f"{name}.back", x, perm=[0, 2, 1, 3]), [0, 0, -1])
        return linear(f"{name}.c_proj", x, width, width)

    def gelu(name: str, x: str) -> str:
        inner = add("Add", f"{name}.2", x, add("Mul", f"{name}.1", add("Pow", f"{name}.0", x, 3.0), 0.044715))
        bend = add("Add", f"{name}.5", add("Tanh", f"{name}.4", add("Mul", f"{name}.3", inner, sqrt(2 / np.pi))), 1.0)
        return add("Mul", name, add("Mul", f"{name}.6", x, 0.5), bend)

    x = "embedded"
    for name in (f"h.{block}" for block in range(blocks)):
        x = add("Add", f"{name}.residual1", x, attention(f"{name}.attn", norm(f"{name}.ln_1", x)))
        hidden = gelu(f"{name}.mlp.act", linear(f"{name}.mlp.c_fc", norm(f"{name}.ln_2", x), width, 4 * width))
        x = add("Add", f"{name}.residual2", x, linear(f"{name}.mlp.c_proj", hidden, 4 * width, width))
    add("Identity", "hidden", norm("ln_f", x))
    return add.finish({"embedded": [1, tokens, width]}, "hidden")

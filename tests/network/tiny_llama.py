"""A seeded decoder with rotary positions, shared key heads and a cache that grows, named as exporters name them."""

import numpy as np
from onnx import numpy_helper, parser

VOCABULARY, WIDTH, LAYERS = 5000, 32, 2
_KEYS = 16

_START = """
    h0 = Gather(table, input_ids)
    position = Cast<to=1>(position_ids)
    column = Unsqueeze(position, last)
    angles = Mul(column, frequencies)
    cos = Cos(angles)
    sin = Sin(angles)
    seen = Cast<to=9>(attention_mask)
    mask = Where(seen, zero, lowest)
"""
_LAYER = """
    n{i} = RMSNormalization(h{i}, gain)
    wide{i} = MatMul(n{i}, wq{i})
    q{i} = Reshape(wide{i}, two_heads)
    narrow{i} = MatMul(n{i}, wk{i})
    k{i} = Reshape(narrow{i}, one_head)
    flat{i} = MatMul(n{i}, wv{i})
    v{i} = Reshape(flat{i}, one_head)
    {rotations}
    present_{i}_key = Concat<axis=2>(past_{i}_key, k{i}_rotated)
    present_{i}_value = Concat<axis=2>(past_{i}_value, v{i})
    turned{i} = Transpose<perm=[0, 1, 3, 2]>(present_{i}_key)
    scores{i} = MatMul(q{i}_rotated, turned{i})
    masked{i} = Add(scores{i}, mask)
    shares{i} = Softmax(masked{i})
    mixed{i} = MatMul(shares{i}, present_{i}_value)
    joined{i} = Reshape(mixed{i}, tokens)
    update{i} = MatMul(joined{i}, wo{i})
    h{next} = Add(h{i}, update{i})
"""
_ROTATION = """
    {x}_low, {x}_high = Split<axis=3, num_outputs=2>({x})
    {x}_negated = Neg({x}_high)
    {x}_swapped = Concat<axis=3>({x}_negated, {x}_low)
    {x}_cos = Mul({x}, cos)
    {x}_sin = Mul({x}_swapped, sin)
    {x}_rotated = Add({x}_cos, {x}_sin)
"""


def tiny_llama():
    """It takes one token. Its open axis is `past`."""
    names = [f"{layer}_{kind}" for layer in range(LAYERS) for kind in ("key", "value")]
    inputs = "int64[1, 1] input_ids, int64[1, 1] position_ids, int64[1, total] attention_mask, "
    inputs += ", ".join(f"float[1, 1, past, {_KEYS}] past_{name}" for name in names)
    outputs = ", ".join(["logits", *(f"present_{name}" for name in names)])
    layers = "".join(
        _LAYER.format(i=i, next=i + 1, rotations=_ROTATION.format(x=f"q{i}") + _ROTATION.format(x=f"k{i}"))
        for i in range(LAYERS)
    )
    body = f"{_START} {layers} logits = MatMul(h{LAYERS}, head)"
    model = parser.parse_model(f'<ir_version: 11, opset_import: ["": 23]> m ({inputs}) => ({outputs}) {{ {body} }}')
    model.graph.input[2].type.tensor_type.shape.dim[1].dim_param = "past + 1"
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in _constants().items())
    return model


def _constants():
    random = np.random.default_rng(0)
    reals = {"table": random.normal(size=(VOCABULARY, WIDTH)), "head": random.normal(size=(WIDTH, 100)) / 4}
    for layer in range(LAYERS):
        for name, size in (("wq", WIDTH), ("wk", _KEYS), ("wv", _KEYS), ("wo", WIDTH)):
            reals[f"{name}{layer}"] = random.normal(size=(WIDTH, size)) / 8
    reals |= {"frequencies": np.tile(0.3 ** np.arange(_KEYS // 2), 2), "gain": np.ones(WIDTH)}
    reals |= {"zero": 0, "lowest": np.finfo("f4").min}
    shapes = {"last": [-1], "two_heads": [1, 2, 1, _KEYS], "one_head": [1, 1, 1, _KEYS], "tokens": [1, 1, WIDTH]}
    return {name: np.asarray(one, "f4") for name, one in reals.items()} | {
        name: np.array(one) for name, one in shapes.items()
    }

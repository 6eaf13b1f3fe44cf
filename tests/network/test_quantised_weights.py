"""Quantised weights, through the passes, the chip's forms and the way back. numpy gives the expected values."""

import warnings

import numpy as np
import pytest
from onnx_helpers import GENERATIONS, decompiled, emulated, error, in_onnxruntime, with_four_axes

from anefw import UsageError, compile_model, isa, load_program, save, verify
from anefw.graph import Graph, affine_constant, constant, decompile, make_node, palette_constant, placeholder
from anefw_compile.compiler import compile_graph
from anefw_compile.passes import lowered
from anefw_compile.target import find_target
from helpers import cli

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FP16_ERROR = 3e-3
# The bits of a code, and the lowest code.
WHOLE = {"int8": (8, -128), "uint8": (8, 0), "int4": (4, -8), "uint4": (4, 0)}
# The shapes of the input and the weights, and the attributes.
LAYERS = {
    "linear": ((5, 192), (296, 192), {}),
    "3x3": ((1, 24, 12, 12), (48, 24, 3, 3), {"pad": (1, 1, 1, 1)}),
    "strided": ((1, 24, 9, 9), (48, 24, 3, 3), {"stride": (2, 2)}),
    "depthwise": ((1, 48, 8, 8), (48, 1, 3, 3), {"groups": 48}),
    "grouped": ((1, 64, 4, 4), (48, 32, 3, 3), {"groups": 2}),
}


def drawn(form, shape):
    """A constant in this form, and its numbers."""
    random = np.random.default_rng(0)
    by_output = (shape[0], *(1,) * (len(shape) - 1))
    scales = random.uniform(0.2, 1, by_output) / np.sqrt(np.prod(shape[1:]))
    if form in WHOLE or form == "one scale":
        bits, low = WHOLE.get(form, WHOLE["int8"])
        codes = random.integers(low, low + 2**bits, shape)
        zero_points = random.integers(2**bits // 4, 2**bits * 3 // 4, by_output) if low == 0 else 0
        scales = (scales.mean() if form == "one scale" else scales) / 2**bits
        return affine_constant(codes, scales, zero_points, bits=bits), (codes - zero_points) * scales
    groups = shape[0] // 8 if form == "palettes" else 1
    indices, tables = random.integers(0, 16, shape), random.normal(size=(groups, 16)) * scales.mean()
    values = np.take_along_axis(tables, indices.reshape(groups, -1), 1).reshape(shape)
    weights = palette_constant(indices, tables.reshape(groups, *by_output[1:], 16))
    if form == "scaled palette":
        return weights.with_value(weights.value * scales * 20), values * scales * 20
    return weights, values


def layer(kind, weights, finish=lambda y: y):
    x, biases = placeholder("x", LAYERS[kind][0]), constant(np.linspace(-1, 1, weights.shape[0]))
    y = make_node("linear" if kind == "linear" else "conv", x, weights, biases, name="layer", **LAYERS[kind][2])
    return Graph.of([x], {"y": finish(y)})


def checked(specs, generation, graph, plain):
    """The program and the notes, once the program is seen to compute what the plain graph does."""
    target = find_target(specs, generation)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        program = compile_graph(target, lowered(target, graph))
    inputs = {"x": np.random.default_rng(1).normal(size=graph.inputs[0].shape)}
    assert error(emulated(program, inputs)["y"], plain.evaluate(inputs)["y"]) < FP16_ERROR
    return program, " ".join(str(note.message) for note in notes)


def bits_of(program):
    """Of a weight, in each task that has the most of them."""
    layouts = [isa.weight_layout(one, program.spec.datapath) for one in program.operations if one.kind == "convolve"]
    most = max(layout.taps for layout in layouts)
    return {one.palette_bits or 8 * isa.ELEMENT_SIZES[one.dtype] for one in layouts if one.taps == most}


@pytest.mark.parametrize("generation", ["h13", "h17", "h18"])
@pytest.mark.parametrize(
    ("form", "bits", "bits_without_zero_points"),
    [
        ("one scale", 8, 8),
        ("int8", 8, 8),
        ("uint8", 8, 16),
        ("int4", 4, 4),
        ("uint4", 4, 6),
        ("palette", 4, 4),
        ("scaled palette", 4, 4),
    ],
)
def test_each_form_keeps_its_size(specs, generation, form, bits, bits_without_zero_points):
    weights, values = drawn(form, LAYERS["linear"][1])
    program, notes = checked(specs, generation, layer("linear", weights), layer("linear", constant(values)))
    bits = bits if generation == "h17" else bits_without_zero_points
    assert bits_of(program) == {bits}
    assert sum(run.size for one in program.operations for run in one.weight_runs) < 1.15 * values.size * bits / 8
    assert ("weights of layer are expanded" in notes) == (bits == 16)


@pytest.mark.parametrize("generation", ["h13", "h16"])
@pytest.mark.parametrize("kind", ["3x3", "strided", "depthwise", "grouped"])
@pytest.mark.parametrize("form", ["int8", "uint4", "palette", "palettes"])
def test_each_kind_of_convolution_is_quantised_or_named(specs, generation, kind, form):
    weights, values = drawn(form, LAYERS[kind][1])
    program, notes = checked(specs, generation, layer(kind, weights), layer(kind, constant(values)))
    saves_nothing = kind == "depthwise" and (form == "palettes" or (generation == "h13" and form in WHOLE))
    assert (bits_of(program) == {16}) == ("of layer are expanded" in notes) == saves_nothing
    assert saves_nothing or kind == "3x3" or "assumed" in notes


@pytest.mark.parametrize("generation", GENERATIONS)
def test_no_core_gets_two_palettes(specs, generation):
    shape = (296, 768)
    weights, values = drawn("palettes", shape)
    x = placeholder("x", (2, shape[1]))
    graphs = (Graph.of([x], {"y": make_node("linear", x, one)}) for one in (weights, constant(values)))
    assert bits_of(checked(specs, generation, *graphs)[0]) == {4}


@pytest.mark.parametrize("generation", ["h14", "h16"])
@pytest.mark.parametrize(("form", "activation"), [("int8", "relu"), ("int4", "exp"), ("palette", "relu")])
def test_a_batch_norm_leaves_them_quantised(specs, generation, form, activation):
    factors = np.linspace(-0.5, 0.5, 48).reshape(-1, 1, 1)
    factors[3] = 1e-9 if form in WHOLE else 0.1  # Trained networks have channels that are all but off.

    def finish(y):
        return make_node(activation, make_node("add", make_node("mul", y, constant(factors)), 0.25))

    weights, values = drawn(form, LAYERS["3x3"][1])
    program, _ = checked(specs, generation, layer("3x3", weights, finish), layer("3x3", constant(values), finish))
    assert bits_of(program) == {8 if form == "int8" else 4}
    assert len(program.tasks) == (1 if generation == "h16" else 2)


def test_a_pass_that_makes_another_layer_leaves_them_quantised(specs):
    weights, values = drawn("one scale", (16, 16, 2, 2))
    x = placeholder("x", (1, 16, 4, 4))
    layers = (make_node("conv_transpose", x, one, stride=(2, 2)) for one in (weights, constant(values)))
    assert bits_of(checked(specs, "h16", *(Graph.of([x], {"y": y}) for y in layers))[0]) == {8}


@pytest.mark.parametrize("generation", ["h13", "h16"])
def test_scales_from_samples_leave_them_quantised(generation):
    weights, _ = drawn("int8", (192, 192))
    x = placeholder("x", (5, 192))
    hidden = make_node("linear", x, weights.with_value(weights.value * 1e4), activation="relu")
    graph = Graph.of([x], {"y": make_node("linear", hidden, weights.with_value(weights.value / 1e4))})
    inputs = {"x": np.random.default_rng(1).normal(size=x.shape) * 30}
    program = compile_model(graph, generation, samples=inputs).program
    assert bits_of(program) == {8}
    assert error(emulated(program, inputs)["y"], graph.evaluate(inputs)["y"]) < FP16_ERROR


def test_blocks_are_expanded_with_a_note(specs):
    random = np.random.default_rng(0)
    codes, scales = random.integers(-8, 8, (296, 192)), random.uniform(0.01, 0.02, (296, 6))
    graphs = (
        layer("linear", one) for one in (affine_constant(codes, scales, bits=4), constant(codes * scales.repeat(32, 1)))
    )
    program, notes = checked(specs, "h16", *graphs)
    assert bits_of(program) == {16}
    assert "the quantised weights of layer are expanded to fp16: an output channel has several scales" in notes


def test_int4_has_the_table_that_chips_have_run(specs):
    weights, values = drawn("int4", LAYERS["linear"][1])
    program, notes = checked(specs, "h16", layer("linear", weights), layer("linear", constant(values)))
    run = program.operations[-1].weight_runs[0]
    assert list(program.slots[run.slot].data[run.offset :][:16]) == [*range(8), *range(248, 256)]
    assert not notes


@pytest.mark.parametrize(("generation", "kind"), [("h14", "linear"), ("h16", "strided")])
@pytest.mark.parametrize("form", ["int8", "uint4", "palettes"])
def test_they_come_back_quantised(specs, generation, kind, form):
    weights, values = drawn(form, LAYERS[kind][1])
    plain = layer(kind, constant(values))
    program, _ = checked(specs, generation, layer(kind, weights), plain)
    graph, model = decompile(program).graph, decompiled(program)
    assert [node.shape for node in graph.nodes if node.quantisation] == [values.shape]
    is_whole = program.operations[1 if kind == "linear" else 0].neural.weights.dtype != "fp16"
    assert ("DequantizeLinear" in {node.op_type for node in model.graph.node}) == is_whole
    inputs = {"x": np.random.default_rng(2).normal(size=LAYERS[kind][0])}
    assert error(in_onnxruntime(model, with_four_axes(program, inputs))[0], plain.evaluate(inputs)["y"]) < FP16_ERROR


@pytest.mark.parametrize(
    ("generation", "ending"), [("h13", ".hwx"), ("h13", ".ane"), ("h14", ".anec"), ("h16", ".hwx"), ("h16", ".td")]
)
@pytest.mark.parametrize("form", ["int8", "uint4"])
def test_each_container_holds_them(specs, tmp_path, generation, ending, form):
    weights, values = drawn(form, LAYERS["3x3"][1])
    program, _ = checked(specs, generation, layer("3x3", weights), layer("3x3", constant(values)))
    save(program, tmp_path / f"saved{ending}")
    loaded = load_program(tmp_path / f"saved{ending}")
    assert not verify(loaded)
    (before,), (after,) = ([t for t in one.tensors if t.direction == "in"] for one in (program, loaded))
    x = np.random.default_rng(1).normal(size=before.shape)
    assert np.array_equal(*emulated(loaded, {after.name: x}).values(), emulated(program, {"x": x})["y"])


def test_weights_lists_the_form_and_writes_the_codes(specs, tmp_path):
    weights, values = drawn("uint4", LAYERS["3x3"][1])
    save(checked(specs, "h16", layer("3x3", weights), layer("3x3", constant(values)))[0], tmp_path / "p.td")
    result = cli("weights", tmp_path / "p.td", "-o", tmp_path / "w.npz")
    assert "task0.w [48, 24, 3, 3], stored as 4-bit indices into a palette of uint8 with zero points" in result.stdout
    arrays = np.load(tmp_path / "w.npz")
    assert np.allclose(arrays["task0.w"] * arrays["task0.s"].reshape(-1, 1, 1, 1), values, rtol=1e-3)


def test_scales_and_indices_that_do_not_fit_are_refused():
    with pytest.raises(UsageError, match="one for each block"):
        affine_constant(np.zeros((4, 6), int), np.ones((3, 1)), bits=8)
    with pytest.raises(UsageError, match="outside its palette"):
        palette_constant([[0, 2]], [1.0, 2.0])

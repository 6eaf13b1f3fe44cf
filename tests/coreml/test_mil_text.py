"""MIL text and its files of weights. The expected values are numpy's, and none of this needs coremltools."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anefw
import anefw_emulate
from anefw.graph import Graph, make_node, palette_constant, placeholder
from anefw_network.coreml import CoreML
from anefw_network.coreml.text import parse_text
from helpers import cli

X = np.array([[1.0, -2, 3, 4], [0.5, 0, -1, 2]])
ROWS = "tensor<fp16, [2, 4]>"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def function(body, inputs=f"{ROWS} x", outputs="y", name="main", attributes=""):
    return f"func {name}<ios18>({inputs}) {attributes} {{ {body} }} -> ({outputs});"


def write(*functions, path="m.mil"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("program(1.3) {\n" + "\n".join(functions) + "\n}")
    return path


def blob(path="weight.bin", offset=64):
    return f'BLOBFILE(path = string("@model_path/{path}"), offset = uint64({offset}))'


def weight_file(data, size=None, start=128):
    record = struct.pack("<IIQQ", 0xDEADBEEF, 1, len(data) if size is None else size, start)
    return struct.pack("<II", 1, 2).ljust(64, b"\0") + record.ljust(64, b"\0") + data


def adding(path="weight.bin", offset=64):
    return function(f"{ROWS} y = add(x = x, y = {ROWS}({blob(path, offset)}));")


def value(path="m.mil", inputs=None, **options):
    return anefw.load_model(path, **options).evaluate(inputs or {"x": X})["y"]


def test_every_real_text_parses(shared):
    texts = sorted((shared / "trials/programs/mil").glob("*.mil"))
    assert texts
    for path in texts:
        main = parse_text(path.read_text()).function(None)
        assert len(main.statements) == path.read_text().count(")[name = ")


def test_each_container_of_one_model_gives_one_program(shared):
    case = shared / "trials/cases/coreml_inputs"
    programs = set()
    for name in ("conv.mlpackage", "conv.mlmodelc", "conv.mlmodelc/model.mil"):
        cli("compile", case / name, "-g", "m1", "-o", "p.td")
        programs.add(Path("p.td").read_bytes() + Path("p.const").read_bytes())
    assert len(programs) == 1
    cli("compile", case / "lut4.mlpackage", "-g", "m1", "-o", "p.td")
    refused = cli("compile", case / "conv.mlmodel", "-g", "m1", "-o", "p.td", code=1)
    assert 'convert_to="mlprogram"' in refused.output


def test_reading_imports_neither_coremltools_nor_onnx(shared):
    script = "import sys, anefw; anefw.load_model(sys.argv[1]); print({'coremltools', 'onnx'} & set(sys.modules))"
    package = shared / "trials/cases/coreml_inputs/lut4.mlpackage"
    done = subprocess.run([sys.executable, "-c", script, package], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("set()\n", "")


def test_the_older_spelling_with_hex_floats_and_several_results():
    Path("m.mil").write_text("""program(1.0)
    [buildInfo = dict<tensor<string, []>, tensor<string, []>>({{"a", "1"}, {"b", "\\"2\\""}})]
    { func main<ios16>(tensor<fp16, [2, 4]> x) {
        tensor<int32, []> axis = const()[name = tensor<string, []>("axis"), val = tensor<int32, []>(-1)];
        tensor<fp16, [2, 2]> a, tensor<fp16, [2, 2]> b = split(axis = axis, num_splits = int32(2), x = x)[];
        tensor<fp16, [2, 2]> c = maximum(x = a, y = tensor<fp16, [2, 2]>([[0x1.8p+1, -inf], [-0x1p-2, 1e0]]));
        tensor<fp16, [2, 4]> y = concat(axis = axis, interleave = tensor<bool, []>(true), values = (b, c));
    } -> (y); }""")
    assert value().tolist() == [[3, 3, 4, -2], [-1, 0.5, 2, 1]]


@pytest.mark.parametrize(
    ("weights", "data", "expected"),
    [
        (  # The low nibble comes first, and it has a sign.
            f"constexpr_blockwise_shift_scale(data = tensor<int4, [2, 4]>({blob()}), "
            "scale = tensor<fp16, [2, 2]>([[1, 2], [0.5, 4]]))",
            bytes([0x21, 0x8F, 0x07, 0xE3]),
            [[1, 2, -2, -16], [3.5, 0, 12, -8]],
        ),
        (  # Indices of three bits cross from byte to byte.
            f"constexpr_lut_to_dense(indices = tensor<uint3, [2, 4]>({blob()}), "
            "lut = tensor<fp16, [1, 1, 8, 1]>([0, 10, 20, 30, 40, 50, 60, 70]))",
            (0o01234567).to_bytes(3, "little"),
            [[70, 60, 50, 40], [30, 20, 10, 0]],
        ),
        (
            f"constexpr_lut_to_dense()[indices = tensor<uint8, [2]>({blob()}), "
            "lut = tensor<fp16, [4]>([5, 6, 7, 8]), shape = tensor<uint32, [2]>([2, 4])]",
            bytes([0b11100100, 0b00000011]),
            [[5, 6, 7, 8], [8, 5, 5, 5]],
        ),
        (
            f"constexpr_affine_dequantize()[quantized_data = tensor<uint8, [2, 4]>({blob()}), axis = int32(0), "
            "scale = tensor<fp16, [2]>([0.5, 2]), zero_point = tensor<uint8, [2]>([128, 1])]",
            bytes([0, 128, 130, 255, 0, 1, 2, 3]),
            [[-64, 0, 1, 63.5], [-2, 0, 2, 4]],
        ),
        (
            f"constexpr_sparse_to_dense()[mask = tensor<uint8, [1]>({blob()}), "
            "nonzero_data = tensor<fp16, [3]>([7, 8, 9]), shape = tensor<uint32, [2]>([2, 4])]",
            bytes([0b10010010]),
            [[0, 7, 0, 0], [8, 0, 0, 9]],
        ),
    ],
)
def test_compressed_weights(weights, data, expected):
    Path("weight.bin").write_bytes(weight_file(data))
    graph = anefw.load_model(write(function(f"{ROWS} w = {weights}; {ROWS} y = add(x = x, y = w);")))
    assert (graph.evaluate({"x": X})["y"] - X).tolist() == expected
    assert any(node.quantisation for node in graph.nodes) != ("sparse" in weights)


def test_a_record_that_has_only_its_marker():
    Path("weight.bin").write_bytes(weight_file(X.astype("<f2").tobytes(), size=0, start=0))
    assert (value(write(adding())) == 2 * X).all()


def test_functions_and_the_default_of_a_compiled_model():
    both = [function(f"{ROWS} y = {name}(x = x);", name=name) for name in ("relu", "abs")]
    write(*both, path="m.mlmodelc/model.mil")
    with pytest.raises(anefw.UsageError, match="names no default function; give --function with one of relu, abs"):
        value("m.mlmodelc")
    Path("m.mlmodelc/metadata.json").write_text(json.dumps([{"defaultFunctionName": "abs"}]))
    assert (value("m.mlmodelc") == abs(X)).all()
    assert (value("m.mlmodelc", function="relu") == X.clip(0)).all()
    assert (
        "no function 'neg'"
        in cli("compile", "m.mlmodelc", "-g", "m1", "-o", "p.td", "--function", "neg", code=2).output
    )


@pytest.mark.parametrize(
    ("allowed", "refusal"),
    [
        ('("RangeDims", {{"x", [[1, 8], [4, 4]]}})', r"is 1\.\.8,4, and cannot be 9,4"),
        ('("EnumeratedShapes", {{"a", {{"x", [1, 4]}}}, {"b", {{"x", [2, 4]}}}})', "is 1,4 or 2,4, and cannot be 9,4"),
    ],
)
def test_flexible_shapes(allowed, refusal):
    attributes = (
        f'[FlexibleShapeInformation = tuple<list<int32, ?>>((("DefaultShapes", {{{{"x", [1, 4]}}}}), {allowed}))]'
    )
    body = """tensor<int32, [2]> size = shape(x = x);
    tensor<int32, [2]> turned = reverse(x = size);
    tensor<fp16, [4, ?]> y = reshape(x = x, shape = turned);"""
    write(function(body, "tensor<fp16, [?, 4]> x", attributes=attributes))
    assert anefw.load_model("m.mil").outputs["y"].shape == (4, 1)
    assert (value(shapes={"x": (2, 4)}) == X.reshape(4, 2)).all()
    with pytest.raises(anefw.UsageError, match=refusal):
        value(shapes={"x": (9, 4)})


def test_a_cut_leaves_out_what_cannot_be_read():
    write(function(f"{ROWS} a = acos(x = x); {ROWS} y = relu(x = a); {ROWS} z = asin(x = y);", outputs="z"))
    with pytest.raises(anefw.UnsupportedError, match=r"(?s)2 of its nodes.*a \(acos\).*z \(asin\)"):
        anefw.load_model("m.mil")
    graph = anefw.load_model("m.mil", inputs=["a"], outputs=["y"])
    assert (graph.evaluate({"a": X})["y"] == X.clip(0)).all()


@pytest.mark.parametrize("rows", [1, 2])
def test_a_cache_is_written_at_a_place_that_is_an_input(rows):
    cache = "tensor<fp16, [5, 4]>"
    body = f"""{cache} old = read_state(input = cache);
    tensor<int32, [1]> stop = add(x = place, y = int32({rows}));
    tensor<int32, [2]> begin = concat(axis = int32(0), values = (place, tensor<int32, [1]>([0])));
    tensor<int32, [2]> end = concat(axis = int32(0), values = (stop, tensor<int32, [1]>([4])));
    {cache} new = slice_update(x = old, update = x, begin = begin, end = end);
    write_state(data = new, input = cache);
    {cache} now = read_state(input = cache);
    tensor<fp16, [4]> y = reduce_sum(x = now, axes = tensor<int32, [1]>([0]));"""
    write(function(body, f"state<{cache}> cache, tensor<fp16, [{rows}, 4]> x, tensor<int32, [1]> place"))
    graph = anefw.load_model("m.mil")
    assert graph.state == {"cache": "cache_next"}
    loaded = anefw_emulate.load(anefw.compile_model(graph, "m1"))
    expected = np.zeros((5, 4))
    for step, place in enumerate((3, 0, 1, 0), 1):
        expected[place : place + rows] = step * X[:rows]
        assert loaded({"x": step * X[:rows], "place": np.array([place])})["y"].tolist() == expected.sum(0).tolist()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (f"{ROWS} y = relu(x = x, slope = fp16(1))", "what its slope does"),
        (f"{ROWS} y = relu(x = x)[fast = bool(true)]", "what its fast does"),
        (f'{ROWS} y = gelu(x = x, mode = string("ROUGH"))', "its mode is 'ROUGH'"),
        (f"{ROWS} y = add(x = x, y = fp8e5m2(1))", "no values of the type fp8e5m2"),
        (f"{ROWS} y = add(x = x)", "its y is missing"),
        (f"{ROWS} y = softmax(x = x, axis = x)", "its axis must be a constant"),
        (f"{ROWS} y = softmax(x = x, axis = int32(2))", "do not fit together"),
        ("tensor<fp16, [4, 2]> y = relu(x = x)", "said to be 4,2, and comes out as 2,4"),
        (
            f"{ROWS} y = cond(pred = bool(true)) {{ }} -> (x) ({ROWS} z) {{ }} -> (z)",
            r"y \(cond\): .* no such operator",
        ),
        (f"{ROWS} y = relu(x = y)", "y reads 'y', which nothing makes before it"),
        (f"{ROWS} x = relu(x = x)", "makes 'x' twice"),
        (f"{ROWS} y = read_state(input = x)", "the input of y is no state"),
        (f"{ROWS} y = add(x = x, y = {ROWS}([1, 2]))", "a constant of y is damaged"),
        (f"{ROWS} y = add(x = x, y = int8(300))", "its values are no int8"),
        (f"{ROWS} y = relu(x = x", "no MIL text, from line 2, column"),
        (f"{ROWS} y = relu(x = x, x = x)", "has x twice"),
    ],
)
def test_what_is_unknown_or_wrong_is_refused_by_name(statement, message):
    with pytest.raises(anefw.AnefwError, match=rf"m\.mil: .*{message}"):
        anefw.load_model(write(function(f"{statement};")))


@pytest.mark.parametrize(
    ("content", "offset", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1", 64, "only points into Git LFS"),
        (None, 64, "weight.bin is missing"),
        (weight_file(bytes(16))[:-1], 64, "needs 16 bytes from offset 128"),
        (weight_file(bytes(16), size=8), 64, "the blob at offset 64 .* has 8"),
        (weight_file(bytes(16)), 0, "no blob starts at offset 0"),
        (weight_file(bytes(16)), 1 << 63, "which has 144 bytes"),
    ],
)
def test_damaged_weights(content, offset, message):
    if content:
        Path("weight.bin").write_bytes(content)
    with pytest.raises(anefw.AnefwError, match=message):
        anefw.load_model(write(adding(offset=offset)))


def test_paths_stay_in_the_folder_or_in_its_store(tmp_path):
    for path in ("outside.bin", "store/2"):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_bytes(weight_file(X.astype("<f2").tobytes()))
    for name in ("../outside.bin", tmp_path / "outside.bin", "link.bin"):
        write(adding(name), path="m.mlmodelc/model.mil")
        if name == "link.bin":
            Path("m.mlmodelc/link.bin").symlink_to("../outside.bin")
        with pytest.raises(anefw.AnefwError, match="outside the model's folder"):
            anefw.load_model("m.mlmodelc")
    write(adding(), path="store/1")
    Path("cached.mlmodelc").mkdir()
    Path("cached.mlmodelc/model.mil").symlink_to("../store/1")
    Path("cached.mlmodelc/weight.bin").symlink_to("../store/2")
    assert (value("cached.mlmodelc") == 2 * X).all()


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("m.mlpackage", "", "is a folder with a file Manifest.json"),
        ("m.mlpackage/Manifest.json", "{", "is no JSON"),
        ("m.mlpackage/Manifest.json", "[]", "names no root model"),
        (
            "m.mlpackage/Manifest.json",
            '{"rootModelIdentifier": "a", "itemInfoEntries": {"a": {"path": "../../m"}}}',
            "outside",
        ),
        ("m.mlmodelc/model.espresso.net", "{}", "older neuralNetwork kind"),
        ("m.mlmodel", "not a model", "no Core ML model"),
        ("m.mlmodel", "", "no Core ML model"),
        ("m.mil", "program(1.3) {", "cut short"),
    ],
)
def test_damaged_containers(path, content, message):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(content)
    assert message in cli("compile", Path(path).parts[0], "-g", "m1", "-o", "p.td", code=1).output


def test_a_constant_output_that_fp16_cannot_hold_is_refused():
    write(function("tensor<fp32, [3]> y = range_1d(start = fp32(0), end = fp32(3e5), step = fp32(1e5));"))
    assert "the output y" in cli("compile", "m.mil", "-g", "m1", "-o", "p.td", code=2).output


@pytest.mark.parametrize(("factor", "element"), [(0.25, "fp16"), (1e-9, "fp32"), (1e6, "fp32")])
def test_text_is_written_in_fp16_if_that_holds_its_numbers(factor, element):
    indices, scales = np.arange(16).reshape(4, 4) % 3, np.array([[1], [2], [3], [5]])
    palette = palette_constant(indices, [-1, 0.5, 2, 3])
    x = placeholder("1st input", X.shape)
    y = make_node("mul", make_node("linear", x, palette.with_value(palette.value * scales)), factor)
    for path, content in CoreML().files(Graph.of([x], {"y": y}), Path("a b.mil"), name="m", layer_names={}).items():
        path.write_bytes(content)
    text = Path("a b.mil").read_text()
    assert f"tensor<{element}, [2, 4]> _1st_input" in text
    assert "constexpr_lut_to_dense(indices = tensor<uint2" in text
    expected = X @ (np.array([-1, 0.5, 2])[indices] * scales).T * factor
    np.testing.assert_allclose(value("a b.mil", {"_1st_input": X}), expected, rtol=2e-3)


def test_an_input_that_is_only_cast_has_the_narrower_type():
    body = """tensor<uint8, [3]> bytes = cast(x = x, dtype = string("uint8"));
    tensor<uint8, [3]> y = reverse(x = bytes);"""
    runner = anefw_emulate.load(write(function(body, "tensor<int32, [3]> x")), "m1")
    assert runner({"x": [0, 7, 255]})["y"].tolist() == [255, 7, 0]
    with pytest.raises(anefw.UsageError, match="whole numbers that fit uint8"):
        runner({"x": [0, 7, 256]})

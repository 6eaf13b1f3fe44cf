"""Models that are unusual, damaged or refused, through the command line."""

from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

import anefw
from anefw.graph import Fault, refusal
from helpers import cli

pytestmark = pytest.mark.filterwarnings("ignore:no sample shows")
X = np.array([[1, -2, 3, 4]], "f4")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def model_of(body, inputs="float[1, 4] x", functions="", **constants):
    """From ONNX's text form. The output is y."""
    model = parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 19, "own": 1]> m ({inputs}) => (y) {{ {body} }} {functions}'
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    return model


def compile_model(model, *options, code=0):
    Path("m.onnx").write_bytes(model.SerializeToString())
    return cli("compile", "m.onnx", "-g", "m1", "-o", "p.hwx", *options, code=code).output


def run(**inputs):
    """The output as a list, and what was printed."""
    np.savez("x.npz", **inputs)
    printed = cli("run", "p.hwx", "-i", "x.npz", "-o", "y.npz").output
    return np.load("y.npz")["y"].ravel().tolist(), printed


def one_line(model, *options, code=1):
    (line,) = compile_model(model, *options, code=code).splitlines()
    assert "m.onnx" in line
    return line


def stored_outside(tensor, location, **more):
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **more}.items():
        tensor.external_data.add(key=key, value=str(value))


@pytest.mark.parametrize("indices", [[1, 3], [[0, 1], [0, 3]]])
def test_a_sparse_initializer(indices):
    model = model_of("y = Add(x, w)")
    values = numpy_helper.from_array(np.array([10, 20], "f4"), "w")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [1, 4])
    )
    compile_model(model)
    assert run(x=X)[0] == [1, 8, 3, 24]


@pytest.mark.parametrize("kind", ["bfloat16", "float16", "double"])
def test_other_kinds_of_float(kind):
    model = model_of("y = Div(x, two)", f"{kind}[1, 4] x")
    model.graph.initializer.append(helper.make_tensor("two", TensorProto.DataType.Value(kind.upper()), [], [2.0]))
    compile_model(model)
    assert run(x=X)[0] == [0.5, -1, 1.5, 2]


def test_a_limit_that_fp16_cannot_reach():
    compile_model(model_of("y = Clip(x, low, high)", low=np.float32(0), high=np.float32(1e6)))
    assert run(x=X)[0] == [1, 0, 3, 4]


def test_a_local_function_and_nodes_out_of_order():
    function = '<domain: "own", opset_import: ["": 19]> Twice (a) => (b) { b = Add(a, a) }'
    compile_model(model_of("y = Relu(z) z = own.Twice(x)", functions=function))
    assert run(x=X)[0] == [2, 0, 6, 8]


@pytest.mark.parametrize(("size", "expected"), [(4, [1, 2, 3, 4]), (5, [-1, 2, -3, -4])])
def test_a_branch_on_a_shape(size, expected):
    branches = "then_branch = a () => (r) { r = Abs(z) }, else_branch = b () => (r) { r = Neg(z) }"
    compile_model(model_of(f"z = Identity(x) n = Size(x) c = Equal(n, size) y = If<{branches}>(c)", size=size))
    assert run(x=X)[0] == expected


@pytest.mark.parametrize(("rate", "expected"), [(16000, [1, 2, 3, 4]), (8000, [-1, 2, -3, -4])])
def test_a_branch_on_an_input(rate, expected):
    branches = "then_branch = a () => (r) { r = Abs(x) }, else_branch = b () => (r) { r = Neg(x) }"
    body = f"c = Equal(rate, usual) y = If<{branches}>(c)"
    compile_model(model_of(body, "float[1, 4] x, int64 rate", usual=16000))
    assert run(x=X, rate=rate)[0] == expected


def test_branches_of_different_shapes_are_refused():
    branches = "then_branch = a () => (r) { r = Abs(x) }, else_branch = b () => (r) { r = Transpose(x) }"
    assert "different shapes" in one_line(model_of(f"y = If<{branches}>(c)", "float[1, 4] x, bool c"))


def test_a_range_from_an_input_needs_a_fixed_length():
    inputs, rest = "float[1, 4] x, int64 past", "r = Range(past, end, two) f = Cast<to=1>(r) y = Mul(x, f)"
    compile_model(model_of(f"end = Add(past, seven) {rest}", inputs, seven=7, two=2))
    assert run(x=X, past=3)[0] == (X[0] * np.arange(3, 10, 2)).tolist()
    assert "depends on the inputs' values" in one_line(model_of(f"end = Mul(past, two) {rest}", inputs, two=2))


def test_an_input_that_no_output_needs_may_be_given():
    Path("m.onnx").write_bytes(model_of("y = Relu(x)", "float[n, 4] x, int64[n] lengths").SerializeToString())
    np.savez("x.npz", x=X, lengths=[4])
    for verb, output in (("compile", "p.hwx"), ("run", "y.npz")):
        assert "nothing reads the given lengths" in cli(verb, "m.onnx", "-g", "m1", "-i", "x.npz", "-o", output).output
    assert np.load("y.npz")["y"].tolist() == [[1, 0, 3, 4]]


@pytest.mark.parametrize("onesided", [0, 1])
def test_a_short_time_fourier_transform(onesided):
    signal, window = np.random.default_rng(0).normal(size=(2, 100, 1)), np.hanning(20).astype("f4")
    compile_model(
        model_of(f"y = STFT<onesided={onesided}>(x, step, window)", "float[2, 100, 1] x", step=8, window=window)
    )
    frames = np.lib.stride_tricks.sliding_window_view(signal[..., 0], 20, 1)[:, ::8] * window
    spectrum = np.fft.rfft(frames) if onesided else np.fft.fft(frames)
    assert run(x=signal)[0] == pytest.approx(np.stack([spectrum.real, spectrum.imag], -1).ravel(), abs=0.02)


def test_halves_are_rounded_to_even():
    compile_model(model_of("h = Mul(x, factor) y = Round(h)", factor=np.float32(1.5)))
    assert run(x=X)[0] == np.round(X[0] * 1.5).tolist()


@pytest.mark.parametrize("is_constant", [False, True])
def test_a_batch_norm_in_training_takes_its_own_statistics(is_constant):
    z = np.random.default_rng(0).normal(3, 2, (2, 3, 4)).astype("f4")
    gain, shift = np.float32([[1, 2, 3], [0, -1, 1]])
    source = "z" if is_constant else "x"
    body = f"n, m, v = BatchNormalization<training_mode=1>({source}, gain, shift, shift, gain) y = Add(n, x)"
    compile_model(model_of(body, "float[2, 3, 4] x", z=z, gain=gain, shift=shift))
    normalised = (z - z.mean((0, 2), keepdims=True)) / z.std((0, 2), keepdims=True)
    assert run(x=z)[0] == pytest.approx((normalised * gain[:, None] + shift[:, None] + z).ravel(), abs=0.02)


def test_an_empty_slice_is_left_out_of_a_concat():
    compile_model(model_of("e = Slice(x, four, nine, one) y = Concat<axis=1>(e, x)", one=[1], four=[4], nine=[9]))
    assert run(x=X)[0] == [1, -2, 3, 4]


def test_an_axis_of_minus_one_is_dynamic():
    model = model_of("y = Relu(x)")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    assert "--shape x=?,4" in one_line(model, code=2)
    assert "y[1, 1, 3, 4]" in compile_model(model, "--shape", "x=3,4")


@pytest.mark.parametrize("damage", [{"raw_data": b"123"}, {"raw_data": bytes(8)}, {"data_type": 0}, {"data_type": 99}])
def test_damaged_weights_are_named(damage):
    model = model_of("y = Add(x, w)", w=X)
    for field, value in damage.items():
        setattr(model.graph.initializer[0], field, value)
    assert "the tensor 'w' is damaged" in one_line(model)


@pytest.mark.parametrize(
    ("body", "cause"),
    [("y = Add(x, ghost)", "the node y reads 'ghost', which nothing makes"), ("y = Add(x, y)", "depends on itself")],
)
def test_a_broken_graph_is_named(body, cause):
    assert cause in one_line(model_of(body))


def test_weights_in_their_own_file_are_checked_and_never_overwritten():
    model = model_of("y = Add(x, w)", w=X)
    stored_outside(model.graph.initializer[0], "w.hwx", offset=4)
    assert "'w' is in w.hwx: No such file" in one_line(model)
    Path("w.hwx").write_bytes(bytes(4) + X.tobytes()[:-1])
    assert "needs 16 bytes from offset 4 of w.hwx, which has 19" in one_line(model)
    Path("w.hwx").write_bytes(data := bytes(4) + X.tobytes())
    compile_model(model)
    assert run(x=X)[0] == [2, -4, 6, 8]
    assert "input" in cli("compile", "m.onnx", "-g", "m1", "-o", "w.hwx", "--force", code=2).output
    assert Path("w.hwx").read_bytes() == data


def test_a_model_and_its_weights_may_be_links_into_one_folder():
    model = model_of("y = Add(x, w)", w=X)
    stored_outside(model.graph.initializer[0], "m.data")
    for folder in ("blobs", "snapshot"):
        Path(folder).mkdir()
    for name, blob, data in (("m.onnx", "1", model.SerializeToString()), ("m.data", "2", X.tobytes())):
        Path("blobs", blob).write_bytes(data)
        Path("snapshot", name).symlink_to(f"../blobs/{blob}")
    assert anefw.load_model("snapshot/m.onnx").evaluate({"x": X})["y"].tolist() == [[2, -4, 6, 8]]
    Path("snapshot/m.onnx").unlink()
    Path("snapshot/m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(anefw.AnefwError, match="outside the model's folder"):
        anefw.load_model("snapshot/m.onnx")


def test_a_model_over_2_gb_is_cut_without_reading_its_weights():
    model = model_of("e = Gather(table, ids) y = Relu(e)", "int64[1, 3] ids")
    table = model.graph.initializer.add(name="table", data_type=TensorProto.FLOAT, dims=[2**27, 8])
    stored_outside(table, "absent.data")
    assert "e[1, 1, 3, 8]" in compile_model(model, "--inputs", "e")


def test_only_the_nodes_at_fault_are_named():
    body = "e = Asin(x) s = Shape(e) z = ConstantOfShape(s) a = Add(e, z) b = Acos(a) y = Acos(b)"
    lines = compile_model(model_of(body), code=1).splitlines()
    assert lines == [
        "error: m.onnx: 3 of its nodes cannot be compiled.",
        "  e (Asin): the compiler has no such operator",
        "  b, y (Acos): the compiler has no such operator",
    ]


def test_a_refusal_fits_a_screen():
    faults = [Fault(node=f"{'/block' * 40}/{n}", operator=f"Op{n % 70}", cause=f"cause {n}" * 9) for n in range(7000)]
    lines = str(refusal(faults)).splitlines()
    assert sum(-(-len(line) // 100) for line in lines) <= 24
    assert "/0 and 99 more (Op0): for the first, cause 0" in lines[1] and "100 Op8, 100 Op9" in lines[-1]


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [
        ("y = Div(a, b)", "int64", "y (Div): it is not exact on whole numbers"),
        ("y = ReduceMean(a)", "int32", "y (ReduceMean)"),
        ("y = Mul(a, b)", "int64", "y (Mul): its whole numbers may reach 1048576"),
        ("p = Mul(a, b) d = Sub(p, a) y = Cast<to=1>(d)", "int64", "1 of its nodes cannot be compiled. p (Mul)"),
        ("y = Add(a, b)", "uint8", "wrap around in uint8"),
        ("y = Sub(a, b)", "uint32", "wrap around in uint32"),
        ("y = Cast<to=3>(a)", "int64", "wrap around in int8"),
        ("y = Cast<to=7>(a)", "float", "y (Cast): it is not exact on whole numbers"),
    ],
)
def test_whole_numbers_that_would_be_inexact_are_refused(body, kind, cause):
    assert cause in one_line(model_of(body, f"{kind}[1, 4] a, {kind}[1, 4] b"))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Sub(a, b)", [2047, -1022, 0, 4]),
        ("s = Add(a, b) r = Relu(s) y = Max(r, a)", [1024, 0, 0, 10]),
        ("s = ReduceSum(a) y = Cast<to=1>(s)", [8]),
        ("c = Cast<to=9>(a) y = Where(c, b, a)", [-1023, -1, 0, 3]),
    ],
)
def test_whole_numbers_are_exact(body, expected):
    compile_model(model_of(body, "int64[1, 4] a, int64[1, 4] b"))
    given = {"a": [[1024, -1023, 0, 7]], "b": [[-1023, -1, 0, 3]]}
    assert run(**{node.name: given[node.name] for node in anefw.load_model("m.onnx").inputs})[0] == expected


@pytest.mark.parametrize(("first", "warning"), [(2049, "2049 becomes 2048"), (2047, "fp16 may round their sums")])
def test_run_says_where_whole_numbers_may_change(first, warning):
    compile_model(model_of("y = Add(a, b)", "int64[1] a, int64[1] b"))
    assert warning in run(a=[first], b=[2])[1]
    assert "warning" not in run(a=[1023], b=[2])[1]


def test_a_float_is_true_unless_it_is_zero():
    compile_model(model_of("c = Cast<to=9>(x) y = Cast<to=1>(c)"))
    assert run(x=np.array([[0, -1e-4, 0.3, 60000]], "f4"))[0] == [0, 1, 1, 1]


def test_an_attention_mask_of_integers():
    body = """f = Cast<to=1>(mask) off = Sub(one, f) c = Cast<to=9>(off) m = Where(c, lowest, off)
        s = Add(x, m) y = Softmax(s)"""
    constants = {"one": np.float32(1), "lowest": np.finfo("f4").min}
    compile_model(model_of(body, "float[1, 4] x, int64[1, 4] mask", **constants))
    assert anefw.load_model("m.onnx").inputs[1].dtype == "int64"
    powers = np.exp(X[0]) * [1, 1, 1, 0]
    np.testing.assert_allclose(run(x=X, mask=[[1, 1, 1, 0]])[0], powers / powers.sum(), atol=0.002)


def test_random_noise_is_not_built_in():
    assert "n (RandomNormal): it draws random" in one_line(model_of("n = RandomNormal<shape=[1, 4]>() y = Add(x, n)"))


def test_a_test_for_nan_is_refused_but_as_a_guard_of_softmax():
    assert "c (is_nan)" in one_line(model_of("p = Log(x) c = IsNaN(p) y = Where(c, zero, p)", zero=np.float32(0)))


def test_a_choice_by_a_computed_condition_is_not_taken_for_an_activation():
    compile_model(model_of("r = Relu(x) c = Cast<to=9>(r) n = Neg(x) y = Where(c, x, n)"))
    assert run(x=X)[0] == [1, 2, 3, 4]

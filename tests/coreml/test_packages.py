"""Small seeded models that coremltools converts and compresses. numpy gives the expected values."""

from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import anefw
import anefw_emulate
from helpers import cli

ct = pytest.importorskip("coremltools", reason="coremltools is not installed")
pytest.importorskip("coremltools.libmilstoragepython", reason="coremltools cannot write models here")
mb, optimize, types = ct.converters.mil.Builder, ct.optimize.coreml, ct.converters.mil.mil.types

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1, 32, 6, 6)).astype("f2")
KERNEL, MATRIX = (RANDOM.normal(0, 0.1, shape).astype("f2") for shape in ((64, 32, 3, 3), (128, 64)))
QUANTISE = (optimize.linear_quantize_weights, optimize.OpLinearQuantizerConfig)
PALETTISE = (optimize.palettize_weights, lambda **more: optimize.OpPalettizerConfig(mode="uniform", **more))
PRUNE = (optimize.prune_weights, optimize.OpMagnitudePrunerConfig)
HALF = {"target_sparsity": 0.5}
FORMS = {
    "fp16": ("iOS16", [], None),
    "int8 before iOS 18": ("iOS16", [(QUANTISE, {"mode": "linear"})], 0.7),
    "palette before iOS 18": ("iOS16", [(PALETTISE, {"nbits": 4})], 0.35),
    "pruned before iOS 18": ("iOS16", [(PRUNE, HALF)], None),
    "int8": ("iOS18", [(QUANTISE, {})], 0.62),
    "int4 in blocks": ("iOS18", [(QUANTISE, {"dtype": "int4", "granularity": "per_block", "block_size": 16})], None),
    "palette": ("iOS18", [(PALETTISE, {"nbits": 4})], 0.35),
    "palettes for groups": ("iOS18", [(PALETTISE, {"nbits": 6, "granularity": "per_grouped_channel"})], None),
    "palette in int8": ("iOS18", [(PALETTISE, {"nbits": 4}), (QUANTISE, {"granularity": "per_tensor"})], 0.35),
    "pruned int8": ("iOS18", [(PRUNE, HALF), (QUANTISE, {})], 0.62),
    "pruned palette": ("iOS18", [(PRUNE, HALF), (PALETTISE, {"nbits": 2})], None),
}
"""The release, the steps of compression, and the most that the weights may take against fp16, if they shrink."""


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def converted(function, specs, release="iOS18", **options):
    target = getattr(ct.target, release)
    program = mb.program(specs, opset_version=target)(function)
    return ct.convert(program, minimum_deployment_target=target, skip_model_load=True, **options)


def network(x):
    planes = mb.relu(x=mb.conv(x=x, weight=KERNEL, strides=[2, 1], pad_type="custom", pad=[1, 0, 0, 2]))
    return mb.linear(x=mb.transpose(x=planes, perm=[0, 2, 3, 1]), weight=MATRIX, name="y")


def in_numpy(kernel, matrix):
    windows = sliding_window_view(np.pad(X.astype(float), ((0, 0), (0, 0), (1, 0), (0, 2))), (3, 3), (2, 3))
    return np.einsum("nihwyx,oiyx->nhwo", windows[:, :, ::2], kernel).clip(0) @ matrix.T


def error(found, expected):
    return np.linalg.norm(found.reshape(expected.shape) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_weights_runs_and_comes_back_as_text(form):
    release, steps, largest_share = FORMS[form]
    model = converted(network, [mb.TensorSpec(X.shape, types.fp16)], release)
    for (compress, settings), options in steps:
        model = compress(model, optimize.OptimizationConfig(settings(**options)), joint_compression=len(steps) > 1)
    model.save("m.mlpackage")
    weights = {
        one.val.shape: one.val for one in optimize.get_weights_metadata(optimize.decompress_weights(model)).values()
    }
    expected = in_numpy(weights[KERNEL.shape], weights[MATRIX.shape])
    assert error(anefw.load_model("m.mlpackage").evaluate({"x": X})["y"], expected) < 1e-3

    cli("compile", "m.mlpackage", "-g", "m4", "-o", "p.td")
    assert error(anefw_emulate.run("p.td", {"x": X})["y"], expected) < 2e-3

    cli("decompile", "p.td", "-o", "back.mil")
    assert error(anefw.load_model("back.mil").evaluate({"x": X})["y"], expected) < 2e-3
    assert "fp32" not in Path("back.mil").read_text()
    if largest_share:
        size = max(Path(name).stat().st_size for name in ("p.const", "back.weight.bin"))
        assert size <= largest_share * (KERNEL.nbytes + MATRIX.nbytes)


def test_coremltools_reads_the_file_of_weights_that_is_written():
    from anefw_network.coreml.weights import WeightWriter

    writer, codes = WeightWriter(), np.arange(-7, 8)
    first, second = writer.add(codes, "int4"), writer.add(MATRIX, "fp16")
    Path("w.bin").write_bytes(writer.content())
    reader = ct.libmilstoragepython._BlobStorageReader("w.bin")
    assert np.array(reader.read_int4_data(first)).tolist() == codes.tolist()
    assert np.array(reader.read_fp16_data(second), "u2").tobytes() == MATRIX.tobytes()


def test_functions_and_a_lone_model():
    both = ct.utils.MultiFunctionDescriptor()
    for name in ("relu", "abs"):
        converted(_applying(name), [mb.TensorSpec(X.shape, types.fp16)]).save(f"{name}.mlpackage")
        both.add_function(f"{name}.mlpackage", "main", name)
    both.default_function_name = "relu"
    ct.utils.save_multifunction(both, "m.mlpackage")
    for path in ("m.mlpackage", "m.mlpackage/Data/com.apple.CoreML/model.mlmodel"):
        assert (anefw.load_model(path).evaluate({"x": X})["y"] == X.clip(0)).all()
        assert (anefw.load_model(path, function="abs").evaluate({"x": X})["y"] == abs(X)).all()


def _applying(name):
    return lambda x: getattr(mb, name)(x=x, name="y")


@pytest.mark.parametrize(
    ("kind", "shape", "refusal"),
    [
        (ct.TensorType, ct.EnumeratedShapes([(1, 3, 4, 6), (1, 3, 8, 6)]), "is 1,3,4,6 or 1,3,8,6"),
        (ct.TensorType, ct.Shape((1, 3, ct.RangeDim(2, 8, 4), 6)), r"is 1,3,2\.\.8,6"),
        (ct.ImageType, ct.EnumeratedShapes([(1, 3, 4, 6), (1, 3, 8, 6)]), "is 1,3,4,6 or 1,3,8,6"),
        (ct.ImageType, ct.Shape((1, 3, ct.RangeDim(2, 8, 4), 6)), r"is 1,3,2\.\.8,6"),
    ],
)
def test_flexible_shapes(kind, shape, refusal):
    free = mb.TensorSpec((1, 3, ct.converters.mil.mil.get_new_symbol(), 6))
    converted(_applying("relu"), [free], inputs=[kind("x", shape)]).save("m.mlpackage")
    assert anefw.load_model("m.mlpackage").outputs["y"].shape == (1, 3, 4, 6)
    assert anefw.load_model("m.mlpackage", shapes={"x": (1, 3, 8, 6)}).outputs["y"].shape == (1, 3, 8, 6)
    with pytest.raises(anefw.UsageError, match=refusal):
        anefw.load_model("m.mlpackage", shapes={"x": (1, 3, 9, 6)})
    x = np.arange(-72, 72, dtype="f4").reshape(1, 3, 8, 6)
    np.savez("x.npz", x=x)
    cli("run", "m.mlpackage", "-g", "m1", "-i", "x.npz", "-o", "y.npz")
    assert np.array_equal(np.load("y.npz")["y"], x.clip(0))


def test_a_classifier_ends_at_its_probabilities():
    labels = ct.ClassifierConfig(["cat", "dog", "owl"])
    converted(_applying("softmax"), [mb.TensorSpec((1, 3))], classifier_config=labels).save("m.mlpackage")
    with pytest.warns(UserWarning, match="it is a classifier"):
        (found,) = anefw.load_model("m.mlpackage").evaluate({"x": np.log([[1, 2, 5]])}).values()
    assert np.allclose(found, [1 / 8, 2 / 8, 5 / 8])


def test_state_is_carried_from_call_to_call():
    def summing(x, total):
        now = mb.coreml_update_state(state=total, value=mb.add(x=mb.read_state(input=total), y=x))
        return mb.mul(x=now, y=np.float16(2), name="y")

    converted(summing, [mb.TensorSpec((1, 4), types.fp16), mb.StateTensorSpec((1, 4), types.fp16)]).save("m.mlpackage")
    loaded = anefw_emulate.load(anefw.compile_model(anefw.load_model("m.mlpackage"), "m1"))
    assert [loaded({"x": np.full((1, 4), step)})["y"][0, 0] for step in (1, 2, 3)] == [2, 6, 12]


def test_a_model_that_is_cut_short_or_has_a_wrong_byte_gets_a_clear_error():
    converted(network, [mb.TensorSpec(X.shape, types.fp16)]).save("m.mlpackage")
    path = Path("m.mlpackage/Data/com.apple.CoreML/model.mlmodel")
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 29):
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 5]) + whole[place + 1 :]):
            path.write_bytes(content)
            try:
                anefw.load_model("m.mlpackage")
            except anefw.AnefwError as error:
                assert str(error).startswith("m.mlpackage")
                refused += 1
    assert refused > len(whole) // 29

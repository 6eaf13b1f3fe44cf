"""Convolutions whose planes are wide, or no power of two: their tiling beside Apple's, and their results."""

import numpy as np
import pytest
import yaml

import anefw
import anefw_emulate
from anefw.graph import decompile
from anefw_compile import Builder

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def compiled(environment, generation, shape, weights, biases=None, **options):
    builder = Builder(generation, environment)
    return builder.build(y=builder.conv(builder.input("x", shape), weights, biases, **options))


def words(program, task=0):
    writes = dict(program.tasks[task].writes)
    return {register.name: writes.get(address) for address, register in program.spec.registers.items()}


@pytest.mark.parametrize(("generation", "count"), [("h14", 1), ("h16", 4), ("h17", 4)])
def test_the_register_writes_are_apples(shared, environment, generation, count):
    folder = shared / "trials" / "programs" / generation
    entries = yaml.safe_load((folder / "manifest.yaml").read_text())["images"]
    entries = [entry for entry in entries if entry["parameters"]["op"] == "conv"]
    assert len(entries) == count
    for entry in entries:
        apple = anefw.load_program(folder / entry["file"], environment=environment)
        arrays, shape = np.load(folder / entry["weights"]), entry["tensors"][0]["shape"]
        options = {
            "stride": entry["parameters"]["stride"],
            "groups": shape[1] // arrays["w"].shape[1],
            "activation": "relu" if entry["parameters"]["relu"] else None,
        }
        ours = compiled(environment, generation, shape, arrays["w"], arrays.get("b"), **options)
        assert [list(task.writes) for task in ours.tasks] == [list(task.writes) for task in apple.tasks], entry["file"]
        assert ours.tasks[0].layout == apple.tasks[0].layout, entry["file"]
        # H14 pads the lanes of a strided depthwise kernel.
        assert ours.buffers == apple.buffers or generation == "h14", entry["file"]


def test_the_layer_that_failed_on_an_m1_has_apples_shapes_and_a_tile_for_its_result(environment):
    """From aurora-silicon/mil-hwx-compiler, docs/ane/camera-046-reproducer.md."""
    program = compiled(environment, "h13", (1, 128, 35, 35), np.full((512, 128, 3, 3), 0.5))
    found = words(program, task=-1)
    assert found["common.config"] == 0x242201
    assert words(program)["l2.destination_config"] == 0x500172
    assert found["l2.destination_channel_stride"] == 0x40
    assert found["l2.destination_row_stride"] == found["l2.destination_depth_stride"] + 0x40


@pytest.mark.parametrize("generation", ["h13", "h14", "h16", "h17", "h18g"])
@pytest.mark.parametrize(
    ("channels", "outputs", "height", "width", "kernel", "stride"),
    [(2, 1, 64, 64, 1, 1), (3, 5, 40, 300, 3, 1), (2, 36, 130, 36, 3, 1), (3, 20, 30, 224, 3, 2), (4, 40, 7, 7, 3, 1)],
)
def test_the_results_are_numpys(environment, generation, channels, outputs, height, width, kernel, stride):
    random = np.random.default_rng(0)
    sizes = ((1, channels, height, width), (outputs, channels, kernel, kernel), (outputs,))
    x, weights, biases = (random.normal(0, 0.5, size).astype(np.float16).astype(float) for size in sizes)
    windows = np.lib.stride_tricks.sliding_window_view(x[0], (kernel, kernel), axis=(1, 2))[:, ::stride, ::stride]
    expected = np.einsum("ihwyx,oiyx->ohw", windows, weights)[None] + biases[:, None, None]
    program = compiled(environment, generation, x.shape, weights, biases, stride=stride, pad="valid")
    np.testing.assert_allclose(anefw_emulate.run(program, {"x": x})["y"], expected, atol=0.002, rtol=0.002)
    np.testing.assert_allclose(decompile(program).graph.evaluate({"x": x})["y"], expected, atol=1e-4)


@pytest.mark.parametrize(("channels", "outputs", "groups"), [(256, 512, 1), (9000, 9000, 9000)])
def test_the_tiles_of_source_and_result_fit_l2(environment, channels, outputs, groups):
    weights = np.full((outputs, channels // groups, 3, 3), 0.5)
    program = compiled(environment, "h13", (1, channels, 300, 104), weights, groups=groups)
    for task in range(len(program.tasks)):
        found = words(program, task)
        assert found["l2.destination_base"] + found["common.tile"] * found["l2.destination_row_stride"] <= 2 << 20

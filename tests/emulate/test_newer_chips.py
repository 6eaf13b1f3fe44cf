"""Shared channel groups, quantised weights, comparisons and the bias, in programs whose bytes are laid out by hand."""

import csv
import operator
from dataclasses import replace

import numpy as np
import pytest

import anefw
from anefw import isa
from anefw.graph.recovery.network import decompile
from anefw_emulate.program.arrays import emulate
from anefw_emulate.program.extraction import named_arrays
from corpus.golden import reference
from corpus.golden.sources import CONSTANTS, assemble, neural, planar

X = np.array([[1, 2, -3, 0.5], [4, -1, 2, 8], [0, 3, 1, -2]]).reshape(1, 3, 1, 4)
W = np.array([[1, -2, 3], [5, 4, -6]])
CHUNK = 64


def halves(*values):
    return np.array(values, "<f2").tobytes()


def with_fields(program, settings):
    """Each key is a register and a field of it. A register that the task does not write is added."""
    (task,), spec = program.tasks, program.spec
    fields = {f"{one.name}.{field.name}": field for one in spec.registers.values() for field in one.fields}
    for name, value in settings.items():
        if (address := fields[name].address) not in task.layout.last_write:
            records = (*task.layout.records, *isa.make_records(spec.grammar.records[0], [address]))
            task = task._replace(layout=isa.Layout(records), values=(*task.values, 0))
        task = isa.set_field(task, fields[name], value)
    return replace(program, stream=program.stream._replace(tasks=(task,)))


def lowered(program, spec, operation):
    """With the registers that a compiler sets, and that the operation does not decide."""
    transfers = ["destination_dma.destination", *(f"source_dma.source{n + 1}" for n in range(len(operation.sources)))]
    settings = {f"{name}_format.mode": 1 for name in transfers} | {f"{name}_format.truncate": 3 for name in transfers}
    if operation.neural:
        settings["kernel_dma.config.enable"] = 1
        settings["ne.config.binary_point"] = -4 if operation.neural.weights.dtype == "fp16" else 0
    return with_fields(replace(program, stream=isa.lower(spec, [operation])), settings)


def convolution(spec, streams, weights=None, **changes):
    """Three channels to two, which are two channel groups unless `weights` says otherwise."""
    program = assemble(neural(X.shape[1:], W[..., None, None]))
    (operation,) = program.operations
    streams = [stream + bytes(-len(stream) % CHUNK) for stream in streams]
    cores = tuple((sum(map(len, streams[:core])), len(stream)) for core, stream in enumerate(streams))
    stored = replace(operation.neural.weights, **{"cores": cores, "active_cores": 2} | (weights or {}))
    operation = replace(operation, neural=replace(operation.neural, weights=stored, **changes))
    data = b"".join(streams)
    buffers = (program.slots[CONSTANTS]._replace(size=len(data), data=data),)
    return lowered(replace(program, buffers=buffers), spec, operation)


def assert_computes(program, expected, **inputs):
    """In the emulator, and as the network that the decompiler recovers."""
    inputs = inputs or {"x": X}
    assert emulate(program, inputs).outputs["y"].ravel().tolist() == np.ravel(expected).tolist()
    assert decompile(program).graph.evaluate(inputs)["y"].ravel().tolist() == np.ravel(expected).tolist()


ROWS = [halves(*row) for row in W]
PRODUCT = W @ X[0, :, 0]


def test_each_core_of_an_h16_channel_group_fetches_its_weights(specs):
    program = convolution(specs["h16"], [ROWS[0]] * 4 + [ROWS[1]] * 4, {"cores_per_group": 4, "copies": 4})
    assert isa.register_value(program.spec, program.tasks[0], 0x40) == 0x20
    assert_computes(program, PRODUCT)


def test_only_the_first_core_of_an_h17_channel_group_fetches(specs):
    program = convolution(specs["h17"], ROWS, {"cores_per_group": 8})
    enables = specs["h17"].roles["weights.enable"]
    words = [isa.register_value(program.spec, program.tasks[0], field.address) for field in enables]
    assert [core for core, word in enumerate(words) if word & 1] == [0, 8]
    assert_computes(program, PRODUCT)


def test_winograd_runs_as_the_direct_sum_and_says_so(specs):
    program = with_fields(convolution(specs["h17"], ROWS), {"common.config.winograd": 1})
    assert_computes(program, PRODUCT)
    assert program.operations[0].assumed == ("common.config.winograd = 1",)


@pytest.mark.parametrize(
    ("streams", "weights", "settings", "cause"),
    [
        (ROWS * 2, {}, {}, "2 channel groups have work, but weights.enable is set for 4"),
        (ROWS * 2, {"cores_per_group": 2, "copies": 2}, {}, "channel group 0 fetch different weights"),
        (ROWS, {}, {"common.lanes.work_unit_stack_log2": 2}, "does not fit channel groups of 4 cores"),
        ([halves(7) + row for row in ROWS], {}, {}, "the padding after them is not zero"),
        ([row + bytes(CHUNK) for row in ROWS], {}, {}, "128 bytes, but its weights take 64"),
    ],
)
def test_bytes_that_the_weights_do_not_account_for_are_refused(specs, streams, weights, settings, cause):
    program = with_fields(convolution(specs["h16"], streams, weights), settings)
    for read in (lambda: emulate(program, {"x": X}), lambda: decompile(program)):
        with pytest.raises(anefw.UnsupportedError, match=cause):
            read()
    assert cause in named_arrays(program)[1][0]


def test_weights_that_are_an_input_must_fit_too(specs):
    program = convolution(specs["h16"], [row + bytes(CHUNK) for row in ROWS])
    weights = isa.make_tensor("w", "in", CONSTANTS, (1, 1, 1, 128), datapath=program.spec.datapath)
    with pytest.raises(anefw.UnsupportedError, match="128 bytes, but its weights take 64"):
        decompile(replace(program, tensors=(*program.tensors, weights), buffers=()))


def test_a_copy_that_fetches_weights_is_reported():
    program = assemble(neural((2, 1, 4), np.ones((2, 1, 1, 1)), groups=2, ne_mode="bypass"))
    hazard = emulate(program, {"x": np.ones((2, 1, 4))}).hazards[-1]
    assert hazard.kind == "not_modelled" and "64 bytes more than the task reads" in hazard.message


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ne.config.argument_select", 2),
        ("ne.config.double_int8", 1),
        ("common.config.small_source", 2),
        ("common.tile_overlap.rows", 1),
        ("kernel_dma.config.sparse", 1),
        ("l2.source1_config.element_size", "four_bytes"),
    ],
)
def test_a_value_that_no_sample_has_is_not_harmless(specs, name, value):
    program = convolution(specs["h16"], ROWS)
    assert program.operations[0].not_modelled == ()
    assert with_fields(program, {name: value}).operations[0].not_modelled == (f"{name} = {value}",)


def test_scales_biases_and_zero_points_lead_a_round(specs):
    """One core with two lanes. The registers double each bias twice, and halve each scale."""
    stream = halves(0.5, 4) + halves(3, -1) + bytes([100, 200]) + bytes([101, 205, 98, 204, 103, 194])
    weights = {"dtype": "uint8", "zero_points": True, "active_cores": 1, "lanes": 2}
    program = convolution(specs["h16"], [stream], weights, bias=True, bias_shift=2, channel_scale=True, scale=0.5)
    assert_computes(program, (PRODUCT + np.array([[12], [-4]])) * [[0.25], [2]])
    arrays = {name: array.ravel().tolist() for name, array in named_arrays(program)[0].items()}
    assert arrays == {"task0.w": W.ravel().tolist(), "task0.b": [12, -4], "task0.s": [0.25, 2]}
    (operation,) = program.operations
    assert "zero_points, channels=3->2) + bias * 4) * channel_scale * 0.5" in isa.explain(program, operation)
    layout = isa.weight_layout(operation, program.spec.datapath)
    rows = {"scales": np.float16([0.5, 4]), "zero_points": np.uint8([100, 200])}
    packed = isa.pack_weights(layout, np.float16(W[..., None, None]), np.float16([3, -1]), **rows)
    assert packed == [stream.ljust(CHUNK, b"\0")]


@pytest.mark.parametrize("bits", range(1, 9))
def test_a_palette_of_any_width(specs, bits):
    palette, last = np.arange(1 << bits) - 3, (1 << bits) - 1
    indices = [[last, 0, 1], [1, last, last // 2]]
    table = halves(*palette).ljust(CHUNK, b"\0")
    codes = [sum(index << bits * tap for tap, index in enumerate(row)).to_bytes(3, "little") for row in indices]
    program = convolution(specs["h16"], [table + code for code in codes], {"palette_bits": bits})
    x = np.eye(3, 4).reshape(X.shape)
    assert_computes(program, palette[indices] @ x[0, :, 0], x=x)


@pytest.mark.parametrize(
    ("code", "relation"),
    list(enumerate([operator.lt, operator.gt, operator.ne, operator.eq, operator.le, operator.ge], 1)),
)
def test_comparisons(specs, code, relation):
    x, z = np.reshape([[1, 2, 3, 2.0**-24, -60000], [2, 2, 1, 0, 60000]], (2, 1, 1, 1, 5))
    program = assemble(planar((1, 1, 5), "add"))
    (operation,) = program.operations
    difference = replace(operation, planar=replace(operation.planar, negate_second=True))
    program = with_fields(lowered(program, specs["h16"], difference), {"pe.config.condition": code})
    assert_computes(program, relation(x, z), x=x, z=z)


def summed(inputs, weight, bias):
    program = assemble(neural((len(inputs), 1, 1), np.full((1, len(inputs), 1, 1), weight), [bias]))
    return emulate(program, {"x": np.float16(inputs)[:, None, None]}).outputs["y"].item()


@pytest.mark.parametrize(
    ("inputs", "bias", "expected"),
    [
        ([20000, 20000], -20000, 20000),
        ([30000, -30000], 4000, np.inf),
        ([-30000], 40000, np.inf),
        ([2.0**-17], 2.0**-17, 2.0**-15),
        ([0], 2.0**-18, 0),
    ],
)
def test_the_bias_starts_the_accumulator(inputs, bias, expected):
    assert summed(inputs, 1, bias) == reference.dot(inputs, [1] * len(inputs), bias) == expected
    unit = neural(
        (1, 1, len(inputs)), ne_mode="convolve", ne_accumulator_bias=bias, kernel_width=len(inputs), output_width=1
    )
    assert emulate(assemble(unit), {"x": inputs}).outputs["y"].flat[0] == expected


def test_the_sums_that_chips_gave(shared):
    rows = list(csv.DictReader((shared / "trials/chips/sums.csv").read_text().splitlines()))
    found = [summed([*map(float, row["inputs"].split())], float(row["weight"]), float(row["bias"])) for row in rows]
    assert len(rows) == 29
    assert found == [float(row["result"]) for row in rows]


def test_apples_newer_weights_are_those_of_the_source_model(shared, environment):
    paths = sorted(shared.glob("trials/programs/h1[67]*/conv*.weights.npz"))
    assert len(paths) == 13
    for path in paths:
        program = anefw.load_program(path.with_name(path.name.replace(".weights.npz", ".td")), environment=environment)
        arrays, problems, _ = named_arrays(program)
        source = np.load(path)
        assert not problems and np.array_equal(arrays["task0.w"], source["w"]), path.name
        assert np.all(arrays.get("task0.s", 1) == source.get("s", 1)), path.name
        assert isa.lift(isa.lower(program.spec, program.operations)) == list(program.operations)

"""Probes for the table of operations: what their parameters mean, the standard plan, and its Core ML models."""

import itertools
import warnings

import numpy as np
import pytest

import anefw
from anefw import isa
from anefw.graph import probe_graph, zero_weights
from anefw_compile.compiler import compile_probe
from anefw_compile.weights import DrawnWeights
from anefw_infer import coreml
from anefw_infer.checking import Checker
from anefw_infer.plan import standard_plan, sweep_plan
from anefw_infer.probes import Probe
from helpers import write

ADDED = dict(list(standard_plan().items())[len(sweep_plan()) :])
X = [[1, -2, 3], [4, 5, -6]]
Z = [[2, 1, -4], [0, -9, 7]]


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"op": "max_pool", "kh": 1, "kw": 2}, [[1, 3], [5, 5]]),
        ({"op": "max_pool", "k": 2, "stride_w": 2, "pad_w": 1}, [[4, 5]]),
        ({"op": "avg_pool", "kh": 2, "pad": "same"}, [[2.5, 1.5, -1.5], [2, 2.5, -3]]),
        ({"op": "avg_pool", "kh": 2, "pad": "same", "exclude_pad": 1}, [[2.5, 1.5, -1.5], [4, 5, -6]]),
        ({"op": "reduce_sum", "axes": -1}, [[2], [3]]),
        ({"op": "reduce_min", "axes": "2,3"}, [[-6]]),
        ({"op": "reduce_max", "axes": [2]}, [[4, 5, 3]]),
        ({"op": "layer_norm", "axes": 2, "epsilon": 0}, [[-1, -1, 1], [1, 1, -1]]),
        ({"op": "transpose", "perm": "0,1,3,2"}, [[1, 4], [-2, 5], [3, -6]]),
        ({"op": "slice", "axis": 3, "step": 2}, [[1, 3], [4, -6]]),
        ({"op": "slice", "axis": 2, "start": 1}, [[4, 5, -6]]),
        ({"op": "concat", "axis": 2}, [*X, *Z]),
        ({"op": "upsample_nearest", "scale_h": 2}, [X[0], X[0], X[1], X[1]]),
        ({"op": "add", "activation": "relu"}, [[3, 0, 0], [4, 0, 1]]),
        ({"op": "relu", "residual": True, "depth": 2}, [[4, -2, 12], [16, 20, -6]]),
        ({"op": "clip", "low": -1, "high": 2}, [[1, -1, 2], [2, 2, -1]]),
        ({"op": "mul_scalar"}, [[0.5, -1, 1.5], [2, 2.5, -3]]),
    ],
)
def test_parameters_describe_what_is_computed(parameters, expected):
    graph = probe_graph({"h": 2, "w": 3, **parameters}, zero_weights)
    assert graph.evaluate({"x": X, "z": Z})["y"][0, 0].tolist() == expected


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"op": "reduce_mean"}, "reduce_mean needs axes"),
        ({"op": "transpose"}, "transpose needs perm"),
        ({"op": "slice", "stop": 1}, "slice needs axis"),
        ({"op": "concat"}, "concat needs axis"),
        ({"op": "softmax", "axis": 4}, "has no axis 4"),
        ({"op": "reduce_sum", "axes": "1;2"}, "axes cannot be"),
        ({"op": "tile", "c": 2, "reps": "1,2,1,1"}, "cannot be broadcast"),
        ({"op": "add", "activation": "cumsum"}, "no activation"),
    ],
)
def test_what_is_left_open_is_not_guessed(parameters, cause):
    with pytest.raises(anefw.UsageError, match=cause):
        probe_graph(parameters, zero_weights)


def test_a_plan_may_hold_lists(tmp_path):
    plan = {"mean": {"op": "reduce_mean", "axes": [2, 3]}, "sum": {"op": "reduce_sum", "axes": "2,3"}}
    assert anefw.read_probe_plan(write(tmp_path / "plan.yaml", anefw.probe_plan_text(plan))) == plan


def test_apples_programs_compute_what_their_manifests_spell(shared):
    wanted = {"batched_matmul", "hardswish", "layer_norm", "upsample_bilinear", "upsample_nearest"}
    images = anefw.load_all([shared / "field" / "programs" / "h14"])
    probes = [Probe.of(name, image) for name, image in images if image.source.hints.parameters.get("op") in wanted]
    probes = list({probe.parameters["op"]: probe for probe in probes}.values())
    assert Checker().verdicts(anefw.Environment().specs["h14"], probes) == ["right"] * len(wanted)


def test_the_sweeps_come_first():
    assert len(sweep_plan()) == 83 and list(standard_plan().items())[:83] == list(sweep_plan().items())


@pytest.fixture(scope="module", params=["h13", "h14", "h16"])
def compiled(request):
    environment = anefw.Environment()
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # For tasks that no sample shows.
        programs = {name: compile_probe(request.param, p, DrawnWeights(), environment) for name, p in ADDED.items()}
    return environment.specs[request.param], programs


def test_each_planned_probe_compiles_to_what_it_describes(compiled):
    spec, programs = compiled
    probes = [
        Probe(name, isa.encode(program.stream), ADDED[name], program.tensors, program.buffers, program.stream.tasks)
        for name, program in programs.items()
    ]
    assert dict(zip(programs, Checker().verdicts(spec, probes), strict=True)) == dict.fromkeys(ADDED, "right")


def test_the_plan_has_each_kind_of_task_and_parts_the_axes_of_windows(compiled):
    operations = [operation for program in compiled[1].values() for operation in program.operations]
    assert {operation.kind for operation in operations} >= {"convolve", "elementwise", "pool", "reduce"}
    for engine in ("neural", "planar"):
        windows = [window for one in operations if (window := getattr(getattr(one, engine), "window", None))]
        for first, second in (("height", "width"), ("stride_y", "stride_x"), ("pad_top", "pad_left")):
            assert {np.sign(getattr(window, first) - getattr(window, second)) for window in windows} >= {-1, 1}


def slide(op, x, kernel, fill):
    """The windows of a MIL operation, by its documentation: `pad` is top, bottom, left, right."""
    pad = op.pad.val if op.pad_type.val == "custom" else [0] * 4
    x = np.pad(x, ((0, 0), (0, 0), pad[:2], pad[2:]), constant_values=fill)
    windows = np.lib.stride_tricks.sliding_window_view(x, tuple(kernel), (2, 3))
    return windows[:, :, :: op.strides.val[0], :: op.strides.val[1]]


def mil_conv(op, x, weight, bias=0, **_):
    inputs, weights = np.split(slide(op, x, weight.shape[2:], 0), op.groups.val, 1), np.split(weight, op.groups.val)
    sums = np.concatenate([np.einsum("nihwyx,oiyx->nohw", *pair) for pair in zip(inputs, weights, strict=True)], 1)
    return sums + np.reshape(bias, (-1, 1, 1))


def mil_average(op, x, kernel_sizes, exclude_padding_from_average, **_):
    return np.nanmean(slide(op, x, kernel_sizes, np.nan if exclude_padding_from_average else 0), (4, 5))


def mil_upsample(op, x, scale_factor_height, scale_factor_width, align_corners=False, **_):
    assert not align_corners
    for axis, factor in ((2, int(scale_factor_height)), (3, int(scale_factor_width))):
        cells = np.arange(x.shape[axis])
        centres = (np.arange(len(cells) * factor) + 0.5) / factor - 0.5
        at = centres if op.op_type == "upsample_bilinear" else centres.round()
        x = np.apply_along_axis(lambda row, at=at, cells=cells: np.interp(at, cells, row), axis, x)
    return x


# coremltools evaluates the other operations itself.
MIL = {
    "conv": mil_conv,
    "max_pool": lambda op, x, kernel_sizes, **_: slide(op, x, kernel_sizes, -np.inf).max((4, 5)),
    "avg_pool": mil_average,
    "upsample_bilinear": mil_upsample,
    "upsample_nearest_neighbor": mil_upsample,
}


def run_mil(function, inputs):
    """Give each variable its value in turn, so that the operations that read it can infer theirs."""
    from coremltools.converters.mil.mil import types

    def assign(variable, value):
        assert np.shape(value) == variable.shape
        variable._sym_val = types.tensor(types.fp32, variable.shape)()
        variable._sym_val.val = np.asarray(value, np.float32)

    for name, variable in function.inputs.items():
        assign(variable, inputs[name])
    for op in (op for op in function.operations if op.op_type != "const"):
        if op.op_type in MIL:
            value = MIL[op.op_type](op, **{name: variable.val for name, variable in op.inputs.items()})
        else:
            value = op.value_inference()
        assign(op.outputs[0], value)
    return function.outputs[0].val


def test_core_ml_models_compute_what_their_probes_describe():
    pytest.importorskip("coremltools", reason="coremltools is not installed")
    others = [
        {"op": "leaky_relu", "slope": 0.2},
        {"op": "elu", "alpha": 0.5},
        {"op": "clip", "low": -1, "high": 0.5},
        {"op": "gelu_tanh"},
        {"op": "hardswish"},
        {"op": "reshape", "c2": 3, "w2": 4},
        {"op": "tile", "reps": "1,5,1,1"},
        {"op": "avg_pool", "k": 2, "pad": "same"},
        {"op": "avg_pool", "k": 2, "pad": "same", "exclude_pad": True},
        {"op": "upsample_nearest", "scale_h": 3, "scale_w": 2},
        {"op": "upsample_bilinear", "scale": 2},
    ]
    random = np.random.default_rng(0)
    for parameters in itertools.chain(ADDED.values(), ({"h": 3, "w": 4, **one} for one in others)):
        graph = probe_graph(parameters, DrawnWeights())
        inputs = {node.name: random.normal(size=node.shape) for node in graph.inputs}
        found = run_mil(coreml._program(graph).functions["main"], inputs)
        assert np.allclose(found, graph.evaluate(inputs)["y"], rtol=0.01, atol=0.01), parameters

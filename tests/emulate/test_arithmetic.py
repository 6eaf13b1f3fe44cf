"""Made-up programs against exact fractions, and the published facts about single numbers."""

import multiprocessing
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import anefw
import anefw_emulate
from anefw import isa
from anefw_emulate.program import accumulator, numbers
from anefw_emulate.program.arrays import emulate, emulate_watched
from anefw_emulate.program.machine import execute
from corpus.golden import reference
from corpus.golden.sources import assemble, neural, planar
from helpers import PROGRAMS, ROOT, read_key


def run(text, x, z=None):
    program = assemble(text)
    shapes = {tensor.name: tensor.shape for tensor in program.tensors}
    inputs = {name: np.reshape(values, shapes[name]) for name, values in (("x", x), ("z", z)) if values is not None}
    return emulate(program, inputs).outputs["y"][0].astype(float)


def halves(seed, shape, low=-10, high=2):
    """Spread over many exponents, so that products are dropped, tied and kept."""
    generator = np.random.default_rng(seed)
    mantissas = generator.choice([1, 1.25, 1.5, *generator.uniform(1, 2, 5)], shape) * generator.choice([-1, 1], shape)
    return np.ldexp(mantissas, generator.integers(low, high, shape)).astype(np.float16)


def test_rounding_at_and_beside_every_kind_of_tie():
    values = numbers.EVERY_HALF[:0x7C00].astype(float)
    ties = ((values + np.append(values[1:], 65536)) / 2)[[*range(0, 0x7C00, 61), 1023, 1024, 0x7BFF]]
    cases = np.concatenate([ties, -ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    assert numbers.narrow(cases).tolist() == [reference.half(Fraction(case)) for case in cases]


@pytest.mark.parametrize("function", ["add", "multiply"])
def test_the_planar_engine_on_any_bit_patterns(function):
    x, z = np.random.default_rng(0).choice(numbers.EVERY_HALF, (2, 1500))
    pairs = zip(map(reference.exact, x), map(reference.exact, z), strict=True)
    expected = [reference.half(a + b if function == "add" else a * b) for a, b in pairs]
    assert run(planar((1, 1, 1500), function), x, z).ravel().tolist() == expected


@pytest.mark.parametrize(
    ("source", "kernel", "options", "lanes", "exponents"),
    [
        ((5, 1, 37), (7, 5, 1, 1), {}, 1, (-10, 2)),
        ((3, 2, 2), (53, 3, 1, 1), {}, 2, (-12, -4)),
        ((2, 5, 6), (3, 2, 5, 3), {"pad": 2}, 1, (-10, 2)),
        ((2, 7, 5), (40, 2, 3, 3), {"stride": 2}, 2, (-10, 2)),
        ((18, 4, 4), (18, 1, 3, 3), {"stride": 2, "groups": 18}, 1, (-10, 2)),
        ((6, 3, 3), (9, 2, 2, 2), {"groups": 3}, 1, (-26, 8)),
        ((9, 1, 35), (5, 9, 1, 1), {}, 1, (4, 8)),
    ],
)
def test_the_accumulator_against_the_reference(source, kernel, options, lanes, exponents, monkeypatch):
    monkeypatch.setattr(accumulator, "_FEWEST_PRODUCTS_FOR_THREADS", 0)
    monkeypatch.setattr(accumulator.numba.config, "NUMBA_NUM_THREADS", 3)
    x, w, b = halves(1, source, *exponents), halves(2, kernel, *exponents), halves(3, kernel[0])
    assert np.array_equal(run(neural(source, w, b, lanes=lanes, **options), x), reference.convolve(x, w, b, **options))


def test_a_sum_that_overflows_midway_stays_infinite():
    x = [30000, 30000, -30000]
    assert run(neural((3, 1, 1), np.ones((1, 3, 1, 1))), x).item() == np.inf
    assert run(neural((3, 1, 1), np.ones((1, 3, 1, 1))), x[::-1]).item() == 30000


def test_a_unit_kernel_sums_as_weights_of_one_do():
    x = halves(4, (3, 4, 6), -20, 15)
    pooled = run(neural(x.shape, kernel=3, pad=1, ne_mode="convolve"), x)
    assert np.array_equal(pooled, reference.convolve(x, np.ones((3, 1, 3, 3)), groups=3, pad=1))


def test_groups_can_share_their_weights():
    x, w = halves(5, (4, 2, 2)), halves(6, (3, 2, 1, 1))
    text = neural(x.shape, np.concatenate([w, 0 * w]), groups=2, weights_shared=1)
    program = assemble(text)
    task = program.tasks[0]
    for field in program.spec.roles["weights.size"][:3]:
        task = isa.set_field(task, field, 64)
    outputs, hazards = emulate(replace(program, stream=program.stream._replace(tasks=(task,))), {"x": x})
    assert np.array_equal(outputs["y"][0], reference.convolve(x, np.concatenate([w, w]), groups=2))
    assert [hazard.kind for hazard in hazards] == ["assumed"]


def test_the_corpus_computes_what_its_comments_say():
    a, b, gate = (np.random.default_rng(seed).integers(-8, 8, (1, 4, 2, 16)) / 4 for seed in range(3))
    w = np.array([[1, 2, 3, 4], [-1, 0.5, -0.25, 2]])
    gate, wide, x = gate[:, :2], np.resize(a, (1, 8, 4, 256)), np.resize(b, (1, 16, 1, 24))
    mixed = np.einsum("oi,nihw->nohw", w, (a + b) / 2)
    for name, inputs, expected in (
        ("gated_conv.hwx", {"a": a, "b": b, "gate": gate}, mixed.clip(0) * gate),
        ("rectify.hwx", {"x": x}, x.clip(0)),
        ("difference.td", {"a": wide, "b": 3 * wide}, -2 * wide),
    ):
        assert np.array_equal(anefw_emulate.run(PROGRAMS / name, inputs)["y"], expected)


def test_tasks_run_on_the_callers_bytes():
    slots = {4: np.float16([1, 2, 3]).tobytes(), 5: np.float16([10, 20, 30]).tobytes(), 6: bytearray(b"\xff" * 8)}
    assert execute(assemble(planar((1, 1, 3), "add")).stream, slots) == []
    assert slots[6] == np.float16([11, 22, 33]).tobytes() + b"\xff\xff"


def test_l2_is_a_ring():
    """The second task reads the row that the first wrote past the end, from the start."""
    there = {"l2_base": 0x200000 - 64, "l2_row_stride": 64, "l2_mode": "resident", "dma": 0}
    first = assemble(planar((1, 2, 4), **{f"destination_{role}": value for role, value in there.items()}))
    second = assemble(planar((1, 1, 4), source1_dma=0, source1_l2_mode="resident"))
    x = np.arange(8).reshape(2, 4)
    tensors = (first.tensors[0], second.tensors[1])
    outputs, hazards = emulate(isa.Program(first.stream._replace(tasks=first.tasks + second.tasks), tensors), {"x": x})
    assert outputs["y"].ravel().tolist() == [4, 5, 6, 7]
    assert [hazard.kind for hazard in hazards] == ["assumed"]


def test_hazards_are_counted():
    x = np.array([[[1, 2.0**-9, 0, 60000]], [[2.0**-9, 1, 1, 1]]])
    program = assemble(neural(x.shape, np.reshape([2.0**-9, 1, 1, 1], (2, 2, 1, 1))))
    hazards = emulate_watched(program, {"x": x}).hazards
    assert {hazard.kind: hazard.values for hazard in hazards} == {"overflow": 1, "small_products": 1}
    unfed = assemble(planar((1, 1, 4), source1_dma=0, source1_l2_mode="resident"))
    assert [hazard[:3] for hazard in emulate(unfed, {"x": np.ones(4)}).hazards] == [(0, "unwritten", 4)]


@pytest.mark.parametrize(
    ("roles", "named"),
    [
        ({"weights_format": "int8"}, "format = int8"),
        ({"weights_palettized": 1}, "weights.palettized"),
        ({"ne_channel_scale": 1}, "channel_scale = 1"),
        ({"ne_binary_point": 3}, "binary_point = 3"),
        ({"kernel_padding_mode": 3}, "padding_mode = 3"),
        ({"kernel_upsample_y": 3}, "upsample_y = 3"),
        ({"source1_memory_format": "uint8"}, "uint8"),
        ({"task_tile_height": 0}, "hangs the chip"),
        ({"input_channels": 40}, "weights.size"),
        ({"source1_channel_stride": 1 << 20}, "which has 0x4000"),
        ({"destination_slot": 1}, "constants"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(roles, named):
    with pytest.raises(anefw.UnsupportedError, match=f"task 0: .*{named}"):
        run(neural((2, 3, 3), np.ones((2, 2, 3, 3)), pad=1, **roles), np.ones(18))


def convolve_in_threads():
    return run(neural((256, 1, 512), np.ones((256, 256, 1, 1)), lanes=16), np.ones(256 * 512)).mean()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_convolves_after_its_parent():
    assert convolve_in_threads() == 256
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(int(convolve_in_threads() != 256)))
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_numba_is_left_alone_without_a_convolution():
    script = (
        "import anefw_emulate, sys; anefw_emulate.run(sys.argv[1], {'x': [[[1.0] * 24]] * 16}); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, PROGRAMS / "rectify.hwx"], text=True).split()
    assert "numpy" in modules
    assert "numba" not in modules


def test_the_error_norms_of_real_chips(shared, monkeypatch):
    """The smaller ones. The benchmark has all eight."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from emulate import convolution_error, matmul_error

    facts = read_key(shared, "golden.json")["numeric_facts"]
    small = [
        fact for fact in facts if fact["input"] in ({"N": 512}, {"N": 1024}, {"C": 64, "B": 8}, {"C": 64, "B": 16})
    ]
    assert {fact["chip"] for fact in small} == {"M1", "M4"}
    for fact in small:
        error = (matmul_error if "N" in fact["input"] else convolution_error)(*fact["input"].values())
        assert error == pytest.approx(fact["output"], rel=fact["relative_tolerance"], abs=0)

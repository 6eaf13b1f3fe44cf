"""Hazards are planted in the corpus's program, in compiled ones, and in Apple's ResNet-50."""

import runpy

import numpy as np
import pytest

import anefw
from anefw import isa
from anefw.graph import Graph, make_node, placeholder
from anefw.spec.rules import CHECK_INPUTS
from anefw.verifier.checks import CHECKS
from anefw.verifier.footprints import PAGE_LINES, footprint
from anefw_compile import Builder
from anefw_compile.compiler import compile_probe
from anefw_compile.weights import DrawnWeights
from helpers import PROGRAMS, ROOT

SOURCE = (PROGRAMS / "gated_conv.asm").read_text()
PLANTING = runpy.run_path(str(ROOT / "benchmarks" / "hazards.py"))
changed = PLANTING["changed"]
WAIT = "source_dma.source1_config.dependency_mode"
# The convolution leaves its result at 0x1000 of L2, and the gate follows it there.
L2_ROWS = {"l2_base": 0x1000, "l2_channel_stride": 32, "l2_row_stride": 64, "l2_mode": "resident"}
RESIDENT = {
    1: {f"destination.{role}": value for role, value in L2_ROWS.items()} | {"destination.dma": 0},
    2: {f"source1.{role}": value for role, value in L2_ROWS.items()} | {"l2.source1_config.dependent": 1},
}


@pytest.fixture(scope="module")
def gated():
    return isa.assemble(SOURCE, anefw.Environment().specs)


def found(program):
    return [(lint.rule, lint.location, lint.message.split(". ")[0]) for lint in anefw.verify(program)]


@pytest.mark.parametrize(
    ("changes", "rule", "task", "words"),
    [
        ({2: {WAIT: 0}}, "fetch_without_wait", 2, "bytes 0x200 to 0x300 of scratch (slot 3) with no wait for task 1"),
        ({2: {"source1.base": 0x240}}, "never_written", 2, "bytes 0x300 to 0x340 of scratch"),
        ({1: {"destination.base": 0x100}, 2: {"source1.base": 0x100}}, "own_operands_overlap", 1, "0x100 to 0x200"),
        ({0: {"source2.l2_base": 0xE0}}, "own_operands_overlap", 0, "source1 share bytes 0xe0 to 0x100 of L2"),
        ({2: {"destination.row_stride": 0}}, "result_overlaps_itself", 2, "bytes 0x0 to 0xc0 of y (slot 7) twice"),
        ({1: {"source1.l2_row_stride": 0x1FFFF0}}, "larger_than_l2", 1, "spans 0x200070 bytes"),
        ({0: {"task.tile_height": 0}}, "no_tile", 0, "common.tile.height = 0 hangs the chip"),
        ({0: {"source1.group_stride": 0x4040}}, "stride_past_buffer", 0, "0x4040 is more than the 0x200 bytes of a"),
        ({0: {"source1.dma": 0, "source1.l2_mode": "chained"}}, "broken_chain", 0, "reads a chain at 0x0"),
    ],
)
def test_a_hazard_is_named_with_its_task_and_bytes(gated, changes, rule, task, words):
    (message,) = (text for *where, text in found(changed(gated, changes)) if where == [rule, f"task {task}"])
    assert words in message


@pytest.mark.parametrize(
    ("changes", "rules"),
    [
        ({}, []),
        ({2: {"l2.source1_config.dependent": 0}}, ["l2_without_wait"]),
        ({2: {"l2.source1_config.dependent": 2}}, ["l2_without_wait"]),
        ({2: {"l2.source1_config.dependent": 0, "l2.source1_config.alias_ne_result": 1}}, []),
        ({2: {"source1.l2_base": 0x2000}}, ["never_written"]),
        ({2: {"source1.l2_base": 0}}, ["overwritten"]),
        ({2: {"source1.l2_base": 0x2000, "source2.l2_base": 0x1000}}, ["never_written", "result_lost"]),
    ],
)
def test_data_that_stays_in_l2(gated, changes, rules):
    assert [rule for rule, *_ in found(changed(changed(gated, RESIDENT), changes))] == rules


def test_a_write_into_live_scratch_is_blamed_and_an_inset_is_not(gated):
    """The first task is run again before the convolution, and writes one row of each channel."""
    longer = isa.Program(gated.stream._replace(tasks=(gated.tasks[0], *gated.tasks)), gated.tensors, gated.buffers)
    row = {"input.height": 1, "output.height": 1}
    assert found(changed(longer, {1: row})) == []
    message = "result overwrites bytes 0x0 to 0x100 of scratch (slot 3), which source1 of task 2 still needs"
    assert found(changed(longer, {1: row | {"destination.channel_stride": 64}})) == [("overwritten", "task 1", message)]


def test_nothing_is_called_unwritten_after_a_task_that_is_not_understood(gated):
    assert [rule for rule, *_ in found(changed(gated, {0: {"task.type": 9}}))] == ["not-lifted"]
    assert [rule for rule, *_ in found(changed(gated, {0: {"header.control.skip": 1}}))] == ["not-verified"]


@pytest.mark.filterwarnings("ignore:no sample shows")
@pytest.mark.parametrize("generation", ["h13", "h14", "h16"])
def test_run_time_weights_need_a_wait_of_their_own(environment, generation):
    a, b = placeholder("a", (16, 32)), placeholder("b", (32, 8))
    graph = Graph.of((a, b), {"y": make_node("matmul", a, b)})
    program = anefw.compile_model(graph, generation, environment=environment).program
    (reader,) = (one.task for one in program.operations if one.kind == "convolve")
    assert found(program) == []
    for name, value in (("header.control.has_dependency", 0), ("header.dependency.task_id", reader)):
        lints = found(changed(program, {reader: {name: value}}))
        assert {lint[:2] for lint in lints} == {("weights_without_wait", f"task {reader}")}


def test_the_compiler_refuses_what_a_rule_of_the_users_forbids(tmp_path):
    rule = "{effect: fails, check: core_overfull, limits: {bytes: 64, pixels: 1}, evidence: hardware, source: bench}"
    (tmp_path / "h13.yaml").write_text(
        f"generation: h13\nextends: h13\nsources: {{bench: my M1}}\nrules:\n  small: {rule}"
    )
    parameters = {"op": "matmul", "m": 8, "k": 256, "n": 256}
    with pytest.raises(anefw.UnsupportedError, match=r"task 1.*small.*holds 0x40.*my M1"):
        compile_probe("h13", parameters, DrawnWeights(), anefw.Environment(spec_dirs=[tmp_path]))


def test_the_convolution_that_failed_on_an_m1(environment):
    """The values are those of aurora-silicon/mil-hwx-compiler, docs/ane/camera-046-reproducer.md."""
    builder = Builder("h13", environment)
    program = builder.build(y=builder.conv(builder.input("x", (1, 128, 35, 35)), np.ones((256, 128, 3, 3))))
    failing = {"common.config.shape_max": 1, "l2.destination_config.buffer_mode": 1, "destination.l2_channel_stride": 0}
    assert [rule for rule, *_ in found(changed(program, {0: failing}))] == ["ragged_result_without_tile"]


def test_each_check_that_a_spec_may_name_exists():
    assert CHECKS.keys() == CHECK_INPUTS.keys()


@pytest.mark.parametrize("ring", [0, 2 * PAGE_LINES])
def test_a_footprint_has_the_lines_of_every_element(ring):
    random = np.random.default_rng(ring)
    for _ in range(40):
        shape = isa.Shape(*map(int, random.integers(1, (3, 3, 6, 6, 30))))
        strides = (*(16 * int(step) for step in random.integers(0, (20_000, 5000, 40, 40))), 2)
        view = isa.View("l2", None, 16 * int(random.integers(40_000)), shape, strides, "fp16")
        lines = (view.offset + np.indices(shape).reshape(5, -1).T @ strides) // 16
        pages = footprint(view, 16, ring).pages
        bits = ((page, bin(mask)[::-1]) for page, mask in pages.items())
        listed = {page * PAGE_LINES + at for page, text in bits for at, bit in enumerate(text) if bit == "1"}
        assert listed == set((lines % ring if ring else lines).tolist())


def test_it_is_silent_on_every_program_of_apples(shared, environment):
    folders = ("samples/programs", "samples/probes", "samples/kernels", "field/programs", "trials/programs")
    paths = [path for folder in folders for path in (shared / folder).rglob("*") if "derived" not in str(path.parent)]
    programs = [path for path in paths if path.suffix in (".td", ".hwx", ".ane", ".anec")]
    assert len(programs) > 240
    lints = {path: found(anefw.load_program(path, environment=environment)) for path in programs}
    assert {path: some for path, some in lints.items() if some} == {}


@pytest.mark.parametrize("generation", ["h13", "h16"])
def test_each_kind_of_hazard_is_caught_in_resnet(shared, generation):
    """benchmarks/hazards.py tries every task, and this every seventh."""
    program = PLANTING["resnet"](shared, generation)
    for kind, (plant, rules) in PLANTING["KINDS"].items():
        caught = [PLANTING["is_caught"](program, changes, rules) for changes in list(plant(program))[::7]]
        assert caught or (kind, generation) == ("A stride past its buffer", "h16")
        assert sum(caught) >= len(caught) * (0.5 if kind in PLANTING["AMBIGUOUS"] else 1), kind

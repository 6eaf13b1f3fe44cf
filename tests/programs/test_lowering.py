"""`lower` is the inverse of `lift`."""

from dataclasses import replace

import pytest

from anefw import UnsupportedError, isa, load_program
from helpers import ROOT


def golden(specs, name):
    return isa.assemble((ROOT / "corpus" / "golden" / f"{name}.asm").read_text(), specs)


def assert_round_trip(program, name):
    lowered = isa.lower(program.spec, program.operations)
    assert tuple(isa.lift(isa.decode(isa.encode(lowered), program.spec))) == program.operations, name


def test_every_golden_task_lowers_to_itself(specs):
    names = [path.stem for path in sorted((ROOT / "corpus" / "golden").glob("*.asm"))]
    assert len(names) > 30
    for name in names:
        assert_round_trip(golden(specs, name), name)


def test_every_real_task_lowers_to_itself(sample_programs):
    for name, image in sample_programs.items():
        assert_round_trip(image.program, name)


@pytest.mark.parametrize("generation", ["h13", "h14", "h15", "h16", "h17", "h18"])
@pytest.mark.parametrize("name", ["pool_max", "max", "reduce_mean", "broadcast", "convolve_stride_2"])
def test_an_operation_moves_to_any_generation(specs, name, generation):
    operations = golden(specs, name).operations
    assert tuple(isa.lift(isa.lower(specs[generation], operations))) == operations


def test_what_a_chip_cannot_hold_is_refused_by_name(specs):
    (add,) = golden(specs, "add").operations
    wide = add.input._replace(width=1 << 15)
    for operation, cause in [
        (replace(add, planar=replace(add.planar, bias=0.1)), "its planar.bias would be 0.0999755859375, not 0.1"),
        (replace(add, input=wide, output=wide), "width takes 0 to 32767, not 32768"),
        (replace(add, function="divide"), "not 'divide'"),
        (replace(add, kind="convolve"), "the planar engine has no convolve of 2 sources"),
        (isa.Operation(kind="unknown", reason="a cause"), "task 0 cannot be lowered: a cause"),
    ]:
        with pytest.raises(UnsupportedError, match=cause):
            isa.lower(specs["h13"], [operation])


def test_a_run_of_tasks_is_lifted_once_whoever_asks_first(monkeypatch):
    monkeypatch.setattr("anefw.isa.program.LIFTED_TOGETHER", 2)
    program = isa.Program(load_program(ROOT / "corpus" / "programs" / "gated_conv.hwx").stream)
    (last,) = program.operations_from(2)
    assert program.operations[2] is last
    assert list(program.operations) == isa.lift(program.stream)

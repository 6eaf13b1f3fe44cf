"""The project's own firmware, against its source."""

import json

import pytest

from corpus.firmware import samples
from helpers import ROOT, cli

RINGS = ROOT / "corpus/firmware/toy3_ane_fw_rings.im4p"
LOAD_PROGRAM, PROCEDURE_CALL = 0x200, 0x204


@pytest.fixture(scope="module")
def rings(solved):
    return solved(RINGS)


def assert_all_complete(select, name):
    outcomes = select(name, "id, outcome", "command_examples")
    assert outcomes and sorted(outcomes) == sorted(select(name, "id, 'completed'", "commands"))


def test_every_example_for_the_rings_completes(rings):
    assert_all_complete(rings, "toy3")
    ((after,),) = rings("toy3", "after", "command_examples", f"id = {PROCEDURE_CALL}")
    assert json.loads(after) == ["CSNE_CMD_LOAD_PROGRAM"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "cycles"), [("toy1_ane_fw_O2.im4p", 0x44), ("toy2_ane_fw_Os_stripped.im4p", 0x64)])
def test_every_example_for_the_other_firmware_completes_and_tells_its_registers(solved, name, cycles):
    select = solved(RINGS.parent / name)
    assert_all_complete(select, name)

    def touched(command):
        own = f"command = 'CSNE_CMD_{command}' AND base_address != {uart}"
        return set(select(name, "base_address + offset, direction", "command_accesses", own))

    uart, power, push = 0x235200000, 0x23B70C000, 0x26BC04000 + 0x20008
    assert touched("POWER_DEVICE_ON") == {(power, "read"), (power, "write")}
    assert touched("TIMEPROFILE_SHOW") == {(power + cycles, "read")}
    assert touched("PING") == set()
    assert (push, "write") in touched("PROCEDURE_CALL")


@pytest.mark.slow
@pytest.mark.parametrize("build", samples.CONTROLLER_BUILDS)
def test_every_example_for_the_controller_completes(solved, tmp_path, build):
    pytest.importorskip("ziglang")
    (tmp_path / "controller.im4p").write_bytes(samples.controller(build))
    assert_all_complete(solved(tmp_path / "controller.im4p"), "controller")


def test_the_buffers_are_arrays_of_records(rings):
    """`struct load` and `struct call` in rings.c."""
    assert rings("toy3", "id, offset, array_offset, stride, count, count_offset", "command_fields", "stride") == [
        (LOAD_PROGRAM, 0x08, 0x08, 0x30, 9, None),
        (LOAD_PROGRAM, 0x20, 0x08, 0x30, 9, None),
        (PROCEDURE_CALL, 0x64, 0x60, 0x30, 8, 0x28),
        (PROCEDURE_CALL, 0x78, 0x60, 0x30, 8, 0x28),
    ]


def test_a_count_of_valid_records_is_no_condition_on_one_of_them(rings):
    ((condition,),) = rings("toy3", "condition", "command_conditions", "message = 'count == SECTIONS'")
    assert condition.startswith("formula_of(field_8[0], field_8[1],")


def test_a_condition_has_the_names_of_the_fields_and_a_form_for_other_builds(rings):
    ((text, portable),) = rings(
        "toy3", "condition, portable_condition", "command_conditions", "message = 'program->loaded'"
    )
    assert "[program] & 0x1) == 1" in text
    assert portable == "(state[program] & 0x1) == 1"


def test_the_header_has_the_records(rings, tmp_path):
    pytest.importorskip("ziglang")
    from corpus.firmware.linked import zig

    cli("export", "--db", rings.db, "--format", "c", "--image", RINGS, "-o", tmp_path / "fw.h")
    structs = [line.removesuffix(" {") for line in (tmp_path / "fw.h").read_text().splitlines() if "_message {" in line]
    call = next(name for name in structs if "procedure_call" in name)
    load = next(name for name in structs if "cmd_load_program" in name)
    checks = [
        f"__builtin_offsetof({call}, records_60[2].field_78) == 0x60 + 2 * 0x30 + 0x18",
        f"sizeof({call}) == 0x60 + 8 * 0x30",
        f"__builtin_offsetof({load}, field_1b8) == 0x1b8 && sizeof({load}) == 0x1c0",
    ]
    (tmp_path / "use.c").write_text('#include "fw.h"\n' + "".join(f'_Static_assert({one}, "");\n' for one in checks))
    zig("clang", "-ffreestanding", "-Wall", "-Werror", "-c", "use.c", folder=tmp_path)

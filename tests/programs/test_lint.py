import struct

import pytest

import anefw
from anefw import isa
from helpers import PROGRAMS, rows, write

SOURCE = (PROGRAMS / "gated_conv.asm").read_text()


def analysed(tmp_path, environment, old, new):
    assert old in SOURCE
    anefw.save(
        isa.assemble(SOURCE.replace(old, new, 1), environment.specs), tmp_path / "a.hwx", environment=environment
    )
    summary = anefw.analyze(tmp_path / "a.hwx", db=tmp_path / "kb.db", only="decode", environment=environment)
    assert summary.errors == []
    return tmp_path / "kb.db"


@pytest.mark.parametrize(
    ("old", "new", "lints"),
    [
        # Two channels, 128 bytes apart, of two rows, 64 apart, of 16 values end at byte 224.
        ("slot=7 shape=1,2,2,16", "slot=7 shape=1,2,2,16 strides=0,128,64,2 size=224", []),
        ("size=0x4000", "size=0x2e0", []),
        ("size=0x4000", "size=0x2df", [("past-buffer", "task 1"), ("past-buffer", "task 2")]),
        ("slot=6 shape=1,2,2,16", "slot=6 shape=1,1,2,16", [("past-buffer", "task 2")]),
        ("weight_size[0..1]", "weight_size[0] bytes=192\nkernel_dma.weight_size[1]", [("past-buffer", "task 1")]),
        ("destination=7", "destination=4", [("read-only", "task 2")]),
        ("weights=1", "weights=2", [("unbound-slot", "task 1")]),
        ("# the gate", "\nheader.task last=0", [("no-end-mark", "task 2")]),
    ],
)
def test_lint(tmp_path, environment, old, new, lints):
    assert rows(analysed(tmp_path, environment, old, new), "SELECT rule, location FROM lints") == lints


@pytest.mark.parametrize(
    ("old", "new", "task", "reason"),
    [
        ("type=binary", "type=9", 0, "task.type = 9"),
        ("mode=convolve", "mode=6", 1, "ne.mode = 6"),
        ("operation=multiply", "operation=7", 2, "pe.operation = 7"),
        ("width=16", "width=0", 0, "zero width"),
        ("source_dma.source1_row_stride", "# ", 0, "source1.row_stride is not written"),
    ],
)
def test_a_task_that_cannot_be_lifted_is_unknown_with_the_reason(tmp_path, environment, old, new, task, reason):
    db = analysed(tmp_path, environment, old, new)
    ((index, found),) = rows(db, "SELECT task, reason FROM operations WHERE kind = 'unknown'")
    assert index == task
    assert reason in found
    assert rows(db, "SELECT count(*) FROM operations") == [(3,)]


def test_both_writes_to_a_register_are_kept_and_the_last_counts(tmp_path, environment):
    db = analysed(tmp_path, environment, "common.input_size ", "common.input_size width=9 height=2\ncommon.input_size ")
    writes = "SELECT value & 0xffff FROM register_writes WHERE task = 0 AND address = 0 ORDER BY seq"
    assert rows(db, writes) == [(9,), (16,)]
    assert rows(db, "SELECT value FROM field_values WHERE task = 0 AND role = 'input.width'") == [(16,)]


def test_an_ane_header_that_contradicts_its_tasks(tmp_path):
    data = bytearray((PROGRAMS / "gated_conv.ane").read_bytes())
    last_slots = 0x1000 + anefw.load(PROGRAMS / "gated_conv.ane").stream.tasks[2].offset + 32
    struct.pack_into("<I", data, last_slots, 0x20 | 3 | (0x20 | 4) << 6 | (0x20 | 7) << 12)
    image = anefw.load(write(tmp_path / "a.ane", bytes(data)))
    assert [lint.rule for lint in image.lints] == ["header-slots"]
    assert [tensor.slot for tensor in image.tensors if tensor.direction == "out"] == [7]


def test_a_long_program_is_decoded_in_parts_with_nothing_lost(tmp_path, environment):
    program = anefw.load_program(PROGRAMS / "rectify.hwx")
    (task,), (width,) = program.tasks, program.spec.roles["input.width"]
    tasks = tuple(isa.set_field(task, width, 1 + index) for index in range(5200))
    anefw.save(isa.Program(program.stream._replace(tasks=tasks), program.tensors), tmp_path / "long.hwx")
    anefw.analyze(tmp_path / "long.hwx", db=tmp_path / "kb.db", only="decode", environment=environment)
    expected = [(index, 1 + index) for index in range(5200)]
    assert rows(tmp_path / "kb.db", "SELECT task, in_w FROM operations ORDER BY task") == expected
    assert (
        rows(tmp_path / "kb.db", "SELECT task, value FROM field_values WHERE role = 'input.width' ORDER BY task")
        == expected
    )
    assert rows(tmp_path / "kb.db", "SELECT tasks, (SELECT count(*) FROM tensors) FROM programs") == [(5200, 2)]

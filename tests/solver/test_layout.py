"""Fields and flows where the loads do not show them one for one. The expected values are from receiver.c."""

from pathlib import Path

import pytest

COPY_WORDS, COPY_BYTES, TEST_LOW_BITS, CHOOSE_MODE, SELECT_QUEUE = range(1, 6)
SET_DIVIDER, SET_SCALE, SET_BIT, SET_OFFSET = range(6, 10)
COMPARE_SIGNED, COUNTED_RECORDS, UNROLLED_RECORDS, CHOSEN_RECORD, RECORDS_TO_A_ZERO = range(10, 15)


@pytest.fixture(scope="module", params=["-O0", "-Os"])
def select(request, tmp_path_factory, solved):
    pytest.importorskip("ziglang")
    from corpus.firmware.linked import zig

    path = tmp_path_factory.mktemp("receiver") / "receiver.elf"
    options = ("-target", "aarch64-freestanding", "-fno-sanitize=all", "-fno-stack-protector", request.param)
    zig("cc", *options, "receiver.c", "-o", str(path), folder=Path(__file__).parent)
    return solved(path)


def fields(select, command):
    where = f"id = {command} AND offset >= 8 ORDER BY offset"
    return select("receiver", "offset, width, minimum, maximum", "command_fields", where)


@pytest.mark.parametrize("command", [COPY_WORDS, COPY_BYTES])
def test_a_copied_message_has_the_fields_that_are_read_from_the_copy(select, command):
    assert fields(select, command) == [(8, 4, 3, 1000), (12, 2, 0, 0xFFFF), (14, 1, 0, 7), (15, 1, 0, 0xFF)]
    flows = select("receiver", "offset, register_offset, lsb, bits", "command_flows", f"id = {command}")
    assert sorted(flows) == [(8, 0, 4, 10), (12, 4, 0, 16), (14, 8, 0, 3), (15, 12, 0, 8)]


def test_a_test_of_the_low_byte_does_not_split_a_field(select):
    assert fields(select, TEST_LOW_BITS) == [(8, 4, 0, 0xFFFFFFF0)]


def test_a_field_flows_although_each_path_knows_its_value(select):
    flows = select("receiver", "offset, register_offset, lsb, bits", "command_flows", f"id = {CHOOSE_MODE}")
    assert flows == [(12, 24, 3, 7)]


def test_a_computed_value_has_the_bits_that_the_whole_range_reaches(select):
    flows = select("receiver", "offset, register_offset, lsb, bits, copied", "command_flows", f"id = {SELECT_QUEUE}")
    assert flows == [(14, 28, 0, 4, 0)]


@pytest.mark.parametrize(
    ("command", "ends", "register", "largest"),
    [(SET_DIVIDER, (1, 8), 32, 96), (SET_SCALE, (0x3F000000, 0x40000000), 36, 512)],
)
def test_a_value_may_be_undefined_outside_the_range(select, command, ends, register, largest):
    assert fields(select, command) == [(8, 4, *ends)]
    flows = select("receiver", "offset, register_offset, lsb + bits, copied", "command_flows", f"id = {command}")
    assert flows == [(8, register, largest.bit_length(), 0)]


def test_a_field_that_only_chooses_a_bit_flows_too(select):
    flows = select("receiver", "offset, register_offset, lsb, bits, copied", "command_flows", f"id = {SET_BIT}")
    assert sorted(flows) == [(14, 40, 0, 16, 0), (15, 40, 0, 16, 0)]


def test_the_extension_of_a_sign_is_one_flow(select):
    flows = select("receiver", "field_lsb, lsb, bits, copied", "command_flows", f"id = {SET_OFFSET}")
    assert sorted(flows) == [(0, 0, 16, 1), (15, 16, 16, 0)]


def test_signed_comparisons_are_signed(select):
    assert sorted(select("receiver", "condition", "command_conditions", f"id = {COMPARE_SIGNED}")) == [
        ("(s32)field_10 >= -7",),
        ("(s32)field_8 <= 100",),
        ("(s32)field_c <= 99",),
        ("field_14 >= 8 && field_14 <= 0x7fffffff",),
    ]


@pytest.mark.parametrize(
    ("command", "members", "count", "count_offset", "others"),
    [
        (COUNTED_RECORDS, [0x14, 0x18], 6, 8, [8, 0xA0]),
        (UNROLLED_RECORDS, [0x14], 6, None, []),
        (CHOSEN_RECORD, [0x14], 6, None, [12]),
        (RECORDS_TO_A_ZERO, [0x14], None, None, []),
    ],
)
def test_an_array_of_records_is_described_once(select, command, members, count, count_offset, others):
    rows = select("receiver", "offset, stride, count, count_offset", "command_fields", f"id = {command} AND offset > 0")
    assert [row for row in rows if row[1]] == [(offset, 24, count, count_offset) for offset in members]
    assert [row[0] for row in rows if not row[1]] == others


def test_a_struct_that_is_copied_in_a_loop_is_no_array(select):
    assert select("receiver", "id", "command_fields", f"stride AND id < {COUNTED_RECORDS}") == []

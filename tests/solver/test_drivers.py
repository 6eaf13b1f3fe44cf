"""What a driver builds: messages, and the values of registers."""

from pathlib import Path

import pytest


@pytest.mark.parametrize("optimization", ["-O2", "-Oz"])
def test_sent_messages_and_packed_fields_follow_the_source(optimization, tmp_path, solved):
    pytest.importorskip("ziglang")
    from corpus.firmware.linked import zig

    options = ("-target", "aarch64-none-elf", "-ffreestanding", optimization, "-c", "sender.c")
    zig("clang", *options, "-o", str(tmp_path / "sender.o"), folder=Path(__file__).parent)
    select = solved(tmp_path / "sender.o")
    assert set(select("sender", "function, id, length, offset, width, value", "sent_fields", "offset >= 8")) == {
        ("print_enable", 4, 12, 8, 4, None),
        ("start", 0, 12, 8, 4, 7),
        ("set_base", 0x29, 16, 8, 8, None),
        ("write_property", 0x1F, 20, 8, 4, 0),
        ("write_property", 0x1F, 20, 12, 4, 0x10A4),
        ("write_property", 0x1F, 20, 16, 4, None),
    }
    assert set(select("sender", "offset, msb, lsb", "mmio_fields")) == {(8, 10, 8), (8, 4, 0)}

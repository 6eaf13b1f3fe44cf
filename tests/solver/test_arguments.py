"""Calls whose id and arguments come in registers. The expected widths are those of the C types."""

import pytest

MONITOR = """
#define APART __attribute__((noinline))
volatile int seen;
APART int whole(unsigned long x) { if (x == 3) seen = 1; else seen = 2, seen = 3; return 0; }
APART int half(unsigned x) { if (x == 3) seen = 4; else seen = 5, seen = 6; return 0; }
APART int third(void) { seen = 7; return 0; }
APART int fourth(void) { seen = 8; return 0; }
int serve(unsigned id, unsigned long x1) {
    switch (id) {
    case 0xc2000000: return whole(x1);
    case 0xc2000003: return half(x1);
    case 0xc2000005: return third();
    case 0xc2000007: return fourth();
    default: return -1;
    }
}
int (*volatile services[])(unsigned, unsigned long) = {serve};
void _start(void) { for (;;) __asm__ volatile("wfi" : : "r"(services[0])); }
"""


def test_an_argument_is_as_wide_as_its_comparison_though_any_value_is_accepted(tmp_path, solved):
    pytest.importorskip("ziglang")
    from corpus.firmware.linked import zig

    (tmp_path / "monitor.c").write_text(MONITOR)
    options = ("-target", "aarch64-freestanding", "-fno-sanitize=all", "-fno-stack-protector", "-O1")
    zig("cc", *options, "monitor.c", "-o", "monitor.elf", folder=tmp_path)
    widths = solved(tmp_path / "monitor.elf")("monitor", "id, width", "command_fields", "name = 'x1'")
    assert dict(widths) == {0xC2000000: 8, 0xC2000003: 4}

"""Verdicts, accessors and merged devices change what the analysis finds. The right values are in the C sources."""

import sys
from subprocess import run

import pytest

from helpers import write

MAP = "SELECT device, offset, access, values_written FROM mmio_registers ORDER BY device, offset"
SURVEY = {"only": ["registers"]}


@pytest.fixture
def built(noted, tmp_path):
    pytest.importorskip("ziglang")

    def build(source):
        folder = write(tmp_path / "source" / "code.c", source).parent
        compiler = [sys.executable, "-m", "ziglang", "clang", "-target", "aarch64-linux-gnu", "-ffreestanding", "-O2"]
        run([*compiler, "-c", "code.c"], cwd=folder, check=True)
        return noted(folder / "code.o")

    return build


def test_an_accessor_gives_registers_and_a_rejection_takes_them(clock):
    clock.analyze(**SURVEY)
    assert {device for device, *_ in clock.rows(MAP)} == {"arg0->0x0", "arg0->0x10"}
    image = clock.rows("SELECT image FROM images")
    summary = clock.analyze("""
        functions:
          bus_read: {accessor: read32(arg0 + arg1)}
          bus_write: {accessor: "write32(arg0 + arg1, arg2)"}
        devices: {arg0->0x10: {verdict: reject}}
        instructions: {0x400058: {verdict: reject}}
    """)
    assert summary.warnings == []
    assert clock.rows(MAP) == [
        ("arg0->0x0", 0, "read-write", "[]"),
        ("arg0->0x8", 0x20, "write", "[]"),
        ("arg0->0x8", 0x24, "write", '["0x30"]'),
        ("arg0->0x8", 0x28, "read", "[]"),
    ]
    assert clock.rows("SELECT * FROM mmio_polls") == []
    assert ("device arg0->0x10", "2 accesses rejected") in clock.rows("SELECT about, effect FROM note_effects")
    assert clock.rows("SELECT image FROM images") == image


def test_accessors_give_bits_arrays_and_polls_through_wrappers(built):
    code = built("""
        struct chip { long id; char *base; };
        unsigned get(struct chip *, unsigned); void change(unsigned, unsigned, unsigned); void put(int, short);
        __attribute__((noinline)) static unsigned status(struct chip *chip) { return get(chip, 0x14); }
        void wait(struct chip *chip) { while (!(status(chip) & 8)) ; }
        void mode(void) { change(0x40, 0x30, 0x10); }
        void slot(int i) { put(i, 7); }
    """)
    code.analyze(
        """
        functions:
          get: {accessor: read32(arg0->8 + arg1)}
          change: {accessor: "update32(0xf0000000 + arg0, arg1, arg2)"}
          put: {accessor: "write16(0xf0000100 + 2 * arg0, arg1)"}
    """,
        **SURVEY,
    )
    columns = "device, offset, width, strides, bits_set, bits_cleared, values_written, polled"
    assert code.rows(f"SELECT {columns} FROM mmio_registers ORDER BY offset") == [
        ("arg0->0x8", 0x14, 4, "[]", None, None, "[]", 1),
        ("0xf0000000", 0x40, 4, "[]", 0x10, 0x20, "[]", 0),
        ("0xf0000000", 0x100, 2, "[2]", None, None, '["0x7"]', 0),
    ]


def test_devices_are_merged(built):
    code = built("""
        struct chip { volatile unsigned *main, *part; };
        void both(struct chip *chip) {
            __asm__ volatile("dmb oshst" ::: "memory"); chip->main[1] = 1;
            __asm__ volatile("dmb oshst" ::: "memory"); chip->part[2] = 2;
            *(volatile unsigned *)0x20000010 = 3;
            *(volatile unsigned *)0x20003020 = 4;
        }
    """)
    summary = code.analyze("""
        devices:
          arg0->0x0: engine
          arg0->0x8: {same_as: engine + 0x400, registers: {8: PART}}
          0x20000000: power
          0x20003000: {same_as: power, registers: {0x20: GATE}}
    """)
    assert summary.warnings == []
    assert code.rows("SELECT device_name, offset, name, address FROM mmio_registers ORDER BY 1, 2") == [
        ("engine", 4, None, None),
        ("engine", 0x408, "PART", None),
        ("power", 0x10, None, 0x20000010),
        ("power", 0x3020, "GATE", 0x20003020),
    ]


def test_a_candidate_is_accepted_or_dismissed(built):
    library = built("""
        struct card { unsigned *first, *second; };
        void a(struct card *card, unsigned x) { unsigned *r = card->first; r[0] = x; r[3] = r[5] | 1; r[9] = 7; }
        void b(struct card *card, unsigned x) { unsigned *r = card->second; r[0] = x; r[3] = r[5] | 1; r[9] = 7; }
    """)
    library.analyze(**SURVEY)
    assert library.rows("SELECT device FROM mmio_candidates") == [("arg0->0x0",), ("arg0->0x8",)]
    library.analyze("devices: {arg0->0x8: {verdict: accept}, arg0->0x0: {verdict: reject}}", **SURVEY)
    assert library.rows("SELECT device FROM mmio_candidates") == []
    assert library.rows("SELECT device, offset, basis FROM mmio_registers") == [
        ("arg0->0x8", offset, '["notes"]') for offset in (0, 12, 20, 36)
    ]


def test_an_accepted_instruction_makes_its_pointer_a_device(built):
    code = built("void kick(unsigned **engine) { engine[1][3] = 5; }")
    code.analyze(**SURVEY)
    assert code.rows(MAP) == []
    code.analyze("instructions: {0x400008: {verdict: accept}}", **SURVEY)
    assert code.rows(MAP) == [("arg0->0x8", 12, "write", '["0x5"]')]


def test_functions_and_whether_they_return(clock):
    clock.analyze(
        """
        functions:
          0x400000: {verdict: reject}
          0x400090: {verdict: accept}
          0x40009c: {size: 92}
          printk: {no_return: true}
    """,
        only=["functions"],
    )
    assert clock.rows("SELECT address, size FROM functions") == [(0x40003C, 84), (0x400090, 12), (0x40009C, 92)]
    assert clock.rows("SELECT basis FROM no_return_functions") == [("notes",)]


def test_dispatchers_and_commands(built):
    code = built("""
        void a(void), b(void), c(void), d(void), e(void);
        void pick(unsigned id) {
            switch (id) { case 1: a(); break; case 2: b(); break; case 4: c(); break; case 7: d(); break; case 9: e(); }
        }
    """)
    counts = "SELECT (SELECT group_concat(id) FROM commands), (SELECT count(*) FROM dispatcher_candidates)"
    for notes, expected in [
        ("", (None, 1)),
        ("dispatchers: {pick: {verdict: accept}}", ("1,2,4,7,9", 0)),
        ("dispatchers: {pick: {verdict: accept, commands: {4: {verdict: reject}}}}", ("1,2,7,9", 0)),
        ("dispatchers: {pick: {verdict: reject}}", (None, 0)),
    ]:
        code.analyze(notes, only=["commands"])
        assert code.rows(counts) == [expected]

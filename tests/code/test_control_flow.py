"""Jumps, outlined code, newer instructions and gaps, from assembly that LLVM assembles."""

from dataclasses import replace

import pytest

import anefw
from anefw import AnalysisGap, Function, MmioAccess, MmioCall
from anefw.arm64 import decode, without_protection
from anefw_symbolic.mmio.findings import CodeCoverage
from corpus.firmware.linked import zig
from helpers import cli, functions_in

DEVICE = 0x2_6BC0_4000
BASE_IN_X8 = "movz x8, #0x4000; movk x8, #0x6bc0, lsl 16; movk x8, #2, lsl 32"
CASES = "".join(f"case{n}: str wzr, [x8, #{0x10 * n * n + 4}]; ret\n" for n in range(3))


@pytest.fixture
def object_file(tmp_path):
    pytest.importorskip("ziglang")

    def path(data="", **functions):
        text = "".join(
            f".type {name}, %function\n{name}: {body}\n.size {name}, .-{name}\n" for name, body in functions.items()
        )
        (tmp_path / "code.s").write_text(f"{text}.data\n.balign 8\n{data}\n")
        features = "-march=armv9.5-a+memtag+pauth-lr+cpa"
        zig("clang", "-target", "aarch64-none-elf", features, "-c", "code.s", folder=tmp_path)
        return tmp_path / "code.o"

    return path


def addresses(rows):
    return sorted(row.base_address + row.offset for row in rows)


@pytest.mark.parametrize(
    ("jump", "table"),
    [
        ("ldrb w9, [x10, x0]; adr x11, case0; add x9, x11, x9, lsl 2", ".byte 0, 2, 4"),
        ("ldrsw x9, [x10, x0, lsl 2]; add x9, x10, x9", ".word case0 - table, case1 - table, case2 - table"),
        ("ldrb w9, [x10, x0]; adr x11, case2; add x9, x11, w9, sxtb 2", ".byte -4, -2, 0"),
        ("ldr x9, [x10, x0, lsl 3]", ".quad case0, case1, case2"),
        ("adr x9, case0; add x9, x9, x0, lsl 3", ""),
    ],
)
def test_a_jump_table_of_any_shape_is_read(object_file, analyzed, jump, table):
    start = f"{BASE_IN_X8}; cmp x0, #2; b.hi done; adrp x10, table; add x10, x10, :lo12:table"
    path = object_file(
        f"table: {table}", pick=f"{start}; {jump}; mov x1, #1; mov x2, #2; mov x3, #3; br x9\n{CASES}done: ret"
    )
    assert addresses(analyzed(path)) == [DEVICE + 4, DEVICE + 0x14, DEVICE + 0x44]
    assert analyzed(path, AnalysisGap) == []


def test_each_entry_of_a_vector_table_is_a_function(object_file):
    # As in TF-A: a call with no frame, and then a branch to what looks like a function of its own.
    entry = "str x30, [sp, #240]; bl save; tbz w30, #8, 1f; bl save; 1: mrs x30, esr_el3; b save"
    table = "".join(f".balign 0x80; {entry if number == 8 else 'b save'}\n" for number in range(16))
    image = anefw.load(object_file(save=f"ret; .balign 0x800, 0\n{table}"))
    save, *entries = functions_in(replace(image, symbols=()))[Function]
    assert [one.address - save.address for one in entries] == list(range(0x800, 0x1000, 0x80))
    assert [one.size for one in entries] == [4] * 8 + [24] + [4] * 7


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("stp x29, x30, [sp, #-16]!; blr x1; nop; nop", "stp x29, x30, [sp, #-16]!; ldp x29, x30, [sp], #16; ret"),
        ("ret", "mov x12, #0x4110; sub sp, sp, x12; stp x29, x30, [sp]; blr x1; brk #1"),
        ("ret", "ldr x16, [x28, #16]; cmp sp, x16; b.ls 1f; str x30, [sp, #-32]!; 1: blr x1; brk #1"),
    ],
    ids=["padding after a last call", "a large frame", "a reserved register"],
)
def test_a_function_that_nothing_calls_is_found_without_its_symbol(object_file, first, second):
    image = anefw.load(object_file(first=first, second=second))
    found = functions_in(replace(image, symbols=()))[Function]
    assert [one.address for one in found] == [symbol.address for symbol in image.symbols]


def test_a_jump_to_a_known_label_goes_there(object_file, analyzed):
    path = object_file(go=f"{BASE_IN_X8}; adr x1, 1f; br x1\n1: str wzr, [x8, #0x10]; ret")
    assert addresses(analyzed(path)) == [DEVICE + 0x10]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("ldr x9, [x0]; adr x10, go; add x9, x9, x1; br x9; ret", "jump"),
        ("ldr x9, [sp]; blr x9; ret", "call"),
        ("str wzr, [x0, #4]; ret", "unclassified"),
        (".inst 0x00201420; ret", "undecodable"),
    ],
)
def test_what_is_not_known_is_a_gap(object_file, analyzed, body, cause):
    path = object_file(go=body)
    assert cause in [gap.cause for gap in analyzed(path, AnalysisGap)]
    [counts] = analyzed(path, CodeCoverage)
    assert counts.gaps > 0
    assert counts.analysed + counts.gaps == anefw.load(path).sections[0].size


def test_an_outlined_function_leaves_its_registers_to_its_caller(object_file, analyzed):
    path = object_file(
        go="bl load; str wzr, [x8, #0x20]; b store", load=f"{BASE_IN_X8}; ret", store="str wzr, [x8, #8]; ret"
    )
    assert addresses(analyzed(path, MmioCall)) == [DEVICE + 8]
    assert [(row.device, row.offset) for row in analyzed(path, MmioAccess)] == [(hex(DEVICE), 0x20), (hex(DEVICE), 8)]


def test_a_callee_that_jumps_into_its_loop_keeps_the_callers_registers(object_file, analyzed):
    wait = "str x19, [sp, #-16]!; mov x19, #9; b 2f\n1: sub x19, x19, #1\n2: cbnz x19, 1b; ldr x19, [sp], #16; ret"
    path = object_file(go=f"{BASE_IN_X8}; mov x19, x8; bl wait; str wzr, [x19, #4]; ret", wait=wait)
    assert addresses(analyzed(path)) == [DEVICE + 4]


@pytest.mark.parametrize(
    ("source", "address"),
    [
        ("void f(unsigned n) { *(volatile int *)(unsigned long)(0xff440004u + 32 * n) = 1; }", 0xFF440004),
        ("void f(unsigned n) { *(volatile int *)(unsigned long)((0x3f636004u + n) << 2) = 1; }", 0xFD8D8010),
    ],
)
def test_an_address_made_in_32_bits(compiled, analyzed, source, address):
    assert addresses(analyzed(compiled(source, "-Os"))) == [address]


def test_tables_and_imports_are_no_devices(compiled, analyzed):
    source = "int table[9]; extern int other[]; int f(unsigned id) { other[70] = 1; return table[id - 0x84000000]; }"
    assert analyzed(compiled(source, "-O2")) == []


def test_regmap_calls_are_accesses(compiled, analyzed):
    source = """int regmap_write(void *, unsigned, unsigned);
        int regmap_update_bits_base(void *, unsigned, unsigned, unsigned, ...);
        void f(void **chip) { regmap_write(chip[1], 0x10, 7); regmap_update_bits_base(chip[1], 0x24, 0xf0, 0x30); }"""
    rows = [row for row in analyzed(compiled(source, "-O2"), MmioCall) if row.direction == "write"]
    found = [(row.base, row.offset, row.value, row.bits_set, row.bits_cleared) for row in rows]
    assert found == [("arg0->0x8", 0x10, 7, None, None), ("arg0->0x8", 0x24, None, 0x30, 0xC0)]


PLAIN = {
    "pacibsppc": "nop",
    "pacnbiasppc": "nop",
    "pacia171615": "nop",
    "autib171615": "nop",
    "autibsppc go": "nop",
    "autiasppcr x3": "nop",
    "retabsppc go": "ret",
    "retaasppcr x3": "ret",
    "addpt x1, sp, x3, lsl 2": "add x1, sp, x3, lsl 2",
    "subpt x1, x2, x3, lsl 7": "sub x1, x2, x3, lsl 7",
    "maddpt x1, x2, x3, x4": "madd x1, x2, x3, x4",
    "msubpt x1, x2, x3, x4": "msub x1, x2, x3, x4",
    "irg x1, sp": "mov x1, sp",
    "addg x1, x2, #32, #3": "add x1, x2, #32",
    "subg x1, x2, #32, #3": "sub x1, x2, #32",
    "subp x1, sp, x3": "sub x1, sp, x3",
    "gmi x1, x2, x3": "orr x1, x3, #1",
    "stg x1, [x2, #16]": "nop",
    "st2g x1, [x2], #-32": "sub x2, x2, #32",
    "ldg x1, [x2]": "nop",
    "stzg x1, [x2, #32]!": "stp xzr, xzr, [x2, #32]!",
    "stzg x1, [x2], #16": "stp xzr, xzr, [x2], #16",
    "stgp x1, x2, [x3, #-16]": "stp x1, x2, [x3, #-16]",
}


def test_protected_pointers_have_plain_equivalents(object_file):
    image = anefw.load(object_file(go="\n".join([*PLAIN, *PLAIN.values()])))
    words = [image.read_integer(image.base + 4 * index, 4) for index in range(2 * len(PLAIN))]
    assert [decode(word).mnemonic for word in words[: len(PLAIN)]] == [text.split()[0] for text in PLAIN]
    assert [decode(without_protection(word)).text for word in words[: len(PLAIN)]] == [
        decode(word).text for word in words[len(PLAIN) :]
    ]


def test_protected_code_is_analysed_and_runs(object_file, analyzed):
    body = f"pacibsppc; {BASE_IN_X8}; irg x8, x8; mov x9, #0x10; addpt x8, x8, x9; str wzr, [x8]; retabsppc _ZN1A2goEv"
    path = object_file(_ZN1A2goEv=body)
    assert addresses(analyzed(path)) == [DEVICE + 0x10]
    printed = cli("emulate", path, "--call", "A::go", "--no-symbolic").stdout
    assert "stopped (returned) at A::go()+0x20" in printed
    assert "instructions: 9, accesses: 1" in printed

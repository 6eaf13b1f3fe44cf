"""Forms of code that the made-up driver lacks."""

import random
import re

import capstone
import pytest

from anefw import AnalysisGap, MmioAccess, MmioPoll
from anefw.arm64 import ATOMICS, SP, decode
from anefw_symbolic.engine.lifter import REGISTER_COUNT, effects
from anefw_symbolic.engine.terms import term
from anefw_symbolic.functions.finder import find_functions

BUSY_WAIT = """
    f9400408  ldr x8, [x0, #8]
    b9400509  ldr w9, [x8, #4]
    d5033fbf  dmb sy
    37ffffc9  tbnz w9, #31, .-8
    d65f03c0  ret
"""


def test_authenticated_pointers_are_followed(assembled, analyzed):
    [row] = analyzed(
        assembled("""
            f8202408  ldraa x8, [x0, #16]
            dac11928  autda x8, x9
            d73f0843  blraa x2, x3
            b9402101  ldr w1, [x8, #0x20]
            d5033fbf  dmb sy
            d65f0fff  retab
        """)
    )
    assert (row.base, row.offset, row.direction, row.section_offset) == ("arg0->0x10", 0x20, "read", 12)


def test_the_cases_of_a_jump_table_keep_their_registers(assembled, analyzed):
    rows = analyzed(
        assembled("""
            f9400408  ldr x8, [x0, #8]
            7100083f  cmp w1, #2
            54000108  b.hi end
            10000069  adr x9, cases
            8b214d29  add x9, x9, w1, uxtw #3
            d61f0120  br x9
            b900111f  cases: str wzr, [x8, #0x10]
            14000003  b end
            d5033fbf  dmb sy
            b9001502  str w2, [x8, #0x14]
            d65f03c0  end: ret
        """)
    )
    assert [(row.base, row.offset) for row in rows] == [("arg0->0x8", 0x10), ("arg0->0x8", 0x14)]


def test_an_index_that_is_split_in_two_has_two_strides(assembled, analyzed):
    [row] = analyzed(
        assembled("""
            f9400408  ldr x8, [x0, #8]
            12000429  and w9, w1, #3
            53027c2a  lsr w10, w1, #2
            531e7529  lsl w9, w9, #2
            0b0a2129  add w9, w9, w10, lsl #8
            8b294108  add x8, x8, w9, uxtw
            d5033fbf  dmb sy
            b9004102  str w2, [x8, #0x40]
            d65f03c0  ret
        """)
    )
    assert (row.offset, row.strides) == (0x40, (4, 0x100))


def test_a_selected_offset_lists_its_candidates(assembled, analyzed):
    [row] = analyzed(
        assembled("""
            f9400408  ldr x8, [x0, #8]
            52800209  mov w9, #0x10
            5280040a  mov w10, #0x20
            7100003f  cmp w1, #0
            1a8a0129  csel w9, w9, w10, eq
            d5033fbf  dmb sy
            b8296902  str w2, [x8, x9]
            d65f03c0  ret
        """)
    )
    assert (row.offset, row.candidate_offsets) == (None, (0x10, 0x20))


def test_a_poll_gives_the_condition_that_ends_it(assembled, analyzed):
    [poll] = analyzed(assembled(BUSY_WAIT), MmioPoll)
    assert (poll.offset, poll.mask, poll.comparison, poll.value) == (4, 1 << 31, "==", 0)


def test_a_scan_is_an_array_and_no_poll(assembled, analyzed):
    [row] = analyzed(assembled(BUSY_WAIT.replace("b9400509  ldr w9, [x8, #4]", "b8404509  ldr w9, [x8], #4")))
    assert (type(row), row.offset, row.strides) == (MmioAccess, 0, (4,))


def test_an_undecodable_instruction_is_reported_and_the_rest_stands(assembled, analyzed):
    image = assembled("04a10000  add z0.s, z0.s, z1.s\n 88e17c40  casa w1, w0, [x2]" + BUSY_WAIT)
    assert [(gap.cause, gap.address) for gap in analyzed(image, AnalysisGap)] == [("undecodable", image.base)]
    assert len(analyzed(image, MmioAccess)) == 1


def test_a_function_over_budget_is_reported_and_claims_nothing(assembled, analyzed):
    [gap] = analyzed(assembled(BUSY_WAIT), AnalysisGap, max_steps=6)
    assert (gap.cause, gap.function) == ("budget", "sub_800000000")


def test_random_words_raise_nothing(assembled, analyzed):
    choose = random.Random(0)
    # Bit 27 keeps most of them out of the reserved encodings, so that they get run.
    listing = "\n".join(f"{choose.getrandbits(32) | 1 << 27:x}" if n % 9 else "d65f03c0" for n in range(1, 3000))
    assert analyzed(assembled(listing), AnalysisGap)


def test_stripped_functions_are_told_from_fragments_and_data(assembled):
    image = assembled("""
        a9bf7bfd  stp x29, x30, [sp, #-16]!
        94000007  bl called
        a8c17bfd  ldp x29, x30, [sp], #16
        d65f03c0  ret
        aa0003f3  mov x19, x0              an exception's landing pad
        94000003  bl called                which does not return
        a9bf7bfd  stp x29, x30, [sp, #-16]!
        d65f03c0  ret
        52800020  called: mov w0, #1
        d65f03c0  ret
        d503201f  nop
        52800020  mov w0, #1               nothing refers to it
        d65f03c0  ret
        52800020  mov w0, #1               the pointer below does
        d65f03c0  ret
        6c6c6548  "Hell"
        00000034  a pointer
        00000008
    """)
    assert [(f.section_offset // 4, f.size // 4, f.found_by) for f in find_functions(image)] == [
        (0, 6, "entry"),
        (6, 2, "prologue"),
        (8, 2, "call"),
        (11, 2, "gap"),
        (13, 2, "pointer"),
    ]


X0, X1, X2, X3 = 0x1000, 0x2000, 0x3000, 0x4000
LOADED = 0x77
# From Arm's manual: what is read, what is written, and the registers that change. None is a value that is not known.
TRANSFERS = {
    "b8404801 ldtr w1, [x0, #4]": ([(X0 + 4, 4)], [], {1: LOADED}),
    "b8404821 ldtr w1, [x1, #4]": ([(X1 + 4, 4)], [], {1: LOADED}),
    "781fe801 sttrh w1, [x0, #-2]": ([], [(X0 - 2, 2, X1)], {}),
    "88df7c01 ldlar w1, [x0]": ([(X0, 4)], [], {1: LOADED}),
    "c89f7c01 stllr x1, [x0]": ([], [(X0, 8, X1)], {}),
    "a8410801 ldnp x1, x2, [x0, #0x10]": ([(X0 + 16, 8), (X0 + 24, 8)], [], {1: LOADED, 2: LOADED}),
    "887f0801 ldxp w1, w2, [x0]": ([(X0, 4), (X0 + 4, 4)], [], {1: LOADED, 2: LOADED}),
    "8802fc01 stlxr w2, w1, [x0]": ([], [(X0, 4, X1)], {2: None}),
    "c8230801 stxp w3, x1, x2, [x0]": ([], [(X0, 8, X1), (X0 + 8, 8, X2)], {3: None}),
    "b8218002 swp w1, w2, [x0]": ([(X0, 4)], [(X0, 4, X1)], {2: LOADED}),
    "f821001f stadd x1, [x0]": ([(X0, 8)], [(X0, 8, None)], {}),
    "48227c04 casp x2, x3, x4, x5, [x0]": (
        [(X0, 8), (X0 + 8, 8)],
        [(X0, 8, None), (X0 + 8, 8, None)],
        {2: LOADED, 3: LOADED},
    ),
    "f873ac01 ldraa x1, [x0, #-0x630]!": ([(X0 - 0x630, 8)], [], {0: X0 - 0x630, 1: LOADED}),
    "b862f801 ldr w1, [x0, x2, sxtx #2]": ([(X0 + 4 * X2, 4)], [], {1: LOADED}),
    "d9ff9401 stz2g x1, [x0], #-0x70": ([], [(X0 + at, 8, 0) for at in (0, 8, 16, 24)], {0: X0 - 0x70}),
    "69900801 stgp": ([], [(X0 + 0x200, 8, X1), (X0 + 0x208, 8, X2)], {0: X0 + 0x200}),
    "f8801000 prfum pldl1keep, [x0, #1]": ([], [], {}),
    "1d010440 cpyp [x0]!, [x1]!, x2!": ([(X1, 1)], [(X0, 1, None)], {0: None, 1: None, 2: None}),
    "e5804001 str z1, [x0]": ([], [(X0, 16, None)], {}),
}


@pytest.mark.parametrize("line", TRANSFERS)
def test_rare_loads_and_stores_move_what_the_manual_says(line):
    word, text = line.split(maxsplit=1)
    assert decode(int(word, 16)).text == text
    does = effects(int(word, 16))
    slots = [X0, X1, X2, X3, *[0] * (REGISTER_COUNT - 4), term("unknown"), *[LOADED] * len(does.loads)]

    def known(formula):
        return value if isinstance(value := formula(slots), int) else None

    loads = [(known(address), width) for address, width in does.loads]
    stores = [(known(address), width, known(value)) for address, width, value in does.stores]
    assert (loads, stores, {slot: known(value) for slot, value in does.puts}) == TRANSFERS[line]


def memory_instructions():
    """One of each form that a seeded sweep finds, among loads and stores and among those of scalable vectors."""
    choose = random.Random(0)
    forms = {}
    for _ in range(80_000):
        word = choose.getrandbits(32)
        word = choose.choices([word & ~0x02000000 | 0x08000000, word & ~0x1E000000 | 0x84000000], [9, 1])[0]
        # Many forms need all ones, or zeros, where others have a register.
        word = word & ~choose.choice([0, 0x1F0000]) | choose.choice([0, 0, 0x7C00, 0x1F0000, 0x1F7C00])
        instruction = decode(word)
        if "[" in instruction.operands:
            shape = re.sub(r"\.\w+|\[\d+\]|\b[zp]\d+", "", instruction.form)
            forms.setdefault((shape, instruction.rn == SP, instruction.rd == SP), instruction)
    return forms.values()


def test_every_form_of_load_and_store_is_lifted_with_its_access_and_its_results():
    moves_only_tags = {"ldg", "ldgm", "stg", "st2g", "stgm"}
    faulty = []
    instructions = memory_instructions()
    for instruction in instructions:
        name, does = instruction.mnemonic, effects(instruction.word)
        changes = name.startswith((*ATOMICS, "cas", "cpy"))
        reads = (name.startswith("ld") or changes) and name not in moves_only_tags
        writes = (name.startswith(("st", "set")) or changes) and name not in moves_only_tags
        results = set() if name == "ldg" or name.startswith("cas") else set(instruction.outputs)
        if name.startswith(ATOMICS):
            results = {instruction.rd} - {SP}
        if re.search(r"#-?(0x|[1-9])\w*\]!$|\], (#-?(0x|[1-9])|x)", instruction.operands):  # It writes back.
            results.add(instruction.rn)
        if does is None or (bool(does.loads), bool(does.stores)) != (reads, writes) or results - dict(does.puts).keys():
            faulty.append(instruction)
    assert len(instructions) > 1500
    assert faulty == []


def test_unprivileged_accesses_are_lifted_and_reach_no_device(assembled, analyzed):
    image = assembled("""
        f9400408  ldr x8, [x0, #8]
        b8400901  ldtr w1, [x8]
        d5033fbf  dmb sy
        b8004901  sttr w1, [x8, #4]
        d65f03c0  ret
    """)
    assert analyzed(image, AnalysisGap) == analyzed(image) == []


@pytest.mark.parametrize("opcode", [0x14000000, 0x94000000])
def test_plain_branches_read_as_capstone_prints_them(opcode):
    disassembler = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    for words in (*range(-4, 5), 0x1234, (1 << 25) - 1, -(1 << 25)):
        word = opcode | words % (1 << 26)
        [(_, _, mnemonic, operands)] = disassembler.disasm_lite(word.to_bytes(4, "little"), 0)
        assert (decode(word).text, decode(word).distance) == (f"{mnemonic} {operands}", 4 * words)


def test_a_table_near_address_0_stays_one_whatever_its_index_may_be(assembled, analyzed):
    """U-Boot for the Raspberry Pi 4 looks up a result that may be an error, and is linked at 0x80000."""
    listing = """
    7100001f cmp w0, #0
    12b00002 mov w2, #0x7fffffff
    1a820021 csel w1, w1, w2, eq
    10000083 adr x3, 0x8001c
    b8615860 ldr w0, [x3, w1, uxtw #2]
    d65f03c0 ret
    00000000
    00000001
    """
    assert analyzed(assembled(listing, base=0x80000)) == []

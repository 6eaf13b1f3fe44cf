"""Forms of code that the made-up driver lacks."""

import random

from anefw import AnalysisGap, MmioAccess, MmioPoll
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

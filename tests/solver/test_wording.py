"""Conditions as C."""

import itertools
import random
import shutil
import subprocess

import pytest

from anefw_symbolic.solver.engine import compared
from anefw_symbolic.solver.formulas import claripy
from anefw_symbolic.solver.questions import at_most, can_hold, forget_answers
from anefw_symbolic.solver.wording import simplest, worded

P, Q = (claripy.BVS(name, 32, explicit_name=True) for name in "pq")
VALUES = (0, 1, 2, 5, 6, 0x7F, 0x80, 0xFF, 0x100, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFE, 0xFFFFFFFF)
ONE, ZERO = claripy.BVV(1, 32), claripy.BVV(0, 32)


def text_of(condition):
    forget_answers()
    return worded(simplest([condition], {"p": P, "q": Q}), {})


def text_without_solver(condition):
    with at_most(0):
        return text_of(condition)


@pytest.mark.parametrize(
    ("text", "forms"),
    [
        (
            "q >= 12",
            [claripy.UGT(Q, 11), claripy.UGE(Q, 12), claripy.Not(claripy.ULE(Q, 11)), claripy.ULT(ONE * 11, Q)],
        ),
        ("q >= 1 && q <= 5", [claripy.ULE(Q - 1, 4), claripy.UGT(Q - 6, -6), claripy.And(Q != 0, claripy.ULT(Q, 6))]),
        ("q <= 7", [claripy.LShR(Q, 3) == 0, Q & ~7 == 0, Q[31:3] == 0, claripy.ULT(Q.zero_extend(32), 8)]),
        ("q != 0", [claripy.UGT(Q, 0), claripy.If(Q == 0, ONE, ZERO) == 0]),
        ("(q & 0x4) == 4", [Q & 4 != 0, Q[2:2] == 1, claripy.SLT(Q << 29, 0)]),
        ("(s32)q <= 5", [claripy.SLT(Q, 6), claripy.Not(claripy.SGT(Q, 5))]),
        ("p < q", [claripy.ULT(P, Q), claripy.UGT(Q, P), claripy.Not(claripy.UGE(P, Q))]),
        ("(u32)(p - q + 4) <= 9", [claripy.ULE(P + 4 - Q, 9), claripy.ULT(P - (Q - 4), 10)]),
        (
            "q == 2 || q == 5 || q == 8",
            [claripy.Or(*(n == Q for n in order)) for order in itertools.permutations((2, 5, 8))],
        ),
    ],
)
def test_a_condition_has_one_text_with_or_without_the_solver(text, forms):
    assert {word(form) for form in forms for word in (text_of, text_without_solver)} == {text}


def test_the_solver_finds_the_range_in_a_formula():
    assert text_of(claripy.ULE(Q.zero_extend(32) * 3, 36)) == "q <= 12"


def random_value(rng, depth):
    if not depth:
        return rng.choice([P, Q])
    a, b = random_value(rng, depth - 1), random_value(rng, rng.randrange(depth))
    number, shift = rng.choice(VALUES), rng.randrange(1, 31)
    builders = [
        lambda: rng.choice([a + b, a - b, a & b, a | b, a ^ b, a * b, ~a, -a]),
        lambda: rng.choice([a + number, a & number, a | number, a ^ number, a * number]),
        lambda: rng.choice([a << shift, a >> shift, claripy.LShR(a, shift)]),
        lambda: rng.choice([a[shift:0].sign_extend(31 - shift), claripy.Concat(a[shift:0], b[31 : shift + 1])]),
        lambda: (a.zero_extend(32) + b.sign_extend(32) * 3)[31 + shift : shift],
        lambda: claripy.If(random_test(rng, depth - 1), a, rng.choice([b, ONE * number])),
    ]
    return rng.choice(builders)()


def random_test(rng, depth):
    a = random_value(rng, depth)
    b = rng.choice([random_value(rng, rng.randrange(depth + 1)), ONE * rng.choice(VALUES)])
    return rng.choice([a == b, a != b, claripy.ULT(a, b), claripy.UGE(a, b), claripy.SLT(a, b), claripy.SLE(a, b)])


def test_a_c_compiler_reads_each_formula_as_the_solver_does(tmp_path):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not on the PATH")
    rng = random.Random(0)
    conditions = [
        claripy.ULE(P[2:0] + 7, Q[2:0]),
        claripy.SLE(P[4:0], Q[4:0]),
        claripy.ULT(P.zero_extend(32) * 3, Q.sign_extend(32)),
        *(random_test(rng, depth) for depth in (1, 2, 3) for _ in range(60)),
    ]
    texts = [text_without_solver(condition) for condition in conditions]
    tried = [(condition, text) for condition, text in zip(conditions, texts, strict=True) if not text.endswith("...")]
    pairs = rng.sample(list(itertools.product(VALUES, VALUES)), 16)
    source = ["#include <stdint.h>", "#include <stdio.h>"]
    source += [f"typedef uint{n}_t u{n}; typedef int{n}_t s{n};" for n in (8, 16, 32, 64)]
    prints = "".join(f"putchar('0' + ({text}));\n" for _, text in tried)
    source += [f"void test(u64 p, u64 q) {{ {prints} }}", "int main(void) {"]
    source += [*(f"test({p}, {q});" for p, q in pairs), "}"]
    (tmp_path / "c.c").write_text("\n".join(source))
    subprocess.run(["gcc", "-w", "-fwrapv", "c.c", "-o", "c"], cwd=tmp_path, check=True)
    digits = subprocess.check_output([tmp_path / "c"])
    wrong = {
        text: condition
        for ((p, q), (condition, text)), digit in zip(itertools.product(pairs, tried), digits, strict=True)
        if can_hold(condition, [p == P, q == Q]) != (digit == ord("1"))
    }
    assert wrong == {}


@pytest.mark.parametrize(("code", "holds"), [(0, False), (1, True), (3, True), (8, False), (9, True), (11, True)])
@pytest.mark.parametrize("bits", [32, 64])
def test_a_masked_value_beside_a_number_past_its_mask(code, holds, bits):
    """The codes are EQ, NE, CC, HI, LS and LT, and every value of 7 bits is below 256."""
    masked = claripy.BVS("q", 32) & 0x7F
    result = compared(code, masked if bits == 32 else claripy.ZeroExt(32, masked), claripy.BVV(256, bits))
    assert (result.is_true(), result.is_false()) == (holds, not holds)

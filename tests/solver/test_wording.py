"""Conditions as C."""

import itertools
import shutil
import subprocess

import pytest

from anefw_symbolic.solver.formulas import at_most, claripy, forget_answers, substituted
from anefw_symbolic.solver.wording import worded

P, Q = (claripy.BVS(name, 32, explicit_name=True) for name in "pq")
VALUES = (0, 1, 2, 5, 6, 0x7F, 0x80, 0xFF, 0x100, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFE, 0xFFFFFFFF)


def text_of(condition):
    return worded([condition], {"p": P, "q": Q}, {"p": "p", "q": "q"})


def test_a_condition_is_given_by_its_formula_once_the_solver_has_been_asked_enough():
    forget_answers()
    with at_most(1):
        assert text_of(claripy.ULE(Q - 1, 4)) == "(u32)(q - 1) <= 4"
    assert text_of(claripy.ULE(Q - 1, 4)) == "q >= 1 && q <= 5"


def test_the_order_of_operands_does_not_change_the_text():
    with at_most(0):
        texts = {text_of(claripy.Or(*(n == Q for n in order))) for order in itertools.permutations((2, 5, 8))}
    assert texts == {"(q == 2) || (q == 5) || (q == 8)"}


def test_a_c_compiler_reads_each_formula_as_the_solver_does(tmp_path):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not on the PATH")
    conditions = [
        claripy.ULE(P - Q, 4),
        claripy.ULE(P[2:0] + 7, Q[2:0]),
        claripy.SLT(P, Q),
        claripy.SGT(P + Q, -2),
        claripy.SLE(P[4:0], Q[4:0]),
        claripy.UGT(~P, Q << 4),
        P[7:0].sign_extend(24) == Q,
        P >> 31 == Q,
        claripy.ULT(P.zero_extend(32) * 3, Q.sign_extend(32)),
    ]
    pairs = list(itertools.product(VALUES, VALUES))
    source = ["#include <stdint.h>", "#include <stdio.h>"]
    source += [f"typedef uint{n}_t u{n}; typedef int{n}_t s{n};" for n in (8, 16, 32, 64)]
    with at_most(0):
        prints = "".join(f"putchar('0' + ({text_of(condition)}));" for condition in conditions)
    source += [f"void test(u64 p, u64 q) {{ {prints} }}", "int main(void) {"]
    source += [*(f"test({p}, {q});" for p, q in pairs), "}"]
    (tmp_path / "c.c").write_text("\n".join(source))
    subprocess.run(["gcc", "-w", "c.c", "-o", "c"], cwd=tmp_path, check=True)
    expected = [
        substituted(condition, [(P, claripy.BVV(p, 32)), (Q, claripy.BVV(q, 32))]).is_true()
        for p, q in pairs
        for condition in conditions
    ]
    assert [digit == ord("1") for digit in subprocess.check_output([tmp_path / "c"])] == expected

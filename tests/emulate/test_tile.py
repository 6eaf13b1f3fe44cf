"""The accumulator's kernel on other CPUs, and on each of its paths."""

import re
from fractions import Fraction

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from anefw_emulate.program.accumulator import accumulate
from anefw_emulate.program.tile import emit_tile, tile_for


def inner_loop(triple, cpu, features):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    module = ir.Module()
    kinds = [ir.DoubleType().as_pointer(), *[ir.FloatType().as_pointer()] * 3, ir.IntType(64)]
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), kinds), "kernel")
    builder = ir.IRBuilder(function.append_basic_block())
    emit_tile(builder, tile_for(triple, features), function.args[:4], function.args[4], masked=True, wide=False)
    builder.ret_void()
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu=cpu, features=features, opt=3)
    parsed, passes = llvm.parse_assembly(str(module)), llvm.create_pass_builder(machine, llvm.PipelineTuningOptions(3))
    passes.getModulePassManager().run(parsed, passes)
    return re.search(r"^(\.LBB\w+):\n((?:\t.*\n)*?)\t\S+\t\1$", machine.emit_assembly(parsed), re.MULTILINE)[2]


@pytest.mark.parametrize(
    ("triple", "cpu", "features", "multiply_add", "count", "stack"),
    [
        ("aarch64-linux-gnu", "apple-m1", "", "fmla", 16, r"\b(sp|x29|st[rp])\b"),
        ("x86_64-linux-gnu", "haswell", "+avx2,+fma", "vfmadd", 8, "%r[sb]p"),
    ],
)
def test_the_inner_loop_keeps_its_sums_in_registers(triple, cpu, features, multiply_add, count, stack):
    if triple.partition("-")[0] != llvm.get_default_triple().partition("-")[0].replace("arm64", "aarch64"):
        llvm.initialize_all_targets()
        try:
            llvm.Target.from_triple(triple)
        except RuntimeError:
            pytest.skip(f"this llvmlite cannot compile for {triple}")
    loop = inner_loop(triple, cpu, features)
    assert loop.count(multiply_add) >= count
    assert not re.search(stack, loop)


def exact_sum(x, w):
    total = 0
    for a, b in zip(x.tolist(), w.tolist(), strict=True):
        if a and b and sum(max(np.frexp(value)[1] - 1, -14) for value in (a, b)) >= -16:
            total += int(abs(Fraction(a) * Fraction(b)) * 2**16 + Fraction(1, 2)) * (1 if a * b > 0 else -1)
    return total


@pytest.mark.parametrize("scale", [2**-7, 2**-2, 1, 3, 16])
def test_sums_of_every_size_are_exact(scale):
    """The bias cancels all but 7 steps of each sum, so that fp16 shows its last bit."""
    random = np.random.default_rng(0)
    x, w = (random.standard_normal((2, 9, 200)) * scale).astype("f2")
    x, w = (np.copysign(abs(x) + 0.25, x), np.copysign(abs(w) + 0.25, w)) if scale == 1 else (x, w)
    biases = np.array([[(7 - exact_sum(x[0], row)) / 2**16 for row in w]])
    zero = np.zeros(1, np.int64)
    result = accumulate(x[0], zero, zero, np.arange(200), w[None], zero, biases, np.full(biases.shape, 2.0**16))
    assert result.ravel().tolist() == [7] * 9

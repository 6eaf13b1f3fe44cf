"""The matching of functions, against the symbols that were taken from one side."""

from dataclasses import replace

import pytest

import anefw
from anefw import Context, Function
from anefw_symbolic.diff.differ import CodeDiffer
from anefw_symbolic.diff.matching import match_functions
from anefw_symbolic.diff.side import Side
from helpers import functions_in


def side_of(image, environment):
    required = {**dict.fromkeys(CodeDiffer.optional, ()), **functions_in(image)}
    return Side.of(image, Context(environment=environment, required=required))


def matched_names(old, new, environment):
    """Each match as the names that the two functions had before the new image was stripped."""
    matches = match_functions(side_of(old, environment), side_of(replace(new, symbols=()), environment))
    before, after = ({symbol.address: symbol.name for symbol in image.symbols} for image in (old, new))
    return [(before.get(a), after.get(b)) for a, b in matches.items()]


def test_equal_functions_are_told_apart_by_their_callers(compiled, environment):
    twins = [f"__attribute__((noinline)) int twin{n}(int *p) {{ return p[3] ^ 0x55; }}" for n in range(4)]
    users = [f"int user{n}(int *p) {{ return twin{n}(p) * {1001 + 2 * n} + p[{9 + n}]; }}" for n in range(4)]
    old = compiled("\n".join(twins + users), "-O1")
    new = compiled("\n".join(twins[::-1] + users), "-O1")
    pairs = matched_names(old, new, environment)
    assert len(pairs) == 8
    assert all(before == after for before, after in pairs)


def test_real_drivers(shared, environment):
    old, new = (anefw.load(shared / f"trials/code/lima-{version}.ko") for version in ("6.1", "6.12"))
    pairs = matched_names(old, new, environment)
    right = sum(before == after for before, after in pairs)
    in_both = set.intersection(*({one.name for one in image.symbols if one.kind == "function"} for image in (old, new)))
    assert right >= 0.9 * len(in_both)
    assert right >= 0.98 * len(pairs)
    unrelated = matched_names(anefw.load(shared / "trials/code/venus-core.ko"), new, environment)
    assert sum(before != after for before, after in unrelated) <= 0.02 * len(in_both)


@pytest.mark.parametrize("row", ["2,0", "4,2"])
def test_patch_sites_give_the_functions_of_a_module(compiled, row):
    source = f"""
        #define PATCHED __attribute__((noinline, patchable_function_entry({row})))
        PATCHED int called(int x) {{ return x + 1; }}
        PATCHED int caller(int x) {{ return 2 * called(x); }}
        PATCHED int alone(int x) {{ return x - 7; }}
        int (*table)(int) = caller;
    """
    image = compiled(source, "-O2")
    starts = sorted(symbol.address for symbol in image.symbols if symbol.kind == "function")
    assert [function.address for function in functions_in(replace(image, symbols=()))[Function]] == starts

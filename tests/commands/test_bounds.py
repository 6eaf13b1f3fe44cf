"""What fails or runs out in one function is a gap there, and the budget bounds memory."""

import tracemalloc
from pathlib import Path

import pytest

from anefw import AnalysisGap, Command
from anefw_symbolic.commands import search

SOURCE = Path(__file__).with_name("costly.c")
SMALL_IDS = [10, 11, 12, 13]
LARGE_IDS = [high << 8 | middle << 4 | low for high in range(6) for middle in range(4) for low in range(4)]


@pytest.fixture(scope="module")
def path(compiled):
    return compiled(SOURCE, "clang", "-Oz")


@pytest.fixture(scope="module")
def findings(path, recovered):
    return recovered(path)


def ids(findings, dispatcher):
    return [one.id for one in findings if isinstance(one, Command) and one.dispatcher_name == dispatcher]


def gaps(findings):
    return [(one.function, one.cause) for one in findings if isinstance(one, AnalysisGap)]


def test_flags_and_counts_do_not_use_up_the_budget(findings):
    assert gaps(findings) == []
    assert {one.dispatcher_name for one in findings if isinstance(one, Command)} == {"small", "large"}


def test_only_the_functions_that_run_out_are_gaps(path, recovered):
    found = recovered(path, max_steps=1000)
    assert ("large", "budget") in gaps(found)
    assert ids(found, "small") == SMALL_IDS


def test_a_dispatcher_as_large_as_apples_needs_no_names(findings):
    assert ids(findings, "large") == LARGE_IDS


@pytest.mark.usefixtures("findings")  # So the lifter is loaded already.
def test_the_budget_bounds_memory(path, recovered):
    tracemalloc.start()
    try:
        recovered(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize("error", [RecursionError, KeyError])
def test_an_error_in_one_function_loses_nothing_else(path, recovered, monkeypatch, error):
    selectors = search.selectors

    def fail_but_in_small(code, function, max_steps):
        if function.name != "small":
            raise error
        return selectors(code, function, max_steps)

    monkeypatch.setattr(search, "selectors", fail_but_in_small)
    found = recovered(path)
    assert ("large", "failed") in gaps(found)
    assert ids(found, "small") == SMALL_IDS

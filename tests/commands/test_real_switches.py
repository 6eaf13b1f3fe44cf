from collections import Counter

import pytest

from anefw import AnalysisGap, Command
from anefw_symbolic.commands.findings import DispatcherCandidate


def test_the_switches_of_real_drivers_are_not_commands(shared, recovered):
    drivers = sorted((shared / "samples" / "drivers").glob("*.ko"))
    assert len(drivers) == 6
    assert {type(finding) for path in drivers for finding in recovered(path)} <= {DispatcherCandidate}


def dispatchers(findings):
    """How many commands each has."""
    assert not any(isinstance(one, AnalysisGap) and one.cause == "failed" for one in findings)
    return Counter(one.dispatcher for one in findings if isinstance(one, Command))


@pytest.mark.parametrize(("case", "counts"), [("config_switch_as_commands", []), ("stack_message_crash", [7])])
def test_small_cases(shared, recovered, case, counts):
    assert list(dispatchers(recovered(shared / "trials/cases" / case / "in.o")).values()) == counts


def test_venus_has_the_handlers_of_its_firmwares_messages_and_no_others(shared, recovered):
    assert list(dispatchers(recovered(shared / "trials/code/venus-core.ko")).values()) == [20]


@pytest.mark.slow
def test_op_tee_has_its_entries_for_fast_and_standard_calls(shared, recovered):
    assert dispatchers(recovered(shared / "trials/code/optee-rk3399.elf")).keys() == {0x30014E1C, 0x3002E268}


def test_a_switch_that_jumps_to_its_own_start_is_the_same_in_any_part(shared, recovered):
    path, recursive = shared / "trials/code/optee-rk3399.elf", frozenset({0x300570EC})
    alone = recovered(path, parts=[recursive])
    assert alone and recovered(path, parts=[frozenset(), recursive]) == alone

"""Code that was written elsewhere, against Debian's source."""

import pytest


@pytest.mark.slow
def test_psci_has_the_conditions_of_its_source(shared, solved):
    """lib/psci/psci_main.c of Trusted Firmware 2.12.1, and plat/rockchip/common/plat_topology.c."""
    select = solved(shared / "field/bare-metal/rk3328-clang-Oz.elf", options={"messages": {"max_steps": 250}})
    secure = select("rk3328", "id", "command_conditions", "condition = '(x7 & 0x1) == 1' AND result = 0xffffffff")
    assert len(secure) == 25
    affinity_info = dict(select("rk3328", "condition, result", "command_conditions", "id = 0x84000004"))
    assert affinity_info["x2 == 0"] == affinity_info["(x1 & 0xfffc) == 0"] == 0xFFFFFFFE
    completed = {number for (number,) in select("rk3328", "id", "command_examples", "outcome = 'completed'")}
    assert {0x84000000, 0x84000004, 0xC4000004, 0x8400000A} <= completed
    assert 0x84000012 not in completed  # This platform has no SYSTEM_RESET2.


@pytest.mark.slow
def test_optee_rpc_cmd_checks_its_parameters(shared, solved):
    """drivers/tee/optee/rpc.c: getting the time and sleeping each take one parameter."""
    select = solved(shared / "field/drivers/optee.ko")
    counts = select("optee", "id, minimum, maximum", "command_fields", "offset = 0x1c AND id IN (3, 5)")
    assert sorted(counts) == [(3, 1, 1), (5, 1, 1)]
    assert {(3,), (5,)} <= set(select("optee", "id", "command_examples", "outcome = 'completed'"))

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


@pytest.mark.slow
def test_a_call_that_is_turned_away_in_the_saved_registers_is_not_completed(shared, solved):
    """With link-time optimisation, `SMC_RET1(handle, SMC_UNK)` is all that shows of PSCI's refusals.

    plat/xilinx/zynqmp/plat_psci.c has no SYSTEM_RESET2, and CPU_ON's entry point has 32 or 64 bits, by its id.
    """
    select = solved(shared / "field/bare-metal/zynqmp-gcc-Os.elf")
    outcomes = dict(select("zynqmp", "id, outcome", "command_examples", "id IN (0x84000000, 0x84000012)"))
    assert outcomes == {0x84000000: "completed", 0x84000012: "rejected"}
    assert select("zynqmp", "result", "command_examples", "id = 0x84000000") == [(0x10001,)]  # PSCI 1.1
    secure = select("zynqmp", "condition, result", "command_conditions", "id = 0x84000000 AND condition LIKE '%x7%'")
    assert secure == [("(x7 & 0x1) == 1", 0xFFFFFFFF)]
    entries = select("zynqmp", "id, width", "command_fields", "id IN (0x84000003, 0xC4000003) AND name = 'x2'")
    assert dict(entries) == {0x84000003: 4, 0xC4000003: 8}


@pytest.mark.slow
def test_the_size_of_a_reply_is_no_status(shared, solved):
    """drivers/scmi-msg/common.h: every handler sets `out_size_out`, and its status lies behind the pointer `out`."""
    select = solved(shared / "field/bare-metal/rk3588-gcc-Os.elf", options={"messages": {"max_steps": 250}})
    assert select("rk3588", "DISTINCT status_offset", "command_examples", "dispatcher = 0x51b88") == [(None,)]

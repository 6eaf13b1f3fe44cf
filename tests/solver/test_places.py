"""Messages on the stack, in a ring and elsewhere. The expected values are from tests/firmware/messages.c."""

import pytest

from helpers import ROOT

DISPATCHERS = ("from_stack", "from_ring", "from_global", "from_call", "from_member", "for_ever")
ID, VALUE, EXTRA = 8, 12, 16


@pytest.fixture(scope="module")
def select(tmp_path_factory, solved):
    pytest.importorskip("ziglang")
    from corpus.firmware.linked import zig

    path = tmp_path_factory.mktemp("places") / "messages.o"
    options = ("-target", "aarch64-none-elf", "-O2", "-fstack-protector-strong", "-c", "messages.c")
    zig("clang", *options, "-o", str(path), folder=ROOT / "tests/firmware")
    return solved(path)


@pytest.mark.parametrize("name", DISPATCHERS)
def test_the_fields_are_found_wherever_the_message_lies(select, name):
    own = f"dispatcher IN (SELECT dispatcher FROM commands WHERE dispatcher_name = '{name}')"
    found = select("messages", "id, offset, width", "command_fields", f"{own} AND direction != 'out'")
    assert sorted(found) == [(number, offset, 4) for number in range(1, 8) for offset in (ID, VALUE, EXTRA)]
    assert select("messages", "sum(solved)", "command_examples", own) == [(7,)]


def test_a_message_that_an_import_fills_in(shared, solved):
    """`struct msg { unsigned a, b, id, c, d, e; }`, of which each handler reads `c` and `d`."""
    select = solved(shared / "trials/cases/stack_message_crash/in.o")
    found = select("in.o", "id, offset", "command_fields")
    assert sorted(found) == [(number, offset) for number in range(1, 8) for offset in (8, 12, 16)]

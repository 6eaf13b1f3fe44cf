"""Dispatchers and candidates, by where their ids come from. The comments in origins.c say what each switch is."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import anefw
from anefw import AnalysisGap, Command
from anefw.arm64 import SP
from anefw.code import Location, PointerPath
from anefw_symbolic.commands.analyzer import CommandAnalyzer
from anefw_symbolic.commands.findings import DispatcherCandidate
from helpers import rows, run_in_parts

SOURCE = Path(__file__).with_name("origins.c")
SIGNS = re.findall(r"/\* sign (\w+): (\w+) (.*) \*/", SOURCE.read_text())
CANDIDATES = re.findall(r"/\* candidate (\w+): (\w+), (.*) \*/", SOURCE.read_text())
# As `struct message` has them.
ID_OFFSET, ID_SIZE, MESSAGE_SIZE = 4, 2, 32


@pytest.fixture(scope="module", params=["clang -O2", "clang -Oz", "gcc -O2"])
def path(request, compiled):
    return compiled(SOURCE, *request.param.split())


@pytest.fixture(scope="module")
def findings(path, recovered):
    return recovered(path)


def commands(findings, dispatcher):
    return [one for one in findings if isinstance(one, Command) and one.dispatcher_name == dispatcher]


def candidates(findings):
    return [one for one in findings if isinstance(one, DispatcherCandidate)]


@pytest.mark.parametrize(("name", "basis", "ids"), SIGNS, ids=[name for name, *_ in SIGNS])
def test_each_sign_makes_a_dispatcher(findings, name, basis, ids):
    found = commands(findings, name)
    assert [(command.id, command.basis) for command in found] == [(int(number, 0), basis) for number in ids.split()]
    called = [command for command in found if command.dispatch not in ("inline", "virtual")]
    assert [int(command.handler_name.removeprefix(f"{name}_"), 0) for command in called] == [c.id for c in called]


@pytest.mark.parametrize(("name", "origin", "reason"), CANDIDATES, ids=[name for name, *_ in CANDIDATES])
def test_other_switches_are_candidates_with_their_reasons(findings, name, origin, reason):
    assert commands(findings, name) == []
    (candidate,) = [one for one in candidates(findings) if one.function == name]
    assert candidate.id_origin == origin
    assert reason in candidate.reasons


def test_a_callback_is_not_taken_from_a_table_that_happens_to_fit(findings):
    callback = commands(findings, "notifying")[-1]
    assert (callback.id, callback.handler, callback.vtable) == (9, None, None)


def test_a_length_from_the_mailbox_is_no_id(findings):
    (candidate,) = [one for one in candidates(findings) if one.function == "checking"]
    assert "for: its id comes from a mailbox" in candidate.reasons
    assert "against: it is the length" in candidate.reasons


def test_candidates_are_ranked_and_nothing_is_a_gap(findings):
    assert sorted(one.rank for one in candidates(findings)) == list(range(1, len(candidates(findings)) + 1))
    ranks = {one.function: one.rank for one in candidates(findings)}
    assert ranks["stepping"] < ranks["built"]
    assert not any(isinstance(one, AnalysisGap) for one in findings)


def test_a_message_may_lie_anywhere(path, findings):
    symbols = {symbol.name: symbol.address for symbol in anefw.load(path).symbols}

    def place(name):
        command = commands(findings, name)[0]
        return command.message_path, command.id_offset, command.id_size

    slot = Location.at(symbols["ring"], (MESSAGE_SIZE,))
    assert place("slotted") == place("circling") == (slot, ID_OFFSET, ID_SIZE)
    assert place("fixed") == (Location.at(symbols["inbox"]), ID_OFFSET, ID_SIZE)
    assert place("copied") == (Location(PointerPath.register(0)), ID_OFFSET, ID_SIZE)
    assert place("polled") == (Location.at(0x285408810), 0, 4)
    for name, offset in (("owned", 0x830), ("mailed", 0x1000)):
        register, *rest = place(name)
        assert (register.offset, rest) == (offset, [0, 4])
    on_stack, *rest = place("served")
    assert (on_stack.pointer, rest) == (PointerPath.register(SP), [ID_OFFSET, ID_SIZE])
    assert on_stack.offset <= -MESSAGE_SIZE
    assert place("trapped") == (None, None, None)
    assert commands(findings, "trapped")[0].id_argument == 0


def test_in_a_process_the_shape_of_a_switch_is_not_enough(path):
    image = replace(anefw.load(path), is_hosted=True)
    found = run_in_parts(CommandAnalyzer(), image)
    assert commands(found, "served")
    assert not commands(found, "fixed")
    assert any(one.function == "fixed" and "user-space" in one.reasons for one in candidates(found))


def test_candidates_have_a_view_of_their_own(compiled, tmp_path):
    db = tmp_path / "kb.db"
    assert not anefw.analyze(compiled(SOURCE, "clang", "-O2"), db=db, only=["commands"]).errors
    assert {name for (name,) in rows(db, "SELECT dispatcher_name FROM commands")} == {name for name, *_ in SIGNS}
    sql = "SELECT ids, first_ids, id_place FROM dispatcher_candidates WHERE function = 'sizing'"
    assert rows(db, sql) == [(5, "0x1 0x2 0x3 0x5 0x6", "[arg0+0x8]")]

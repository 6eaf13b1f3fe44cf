"""`diff` tells what code does differently, and nothing else. The right values are in versions.c."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import anefw
from anefw import Command, CommandCondition, CommandField, Context
from anefw_symbolic.diff.differ import CodeDiffer
from anefw_symbolic.sent.findings import SentField
from helpers import ROOT

SOURCE = Path(__file__).with_name("versions.c")
OTHER_REGISTERS = [f"-ffixed-x{number}" for number in (9, 10, 20, 21)]


@pytest.fixture(scope="module")
def changes_to(tmp_path_factory, environment):
    """From version 1 to a build with these flags."""
    pytest.importorskip("ziglang")
    folder = tmp_path_factory.mktemp("versions")

    def side(*flags):
        path = folder / f"{len(list(folder.iterdir()))}.o"
        compiler = [sys.executable, "-m", "ziglang", "clang", "--target=aarch64-none-elf", "-O2", "-c"]
        subprocess.run([*compiler, *flags, SOURCE, "-o", path], check=True)
        image = anefw.load(path, environment=environment)
        return image, anefw.context_for(
            path, image, CodeDiffer.requires, optional=CodeDiffer.optional, environment=environment
        )

    old = side("-DV=1")

    def changes(*flags):
        new = side(*flags)
        assert new[0].source.sha256 != old[0].source.sha256
        return [one for one in CodeDiffer().diff(old[0], new[0], old[1], new[1]) if one.change != "matched"]

    return changes


@pytest.fixture(scope="module")
def changes(changes_to):
    return changes_to("-DV=2")


def test_values_bits_and_polls(changes):
    assert [(one.what, one.subject, one.old, one.new) for one in changes if one.what != "function"] == [
        ("value written", "0x23b100044 in start", "0x10", "0x30"),
        ("bits polled", "0x23b100048 in start", "until bit 0 set", "until bit 2 set"),
        ("bits set", "0x23b10004c in start", "0x2 (bit 1)", "0x200 (bit 9)"),
        ("bits cleared", "0x23b100050 in start", None, "0x40 (bit 6)"),
        ("bits tested", "0x23b100054 in tested", "0x10 (bit 4)", "0x20 (bit 5)"),
    ]


def test_exactly_the_functions_that_differ(changes):
    defined = re.findall(r"^(?:int|void|unsigned|float) (\w+)\(.*\)(?: \{|$)", SOURCE.read_text(), re.MULTILINE)
    verdicts = {one.subject: one.change for one in changes if one.what == "function"}
    assert (verdicts.pop("checksum"), verdicts.pop("retired")) == ("added", "removed")
    assert verdicts == {name: "changed" for name in defined if not name.startswith(("same", "checksum", "retired"))}


def test_a_row_says_what_differs_and_calls_come_first(changes):
    cells = {one.subject: (one.old, one.new) for one in changes if (one.what, one.change) == ("function", "changed")}
    assert list(cells)[:2] == ["other_callee", "other_text"]
    assert set(list(cells)[-2:]) == {"other_member", "other_flush"}
    assert cells["other_letter"] == ('"r"', '"w"')
    assert cells["other_service"] == ("a callee's arg0 = 0x84000008", "a callee's arg0 = 0x84000009")
    assert cells["other_text"] == ('"going up"', '"going down"')
    assert cells["other_argument"] == ("left arg1 = 7", "left arg1 = 9")
    assert cells["other_bound"] == ("< 0xc", "< 0xd")
    assert cells["other_member"] == ("+0x4", "+0x8")
    assert cells["other_table"] == ("0x11 at 0x8 of a table", "0x12 at 0x8 of a table")


@pytest.mark.parametrize("flags", [["-ffunction-sections", "-falign-functions=256"], OTHER_REGISTERS])
def test_other_addresses_and_registers_are_no_change(changes_to, flags):
    assert changes_to("-DV=1", *flags) == []


def compared(environment, *sides):
    """Two images with only these findings."""
    image = anefw.load(ROOT / "corpus/drivers/toy_engine.ko", environment=environment)
    kinds = (*CodeDiffer.requires, *CodeDiffer.optional)
    found = [{kind: [one for one in side if type(one) is kind] for kind in kinds} for side in sides]
    contexts = [Context(environment=environment, required=required) for required in found]
    return [(one.change, one.what, one.old, one.new) for one in CodeDiffer().diff(image, image, *contexts)]


def command(fields, *conditions):
    about = {"evidence": "inferred", "dispatcher": 0, "id": 1}
    handling = {"handler": None, "handler_name": None, "dispatch": "inline", "arm": 0, "basis": "names"}
    field = CommandField(
        **about, command="RUN", offset=0, width=4, direction="in", name=None, minimum=None, maximum=None
    )
    failure = {"on_failure": "error", "message": None, "result": None, "address": None}
    return [
        Command(**about, **handling, name="RUN", dispatcher_name="dispatch"),
        *(replace(field, offset=offset, name=name) for offset, name in fields.items()),
        *(CommandCondition(**about, **failure, command="RUN", condition=text) for text in conditions),
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["count > 11"], ["n >= 12"]),
        (["count != 0", "count <= 8"], ["n >= 1 && n <= 8"]),
        (["count <= 15 && field_c <= 7"], ["a_size <= 7", "n <= 15"]),
        (["(u32)(count + field_c) <= 0x100"], ["(u32)(a_size + n) <= 0x100"]),
        (["count == 1 || field_c == 2"], ["a_size == 2 || n == 1"]),
        (["count == field_c"], ["a_size == n"]),
        (["loaded[count] == 1"], ["state[n] == 1"]),
    ],
)
def test_conditions_that_mean_the_same(environment, old, new):
    assert compared(environment, command({8: "count", 12: None}, *old), command({8: "n", 12: "a_size"}, *new)) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [("count > 11", "n > 12"), ("count < field_c", "a_size < n"), ("(count - field_c) == 1", "(a_size - n) == 1")],
)
def test_conditions_that_do_not(environment, old, new):
    sides = command({8: "count", 12: None}, old), command({8: "n", 12: "a_size"}, new)
    assert compared(environment, *sides) == [("changed", "condition", old, new)]


def test_a_field_that_moves_is_one_change(environment):
    sides = command({8: "count"}, "count <= 8"), command({16: "count"}, "count <= 8")
    assert compared(environment, *sides) == [("changed", "message field", "in, 4 bytes at 0x8", "in, 4 bytes at 0x10")]


def sent(number, length, *fields):
    about = {"evidence": "inferred", "function": "stop", "address": 0, "sender": "send", "basis": "register"}
    return [SentField(**about, id=number, length=length, offset=at, width=size, value=it) for at, size, it in fields]


def test_messages_that_are_sent(environment):
    old = [*sent(1, 8, (4, 2, 1), (6, 2, 2)), *sent(2, 8, (4, 4, 5)), *sent(3, 8, (4, 4, None)), *sent(4, 4, (0, 4, 4))]
    new = [*sent(1, 8, (4, 4, 0x20001)), *sent(2, 8, (4, 4, 6)), *sent(3, 12, (4, 8, None)), *sent(5, 6, (0, 4, 5))]
    assert compared(environment, old, new) == [
        ("removed", "sent message", "4 bytes", None),
        ("added", "sent message", None, "6 bytes"),
        ("changed", "sent message", "0x5 at 0x4", "0x6 at 0x4"),
        ("changed", "sent message", "8 bytes", "12 bytes"),
    ]

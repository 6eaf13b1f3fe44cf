"""A dispatcher that serves a global ring in a loop. The expected values are from ring.c."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from anefw.cli.main import main
from anefw_emulate.firmware.journal import Stop
from anefw_emulate.firmware.machine.emulator import Emulator
from helpers import AMPLE_SECONDS

GCC = "aarch64-linux-gnu-gcc"
BUILDS = {
    "shifts": "-O2",  # It finds the slot by `(i + 2 * i) << 5`.
    "product": "-Os",
    "sleeps": "-O2 -DSLEEPS",
    "stripped": "-O2 -s -fno-toplevel-reorder",  # The stack lies just above the ring.
    "silent": "-O2 -DSILENT",
}
WITH_STATUS = [name for name in BUILDS if name != "silent"]
POWER, START, STOP, ASK = 0x10, 0x11, 0x12, 0x40
LEVEL, SIZE = 4, 8


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not shutil.which(GCC):
        pytest.skip(f"it needs {GCC}")
    path = tmp_path_factory.mktemp("builds")
    for name, options in BUILDS.items():
        flags = f"{options} -ffreestanding -nostdlib -static -fno-pie".split()
        subprocess.run([GCC, *flags, Path(__file__).with_name("ring.c"), "-o", path / f"{name}.elf"], check=True)
    return path


@pytest.fixture(scope="module")
def select(folder, solved):
    select = solved(folder)
    return lambda build, *query: select(f"{build}.elf", *query)


@pytest.fixture(scope="module")
def emulate(folder, tmp_path_factory):
    db = tmp_path_factory.mktemp("runs") / "kb.db"

    def run(*flags):
        usual = (folder / "shifts.elf", "--db", db, "--timeout", AMPLE_SECONDS, "--format", "json")
        return CliRunner().invoke(main, ["emulate", *map(str, usual), *flags], catch_exceptions=False)

    return run


@pytest.mark.parametrize("build", BUILDS)
def test_the_message_is_a_slot_with_its_id_first(select, build):
    ((message, id_offset),) = select(build, "DISTINCT message, id_offset", "commands")
    assert message.startswith("0x")
    assert message.endswith("[]")
    assert id_offset == 0
    assert select(build, "detail", "analysis_gaps") == []


@pytest.mark.parametrize("build", WITH_STATUS)
def test_rejections_are_seen_and_the_empty_ring_is_none(select, build):
    ranges = select(build, "id, offset, minimum, maximum", "command_fields", "direction = 'in' AND offset")
    assert sorted(ranges) == [(POWER, LEVEL, 0, 3), (START, SIZE, 16, 4096), (STOP, LEVEL, 0, 0xFFFFFFFF)]
    assert sorted(select(build, "id, result", "command_conditions")) == [(POWER, 1), (START, 2), (START, 3)]


@pytest.mark.parametrize("build", WITH_STATUS)
def test_examples_advance_the_head_and_complete(select, build):
    examples = sorted(select(build, "id, after, outcome", "command_examples"))
    assert examples == [(n, '["0x10"]' if n == START else "[]", "completed") for n in (POWER, START, STOP, ASK)]
    ((settings,),) = select(build, "DISTINCT settings", "command_examples")
    assert [setting.partition("=")[2] for setting in json.loads(settings)] == ["0x0", "0x1"]


@pytest.mark.parametrize("build", WITH_STATUS)
def test_an_example_has_its_own_accesses_and_not_those_of_the_commands_before_it(select, build):
    device = 0x230000000
    assert sorted(select(build, "id, base_address + offset, direction, repeats, after_others", "command_accesses")) == [
        (POWER, device + 4, "write", 1, False),
        (START, device + 8, "write", 1, True),
        (STOP, device + 12, "write", 1, False),
        (ASK, device + 16, "read", 1, False),
    ]


def test_with_no_status_the_range_of_a_tested_field_is_unknown(select):
    ranges = select("silent", "id, minimum, maximum", "command_fields", "direction = 'in' AND offset")
    assert sorted(ranges) == [(POWER, None, None), (START, None, None), (STOP, 0, 0xFFFFFFFF)]


def test_commands_follow_each_other_and_an_unknown_one_is_read_too(emulate):
    replies = json.loads(emulate("--send", "0x12", "--send", "0x12", "--send", "0x77").stdout)["replies"]
    assert [reply["message"][:6] for reply in replies] == ["12", "12", "770063"]


def test_the_users_indices_win(emulate):
    report = json.loads(emulate("--send", "0x12", "--set", "head=0").stdout)
    assert report["stop"]["reason"] == "unsendable"


def test_a_message_that_cannot_be_written_is_unsendable(emulate, monkeypatch):
    def refuse(*_):
        raise Stop("memory-limit", "it is too long")

    monkeypatch.setattr(Emulator, "write", refuse)
    assert json.loads(emulate("--send", "0x12").stdout)["stop"]["reason"] == "unsendable"

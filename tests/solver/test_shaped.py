"""The made-up firmware of ../shared/field/shaped, against its source."""

import json
import re
import subprocess

import pytest

from helpers import cli

BUILDS = ["shaped_O2", pytest.param("shaped_Oz", marks=pytest.mark.slow)]


@pytest.fixture(scope="module", params=BUILDS)
def firmware(request, shared):
    return shared / f"field/shaped/{request.param}.im4p"


@pytest.fixture(scope="module")
def select(firmware, solved):
    ask = solved(firmware)

    def rows(*arguments):
        return ask("shaped", *arguments)

    rows.db = ask.db
    return rows


def test_every_asserted_length_is_a_condition_and_the_length_of_the_example(select, shared):
    arms = re.findall(
        r"((?:case \w+: ?)+)\{? LOG\(\); ASSERT\(len==(\d+)\)", (shared / "field/shaped/shaped.cpp").read_text()
    )
    lengths = {int(number, 0): int(length) for cases, length in arms for number in re.findall(r"case (\w+)", cases)}
    assert len(lengths) == 11
    found = select("id, condition", "command_conditions", "condition LIKE 'length == %' AND on_failure = 'assertion'")
    assert dict(found) == {n: f"length == {size}" for n, size in lengths.items()} | {
        0x23: "length == 16 || length == 40"
    }
    assert lengths.items() <= set(select("id, length", "command_examples"))


def test_the_only_narrow_ranges_are_those_of_the_source(select):
    narrow = "direction != 'out' AND name IS NOT 'id' AND (minimum != 0 OR maximum != (1 << 8 * width) - 1)"
    assert set(select("id, offset, minimum, maximum", "command_fields", narrow)) == {
        (0x200, 0x68, 1, 255),
        *((number, 8, 0, 7) for number in (0x201, 0x202, 0x203, 0x204)),
        (0x203, 12, 0, 3),
        (0x204, 0x18, 1, 5),
    }


def test_a_field_is_followed_into_a_register(select):
    assert select("offset, register_offset, lsb, bits", "command_flows", "id = 0x25") == [(8, 0x2430, 10, 8)]


def test_every_example_completes_after_what_it_needs(select):
    assert select("outcome, count(*)", "command_examples", "1 GROUP BY 1") == [("completed", 34)]
    after = {name: json.loads(first) for name, first in select("command, after", "command_examples", "after != '[]'")}
    assert after.pop("CSNE_CMD_PROCEDURE_CALL") == ["CSNE_CMD_LOAD_PROGRAM"]
    assert after in [{"CSNE_CMD_STOP": [first]} for first in ("CSNE_CMD_RESET", "CSNE_CMD_SUSPEND")]


def test_send_uses_the_example_names_a_failed_assertion_and_takes_any_id(select, firmware):
    send = ("emulate", firmware, "--db", select.db)
    assert "(returned)" in cli(*send, "--send", "LOAD_PROGRAM", "--send", "PROCEDURE_CALL", "--send", "0x777").stdout
    refused = cli(*send, "--send", "PROCEDURE_CALL", code=1).stdout
    assert "`p[i].used==1` failed" in refused and "after CSNE_CMD_LOAD_PROGRAM" in refused
    assert "`len==12` failed" in cli(*send, "--buffer", "short=8", "--send", "PRINT_ENABLE=short", code=1).stdout
    assert "(returned)" in cli(*send, "--buffer", "whole=12", "--send", "PRINT_ENABLE=whole").stdout


def test_the_header_has_structs_with_the_source_s_offsets(select, firmware, tmp_path):
    pytest.importorskip("ziglang")
    from corpus.firmware.linked import zig

    cli("export", "--db", select.db, "--format", "c", "--image", firmware, "-o", tmp_path / "fw.h")
    header = (tmp_path / "fw.h").read_text()
    call, info = (
        re.search(rf"struct \w+_{name}_message", header)[0] for name in ("procedure_call", "resource_info_get")
    )
    checks = f"__builtin_offsetof({call}, q) == 0x18 && sizeof({info}) == 100"
    (tmp_path / "use.c").write_text(f'#include "fw.h"\n_Static_assert({checks}, "");\n')
    zig("clang", "-ffreestanding", "-Wall", "-Werror", "-c", "use.c", folder=tmp_path)
    (tmp_path / "use.c").write_text(f'#include "fw.h"\n_Static_assert(sizeof({info}) == 96, "");\n')
    with pytest.raises(subprocess.CalledProcessError):
        zig("clang", "-ffreestanding", "-c", "use.c", folder=tmp_path)


def test_the_code_is_shown_with_its_names(select, firmware):
    text = cli("explain", firmware, "--command", "PROCEDURE_CALL", "--db", select.db).stdout
    assert "// needs q >= 1 && q <= 5" in text and "->q" in text
    ((write,),) = select("address", "command_flows", "id = 0x25")
    lines = cli("disasm", firmware, "--function", hex(write), "--db", select.db).stdout.splitlines()
    assert any(f"{write:#x}" in line and "bits 17:10 from field_8 of CSNE_CMD_DSID_SET" in line for line in lines)
    assert (
        "not in the view `functions`" in cli("disasm", firmware, "--function", "nil", "--db", select.db, code=2).output
    )

"""The exports of what was found in drivers and firmware. `ANEFW_SCRIPT_PYTHON=jython` runs the scripts there."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing

import capstone
import lief
import pytest

import anefw
from helpers import ROOT, cli, rows, write
from report.export_helpers import AWKWARD, c_values, exported, opened, read_svd, run_script

DRIVER = ROOT / "corpus/drivers/toy_engine.ko"
FIRMWARE = ROOT / "corpus/firmware/toy2_ane_fw_Os_stripped.im4p"
KERNEL = ROOT / "corpus/firmware/toy1_kernelcache_O2.im4p"
AWKWARD_FILE = AWKWARD.replace("/", "") + ".ko"
tools = pytest.mark.parametrize("tool", ["ghidra", "ida"])


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    awkward = DRIVER.read_bytes().replace(b"toy_enable", b"*/'''\\\n\x1b{@").replace(b"toy_submit", b"FUN_<a>\xff=1")
    paths = [DRIVER, FIRMWARE, KERNEL, write(folder / AWKWARD_FILE, awkward)]
    only = ["inventory", "commands", "registers"]
    assert anefw.analyze(paths, db=folder / "kb.db", only=only, jobs=1).errors == []
    return folder / "kb.db"


def opened_module(path):
    """With its sections far from where anefw puts them, and in another order. Also each function's address there."""
    elf = lief.ELF.parse(path.read_bytes())
    text, rodata = elf.get_section(".text"), elf.get_section(".rodata")
    blocks = [(".rodata", 0x100000, rodata.size, rodata.offset), (".text", 0x7000000, text.size, text.offset)]
    functions = {symbol.name: 0x7000000 + symbol.value for symbol in elf.symbols if symbol.is_function}
    return opened(path.read_bytes(), blocks), functions


def opened_payload(path, slide):
    """The file inside an IM4P, rebased. Tools name a section without its segment."""
    images = [image for _, image in anefw.load_all(path)]
    sections = [section for image in images if image.kind == "code" for section in image.sections]
    blocks = [(s.name.partition(".")[2], s.address + slide, s.size, s.file_offset) for s in sections]
    return opened(images[1].source.data[:], blocks)


@tools
def test_a_script_marks_a_module_wherever_its_sections_lie(tool, db, tmp_path):
    program, functions = opened_module(DRIVER)
    said = run_script(tool, exported(tool, db=db), program, tmp_path)
    assert {name: address for address, name in program["functions"].items()} == functions
    assert f"toy_engine.ko: {len(functions)} functions named, 0 names kept" in said
    decoder, start = capstone.Cs(capstone.CS_ARCH_ARM64, 0), program["blocks"][1][3] - 0x7000000
    for address, comment in program["comments"].items():
        (instruction,) = decoder.disasm(DRIVER.read_bytes()[start + address :][:4], address)
        assert instruction.mnemonic in ("b", "bl", "str" if comment.startswith("anefw: writes") else "ldr")
    # toy_engine.c sets CONTROL_ENABLE and clears CONTROL_RESET, and waits for STATUS_IDLE.
    comments = "\n".join(program["comments"].values())
    assert "writes arg0->0x10 + 0x0, 4 bytes, sets 0x1, clears 0x80" in comments
    assert "polls arg0->0x10 + 0x4 until (register & 0x1) == 0x1" in comments


@tools
def test_a_script_keeps_the_users_work_and_can_run_again(tool, db, tmp_path):
    program, script = opened_payload(FIRMWARE, 0x5000), exported(tool, db=db, generation="toy2")
    handlers = {name: at + 0x5000 for name, at in rows(db, "SELECT name, handler FROM commands")}
    mine = handlers["CSNE_CMD_STOP"]
    program |= {"functions": {mine: "my_name"}, "comments": {mine: "mine \u00e9\n\nanefw: of an earlier run"}}
    assert "1 names kept" in run_script(tool, script, program, tmp_path)
    assert program["functions"][mine] == "my_name"
    assert program["comments"][mine].startswith("mine \u00e9\n\nanefw: a string suggests the name engine_stop")
    assert "earlier" not in program["comments"][mine]
    assert program["functions"][handlers["CSNE_CMD_START"]] == "engine_start"
    assert program["functions"][handlers["CSNE_CMD_QUIESCE_STATE"]] == "handle_CSNE_CMD_QUIESCE_STATE"
    assert "handles command 0x1 CSNE_CMD_START (inferred)" in program["comments"][handlers["CSNE_CMD_START"]]
    assert any("writes task_manager.push at 0x26bc24008" in comment for comment in program["comments"].values())
    before = dict(program)
    assert "0 functions named" in run_script(tool, script, program, tmp_path)
    assert program == before


@tools
def test_a_script_marks_a_kext_in_its_collection(tool, db, tmp_path):
    program = opened_payload(KERNEL, 0x4000)
    run_script(tool, exported(tool, db=db, images=KERNEL), program, tmp_path)
    (method,) = anefw.query("SELECT handler FROM external_methods WHERE handler_name = 'ANE_DeviceOpen'", db=db)
    assert method["handler"] > 1 << 63
    assert program["functions"][method["handler"] + 0x4000] == "ANE_DeviceOpen"
    assert "handles selector 0, which needs com.example.ane.access" in program["comments"][method["handler"] + 0x4000]
    assert any("writes task_queue.slot at " in comment for comment in program["comments"].values())


@tools
def test_a_script_marks_another_file_only_on_request_and_only_if_it_fits(tool, db, tmp_path):
    program, functions = opened_module(DRIVER)
    program |= {"sha256": "0" * 64, "blocks": [(name, start, size, None) for name, start, size, _ in program["blocks"]]}
    assert "nothing was changed" in run_script(tool, exported(tool, db=db), program, tmp_path)
    chosen = exported(tool, db=db, images=DRIVER)
    other_build = program | {"blocks": [(name, start, size + 4, at) for name, start, size, at in program["blocks"]]}
    assert "section .text was not found" in run_script(tool, chosen, other_build, tmp_path)
    assert program["functions"] == program["comments"] == other_build["functions"] == other_build["comments"] == {}
    assert "is not toy_engine.ko itself" in run_script(tool, chosen, program, tmp_path)
    assert program["functions"][functions["toy_wait"]] == "toy_wait"


@tools
def test_awkward_names_stay_text_in_a_script(tool, db, tmp_path):
    path, functions = db.with_name(AWKWARD_FILE), opened_module(DRIVER)[1]
    program = opened(path.read_bytes(), opened_module(DRIVER)[0]["blocks"])
    changed = shutil.copy(db, tmp_path / "kb.db")
    with closing(sqlite3.connect(changed)) as connection, connection:
        connection.execute("UPDATE _mmio_accesses_rows SET register = ?", (AWKWARD + "x" * 40_000,))
    script = exported(tool, db=changed, images=path)
    assert max(map(len, script.split("'''"))) < 32_768 < len(script)
    said = run_script(tool, script, program, tmp_path)
    assert "anefw: <script>]]>& * * =1+1 '; -- ''' \"\"\" { @url x}" in said
    assert program["functions"][functions["toy_enable"]] == "_" * 10
    assert ("1 refused" in said) == (tool == "ghidra")
    comments = "\n".join(program["comments"].values())
    assert r"<script>]]>& */ /* =1+1 '; -- " in comments
    assert all(line.startswith("anefw: ") and line.isprintable() for line in comments.split("\n"))
    assert "{@" not in comments


def test_a_drivers_registers_in_a_header(db, tmp_path):
    headers = [exported("c", db=db, images=image, generation="m1") for image in (DRIVER, db.parent, FIRMWARE)]
    firmware = "ANE_TOY2_ANE_FW_OS_STRIPPED_ANEF"
    expected = {  # From toy_engine.c, and the firmware's registers.def and commands.def.
        "ANE_TOY_ENGINE_DEV0_BASE + ANE_TOY_ENGINE_DEV0_REG_8": 0x23B70C008,
        "ANE_TOY_ENGINE_DEV1_REG_0_BITS_5_4": 0x30,
        "ANE_TOY_ENGINE_DEV1_REG_1020(2, 3)": 0x1020 + 0x148 * 2 + 4 * 3,
        "ANE_TOY_ENGINE_DEV1_REG_100_COUNT": 6,
        f"{firmware}_DEV3_TASK_QUEUE_SLOT(7, 31) == ANE_H13_MMIO_TASK_QUEUE_SLOT(7, 31)": 1,
        f"{firmware}_CSNE_CMD_START": 1,
    }
    assert c_values(tmp_path, headers, expected) == expected
    assert "used by * /'''\\\\n\\x1b{@" in headers[1]
    assert "synthetic" in headers[0]
    assert str(ROOT) not in headers[0]


def test_a_drivers_registers_in_svd(db, tmp_path):
    peripherals = read_svd(tmp_path, exported("svd", db=db, images=[DRIVER, db.parent, FIRMWARE, KERNEL]))
    power, engine = peripherals["ANE_TOY_ENGINE_DEV0"], peripherals["ANE_TOY_ENGINE_DEV1"]
    assert [power.base_address + register.address_offset for register in power.get_registers()] == [0x23B70C008]
    assert "address is not known" in engine.description
    slots = [register.address_offset for register in engine.get_registers() if register.name.startswith("REG_100[")]
    assert slots == list(range(0x100, 0x118, 4))
    assert any("of <script>]]>& " in peripheral.description for peripheral in peripherals.values())


def test_json_lines_hold_every_finding_with_its_types(db):
    def refuse(constant):
        raise AssertionError(constant)

    found = [json.loads(line, parse_constant=refuse) for line in exported("jsonl", db=db).splitlines()]
    stored = rows(db, "SELECT kind, image, evidence FROM findings")
    assert sorted((row["view"], row["image"], row["evidence"]) for row in found) == sorted(stored)
    handlers = [row["handler"] for row in found if row["view"] == "external_methods"]
    assert handlers == [text for (text,) in rows(db, "SELECT printf('0x%x', handler) FROM external_methods")]
    slots = next(row for row in found if row["view"] == "mmio_registers" and row["name"] == "task_queue[].slot[]")
    assert (slots["strides"], slots["counts"], slots["offset"]) == ([4, 0x148], [32, 8], 0x21020)
    assert slots["polled"] is False
    assert "*/'''\\\n\x1b{@" in (row["name"] for row in found if row["view"] == "functions")


def test_choosing_images(db, tmp_path):
    def chosen(*arguments):
        lines = cli("export", "--db", db, "--format", "jsonl", *arguments).stdout.splitlines()
        return {json.loads(line)["image"] for line in lines}

    def refusal(*arguments):
        return cli("export", "--db", db, "--format", "jsonl", *arguments, code=2).stderr

    ((image, sha256),) = rows(db, "SELECT image, sha256 FROM images WHERE path = :path", path=str(DRIVER))
    moved = shutil.copy(DRIVER, tmp_path / "moved")
    for name in (DRIVER, os.path.relpath(DRIVER), DRIVER.parent, DRIVER.name, moved, image, sha256[:8].upper()):
        assert chosen("--image", name) == {image}
    assert chosen("-g", "toy1") == chosen("--image", KERNEL) == chosen("--image", f"{KERNEL}!krnl")
    assert len(chosen("-g", "toy1")) == len(chosen("-g", "unknown")) == 2
    assert chosen("-g", "m4") == set()
    assert "as it is now, is not in" in refusal("--image", write(tmp_path / DRIVER.name, b"rebuilt"))
    assert re.fullmatch(r"error: <script>.*no such path.*\n", refusal("--image", AWKWARD))
    assert "unknown chip" in refusal("-g", "toy3")

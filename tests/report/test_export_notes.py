"""The user's notes in every export, and the same comments in the scripts as in the listing."""

import hashlib
import json
import shutil
import subprocess
import sys

import lief
import pytest
import yaml

import anefw
from helpers import ROOT, cli, write
from report.export_helpers import AWKWARD, c_values, exported, opened, read_svd, run_script

HOSTILE = AWKWARD.replace("\x07", "").replace("\x1b", "")
# toy_clock.c has these. anefw loads its .text at 0x400000, and `start` is at 0x3c in it.
NOTES = {
    "functions": {
        0x40003C: {"name": "clock_start", "comment": f"Gives up. {HOSTILE}", "source": "the data sheet"},
        0x40009C: {"prototype": "void *set_rate(const struct clock *clock, long rate);", "no_return": False},
        "printk": {"prototype": "int printk(const char *format, ...)"},
        "bus_open": {"no_return": False},
    },
    "data": {"toy_clock_operations": {"name": "operations", "comment": "The kernel calls these."}},
    "devices": {
        "arg0->0x0": {
            "name": "clock",
            "comment": "Always powered.",
            "registers": {
                0: {"name": "CONTROL", "comment": HOSTILE, "fields": {0: {"name": "RUN", "comment": "Starts it."}}},
                4: "STATUS",
            },
        }
    },
}
DISPATCHERS = """
    struct message { unsigned size, id, value; };
    #define HANDLER(of, n) __attribute__((noinline)) int of##_##n(struct message *m) { return m->value > n ? -1 : 0; }
    #define CASE(of, n) case n: return of##_##n(message);
    #define FIRST(X) X(first, 1) X(first, 2) X(first, 3) X(first, 4) X(first, 5)
    #define SECOND(X) X(second, 1) X(second, 2) X(second, 7) X(second, 8) X(second, 9)
    FIRST(HANDLER) SECOND(HANDLER)
    int first(struct message *message) { switch (message->id) { FIRST(CASE) } return -22; }
    int second(struct message *message) { switch (message->id) { SECOND(CASE) } return -22; }
"""


def analysed(path, notes, **options):
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    write(path.with_name(f"{path.name}.notes.yaml"), yaml.safe_dump({"sha256": digest, **notes}))
    summary = anefw.analyze(path, db=path.with_name("kb.db"), jobs=1, **options)
    assert (summary.errors, summary.warnings) == ([], [])
    return {"db": path.with_name("kb.db"), "images": path}


@pytest.fixture(scope="module")
def clock(tmp_path_factory):
    path = tmp_path_factory.mktemp("clock") / "clock.ko"
    shutil.copyfile(ROOT / "corpus/versions/toy_clock_1.ko", path)
    return analysed(path, NOTES, only=["inventory", "registers"])


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    pytest.importorskip("ziglang")
    compiler = [sys.executable, "-m", "ziglang", "clang", "--target=aarch64-none-elf", "-O2", "-c", "-o", "fw.o"]
    subprocess.run([*compiler, write(folder / "fw.c", DISPATCHERS)], cwd=folder, check=True)
    ping = {"name": "PING", "comment": HOSTILE, "fields": {8: {"name": "int", "comment": "How long."}}}
    notes = {
        "first": {"verdict": "accept", "commands": {1: ping, 2: "STOP"}},
        "second": {"verdict": "accept", "commands": {1: "PING", 7: "STOP"}},
    }
    return analysed(folder / "fw.o", {"dispatchers": notes})


def opened_text(path):
    """With .text at 0x7000000, and each other section and import somewhere else."""
    elf = lief.ELF.parse(path.read_bytes())
    sections = sorted((one for one in elf.sections if one.size), key=lambda one: one.name != ".text")
    blocks = [(one.name, 0x7000000 + (number << 16), one.size, one.offset) for number, one in enumerate(sections)]
    program = opened(path.read_bytes(), [*blocks, ("EXTERNAL", 0x100, 0x100, None)])
    return program | {"functions": {0x100: "printk", 0x108: "bus_open"}}


def test_a_header_has_the_users_names(clock, tmp_path):
    header = exported("c", **clock)
    expected = {
        "ANE_CLOCK_CLOCK_STATUS": 4,
        "ANE_CLOCK_CLOCK_CONTROL_RUN": 1,
        "ANE_CLOCK_FUNCTION_CLOCK_START": 0x40003C,
    }
    assert c_values(tmp_path, [header], expected) == expected
    for text in ("Always powered. (notes)", "Starts it. (notes)", "notes: the data sheet", "The kernel calls these."):
        assert text in header


def test_svd_has_them(clock, tmp_path):
    device = read_svd(tmp_path, exported("svd", **clock))["ANE_CLOCK_CLOCK"]
    control, status = device.get_registers()
    assert (control.name, status.name, control.fields[0].name) == ("CONTROL", "STATUS", "RUN")
    assert "Always powered. (notes)" in device.description
    assert control.description.startswith("<script>]]>&")
    assert "Starts it. (notes)" in control.fields[0].description


def test_json_lines_have_them(clock):
    rows = [json.loads(line) for line in exported("jsonl", **clock).splitlines()]
    note = next(row for row in rows if (row["view"], row.get("name")) == ("notes", "clock_start"))
    assert (note["address"], note["source"]) == ("0x40003c", "the data sheet")
    registers = {(row["device_name"], row["name"], row["named_by"]) for row in rows if row["view"] == "mmio_registers"}
    assert ("clock", "CONTROL", "notes") in registers


@pytest.mark.parametrize("tool", ["ghidra", "ida"])
def test_a_script_has_them(tool, clock, tmp_path):
    program = opened_text(clock["images"])
    assert "0 refused; 1 variables named, 3 functions declared" in run_script(
        tool, exported(tool, **clock), program, tmp_path
    )
    assert program["functions"][0x700003C] == "clock_start"
    assert list(program["labels"].values()) == ["operations"]
    assert sorted(program["prototypes"]) == [0x100, 0x700009C]
    assert program["no_return"] == {0x108: False, 0x700009C: False}
    comments = "\n".join(program["comments"].values())
    assert all(line.startswith("anefw: ") and line.isprintable() for line in comments.split("\n"))
    assert "named clock_start (notes: the data sheet)" in comments
    assert "writes CONTROL of clock at arg0->0x0 + 0x0, 4 bytes, sets 0x1 [RUN]" in comments
    assert "RUN: Starts it. (notes)" in comments


@pytest.mark.parametrize("tool", ["ghidra", "ida"])
def test_a_later_script_replaces_the_names_of_an_earlier_one(tool, clock, tmp_path):
    program = opened_text(clock["images"])
    program["functions"][0x700003C] = "begin"
    program["comments"][0x700003C] = "anefw: named begin (notes)"
    run_script(tool, exported(tool, **clock), program, tmp_path)
    assert program["functions"][0x700003C] == "clock_start"


def test_a_header_defines_every_id_of_two_dispatchers(commands, tmp_path):
    expected = {"ANE_FW_PING": 1, "ANE_FW_FIRST_STOP": 2, "ANE_FW_SECOND_STOP": 7, "ANE_FW_SECOND_COMMAND_2": 2}
    expected |= {f"ANE_FW_FIRST_COMMAND_{number}": number for number in (3, 4, 5)}
    expected |= {f"ANE_FW_SECOND_COMMAND_{number}": number for number in (8, 9)}
    expected["__builtin_offsetof(struct ane_fw_ping_message, int_)"] = 8
    header = exported("c", **commands)
    assert c_values(tmp_path, [header], expected) == expected
    assert "int at 0x8: How long. (notes)" in header


def test_a_script_and_the_listing_have_the_same_comments(commands, tmp_path):
    program = opened_text(commands["images"])
    run_script("ghidra", exported("ghidra", **commands), program, tmp_path)
    listed = {}
    for function in ("first", "first_2"):
        arguments = commands["images"], "--function", function, "--db", commands["db"], "--format", "json"
        listed |= {
            one["address"]: one["comments"] for one in json.loads(cli("disasm", *arguments).stdout)["instructions"]
        }
    scripted = {address - 0x7000000 + 0x400000: text for address, text in program["comments"].items()}
    assert any("handles command 0x2 STOP (inferred; named by notes)" in own for own in listed.values())
    assert ["first_3"] in (own[:1] for own in listed.values())
    for address, own in listed.items():
        lines = scripted[address].replace("anefw: ", "").split("\n") if address in scripted else []
        assert own[len(own) - len(lines) :] == lines
        assert len(own) - len(lines) <= 1  # The name of an operand.


def test_decompile_gives_the_c_of_explain(clock, tmp_path):
    arguments = clock["images"], "--function", "clock_start", "--db", clock["db"]
    text = cli("explain", *arguments).stdout
    assert "clock_start(" in text and "sets 0x1 [RUN]" in text
    assert cli("decompile", *arguments).stdout == text
    cli("decompile", *arguments, "-o", tmp_path / "start.c")
    assert (tmp_path / "start.c").read_text() == text


@pytest.mark.parametrize("verb", ["decompile", "explain", "disasm"])
@pytest.mark.parametrize("file", ["versions/toy_clock_1.ko", "firmware/toy1_ane_fw_O2.im4p"])
def test_code_without_a_function_is_told_what_to_do(verb, file):
    assert "name a function with --function" in cli(verb, ROOT / "corpus" / file, code=2).stderr

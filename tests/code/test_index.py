"""Calls and cross-references. The expected values are those of the C or the assembly that each test builds."""

import re
import sqlite3
from dataclasses import replace

import pytest

import anefw
from anefw.arm64 import named_pages
from anefw_symbolic.index.queries import QUERIES
from helpers import index_of

SOURCE = """
#define APART __attribute__((noinline))
int imported(int);
int counter;
int (*hook)(int) = imported;
struct object { const struct methods { int (*first)(void *), (*second)(void *); } *methods; };

APART int leaf(int x) { return x * counter; }
APART int tail(int x) { return leaf(x + 1); }
int direct(int x) { counter = x; return leaf(x) + imported(x); }
int through_hook(int x) { return hook(x) + 1; }
int through_object(struct object *o) { return o->methods->second(o) + 1; }
const char *text(void) { return "a message"; }
int choose(int x) {
    switch (x) {
    case 0: return imported(5) + 3; case 1: return leaf(7) * 9; case 2: return tail(1) - 4;
    case 3: counter = 8; return 2; case 4: return imported(9) ^ 5; case 5: return leaf(2) | 64;
    }
    return -1;
}
"""

LINKED = """
.macro function name
.globl \\name
.type \\name, %function
\\name:
.endm
function start
    stp x29, x30, [sp, #-16]!
    bl veneer
    adrp x8, table
    ldr x8, [x8, :lo12:table]
    blr x8
    adrp x9, variable
    bl outlined
    cbz x0, 1f
    adr x8, far
    b 2f
1:  adr x8, start
2:  blr x8
    adrp x19, variable
    add x19, x19, :lo12:variable
3:  ldr w0, [x19], #4
    cbnz w0, 3b
    ldp x29, x30, [sp], #16
    ret
function outlined
    str w0, [x9, :lo12:variable]
    ret
function veneer
    adrp x16, far
    add x16, x16, :lo12:far
    br x16
function far
    mul w0, w0, w0
    ret
.section .rodata
.balign 8
table: .quad far
.data
.type variable, %object
variable: .quad 0
.size variable, 8
"""

REGISTERS = """
#define APART __attribute__((noinline))
APART void poke(int n);
APART void ping(int n) { if (n) poke(n - 1); __asm__ volatile(""); }
APART void poke(int n) { *(volatile unsigned *)0x235200020 = n; ping(n); __asm__ volatile(""); }
APART void outer(void) { ping(3); __asm__ volatile(""); }
APART void other(void) { *(volatile unsigned *)0x235200040 = 1; }
"""


@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "arm64-apple-macos13"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_each_kind_of_call_and_reference(compiled, level, target):
    index = index_of(compiled(SOURCE, level, target))
    calls = [(call.caller_name, call.kind, call.callee_name, call.slot) for call in index["calls"]]
    assert [call for call in calls if call[0] != "choose"] == [
        ("tail", "tail" if level == "-O2" else "direct", "leaf", None),
        ("direct", "direct", "leaf", None),
        ("direct", "import", "imported", None),
        ("through_hook", "indirect", None, None),  # The hook could have been changed.
        ("through_object", "virtual", None, 1),
    ]
    assert sorted(call[2] for call in calls if call[0] == "choose") == ["imported", "imported", "leaf", "leaf", "tail"]
    xrefs = {(xref.function, xref.kind, xref.text or xref.target_name) for xref in index["xrefs"]}
    assert {xref for xref in xrefs if xref[1] != "address" and xref[2] in ("counter", "hook")} == {
        ("leaf", "read", "counter"),
        ("direct", "write", "counter"),
        ("choose", "write", "counter"),
        ("through_hook", "read", "hook"),
    }
    assert {("text", "address", "a message"), (None, "address", "imported")} <= xrefs


def test_veneers_constant_tables_outlined_code_merged_calls_and_loops(tmp_path):
    pytest.importorskip("ziglang")
    from corpus.firmware.linked import zig

    (tmp_path / "code.s").write_text(LINKED)
    zig("clang", "-target", "aarch64-none-elf", "-c", "code.s", folder=tmp_path)
    zig("ld.lld", "--no-relax", "--entry=start", "code.o", "-o", "code.elf", folder=tmp_path)
    image = anefw.load(tmp_path / "code.elf")
    index, symbols = index_of(image), {symbol.name: symbol.address for symbol in image.symbols}
    assert {(call.address - image.entry, call.callee_name, call.stub, call.resolved_by) for call in index["calls"]} == {
        (4, "far", symbols["veneer"], None),
        (16, "far", None, "table"),
        (24, "outlined", None, None),
        (44, "far", None, "constant"),
        (44, "start", None, "constant"),
    }
    # The loop reads another word in each round, so it has no row.
    uses = [(xref.address - image.entry, xref.kind) for xref in index["xrefs"] if xref.target_name == "variable"]
    assert uses == [(24, "write"), (52, "address")]


@pytest.mark.parametrize(("word", "page"), [(0x90000000, 0x5000), (0xB0000000, 0x6000), (0xF0FFFFE0, 0x4000)])
def test_the_pages_that_code_names(word, page):
    assert named_pages(bytes(4) + word.to_bytes(4, "little"), 0x4FFC) == [page]


@pytest.fixture
def poking(compiled, tmp_path):
    """A knowledge base of two functions that call each other."""
    compiled(REGISTERS, "-O1")
    assert anefw.analyze(tmp_path / "code.o", db=tmp_path / "kb.db", only=["uses", "registers"]).errors == []
    return tmp_path / "kb.db"


def test_the_queries_end_on_recursion_in_a_plain_client(poking):
    def ask(name, column, **given):
        query = next(query for query in QUERIES if query.name == name)
        connection = sqlite3.connect(poking)
        connection.row_factory = sqlite3.Row
        rows = connection.execute(query.sql, dict.fromkeys(query.parameters) | given).fetchall()
        connection.close()
        return [row[column] for row in rows]

    (ping,) = anefw.query("SELECT address FROM functions WHERE name = 'ping'", db=poking)
    for wanted in ("ping", ping["address"], ping["address"] + 4, hex(ping["address"])):
        assert ask("callers", "caller_name", function=wanted) == ["poke", "outer"]
    assert ask("callers", "caller_name", function="ing") == []
    for wanted in (0x235200020, 0x20, "0x235200020"):
        assert ask("register-callers", "route", register=wanted) == ["poke", "ping > poke", "outer > ping > poke"]


def test_the_users_names_show_in_the_index(poking, tmp_path):
    (ping,) = anefw.query("SELECT sha256, address FROM functions WHERE name = 'ping'", db=poking)
    notes = f"sha256: {ping['sha256']}\nfunctions:\n  {ping['address']:#x}: {{name: bounce}}\n"
    (tmp_path / "code.o.notes.yaml").write_text(notes)
    assert anefw.analyze(tmp_path / "code.o", db=poking, only=["uses", "registers"]).errors == []
    assert [row["caller_name"] for row in anefw.query("callers", {"function": "bounce"}, db=poking)] == [
        "poke",
        "outer",
    ]
    assert anefw.query("register-callers", {"register": 0x20}, db=poking)[-1]["route"] == "outer > bounce > poke"


def test_the_routes_of_inline_arms_follow_the_source(tmp_path):
    pytest.importorskip("ziglang")
    from corpus.firmware.samples import controller

    path, db = tmp_path / "fw.im4p", tmp_path / "kb.db"
    path.write_bytes(controller("O2", stripped=False))
    assert anefw.analyze(path, db=db, only=["uses", "arms", "registers"]).errors == []

    def reached(command):
        rows = anefw.query("command-routes", {"command": command}, db=db)
        return {re.sub(r"\(.*?\)", "", row["route"]).removeprefix("Controller::process > ") for row in rows}

    reply = "Controller::process"
    assert reached("CSNE_CMD_STOP") == {"TaskManager::enable", reply}
    assert reached("timeprofile_stop") == {"TaskManager::profile", reply}
    assert reached("BUILDINFO") == {reply}
    assert any(route.endswith("ToyEngine::submit > TaskManager::run") for route in reached("PROCEDURE_CALL"))
    callers = anefw.query("callers", {"function": "TaskManager::run"}, db=db)
    assert [(row["caller_name"].partition("(")[0], row["kind"]) for row in callers] == [("ToyEngine::submit", "tail")]
    possible = anefw.query("callers", {"function": "submit"}, db=db)
    assert {(row["kind"], row["certain"]) for row in possible} == {("virtual", 0), ("address", 0)}


def test_libcamera_has_every_bl_and_its_vtables_without_symbols(shared):
    image = anefw.load(shared / "trials/code/libcamera.so")
    index = index_of(replace(image, symbols=()))
    named = {one.demangled.removeprefix("vtable for "): one for one in image.symbols if one.name.startswith("_ZTV")}
    found = {row.name: row.vtable for row in index["classes"] if row.name in named}
    assert len(named) == 230
    assert all(0 < found[name] - symbol.address < symbol.size for name, symbol in named.items())
    # The number of `bl` is objdump's. benchmarks/code_index.py compares their targets.
    assert sum(call.evidence == "observed" and not call.is_tail for call in index["calls"]) == 27974

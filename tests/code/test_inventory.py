"""What the inventory lists, and the names that strings give to stripped functions."""

import re
from dataclasses import replace

import pytest

import anefw
from anefw import Function
from anefw_symbolic.functions.finder import find_functions
from anefw_symbolic.functions.names import name_functions
from anefw_symbolic.index.shared_walks import leave_walks, walk_all
from anefw_symbolic.inventory.system_registers import system_register_uses
from anefw_symbolic.inventory.versions import versions
from anefw_symbolic.strings import strings
from corpus.firmware.linked import SOURCES
from corpus.firmware.samples import FIRMWARES, Sample

LOGGING = r"""
int log(const char *, ...);
void fail(const char *, const char *, int, const char *);
__attribute__((always_inline)) static inline void shared_helper(void) { log("%s: inlined\n", __func__); }
int by_format(int n) { return log("[ane] %s():%d odd\n", __func__, n) + 1; }
int by_assertion(int n) { if (!n) fail(__func__, "src/queue.c", 7, "count"); return 2; }
int by_prefix(void) { return log("by_prefix: failed\n") + 3; }
int by_method(void) { return log("Engine::powerOn failed\n") + 4; }
int by_signature(void) { return log("virtual bool Engine::start(IOService *)") + 5; }
int first_caller(void) { shared_helper(); return 6; }
int second_caller(void) { shared_helper(); return 7; }
int third_caller(void) { shared_helper(); return log("third_caller() is done") + 8; }
int two_names(void) { log("one_name: a"); return log("other_name: b") + 9; }
int no_name(void) { log("Error: bad"); log("%sContents:", ""); return log("cannot get %s", "core_clock") + 10; }
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("target", ["aarch64-linux-gnu", "arm64e-apple-macos13"])
def test_the_forms_that_name_a_function(compiled, target, level):
    image = compiled(LOGGING, level, target)
    source = {symbol.address: symbol.name for symbol in image.symbols}
    stripped = replace(image, symbols=())
    rows = list(name_functions(stripped, list(find_functions(stripped))))
    assert {source[row.address]: row.name for row in rows if isinstance(row, Function) and row.named_by} == {
        **{name: name for name in ("by_format", "by_assertion", "by_prefix", "third_caller")},
        "by_method": "Engine::powerOn",
        "by_signature": "Engine::start",
    }
    doubts = [row for row in rows if not isinstance(row, Function) and not row.chosen]
    assert {(source[row.address], row.name, row.also_used_by) for row in doubts} == {
        *((f"{n}_caller", "shared_helper", 2) for n in ("first", "second", "third")),
        *(("two_names", name, 0) for name in ("one_name", "other_name")),
    }


@pytest.mark.parametrize("sample", [one for one in FIRMWARES if one.stripped], ids=lambda sample: sample.file_name)
def test_stripped_handlers_that_log_get_their_names(builds, sample):
    handlers = re.findall(r"^HANDLER\((\w+)\)(.*?)(?=^HANDLER|\Z)", (SOURCES / "handlers.h").read_text(), re.M | re.S)
    logging = {name for name, body in handlers if re.search(r"LOG\(|ASSERT\(", body)} & sample.symbols.keys()
    named = {row["name"]: row for row in builds.rows(sample, "functions") if row["named_by"]}
    assert named.keys() == logging | {"engine_dispatch", "firmware_main"}
    assert {name: (row["address"], row["evidence"]) for name, row in named.items()} == {
        name: (sample.symbols[name].address, "inferred") for name in named
    }
    accesses = builds.rows(sample, "mmio_accesses") + builds.rows(sample, "mmio_calls")
    assert "engine_power_gating" in {row["function"] for row in accesses}


def test_the_firmwares_inventory(builds):
    sample = Sample("firmware", 2, "O2", False)
    assert {(row["kind"], row["version"]) for row in builds.rows(sample, "versions")} >= {
        ("rtkit", "RTKit-9000.20.1.release"),
        ("build", "ToyANEFirmware-2.2.3~45"),
    }
    sections = {row["name"]: (row["segment"], row["access"]) for row in builds.rows(sample, "sections")}
    assert (sections["__TEXT.__text"], sections["__DATA._fwinfo"]) == (("__TEXT", "rx"), ("__DATA", "rw"))
    symbols = {row["name"]: (row["kind"], row["address"]) for row in builds.rows(sample, "symbols")}
    assert symbols["the_engine"] == ("data", sample.symbols["the_engine"].address)
    assert "CSNE_CMD_PING" in {row["text"] for row in builds.rows(sample, "strings")}
    assert ("panic", "panic\n") in {(row["function"], row["text"]) for row in builds.rows(sample, "string_uses")}
    assert {
        (row["function"], row["direction"], row["encoding"]) for row in builds.rows(sample, "system_registers")
    } == {
        ("engine_construct", "write", "S3_3_C15_C8_0"),
        ("engine_cpu_load", "read", "S3_3_C15_C8_0"),
    }


def test_system_registers_are_named_where_that_is_public(assembled):
    image = assembled("""
        d53be040 mrs x0, cntvct_el0
        d518c000 msr vbar_el1, x0
        d50342df msr daifset, #2
        d53bf800 mrs x0, s3_3_c15_c8_0
        d51fffe0 msr s3_7_c15_c15_7, x0
        d500401f cfinv
        d65f03c0 ret
    """)
    [function] = find_functions(image)
    assert [(use.direction, use.name, use.implementation_defined) for use in system_register_uses(image, function)] == [
        ("read", "CNTVCT_EL0", False),
        ("write", "VBAR_EL1", False),
        ("write", "DAIFSET", False),
        ("read", "L2C_ERR_STS", True),
        ("write", None, True),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RTKit_iOS-1827.140.2.release", [("rtkit", "RTKit_iOS-1827.140.2.release")]),
        (
            "@(#)PROGRAM:AppleH11ANEInterface  PROJECT:AppleH11ANEInterface-9.511.3",
            [("build", "AppleH11ANEInterface-9.511.3")],
        ),
        (
            "U-Boot 2025.01-3 (Jun  4 2026 - 09:07:15 +0000)",
            [("build-date", "Jun  4 2026 - 09:07:15"), ("u-boot", "2025.01-3")],
        ),
        ("utf-8 or sha-256", []),
    ],
)
def test_version_strings(assembled, text, expected):
    assert [(one.kind, one.version) for one in versions(assembled("d65f03c0 ret"), [(0, text)])] == expected


def test_a_real_driver_states_its_kernel_and_compiler(shared, tmp_path):
    anefw.analyze(shared / "samples" / "drivers" / "apple_wdt.ko", db=tmp_path / "kb.db", only=["inventory"], jobs=1)
    assert anefw.query("SELECT kind, version FROM versions", db=tmp_path / "kb.db") == [
        {"kind": "vermagic", "version": "6.12.122 SMP mod_unload aarch64"},
        {"kind": "compiler", "version": "GCC: (Debian 12.2.0-14) 12.2.0"},
    ]


def test_walks_are_handed_on_only_where_they_still_hold(compiled):
    image = replace(compiled(LOGGING, "-O2", "aarch64-linux-gnu"), symbols=())
    functions = find_functions(image)
    renamed = [replace(function, name="other") for function in functions]
    first = walk_all(image, functions, ())
    leave_walks(image, first, ())
    again = walk_all(image, renamed, ())
    assert all(new.seen is old.seen and new.function.name == "other" for new, old in zip(again, first, strict=True))
    leave_walks(image, first, ())
    assert walk_all(image, functions, set(image.imports))[0].seen is not first[0].seen


def test_a_string_needs_four_characters_and_a_zero(compiled):
    data = b"first\0abc\0unended\xffafter\0\0\x013level\0\0last"
    section = anefw.Section(name=".rodata", address=100, size=len(data), data=data)
    image = replace(compiled(LOGGING, "-O2", "aarch64-linux-gnu"), sections=(section,))
    assert list(strings(image)) == [(100, "first"), (118, "after"), (125, "level")]

"""Dispatchers in other styles, from two compilers. Their handlers' symbols say what is right."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import anefw
from anefw import AnalysisGap, Command, CommandRead
from anefw_symbolic.functions.finder import find_functions
from corpus.firmware.linked import zig

SOURCE = str(Path(__file__).with_name("styles.c"))
GCC = "aarch64-linux-gnu-gcc"
COMMON = ("-w", "-ffreestanding", "-fPIE", "-fvisibility=hidden", "-c", SOURCE)
BUILDS = {
    "clang-O0": "-O0",
    "clang-O2": "-O2",
    "clang-word-tables": "-Os -mcpu=apple-m1 -Xclang -fptrauth-calls -mllvm -aarch64-enable-compress-jump-tables=false",
    "gcc-O2": "-O2",
}
INLINED = {0x700: "NOTHING", 0x701: "SET_A", 0x702: "SET_B", 0x703: "RING", 0x710: "SUM", 0x711: "ADD"}


@pytest.fixture(scope="module", params=BUILDS)
def build(request, tmp_path_factory, recovered):
    """The findings of a stripped build, and the names of its addresses."""
    folder = tmp_path_factory.mktemp(request.param)
    options = (*BUILDS[request.param].split(), *COMMON, "-o", str(folder / "styles.o"))
    if request.param.startswith("clang"):
        zig("clang", "-target", "aarch64-none-elf", *options)
    elif shutil.which(GCC):
        subprocess.run([GCC, *options], check=True)
    else:
        pytest.skip(f"{GCC} is not installed")
    zig("ld.lld", "--pie", "--entry=serve", "styles.o", "-o", "named.elf", folder=folder)
    zig("ld.lld", "--pie", "--entry=serve", "styles.o", "-o", "stripped.elf", "--strip-all", folder=folder)
    names = {symbol.address: symbol.name for symbol in anefw.load(folder / "named.elf").symbols}
    return recovered(folder / "stripped.elf"), names, folder


def of(build, kind, *dispatchers):
    findings, names, _ = build
    return [f for f in findings if isinstance(f, kind) and names.get(f.dispatcher) in dispatchers]


def test_every_handler_is_found_and_no_ordinary_switch(build):
    findings, names, _ = build
    handlers = {address: re.fullmatch(r"([a-z]+)_(\d\w*)", name) for address, name in names.items()}
    expected = {(match[1], int(match[2], 0), address) for address, match in handlers.items() if match}
    found = {(names.get(f.dispatcher), f.id, f.handler) for f in findings if isinstance(f, Command)}
    assert len(expected) > 150
    assert {row for row in found if row[0] != "inlined"} == expected
    assert not any(isinstance(finding, AnalysisGap) for finding in findings)


def test_frameless_dispatchers_and_their_handlers_have_the_linkers_edges(build):
    named, stripped = (anefw.load(build[2] / f"{name}.elf") for name in ("named", "stripped"))
    expected = {(symbol.address, symbol.size) for symbol in named.symbols if symbol.kind == "function"}
    assert {(function.address, function.size) for function in find_functions(stripped)} == expected


def test_records_give_names(build):
    commands = of(build, Command, "searched", "helped", "bisected")
    assert commands
    assert [command.name for command in commands] == [f"CMD_{build[1][command.handler]}" for command in commands]
    assert {command.name for command in of(build, Command, "dense", "raised", "global")} == {None}


def test_inlined_handlers_have_names_and_reads(build):
    commands = of(build, Command, "inlined")
    assert {command.id: command.name for command in commands} == INLINED
    assert {(command.dispatch, command.handler == command.arm) for command in commands} == {("inline", True)}
    reads = {(read.command, read.offset, read.width) for read in of(build, CommandRead, "inlined") if read.id < 0x704}
    assert reads == {("SET_A", 8, 4), ("SET_B", 12, 4), ("RING", 16, 8)}


@pytest.mark.parametrize(
    ("dispatcher", "place"),
    [("dense", (0, 1, None)), ("raised", (2, 2, None)), ("packed", (4, 4, 0xFF000)), ("separate", (None, None, None))],
)
def test_the_place_of_the_id_is_known(build, dispatcher, place):
    assert {(c.id_offset, c.id_size, c.id_mask) for c in of(build, Command, dispatcher)} == {place}

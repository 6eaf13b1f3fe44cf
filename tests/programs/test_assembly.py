import json
import struct

import pytest

import anefw
from anefw import isa
from helpers import PROGRAMS, cli, write

SOURCE = (PROGRAMS / "gated_conv.asm").read_text()


def task_bytes(text, specs):
    return isa.encode(isa.assemble(text, specs).stream)


def test_a_short_task_has_the_words_of_the_published_grammar(specs):
    text = """generation m4
        task
          common.input_height height=3
          common.input_channels channels=5
          record scatter
            pe.bias bias=0.5
            0x450c other=7
          record dense slot=6
            source_dma.source1_base address=0x80"""
    header = [17 << 16, *[0] * 7, 8]
    body = [1 << 15 | 0x8 // 4, 3, 5, 1 << 31 | 0b10 << 15 | 0x4504 // 4, 0x3F000000, 7]
    body += [1 << 29 | 6 << 23 | 0x4D10 // 4, 0x80]
    assert task_bytes(text, specs) == struct.pack("<17I", *header, *body)


def test_an_edit_changes_only_its_field(tmp_path):
    text = cli("disasm", PROGRAMS / "gated_conv.hwx").stdout
    cli("asm", "-", "-o", tmp_path / "edited.hwx", stdin=text.replace("operation=multiply", "operation=max"))
    assert cli("explain", tmp_path / "edited.hwx").stdout.endswith("t2: y = max(scratch[0x200], gate)\n")
    before, after = (anefw.load(path).task_bytes for path in (PROGRAMS / "gated_conv.hwx", tmp_path / "edited.hwx"))
    assert [(old, new) for old, new in zip(before, after, strict=True) if old != new] == [(1 << 2, 2 << 2)]


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.upper().encode(),
        lambda text: text.replace("=", " = ").replace(",", ", ").replace("  ", "\t").replace("\n", "\n\n").encode(),
    ],
)
def test_text_may_be_typed_and_saved_in_the_usual_ways(tmp_path, specs, retype):
    cli("asm", write(tmp_path / "a.asm", retype(SOURCE)), "-o", tmp_path / "a.td")
    assert (tmp_path / "a.td").read_bytes() == task_bytes(SOURCE, specs)


@pytest.mark.parametrize("name", ["two words", 'a"b#c=d', "\x1b[31m\ntask", "größe", ""])
def test_any_tensor_name_survives(specs, name):
    program = isa.assemble(SOURCE.replace("input  gate", f"input {json.dumps(name)}"), specs)
    lines = list(isa.disassemble(program))
    assert all(line.isprintable() for line in lines)
    assert name in [tensor.name for tensor in isa.assemble("\n".join(lines), specs).tensors]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("common.input_sise width=1", "did you mean 'common.input_size'"),
        ("common.input_size widht=1", "did you mean 'width'"),
        ("common.input_size width=40000", "width takes 0 to 32767"),
        ("common.input_size width=010", "octal or decimal"),
        ("common.input_size width=1 width=2", "given twice"),
        ("common.input_size width", "expected name=value"),
        ("source_dma.source1_row_stride bytes=100", "in steps of 64"),
        ("pe.config operation=divide", "operation takes add, multiply"),
        ("pe.bias_scale scale=1e9", "too large"),
        ("record dense slot=4", "cannot be relocated"),
        ("input x slot=4 shape=1,2", "four positive numbers"),
        ("bytes 00", "belongs under"),
        ("tsak", "did you mean 'task'"),
    ],
)
def test_mistakes_come_with_their_line(tmp_path, line, message):
    path = write(tmp_path / "a.asm", f"generation h13\ntask\n{line}\n")
    error = cli("asm", path, "-o", tmp_path / "a.td", code=1).stderr
    assert error.startswith(f"error: {path}:3: ")
    assert message in error
    assert not (tmp_path / "a.td").exists()


def test_an_unknown_ending_is_misuse(tmp_path):
    assert ".ane" in cli("asm", PROGRAMS / "rectify.asm", "-o", tmp_path / "a.bin", code=2).stderr


def test_json_has_fields_and_leftover_bits(tmp_path):
    cli(
        "asm",
        write(tmp_path / "a.asm", "generation h13\ntask\ncommon.input_size width=7 other=0x8000"),
        "-o",
        tmp_path / "a.td",
    )
    (task,) = json.loads(cli("disasm", tmp_path / "a.td", "-g", "m1", "--format", "json").stdout)["tasks"]
    (written,) = task["writes"]
    assert (written["value"], written["fields"], written["leftover"]) == (0x8007, {"width": 7, "height": 0}, 0x8000)

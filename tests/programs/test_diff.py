import json

import anefw
from helpers import PROGRAMS, cli, write

SOURCE = (PROGRAMS / "gated_conv.asm").read_text()


def changes(tmp_path, text):
    cli("asm", write(tmp_path / "new.asm", text), "-o", tmp_path / "new.hwx")
    found = anefw.diff(PROGRAMS / "gated_conv.hwx", tmp_path / "new.hwx")
    return [(change.change, change.what, change.subject, change.old, change.new) for change in found]


def test_a_program_does_not_differ_from_itself():
    result = cli("diff", PROGRAMS / "gated_conv.hwx", PROGRAMS / "gated_conv.hwx")
    assert (result.stdout, result.stderr) == ("", "no differences\n")


def test_meaning_comes_before_idle_registers(tmp_path):
    text = SOURCE.replace("task  # the mean", "task\nne.post_scale value=2\n#").replace(
        "operation=multiply", "operation=max"
    )
    layer, *found = changes(tmp_path, text)
    assert layer == ("changed", "layer", "max_1", "mul(_, _) -> 1x2x2x16", "max(_, _) -> 1x2x2x16")
    assert found[0] == ("changed", "operation", "t2", "out0 = scratch[0x200] * in2", "out0 = max(scratch[0x200], in2)")
    assert found[1] == ("changed", "field", "t2 pe.config.operation", "multiply", "max")
    assert ("changed", "idle field", "t0 ne.post_scale.value", "not written", "2.0") in found[2:]
    assert {what for _, what, *_ in found[2:]} == {"idle field"}


def test_an_inserted_task_does_not_shift_the_rest(tmp_path):
    head, first, *rest = SOURCE.split("\ntask")
    found = changes(tmp_path, "\ntask".join([head, first, first.replace("operation=add", "operation=min"), *rest]))
    assert [change for change in found if change[1] in ("task", "operation")] == [
        ("added", "task", "t1", None, "scratch[0] = min(a, b) * 0.5")
    ]


def test_two_compilers_differ_in_slots_and_not_in_operations(shared):
    programs = shared / "samples/programs"
    found = json.loads(
        cli("diff", programs / "mul_44aedf.hwx", programs / "mul_macos26_m1_01fdf4.hwx", "--format", "json").stdout
    )
    assert [(row["what"], row["subject"], row["old"], row["new"]) for row in found[:3]] == [
        ("slot", "input image", "5", "4"),
        ("slot", "input image2", "6", "5"),
        ("slot", "output probs", "4", "6"),
    ]
    assert [row["what"] for row in found[3:]] == sorted(row["what"] for row in found[3:])
    assert {row["what"] for row in found[3:]} == {"field", "idle field"}


def test_generations_are_compared_by_role():
    found = {(change.change, change.subject): (change.old, change.new) for change in anefw.diff("h13", "M4")}
    assert found["moved", "input.height"] == found["widened", "input.height"] == ("0x0 bits 30:16", "0x8 bits 16:0")
    assert {("added", "table.base"), ("dropped", "source1.slot"), ("recoded", "pe.bias")} <= found.keys()
    assert ("moved", "input.channels") not in found


def test_things_of_two_kinds_are_refused():
    assert "nothing compares" in cli("diff", PROGRAMS / "rectify.hwx", "h13", code=1).stderr
    assert "no such file or generation" in cli("diff", "absent.hwx", "h13", code=2).stderr

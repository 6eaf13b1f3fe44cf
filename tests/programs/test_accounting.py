"""No set bit of a task is dropped in silence."""

import json
import random

import pytest

import anefw
import anefw_emulate
from anefw import isa
from helpers import PROGRAMS, cli, write


@pytest.fixture(scope="module")
def real_programs(shared, sample_programs, environment):
    paths = sorted((shared / "field/programs").glob("h*/*.td"))
    programs = [anefw.load_program(path, environment=environment) for path in paths]
    return programs + [image.program for image in sample_programs.values()]


def read(spec, task, term):
    word = isa.register_value(spec, task, term.address, term.in_header)
    return None if word is None else isa.field_value(term.field, word) if term.field else word & term.mask


def harmless_bits(spec, task):
    """By whether the word is in the header, and its address. Framing is the stream's business."""
    bits, grammar = {}, spec.grammar
    for entry in spec.harmless:
        assert entry.reason
        if all(read(spec, task, term) in term.values for term in entry.when):
            for term in entry.fields:
                bits[term.in_header, term.address] = bits.get((term.in_header, term.address), 0) | term.mask
    for part in filter(None, (grammar.task_size, grammar.next_offset, grammar.next_size, grammar.extra_header_word)):
        bits[True, 4 * part.word] = bits.get((True, 4 * part.word), 0) | part.mask
    return bits


def silent_flips(spec, task):
    (before,), harmless = isa.lift(isa.Stream(spec, (task,))), harmless_bits(spec, task)
    places = [(True, 4 * position, position) for position in range(len(task.header))]
    places += [(False, address, position) for address, position in task.layout.last_write.items()]
    for in_header, address, position in places:
        words = task.header if in_header else task.values
        for bit in (bit for bit in range(32) if (words[position] & ~harmless.get((in_header, address), 0)) >> bit & 1):
            flipped = (*words[:position], words[position] ^ 1 << bit, *words[position + 1 :])
            (after,) = isa.lift(isa.Stream(spec, (task._replace(**{"header" if in_header else "values": flipped}),)))
            if after == before and after.not_modelled == before.not_modelled:
                yield spec.generation, "header" * in_header, hex(address), bit


@pytest.mark.parametrize("count", [60, pytest.param(None, marks=pytest.mark.slow)])
def test_each_flip_changes_the_operation_or_is_listed_or_is_called_harmless(real_programs, count):
    tasks = [(program.spec, task) for program in real_programs for task in program.tasks]
    chosen = random.Random(0).sample(tasks, count or len(tasks))
    assert sorted({flip for spec, task in chosen for flip in silent_flips(spec, task)}) == []


def test_all_of_apples_tasks_are_modelled(real_programs):
    operations = [operation for program in real_programs for operation in program.operations]
    assert len(operations) > 500
    assert {operation.reason or operation.not_modelled for operation in operations} == {()}


def edited(tmp_path, line):
    text = (PROGRAMS / "rectify.asm").read_text()
    cli("asm", write(tmp_path / "a.asm", f"{text}  {line}\n"), "-o", tmp_path / "a.hwx")
    return tmp_path / "a.hwx"


def test_a_bit_that_nothing_explains_is_listed_everywhere_and_a_run_warns(tmp_path):
    program = edited(tmp_path, "0x7000 other=0x10")
    assert cli("explain", program).stdout == "t0: y = relu(x)  # not modelled: 0x7000 = 0x10\n"
    assert json.loads(cli("explain", program, "--format", "json").stdout)[0]["not_modelled"] == ["0x7000 = 0x10"]
    assert "0x7000 = 0x10" in cli("profile", program).output
    anefw.analyze(program, db=tmp_path / "kb.db", only="decode")
    assert anefw.query("SELECT not_modelled FROM operations", db=tmp_path / "kb.db") == [
        {"not_modelled": "0x7000 = 0x10"}
    ]
    cli("report", "--db", tmp_path / "kb.db", "-o", tmp_path / "manual")
    assert any("not modelled: 0x7000" in page.read_text() for page in (tmp_path / "manual").rglob("*.html"))
    with pytest.warns(RuntimeWarning, match="0x7000 = 0x10 is not modelled"):
        anefw_emulate.run(program, {"x": [[[1.0] * 24]] * 16})


def test_a_field_that_is_known_to_matter_is_listed_and_a_run_is_refused(tmp_path):
    program = edited(tmp_path, "source_dma.pixel_offset[0] pixels=3")
    assert "not modelled: source_dma.pixel_offset[0] = 0x3" in cli("explain", program).stdout
    assert "is not modelled" in cli("run", program, "--random", 0, "-o", tmp_path / "y.npz", code=1).stderr


def test_a_users_name_for_some_bits_outranks_a_newer_bundled_one(tmp_path):
    fields = "{mine: {bits: 23, evidence: inferred, source: probes}}"
    text = f"generation: h13\nextends: h13\nblocks: {{l2: {{registers: {{source1_config: {{fields: {fields}}}}}}}}}"
    spec = anefw.Environment(spec_dirs=[write(tmp_path / "h13.yaml", text).parent]).specs["h13"]
    assert [field.name for field in spec.registers[0x4804].fields if field.lsb == 23] == ["mine"]

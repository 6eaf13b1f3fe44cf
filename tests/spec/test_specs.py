import pytest

from anefw import AnefwError, UsageError
from anefw.spec import Specs
from helpers import cli, rows, write

PATCH = """\
generation: h16
extends: h16
sources: {mine: my board}
enums:
  switch: {0: Off, 1: On}
blocks:
  extra:
    base: 0x7000
    evidence: hardware
    source: mine
    registers:
      control:
        offset: 0
        fields:
"""
FIRST_FIELD_LINE = PATCH.count("\n") + 1


def patched(tmp_path, *fields):
    write(tmp_path / "mine.yaml", PATCH + "".join(f"          {field}\n" for field in fields))
    return Specs([tmp_path])


def test_bundled_specs_are_sound(specs):
    assert specs.generations == ["h13", "h14", "h15", "h16", "h17", "h18", "h18g"]
    assert "no problems" in cli("spec", "check").stdout


@pytest.mark.parametrize("name", ["m4", "M4 Pro", "t8132", "h16g", "H16", "Apple M4-Max", "T6041"])
def test_every_name_of_a_chip(specs, name):
    assert specs.generation(name) == "h16"


def test_subtypes(specs):
    found = [specs.generation_of_subtype(subtype) for subtype in (1, 3, 4, 5, 6, 7, 8, 9, 10, 11)]
    assert found == ["h11", "h12", "h13", "h14", "h15", "h16", None, "h17", "h18", "h18g"]


def test_a_misspelt_chip_is_refused(specs):
    with pytest.raises(UsageError, match="did you mean 'm4pro'"):
        specs.generation("m4 pr")


def test_values_are_read_as_the_author_meant(tmp_path):
    spec = patched(tmp_path, "level: {bits: 15:8}", "power: {bits: 0, enum: switch}")["h16"]
    power, level = spec.registers[0x7000].fields
    assert (level.lsb, level.width, level.evidence, level.source) == (8, 8, "hardware", "my board")
    assert power.enum == {0: "Off", 1: "On"}
    assert spec.roles["input.width"][0].evidence == "observed"


def test_bundled_specs_are_read_once_and_a_patch_does_not_reach_them(tmp_path):
    bundled = Specs()["h16"]
    assert 0x7000 in patched(tmp_path, "level: {bits: 15:8}")["h16"].registers
    assert Specs()["h16"] is bundled
    assert 0x7000 not in bundled.registers


@pytest.mark.parametrize(
    ("second_field", "message"),
    [
        ("a: {bits: 9}", "duplicate key 'a'"),
        ("A: {bits: 9}", "duplicate name 'A'"),
        ("b: {bits: 4:3}", "extra.control.b overlaps a"),
        ("b: {bits: 9, scale: 010}", "octal or decimal"),
        ("b: {bist: 9}", "did you mean 'bits'"),
        ("b: {bits: 9, role: input.widht}", "did you mean 'input.width'"),
        ("b: {bits: 9, role: input.width}", "has the role input.width already"),
        ("b: {bits: 9, evidence: obsreved}", "did you mean 'observed'"),
        ("b: {bits: 9, source: min}", "did you mean 'mine'"),
        ("b: {bits: 9, enum: swich}", "did you mean 'switch'"),
        ("b: {bits: 8:15}", "high bit first"),
        ("b: {bits: 010}", "leading zero"),
        ("b: {bits: 32}", "outside a 32-bit word"),
        ("b: {bits: 15:8, type: fp16}", "not 8 bits wide"),
        ("b: {bits: [9]}", "write bits as"),
        ("b: {}", "'bits' is missing"),
    ],
)
def test_mistakes_come_with_file_and_line(tmp_path, second_field, message):
    specs = patched(tmp_path, "a: {bits: 3:0}", second_field)
    output = cli("spec", "check", "--spec-dir", tmp_path, code=1).stdout
    assert output.startswith(f"{tmp_path / 'mine.yaml'}:{FIRST_FIELD_LINE + 1}: ")
    assert message in output
    with pytest.raises(AnefwError, match=r"mine\.yaml"):
        specs["h16"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("generation: h16\nextends: h16\nblocks: {l2: {base: 0}}", "overlaps common."),
        ("generation: h19\nextends: h19", "extends itself"),
        ("generation: h19\nextends: h81", "unknown generation"),
        ("generation: h19\nformat: 2", "reads format 1, not 2"),
        ("generation: h19\nextends: h18\ngrammar: {records: {scatter: {when: {value: 0}}}}", "fits both"),
        ("generation: h19", "'grammar' is missing"),
        ("blocks: {}", "needs a `generation`"),
        ("generation: [h19", "not valid YAML"),
        ("*0x4000[]: 1", "starts with * needs quotes"),
        ("*0x4000->0x8: 1", "starts with * needs quotes"),
        ("*0x4000: 1", "starts with * needs quotes"),
        ("[" * 1000, "nested too deeply"),
        ("", "one mapping"),
    ],
)
def test_broken_files(tmp_path, text, message):
    assert message in cli("spec", "check", write(tmp_path / "a.yaml", text), code=1).stdout


def test_a_new_generation_inherits_facts_but_not_evidence(tmp_path):
    write(tmp_path / "next.yml", "generation: H19\nextends: h16\nblocks: {pe: null, ne: {base: 0x6000}}")
    write(tmp_path / "chips.yaml", "generations: {h19: {subtype: 11, chips: {t9: M7}, evidence: inferred, source: []}}")
    specs = Specs([tmp_path])
    spec = specs["m7"]
    assert specs.generation_of_subtype(11) == "h19"
    assert spec.roles["ne.activation"][0].address == 0x6004
    assert "pe.operation" not in spec.roles
    assert {field.evidence for register in spec.registers.values() for field in register.fields} == {"inferred"}


@pytest.mark.parametrize(
    ("generation", "role", "address", "lsb"),
    [
        ("h13", "source1.memory_format", 0x13838, 12),
        ("h13", "ne.bias", 0xC804, 4),
        ("h13", "source2.base", 0x1381C, 6),
        ("h14", "source1.l2_base", 0x508, 4),
        ("h16", "table.size", 0x5614, 6),
        ("h16", "ne.activation", 0x4904, 16),
    ],
)
def test_the_public_maps_errors_are_corrected(specs, generation, role, address, lsb):
    (field,) = specs[generation].roles[role]
    assert (field.address, field.lsb) == (address, lsb)


def test_fields_name_most_set_bits(decoded_samples):
    named = {}
    for generation, address, lsb, width in rows(
        decoded_samples, "SELECT generation, address, lsb, width FROM spec_fields"
    ):
        named[generation, address] = named.get((generation, address), 0) | ((1 << width) - 1) << lsb
    totals = {}
    for generation, address, value in rows(decoded_samples, "SELECT generation, address, value FROM register_writes"):
        covered, everything = totals.get(generation, (0, 0))
        totals[generation] = (
            covered + (value & named.get((generation, address), 0)).bit_count(),
            everything + value.bit_count(),
        )
    assert len(totals) == 6
    for generation, (covered, everything) in totals.items():
        assert covered / everything >= (0.92 if generation == "h13" else 0.85)
    stored = "SELECT generation, sum(named_set_bits), sum(set_bits) FROM programs GROUP BY generation"
    assert {generation: tuple(counts) for generation, *counts in rows(decoded_samples, stored)} == totals

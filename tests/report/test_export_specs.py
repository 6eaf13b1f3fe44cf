"""The exports that need only specs: C headers, SVD and the JSON Schema."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

import anefw
from helpers import ROOT, cli, rows, write
from report.export_helpers import AWKWARD, c_values, exported, read_svd, run_c

GENERATIONS = ["h13", "h14", "h15", "h16", "h17", "h18"]
SIX_BYTE = ROOT / "examples/six-byte/specs"
CLASHING = f"""
generation: my-chip
sources: {{mine: {json.dumps(AWKWARD)}}}
grammar:
  evidence: inferred
  source: mine
  header_words: 1
  alignment: 4
  task_size: {{bits: 7:0}}
  records: {{pair: {{address: {{bits: 15:0}}}}}}
enums: {{mode: {{0: off, 0b1: scale}}}}
blocks:
  a:
    evidence: hardware
    source: mine
    registers:
      b_c: {{offset: 0x10, doc: {json.dumps(AWKWARD)}}}
      b_c_2: {{offset: 0x14}}
      row_1: {{offset: 0x18}}
      row:
        offset: 0x20
        count: 3
        stride: 8
        reset: 0x55
        fields: {{count: {{bits: 7:4, enum: mode, scale: 64}}, reset: {{bits: 0, doc: {json.dumps(AWKWARD)}}}}}
  a_b: {{base: 0x100, evidence: inferred, source: mine, registers: {{c: {{offset: 4}}}}}}
commands:
  {json.dumps(AWKWARD)}: {{evidence: documented, source: mine, ids: {{1: "x y", 2: x-y, 0xffffffff: "*/"}}}}
"""


@pytest.fixture(scope="module")
def clashing(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("specs") / "mine.yaml", CLASHING).parent
    return {"generation": "my-chip", "environment": anefw.Environment(spec_dirs=[folder])}


@pytest.fixture(scope="module")
def inferred(shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("inferred") / "spec.yaml"
    cli("infer", shared / "samples/probes/h18", "-o", path)
    return path


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(cli("export", "--format", "json-schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def macros(generation, register, field):
    """The names that docs/exports.md promises: of a register with its indices, of it alone, and of its field."""
    name = re.sub(r"\[\d+]", "", f"ANE_{generation}_{register}").replace(".", "_").upper()
    indices = ", ".join(re.findall(r"\[(\d+)]", register))
    return name + f"({indices})" * bool(indices), name, f"{name}_{field.upper()}"


def chip_header(db, generation, text):
    def listed(view):
        sql = f"SELECT register, field FROM {view} WHERE generation = :generation"
        return [(f'"{r}.{f}"', *macros(generation, r, f)) for r, f in rows(db, sql, generation=generation)]

    def reset(name):
        return f"{name}_RESET" if f"#define {name}_RESET\t" in text else "UNKNOWN"

    header = " ".join(f"X({label}, {at}, {mask})" for label, at, _, mask in listed("spec_header_fields"))
    fields = " ".join(f"X({label}, {at}, {mask}, {reset(name)})" for label, at, name, mask in listed("spec_fields"))
    return (
        f"{text}#define CALL(name) ane_{generation}_##name\n#define HEADER_FIELDS {header}\n#define FIELDS {fields}\n"
        f"#define ALIGNMENT ANE_{generation.upper()}_TASK_ALIGNMENT\n" + "#define LINKED\n" * ("_next_offset(" in text)
    )


def stored_tasks(db, image):
    """Each task's lines, as the C program prints them."""
    tasks = {}
    for sql in (
        "SELECT task, 'header ' || register || '.' || field || ' ' || value FROM header_values",
        "SELECT task, 'write ' || address || ' ' || value FROM register_writes",
        "SELECT task, 'field ' || register || '.' || field || ' ' || value FROM field_values",
    ):
        for task, line in rows(db, f"{sql} WHERE image = :image AND value IS NOT NULL", image=image):
            tasks.setdefault(task, []).append(line)
    return [sorted(lines) for _, lines in sorted(tasks.items())]


@pytest.mark.parametrize("generation", GENERATIONS)
def test_a_c_program_decodes_real_tasks_to_the_stored_values(generation, decoded_samples, environment, tmp_path):
    text = exported("c", generation=generation, environment=environment)
    write(tmp_path / "chip.h", chip_header(decoded_samples, generation, text))
    sql = """SELECT image, min(path), t.size / 4 FROM images i JOIN tasks t USING (image)
        WHERE i.generation = :generation AND format = 'td' AND task = 0 GROUP BY image"""
    streams = rows(decoded_samples, sql, generation=generation)
    printed = run_c(tmp_path, Path(__file__).with_name("walk_tasks.c"), *(x for row in streams for x in row[1:]))
    expected = [task for image, *_ in streams for task in stored_tasks(decoded_samples, image)]
    assert len(streams) >= 5
    assert [sorted(task.splitlines()) for task in printed.split("task\n")[1:]] == expected


def test_all_headers_can_be_included_together_and_twice(environment, tmp_path):
    headers = [exported("c", generation=name, environment=environment) for name in (*GENERATIONS, "M1")]
    assert all(text.startswith("/* SPDX-License-Identifier: MIT */\n") for text in headers)
    expected = {
        "ANE_H13_MMIO_TASK_QUEUE_SLOT(1 + 1, 3)": 0x21000 + 2 * 0x148 + 0x20 + 12,
        "ANE_H13_MMIO_TASK_QUEUE_SLOT_COUNT_J": 32,
        "FIELD_PREP(ANE_H13_MMIO_TASK_MANAGER_PUSH_QUEUE, 0xd)": 0x500,
        "ANE_H13_M1_WIRE_CSNE_CMD_INFERENCE_CALL": 0x7000,
        "ANE_H13_ENGINE_OFFSET": 0x1C04000,
        "ANE_H13_HEADER_NEXT_OFFSET": 0xFFFFFFFF,
        "ANE_H16_COMMON_FORMATS_RESET": 0x2A,
        "ANE_H16_COMMON_FORMATS_SOURCE1_FP16": 2,
        "ANE_H16_KERNEL_DMA_WEIGHT_SIZE_BYTES_SCALE": 64,
    }
    own = "#define BIT(n) (1u << (n))\n#define GENMASK(h, l) ((~0u << (l)) & (~0u >> (31 - (h))))\n"
    assert c_values(tmp_path, headers, expected) == expected
    assert c_values(tmp_path, headers, expected, before=own) == expected


def test_clashing_names_and_awkward_text_in_a_header(clashing, tmp_path):
    text = exported("c", **clashing)
    expected = {
        "ANE_MY_CHIP_A_B_C": 0x10,
        "ANE_MY_CHIP_A_B_C_2": 0x14,
        "ANE_MY_CHIP_A_B_C_3": 0x104,
        "ANE_MY_CHIP_A_ROW(2)": 0x30,
        "ANE_MY_CHIP_A_ROW_COUNT": 0xF0,
        "ANE_MY_CHIP_A_ROW_COUNT_2": 3,
        "ANE_MY_CHIP_A_ROW_COUNT_OFF": 0,
        "ANE_MY_CHIP_A_ROW_RESET": 1,
        "ANE_MY_CHIP_A_ROW_RESET_2": 0x55,
        "ane_my_chip_record_values(0x20)": 1,
        "ane_my_chip_record_address(0x20, 0)": 0x20,
    }
    commands = re.findall(r"^#define (\w+_X_Y\w*)", text, re.MULTILINE)
    expected |= dict(zip(commands, (1, 2), strict=True))
    assert c_values(tmp_path, [text], expected) == expected
    assert "<script>]]>& * / / * =1+1 '; --" in text
    assert r"\x1b[2J" in text


def test_headers_of_instructions(tmp_path):
    narrow = (SIX_BYTE / "six_byte.yaml").read_text()
    name = yaml.safe_load(narrow)["generation"]
    write(
        tmp_path / "wide.yaml", narrow.replace(name, "wide").replace("bytes: 6", "bytes: 12").replace("47:40", "95:60")
    )
    environment = anefw.Environment(spec_dirs=[SIX_BYTE, tmp_path])
    headers = [exported("c", generation=generation, environment=environment) for generation in (name, "wide")]
    expected = {
        f"FIELD_GET(ANE_{name.upper().replace('-', '_')}_INSTRUCTION_ADDRESS, 0xff9a78563412)": 0x9A785634,
        "ANE_WIDE_INSTRUCTION_FLAGS_SHIFT": 60,
        "ANE_WIDE_INSTRUCTION_FLAGS_WIDTH": 36,
    }
    assert c_values(tmp_path, headers, expected) == expected
    with pytest.raises(anefw.UnsupportedError, match="instructions, not registers"):
        exported("svd", generation="wide", environment=environment)


@pytest.mark.parametrize("generation", GENERATIONS)
def test_svd_is_valid_and_holds_the_whole_spec(generation, environment, tmp_path):
    text = exported("svd", generation=generation, environment=environment)
    peripherals = read_svd(tmp_path, text)
    found = sorted(
        (
            peripheral.group_name == "MMIO",
            peripheral.base_address + register.address_offset,
            [(field.name.lower(), field.bit_offset, field.bit_width) for field in register.get_fields()],
            register.reset_value if register.reset_mask else -1,
        )
        for peripheral in peripherals.values()
        for register in peripheral.get_registers()
    )
    spec = environment.specs[generation]
    assert found == sorted(
        (space is spec.mmio, at, [(f.name, f.lsb, f.width) for f in one.fields], -1 if one.reset is None else one.reset)
        for space in (spec.header, spec.registers, spec.mmio)
        for at, one in space.items()
    )
    for peripheral in peripherals.values():
        says_so = peripheral.description.startswith("NOT MEMORY-MAPPED")
        assert says_so == bool(peripheral.disable_condition) == (peripheral.group_name == "TASK")
    assert "<alternatePeripheral>TASK_COMMON<" in text.partition("<name>TASK_HEADER<")[2]


def test_clashing_names_and_awkward_text_in_svd(clashing, tmp_path):
    block = read_svd(tmp_path, exported("svd", **clashing))["TASK_A"]
    registers = {block.base_address + register.address_offset: register for register in block.get_registers()}
    assert [register.name for register in registers.values()] == ["B_C", "B_C_2", "ROW_1", "ROW_0", "ROW_1_2", "ROW_2"]
    assert registers[0x10].description.startswith("<script>]]>& */ /* =1+1 '; --")
    (values,) = registers[0x28].get_fields()[1].enumerated_values
    assert [(value.name, value.value) for value in values.enumerated_values] == [("OFF", 0), ("SCALE", 1)]


def test_an_inferred_spec_exports_and_validates(inferred, validator, tmp_path):
    validator.validate(yaml.safe_load(inferred.read_text()))
    environment = anefw.Environment(spec_dirs=[inferred.parent])
    field = next(field for register in environment.specs["h18"].registers.values() for field in register.fields)
    address, _, mask = macros("h18", field.register, field.name)
    header = exported("c", generation="h18", environment=environment)
    assert c_values(tmp_path, [header], [address, mask]) == {address: field.address, mask: field.mask}
    assert "TASK_HEADER" in read_svd(tmp_path, exported("svd", generation="h18", environment=environment))


def readings(text):
    """As YAML 1.1 reads it, where `15:8` is 908 and `off` is false, and with every scalar but null as text."""

    class AsText(yaml.CBaseLoader):
        def construct_scalar(self, node):
            return None if node.value == "null" and not node.style else node.value

    return [json.loads(json.dumps(yaml.load(text, loader))) for loader in (yaml.CSafeLoader, AsText)]


@pytest.mark.parametrize(
    "path", [*sorted((ROOT / "specs").glob("*.yaml")), SIX_BYTE / "six_byte.yaml"], ids=lambda p: p.name
)
def test_the_bundled_specs_fit_the_schema(path, validator):
    for document in readings(path.read_text()):
        validator.validate(document)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("offset: 0x10", "ofset: 0x10"),
        ("offset: 0x14", "doc: no offset"),
        ("offset: 0x14", "offset: null"),
        ("offset: 0x14", "offset: 14h"),
        ("bits: 7:4", "bits: 7-4"),
        ("bits: 7:4", "bits: 7:4, role: input.widht"),
        ("evidence: hardware", "evidence: hardwear"),
        ("0: off", "zero: off"),
        ("blocks:", "block:"),
        ("blocks:", "format: 2\nblocks:"),
        ("blocks:", "inherited: {evidence: inferred}\nblocks:"),
        ("blocks:", "extends: h16\nblock:"),
    ],
)
def test_the_schema_refuses_what_the_loader_refuses(old, new, validator, tmp_path):
    assert all(map(validator.is_valid, readings(CLASHING)))
    text = CLASHING.replace(old, new)
    assert anefw.Environment(spec_dirs=[write(tmp_path / "a.yaml", text).parent]).specs.check()
    assert not any(map(validator.is_valid, readings(text)))


def test_a_patch_may_leave_keys_out_and_remove_entries(validator):
    patch = (
        "generation: h16\nextends: h16\nblocks: {pe: null, ne: {registers: {config: {source: [a, b], reset: null}}}}"
    )
    assert all(map(validator.is_valid, readings(patch)))
    (error,) = validator.iter_errors(yaml.safe_load(patch.replace("reset", "rest")))
    assert list(error.path) == ["blocks", "ne", "registers", "config"]

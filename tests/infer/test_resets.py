"""Reset values that are taken out of the specs are proposed again, from the programs alone."""

import pytest

import anefw
from helpers import cli, write

# From notes on the same programs, by register.
KNOWN = {
    "h14": {
        "l2.source1_config": 0x100,
        "l2.destination_config": 0x100,
        "common.config": 1,
        "common.lanes": 3,
        "common.input_size": 0x1000100,
        "common.output_size": 0x1000100,
    },
    "h16": {
        "l2.source1_config": 0x100,
        "l2.destination_config": 0x100,
        "common.lanes": 3,
        "common.input_channels": 16,
        "common.output_channels": 16,
    },
}


def without_resets(folder):
    for generation, registers in KNOWN.items():
        text = f"generation: {generation}\nextends: {generation}\nblocks:\n"
        for block in ("l2", "common"):
            names = [name.partition(".")[2] for name in registers if name.startswith(block)]
            text += f"  {block}:\n    registers:\n" + "".join(f"      {name}: {{reset: null}}\n" for name in names)
        write(folder / f"{generation}.yaml", text)
    return folder


@pytest.mark.slow
def test_they_come_back_and_none_is_wrong(shared, tmp_path):
    environment = anefw.Environment(spec_dirs=[without_resets(tmp_path / "specs")])
    folders = [shared / place / name for place in ("samples/probes", "field/programs") for name in KNOWN]
    assert anefw.analyze(folders, db=tmp_path / "kb.db", only="decode,resets", environment=environment).errors == []
    found = anefw.query("SELECT * FROM proposed_resets WHERE rivals = '[]'", db=tmp_path / "kb.db")
    proposed = {(row["generation"], row["register"]): row["value"] for row in found}
    known = {(generation, name): value for generation, registers in KNOWN.items() for name, value in registers.items()}
    assert proposed.items() <= known.items()
    assert len(proposed) >= 9


@pytest.mark.slow
def test_suggest_writes_them_as_a_patch(shared, tmp_path):
    folders = [shared / place / name for place in ("samples/probes", "field/programs") for name in KNOWN]
    cli("spec", "suggest", *folders, "--spec-dir", without_resets(tmp_path / "specs"), "-o", tmp_path / "patch")
    specs = anefw.Environment(spec_dirs=[tmp_path / "specs", tmp_path / "patch"]).specs
    found = [(r.reset, KNOWN[g][r.name]) for g in KNOWN for r in specs[g].registers.values() if r.name in KNOWN[g]]
    print(found)
    assert all(reset in (None, known) for reset, known in found) and sum(reset == known for reset, known in found) >= 9


def test_suggest_flags_a_wrong_reset_value(shared, tmp_path):
    patch = "blocks: {common: {registers: {output_channels: {reset: 32}}}}"
    write(tmp_path / "h16.yaml", f"generation: h16\nextends: h16\n{patch}\n")
    folders = shared / "samples/probes/h16", shared / "field/programs/h16"
    text = cli("spec", "suggest", *folders, "--spec-dir", tmp_path).stdout
    assert "reset value of common.output_channels" in text and "reset: 0x10" in text


def test_suggest_names_bits_that_follow_a_size(shared, tmp_path):
    write(
        tmp_path / "h14.yaml",
        "generation: h14\nextends: h14\nblocks: {common: {registers: {tile: {fields: {height: null}}}}}",
    )
    text = cli("spec", "suggest", shared / "field/programs/h14", shared / "samples/probes/h14", "--spec-dir", tmp_path)
    assert "in_h_0" in text.stdout

"""Reset values that are taken out of the specs are proposed again, from the programs alone."""

import anefw
from helpers import write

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


def test_they_come_back_and_none_is_wrong(shared, tmp_path):
    environment = anefw.Environment(spec_dirs=[without_resets(tmp_path / "specs")])
    folders = [shared / place / name for place in ("samples/probes", "field/programs") for name in KNOWN]
    assert anefw.analyze(folders, db=tmp_path / "kb.db", only="decode,resets", environment=environment).errors == []
    found = anefw.query("SELECT * FROM proposed_resets WHERE rivals = '[]'", db=tmp_path / "kb.db")
    proposed = {(row["generation"], row["register"]): row["value"] for row in found}
    known = {(generation, name): value for generation, registers in KNOWN.items() for name, value in registers.items()}
    assert proposed.items() <= known.items()
    assert len(proposed) >= 9

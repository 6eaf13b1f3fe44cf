"""One file laid over another: specs, the compiler's facts and performance figures."""

import numpy as np
import pytest

import anefw
import anefw_emulate
from anefw.document import DocumentError, lay_over, read_tree
from anefw.spec import Specs
from anefw_compile import Builder
from anefw_compile.target import find_target
from anefw_perf.chips import listed_chip
from helpers import ROOT, cli, write


def with_datapath(folder, fact):
    write(folder / "h16.yaml", f"generation: h16\nextends: h16\nsources: {{mine: a test}}\ndatapath:\n  {fact}\n")


def test_mappings_merge_and_all_else_replaces(tmp_path):
    write(tmp_path / "a.yaml", "top: {kept: 1, list: [1, 2], gone: 3}")
    write(tmp_path / "b.yaml", "top: {list: [4], gone: null, new: 5}")
    parent = read_tree(tmp_path / "a.yaml")
    merged = lay_over(parent, read_tree(tmp_path / "b.yaml"))
    assert merged == {"top": {"kept": "1", "list": ["4"], "gone": None, "new": "5"}}
    assert parent == read_tree(tmp_path / "a.yaml")


def test_a_field_replaces_the_inherited_ones_that_it_overlaps(tmp_path):
    spec = """
        generation: mine
        extends: %s
        sources: {mine: a test}
        blocks: {extra: {base: 0x7000, evidence: hardware, source: mine, registers: {control: %s}}}
    """
    write(tmp_path / "a.yaml", spec % ("h16", "{offset: 0, fields: {low: {bits: 3:0}, high: {bits: 7:4}}}"))
    write(tmp_path / "b.yaml", spec % ("mine", "{fields: {flag: {bits: 5}}}"))
    assert [field.name for field in Specs([tmp_path])["mine"].registers[0x7000].fields] == ["low", "flag"]
    replaced = f"{tmp_path}/b.yaml:4: flag replaces the inherited field high ({tmp_path}/a.yaml:4)"
    assert cli("spec", "check", tmp_path).stderr == f"warning: {replaced}\n"
    write(tmp_path / "b.yaml", spec % ("mine", "{fields: {high: null, flag: {bits: 5}}}"))
    assert cli("spec", "check", tmp_path).stderr == ""


def test_a_spec_whose_fields_have_since_opens_whole(tmp_path, specs):
    text = (ROOT / "specs" / "h14.yaml").read_text()
    assert "fetches: {" in text
    write(tmp_path / "h14.yaml", text.replace("fetches: {", "fetches: {since: 0.2.0, "))
    assert Specs([tmp_path])["h14"].registers == specs["h14"].registers


def test_the_compiler_takes_the_datapaths_cores_unless_its_own_file_has_some(tmp_path):
    with_datapath(tmp_path, "cores: {value: 8, evidence: hardware, source: mine}")
    assert find_target(Specs([tmp_path]), "h16").cores == 8
    write(tmp_path / "compiler" / "h16.yaml", "extends: h16\ntiling: {cores: 4}")
    assert find_target(Specs([tmp_path]), "h16").cores == 4


@pytest.mark.filterwarnings("ignore:.*assumed", "ignore:.*no sample shows")
def test_the_compiler_pads_rows_as_the_datapath_says(tmp_path):
    with_datapath(tmp_path, "row_bytes: {value: 128, evidence: hardware, source: mine}")
    builder = Builder("h16", anefw.Environment(spec_dirs=(tmp_path,)))
    turned = builder.transpose(builder.input("x", (1, 2, 3, 5)), (0, 1, 3, 2))
    program = builder.build(y=builder.add(turned, turned))
    assert [tensor.strides[2] for tensor in program.tensors] == [128, 128]
    x = np.arange(30.0).reshape(1, 2, 3, 5)
    assert np.array_equal(anefw_emulate.run(program, {"x": x})["y"], 2 * x.swapaxes(2, 3))


def test_the_emulator_warns_of_an_accumulator_that_it_lacks(tmp_path):
    with_datapath(tmp_path, "accumulator_bits: {value: 40, evidence: hardware, source: mine}")
    builder = Builder("h16", anefw.Environment(spec_dirs=(tmp_path,)))
    program = builder.build(y=builder.linear(builder.input("x", (1, 4)), np.eye(4)))
    with pytest.warns(RuntimeWarning, match="the spec's accumulator is not modelled"):
        anefw_emulate.run(program, {"x": np.ones((1, 4))})


def test_figures_come_from_the_last_file_that_gives_them(tmp_path):
    with_datapath(tmp_path, "cores: {value: 8, evidence: hardware, source: mine}")
    figures = "ROW_BYTES: {Value: 32, evidence: hardware, source: fit}, launch_us: null, ids: []"
    write(tmp_path / "performance.yaml", f"chips: {{m4: {{{figures}}}}}")
    chip = listed_chip("t8132", Specs([tmp_path]))
    assert chip.name == "M4"
    assert [chip.figure(name) for name in ("cores", "row_bytes", "launch_us")] == [8, 32, 95]


def test_a_figure_does_not_inherit_its_evidence(tmp_path):
    write(tmp_path / "performance.yaml", "chips: {M4: {launch_us: {value: 1}}}")
    with pytest.raises(DocumentError, match="'evidence' is missing"):
        listed_chip("m4", Specs([tmp_path]))

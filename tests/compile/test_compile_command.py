"""`anefw compile`, as a user runs it."""

from pathlib import Path

import numpy as np
import pytest
import yaml

import anefw
import anefw_emulate
from anefw_compile import Builder
from helpers import ROOT, cli, rows, write

pytestmark = pytest.mark.filterwarnings("ignore:.*assumed")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    np.save("w.npy", random.standard_normal((24, 40)))
    np.savez("conv.npz", w=random.standard_normal((6, 2, 3, 3)), b=random.standard_normal(6))
    np.savez("ffn.npz", w1=np.eye(8, 4), b1=np.ones(8), w2=np.ones((3, 8)))
    return tmp_path


def compile_(arguments, code=0):
    return cli("compile", *arguments.split(), code=code)


def entries(path="manifest.yaml"):
    return yaml.safe_load(Path(path).read_text())["images"]


@pytest.mark.parametrize("generation", ["m1", "h16"])
@pytest.mark.parametrize("name", ["p.td", "p.hwx", "p.ane"])
def test_each_format_runs_and_is_synthetic(generation, name):
    assert "not been run on a chip" in compile_(f"matmul --rows 8 --weights w.npy -g {generation} -o {name}").stdout
    image, x = anefw.load(name), np.eye(8, 40).reshape(1, 1, 8, 40)
    (tensor,) = (tensor for tensor in image.program.tensors if tensor.direction == "in")
    (y,) = anefw_emulate.run(name, {tensor.name: x}).values()
    np.testing.assert_allclose(y[0, 0], np.load("w.npy").T[:8], atol=2e-3)
    assert image.synthetic


def test_feed_forward_from_a_file():
    compile_("ffn --rows 1 --weights ffn.npz --activation relu -g h13 -o f.td")
    (y,) = anefw_emulate.run("f.td", {"x": np.array([[[[1, 2, -3, 4]]]])}).values()
    assert y.ravel().tolist() == [2 + 3 + 0 + 5 + 4] * 3


def test_the_analyzers_find_no_fault():
    for generation in ("h13", "h16"):
        for index, arguments in enumerate(
            [
                "add --shape 2,64,8,8 --second-shape 64,1,1",
                "mul --shape 700,3000 --scalar -2",
                "gelu --shape 3,224,224",
                "ffn --rows 70 --weights ffn.npz",
                "conv --shape 2,4,9,200 --weights conv.npz --stride 2 --groups 2 --pad 1",
            ]
        ):
            compile_(f"{arguments} -g {generation} -o {generation}_{index}.td")
    assert anefw.analyze(list(Path().glob("*.td")), db="kb.db", only=["decode", "memory"]).errors == []
    assert rows("kb.db", "select count(*) from images") == [(10,)]
    assert rows("kb.db", "select * from lints") == []


@pytest.mark.parametrize(
    "text",
    [
        "# mine\ngeneration: h16  # note\nimages:\n- file: a.td  # first\n  computes: |\n    y\n# last\n",
        "# mine\nimages:\n  - {file: a.td}  # first\n  # last\ngeneration: h16  # note",
        "# mine\ngeneration: h16  # note\nimages: [{file: a.td}]  # first\n# last\n",
        "# mine\n# note\n{generation: h16,\n images: [{file: a.td}]}  # first\n# last\n",
        "# mine\nimages:\n- file: x.td\n  source: old\n# first\n- file: a.td  # last\ngeneration: h16  # note\n",
    ],
)
def test_a_manifest_loses_nothing(folder, text):
    write(folder / "manifest.yaml", text)
    (other,) = (entry for entry in entries() if entry["file"] == "a.td")
    compile_("add --shape 8 -g h13 -o x.td --force")
    compile_("sigmoid --shape 8 -g h13 -o x.td")
    assert all(
        comment in (folder / "manifest.yaml").read_text() for comment in ("# mine", "# note", "# first", "# last")
    )
    assert other in entries() and len(entries()) == 2
    assert anefw_emulate.run("x.td", {"x": np.zeros((1, 1, 1, 8))})["y"].ravel().tolist() == [0.5] * 8


@pytest.mark.parametrize("text", ["", "# empty", "generation: h16\n", "images:\n", "images: []", "{}"])
def test_a_manifest_without_entries_gets_one(folder, text):
    write(folder / "manifest.yaml", text)
    cli("compile", "relu", "--shape", "8", "-g", "h13", "-o", "a: b, #c.td")
    assert anefw.load_program("a: b, #c.td").spec.generation == "h13"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("images: [", "manifest.yaml"),
        ("images:\n- {file: a.td,  # why\n  base: 1}", "would lose '# why'"),
        ("images:\n- {file: a.td, constants: {file: x.const, slot: 1}}", "x.const"),
    ],
)
def test_nothing_is_written_beside_a_manifest_that_is_in_the_way(folder, text, cause):
    write(folder / "manifest.yaml", text)
    assert cause in compile_("sigmoid --shape 8 -g h13 -o x.td", code=1).stderr
    assert (folder / "manifest.yaml").read_text() == text and not list(folder.glob("x.*"))


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("add --shape 1,1,1,16385", 1, "width 16385 is past the limit of 16384 on h13"),
        ("relu --shape 1,65537,1,1", 1, "limit of 65536"),
        ("add --shape 4096,4096,4096,4096", 1, "slot bytes"),
        ("conv --shape 2,8,8 --weights conv.npz --stride 3", 1, "stride 3 is past the limit of 2"),
        ("conv --shape 3,8,8 --weights conv.npz", 2, "(6, 2, 3, 3)"),
        ("conv --shape 2,2,8 --weights conv.npz --pad valid", 2, "does not fit"),
        ("conv --shape 2,8,8 --weights conv.npz --pad full", 2, "'full'"),
        ("conv --shape 2,8,8 --weights w.npy", 2, "4 axes"),
        ("matmul --rows 2 --weights ffn.npz", 2, "must hold w"),
        ("matmul --rows 2 --weights w.npy --activation swish", 2, "swish"),
        ("matmul --weights w.npy", 2, "needs --rows"),
        ("add --shape 8 --stride 1", 2, "takes no --stride"),
        ("add --shape 8 --second-shape 7", 2, "broadcast"),
        ("add --shape 8 --scalar 1e9", 2, "65504"),
        ("add --shape 1,0,8", 2, "positive"),
        ("cumsum --shape 8", 2, "cumsum"),
    ],
)
def test_refusals_name_their_cause(folder, arguments, code, cause):
    assert cause in compile_(f"{arguments} -g h13 -o x.td", code=code).stderr
    assert not list(folder.glob("x.*")) and not list(folder.glob("*.yaml"))


def test_bad_weights_and_chips(folder):
    np.save("objects.npy", np.array([[None]]), allow_pickle=True)
    write(folder / "cut.npy", (folder / "w.npy").read_bytes()[:200])
    for name in ("objects.npy", "cut.npy"):
        assert name in compile_(f"matmul --rows 1 --weights {name} -g h13 -o x.td", code=1).stderr
    assert "h13, h14, h16" in compile_("add --shape 8 -g m3 -o x.td", code=1).stderr


def test_a_plan_becomes_a_folder(folder):
    probes = {
        "sum": {"op": "add_scalar", "batch": 1, "c": 3, "h": 1, "w": 2, "value": -3.0},
        "deep": {"op": "matmul", "m": 2, "k": 64, "n": 64, "depth": 3, "sparsity": 0.5},
        "conv": {"op": "conv", "c": 4, "h": 8, "w": 8, "cout": 8, "kh": 3, "kw": 1, "pad": "valid", "bias": True},
        "dilated": {"op": "conv", "c": 4, "h": 8, "w": 8, "cout": 8, "dilation": 2},
        "other": {"op": "cumsum", "c": 8},
    }
    write(folder / "plan.yaml", yaml.safe_dump({"probes": [{"name": n, "parameters": p} for n, p in probes.items()]}))
    result = compile_("plan.yaml -g h13 -o out")
    assert "3 of 5" in result.stdout and "dilation" in result.stderr and "cumsum" in result.stderr
    listed = {entry["file"]: entry["parameters"] for entry in entries("out/manifest.yaml")}
    assert listed == {f"{name}.td": probes[name] for name in ("sum", "deep", "conv")}
    assert len(anefw.load_program("out/deep.td").tasks) == 6
    assert (anefw_emulate.run("out/sum.td", {"x": np.ones((1, 3, 1, 2))})["y"] == -2).all()


def test_a_plan_pads_as_its_core_ml_models_do(folder):
    write(folder / "plan.yaml", "probes: {name: x, parameters: {OP: conv, c: '2', h: 8, w: 8, cout: 2, kh: 3, kw: 3}}")
    compile_("plan.yaml -g h13 -o out")
    assert [tensor.shape for tensor in anefw.load_program("out/x.td").tensors] == [(1, 2, 8, 8), (1, 2, 6, 6)]


def test_a_manifest_is_found_under_every_name_that_analyze_reads(folder):
    write(folder / "Manifest.yaml", "generation: h13\n")
    compile_("add --shape 8 -g h13 -o x.td")
    assert [path.name for path in folder.glob("*.yaml")] == ["Manifest.yaml"]
    assert [entry["file"] for entry in entries("Manifest.yaml")] == ["x.td"]


def test_a_plan_cannot_write_outside_its_folder(folder):
    write(folder / "plan.yaml", "probes:\n- {name: ../x, parameters: {op: add}}\n")
    assert "plan.yaml:2" in compile_("plan.yaml -g h13 -o out", code=1).stderr


def test_a_file_in_the_folders_place_is_an_error(folder):
    write(folder / "plan.yaml", "probes:\n- {name: x, parameters: {op: add}}\n")
    assert "w.npy" in compile_("plan.yaml -g h13 -o w.npy --force", code=1).stderr


def test_chip_facts_come_from_the_spec_folder(folder):
    text = (ROOT / "specs" / "compiler" / "h13.yaml").read_text()
    write(folder / "specs" / "compiler" / "h13.yaml", text.replace("width: 16384", "width: 100"))
    assert "limit of 100" in compile_("add --shape 101 -g h13 -o x.td --spec-dir specs", code=1).stderr
    write(folder / "specs" / "compiler" / "h13.yaml", text.replace("{palette_bits", "{pallet_bits"))
    assert "no field pallet_bits" in compile_("add --shape 8 -g h13 -o x.td --spec-dir specs", code=1).stderr


def test_a_spec_extends_the_bundled_one_or_another_chips(folder):
    text = """
    extends: h16
    limits: {width: 100}
    settings: {evidence: inferred, source: probes, set: {source_dma.source1_config: {cache_hint: 7}}}
    """
    write(folder / "specs" / "compiler" / "h16.yaml", text)
    write(folder / "specs" / "compiler" / "h17.yaml", "extends: h16")
    assert "limit of 100 on h17" in compile_("add --shape 101 -g h17 -o x.td --spec-dir specs", code=1).stderr
    assert "no sample shows" in compile_("add --shape 8 -g h17 -o x.td --spec-dir specs").stderr
    compile_("add --shape 8 -g h16 -o x.td --spec-dir specs")
    compile_("add --shape 8 -g h16 -o y.td")
    changed, plain = (dict(anefw.load_program(name).tasks[0].writes) for name in ("x.td", "y.td"))
    assert [address for address in plain if plain[address] != changed[address]] == [0x4D00]
    write(folder / "specs" / "compiler" / "h15.yaml", "extends: h15")
    assert "h15.yaml:1" in compile_("add --shape 8 -g h15 -o x.td --spec-dir specs", code=1).stderr


def test_tasks_that_compute_something_else_are_refused(folder):
    records = "[{first: 0, last: 0x3c}, {first: 0x17800, last: 0x17818}]"
    write(folder / "specs" / "compiler" / "h13.yaml", f"extends: h13\nrecords: {records}")
    assert "task 0 does not fit h13" in compile_("add --shape 8 -g h13 -o x.td --spec-dir specs", code=1).stderr


def test_the_builder_refuses_what_is_not_its_own(environment):
    builder = Builder("h13", environment)
    x, foreign = builder.input("x", [8]), Builder("h13", environment).input("x", [8])
    for mistake in (lambda: builder.add(x, foreign), lambda: builder.build(y=x), lambda: builder.input("x", [1])):
        with pytest.raises(anefw.UsageError):
            mistake()

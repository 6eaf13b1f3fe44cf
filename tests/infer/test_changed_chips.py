"""A chip that is the M4 with some changes, which are made to the words of its programs. `CHANGES` is the answer."""

import pytest
import yaml
from hidden_specs import outcomes

import anefw
from anefw import isa
from anefw_infer.plan import further_plan
from helpers import cli, write

CHANGES = """
generation: h16
extends: h16
enums:
  other_operations: {0: add, 1: min, 2: multiply, 3: max, 4: square_of_sum}
blocks:
  pe:
    base: 0x6000
    registers:
      config: {fields: {operation: {enum: other_operations}}}
  common:
    registers:
      input_width: {offset: 0x8}
      input_height: {offset: 0x4}
"""
SIZES = ({"c": 24, "h": 5, "w": 12}, {"c": 7, "h": 9, "w": 40})
ARITHMETIC = [{"op": op, **sizes} for op in ("add", "mul", "max", "min", "relu") for sizes in SIZES]
CONVOLUTION = {"op": "conv", "c": 6, "h": 14, "w": 19, "cout": 10, "kh": 3, "kw": 2}
# It writes the M4's words, as long as no task has weights.
LIKE = ("--like", "h17")


def compiled(folder, probes, *options):
    plan = anefw.probe_plan_text({f"probe{number}": parameters for number, parameters in enumerate(probes)})
    cli("compile", write(folder.with_suffix(".yaml"), plan), "-o", folder, *options)
    return folder


def changed_task(task, kind):
    """The planar engine's block moves, two of the sizes swap registers, and three operations get other codes."""
    records, values = [], []
    for address, word in task.writes:
        slot = task.layout.slots[address]
        if address == 0x4500:
            word = word & ~0x1C | (0, 2, 3, 1)[word >> 2 & 7] << 2
        moved = address + 0x1B00 if 0x4500 <= address < 0x4600 else {0x4: 0x8, 0x8: 0x4}.get(address, address)
        records += isa.make_records(kind, [moved], slot)
        values.append(word)
    return task._replace(layout=isa.Layout(records), values=tuple(values))


def for_the_changed_chip(folder, probes):
    for path in compiled(folder, probes, "-g", "h16").glob("*.td"):
        stream = anefw.load_program(path).stream
        tasks = tuple(changed_task(task, stream.spec.grammar.records[0]) for task in stream.tasks)
        path.write_bytes(isa.encode(stream._replace(tasks=tasks)))
    return folder


@pytest.fixture(scope="module")
def answer(tmp_path_factory):
    return write(tmp_path_factory.mktemp("answer") / "h16.yaml", CHANGES).parent


def operations(path, specs):
    return anefw.load_program(path, environment=anefw.Environment(spec_dirs=[specs])).operations


def test_a_moved_block_swapped_registers_and_other_codes_are_found(answer, tmp_path):
    cli("infer", for_the_changed_chip(tmp_path / "new", ARITHMETIC), *LIKE, "-o", tmp_path / "out/spec.yaml")
    roles = anefw.Environment(spec_dirs=[tmp_path / "out"]).specs["h16"].roles
    assert [roles[role][0].address for role in ("pe.operation", "input.width", "input.height")] == [0x6000, 0x8, 0x4]
    assert {1: "min", 2: "multiply", 3: "max"}.items() <= roles["pe.operation"][0].enum.items()

    unseen = for_the_changed_chip(tmp_path / "unseen", [{"op": "max", "c": 3, "h": 21, "w": 70}]) / "probe0.td"
    assert operations(unseen, tmp_path / "out") == operations(unseen, answer)


def test_programs_without_parameters_are_paired_by_their_names(answer, tmp_path):
    for_the_changed_chip(tmp_path / "new", ARITHMETIC)
    compiled(tmp_path / "known", ARITHMETIC, "-g", "h17")
    for manifest in tmp_path.glob("*/manifest.yaml"):
        images = [{**image, "parameters": {}} for image in yaml.safe_load(manifest.read_text())["images"]]
        manifest.write_text(yaml.safe_dump({"images": images}))
    known = ("--like-probes", tmp_path / "known", *LIKE)
    said = cli("infer", tmp_path / "new", *known, "-o", tmp_path / "out/spec.yaml").stderr
    assert "by their probe or by a twin: 10 of 10" in said
    for path in (tmp_path / "new").glob("*.td"):
        assert operations(path, tmp_path / "out") == operations(path, answer)


@pytest.mark.slow
def test_what_no_program_showed_is_marked_or_refused_and_the_next_plan_settles_it(tmp_path):
    probes = compiled(tmp_path / "new", ARITHMETIC, "-g", "h16")
    unseen = compiled(tmp_path / "unseen", [CONVOLUTION, {"op": "sub", **SIZES[0]}], "-g", "h16")
    said = cli("infer", probes, *LIKE, "-o", tmp_path / "out/spec.yaml").stderr
    assert "kernel (depth, height, pad_left" in said
    for path in unseen.glob("*.td"):
        assert outcomes(path, anefw.Environment(spec_dirs=[tmp_path / "out"])) in (["refused"], ["right, marked"])

    more = yaml.safe_load(cli("probes", "plan", "--next", probes, *LIKE).stdout)["probes"]
    operations_planned = {probe["parameters"]["op"] for probe in more}
    assert {"conv", "transpose"} <= operations_planned or {"conv", "batched_matmul"} <= operations_planned
    assert len(more) < 45
    cli("compile", write(tmp_path / "more.yaml", yaml.safe_dump({"probes": more})), "-g", "h16", "-o", probes)
    said = cli("infer", probes, *LIKE, "-o", tmp_path / "out/spec.yaml").stderr
    assert "kernel (depth, upsample_x, upsample_y)" in said


def test_bare_streams_of_an_unchanged_chip_keep_their_sizes_and_every_task_is_marked(tmp_path):
    """A product's first task transposes, so the second seems to read the channels that it wrote as a width."""
    products = [{"op": "matmul", "m": 1, "k": k, "n": n} for k, n in ((64, 96), (128, 40), (48, 200), (512, 72))]
    folder = compiled(tmp_path / "new", [*products, *ARITHMETIC[:2]], "-g", "h16")
    (folder / "manifest.yaml").unlink()
    write(folder / "failed.td", b"")
    said = cli("infer", folder, "-g", "h99", *LIKE, "-o", tmp_path / "out/spec.yaml").stderr
    assert "failed.td: at offset 0x0: the file is empty" in said
    roles = anefw.Environment(spec_dirs=[tmp_path / "out"]).specs["h99"].roles
    sizes = [f"{side}.{axis}" for side in ("input", "output") for axis in ("width", "height", "channels")]
    assert [roles[role][0].address for role in sizes] == [0x4, 0x8, 0xC, 0x14, 0x18, 0x1C]
    listing = cli("explain", folder / "probe4.td", "-g", "h99", "--spec-dir", tmp_path / "out").stdout
    assert "no task was found right" in listing.partition("# assumed:")[2]


def test_short_programs_are_no_twins_by_their_tensors_alone(tmp_path):
    for folder, op in (("new", "reduce_max"), ("known", "reduce_min")):
        manifest = compiled(tmp_path / folder, [{"op": op, **SIZES[1], "axes": 1}], "-g", "h17") / "manifest.yaml"
        (image,) = yaml.safe_load(manifest.read_text())["images"]
        (tmp_path / folder / image["file"]).rename(tmp_path / folder / f"{op}.td")
        manifest.write_text(yaml.safe_dump({"images": [{**image, "file": f"{op}.td", "parameters": {}}]}))
    known = ("--like-probes", tmp_path / "known", *LIKE)
    assert "twin: 0 of 1" in cli("infer", tmp_path / "new", "-g", "h99", *known, "-o", tmp_path / "s.yaml").stderr


def test_linux_packages_are_read(tmp_path):
    cli("compile", "relu", "--shape", "1,8,4,20", "-g", "m2", "-o", tmp_path / "relu.anec")
    said = cli("infer", tmp_path / "relu.anec", "-g", "h99", "--like", "h14", "-o", tmp_path / "s.yaml").stderr
    assert "h99: sized tasks with 8 header words" in said


def test_the_next_plan_holds_only_what_can_be_built():
    known, unknown = {"op": "relu", "c": 3}, {"op": "w8a8_conv_chain", "c": 64}
    wanted = [{**known, "c": 5}, {**unknown, "c": 65}, {"op": "softmax", "c": 4, "axis": 7}, known]
    assert list(further_plan(wanted, [known, unknown]).values()) == wanted[:1]
    assert list(further_plan(wanted[1:2], [unknown]).values()) == wanted[1:2]

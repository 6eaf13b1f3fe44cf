"""Packages for the Linux drivers, against published ones and the hashes of what the M2's firmware was given."""

import hashlib
import json

import numpy as np
import pytest

import anefw
import anefw_emulate
from anefw import isa
from anefw_compile import Builder
from helpers import PROGRAMS, cli, rows, write


@pytest.fixture(scope="module")
def field(shared):
    return shared / "field"


def test_the_m2s_packages_load_without_lint_and_are_written_again_byte_for_byte(field, tmp_path):
    packages = sorted((field / "programs/m2").glob("*.anec"))
    assert len(packages) == 18
    for path in packages:
        alone = write(tmp_path / "alone.anec", path.read_bytes())
        twin = field / "programs/h14" / f"{path.stem}.td"
        slots = [{(t.slot, t.direction, t.shape, t.dtype) for t in anefw.load(p).tensors} for p in (alone, twin)]
        assert slots[0] == slots[1]
        for source in (alone, twin):
            assert "warning" not in cli("convert", source, "-o", tmp_path / "out.anec").stderr
            assert (tmp_path / "out.anec").read_bytes() == path.read_bytes(), source
    anefw.analyze(field / "programs/m2", db=tmp_path / "kb.db", only="decode")
    assert rows(tmp_path / "kb.db", "SELECT (SELECT count(*) FROM programs), count(*) FROM lints") == [(18, 0)]


def test_load_sections_have_their_published_hashes(field, tmp_path):
    for name, hashes in json.loads((field / "programs/keys/m2_load_sections.json").read_text()).items():
        cli("convert", field / "programs/m2" / name, "-o", tmp_path / name, "--sections", tmp_path / "parts")
        made = {part: hashlib.sha256((tmp_path / f"parts/{part}.bin").read_bytes()).hexdigest() for part in hashes}
        assert made == hashes, name


def test_a_header_that_is_indexed_by_the_tasks_slots(field):
    image = anefw.load(field / "cases/anec_input_first/conv.anec")
    assert {tensor.direction: tensor.shape for tensor in image.tensors} == {"in": (1, 4, 8, 8), "out": (1, 8, 8, 8)}
    assert image.lints == ()


def test_missing_shapes_come_from_the_tasks(field):
    assert cli("explain", field / "cases/anec_zero_shapes/in.anec", "-g", "h14").stdout == "t0: slot4 = relu(slot5)\n"


def test_the_m1s_tasks_get_the_network_id_that_the_driver_waits_for(tmp_path):
    for name, flags, start, expected in (("a.anec", (), 0x1000, 0x40), ("a.ane", ("--eiln",), 0x800, 0)):
        cli("convert", PROGRAMS / "gated_conv.hwx", "-o", tmp_path / name, *flags)
        data, tasks = (tmp_path / name).read_bytes(), anefw.load_program(tmp_path / name).tasks
        assert [data[start + task.offset + 2] for task in tasks] == [expected] * 3


def test_an_m2_package_has_its_frame_alignment_and_version(tmp_path):
    cli("convert", PROGRAMS / "rectify.hwx", "-o", tmp_path / "a.anec")
    data = (tmp_path / "a.anec").read_bytes()
    payload, constants, version = np.frombuffer(data, "<u4", 10)[[0, 6, 9]]
    assert (data[0x1000:0x1010], (payload - constants) % 64, version) == (bytes(16), 0, 1)
    x = np.linspace(-1, 1, 16 * 24, dtype="f2").reshape(1, 16, 1, 24)
    assert np.array_equal(anefw_emulate.run(tmp_path / "a.anec", {"x": x})["y"], x.clip(0))


def test_what_no_driver_would_load_gets_a_warning(tmp_path, specs):
    assert "no Linux driver" in cli("convert", PROGRAMS / "difference.td", "-o", tmp_path / "a.ane").stderr
    builder = Builder("h13")
    a, b, c = (builder.input(name, (1, 4, 1, 8)) for name in "abc")
    program = builder.build(y=builder.add(builder.add(a, b), c))
    on_m2 = isa.Program(isa.lower(specs["h14"], program.operations), program.tensors, program.buffers)
    with pytest.warns(RuntimeWarning, match="--ports a.anec.ports.json"):
        anefw.save(on_m2, tmp_path / "a.anec")


@pytest.mark.parametrize("flags", [("--eiln",), ("--sections", "parts")])
def test_a_flag_for_another_chip_is_an_error(tmp_path, flags):
    assert flags[0] in cli("convert", PROGRAMS / "difference.td", "-o", tmp_path / "a.ane", *flags, code=2).stderr

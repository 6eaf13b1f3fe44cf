"""Fixed-width instructions, plans, models and mistakes."""

import itertools
import json
import random
import struct
import sys
from types import ModuleType

import numpy as np
import pytest
import yaml

import anefw
from helpers import cli, write


def instruction_stream(folder, pack, labelled=True):
    draw = random.Random(0)
    labels = {
        "opcode": [draw.choice((1, 2, 9, 15)) for _ in range(300)],
        "size": [draw.choice((1, 2, 4, 8)) for _ in range(300)],
        "address": [draw.getrandbits(32) for _ in range(300)],
        "flags": [draw.choice((0, 1, 0x80, 0xFF)) for _ in range(300)],
    }
    write(folder / "trace.bin", b"".join(itertools.starmap(pack, zip(*labels.values(), strict=True))))
    images = [{"file": "trace.bin", "parameters": labels if labelled else {}}]
    write(folder / "manifest.yaml", yaml.safe_dump({"generation": "toy", "images": images}))
    cli("infer", folder, "-o", folder / "out" / "spec.yaml")
    return anefw.Environment(spec_dirs=[folder / "out"]).specs.instruction_set("toy")


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("<BIB", {"size": (0, 4), "opcode": (4, 4), "address": (8, 32), "flags": (40, 8)}),
        (">BIB", {"size": (40, 4), "opcode": (44, 4), "address": (8, 32), "flags": (0, 8)}),
    ],
)
def test_a_labelled_stream_gives_the_six_byte_layout(tmp_path, layout, expected):
    found = instruction_stream(tmp_path, lambda op, size, *rest: struct.pack(layout, op << 4 | size, *rest))
    assert (found.size, found.byte_order) == (6, "little" if layout[0] == "<" else "big")
    assert {field.name: (field.lsb, field.width) for field in found.fields} == expected
    assert [field.name for field in found.fields if field.role == "memory.address"] == ["address"]


def test_an_unlabelled_stream_gives_its_width_and_boundaries(tmp_path):
    def pack(opcode, size, address, flags):
        return struct.pack("<BHHB", address >> 28, address % 4096, size, flags & 1)

    found = instruction_stream(tmp_path, pack, labelled=False)
    assert found.size == 6
    assert [(field.lsb, field.width) for field in found.fields] == [(0, 4), (8, 12), (24, 4), (40, 1)]


def test_noise_is_an_error_and_writes_nothing(tmp_path):
    write(tmp_path / "noise.td", random.Random(0).randbytes(2000))
    assert "no format found" in cli("infer", tmp_path, "-o", tmp_path / "spec.yaml", code=1).stderr
    assert not (tmp_path / "spec.yaml").exists()


def test_in_the_plan_each_parameter_varies_alone_and_none_follows_another():
    probes = [probe["parameters"] for probe in yaml.safe_load(cli("probes", "plan").stdout)["probes"]]
    for op in ("add", "conv", "matmul"):
        base = next(probe for probe in probes if probe["op"] == op)
        family = [probe for probe in probes if probe["op"] == op and probe.keys() == base.keys()]
        changes = {tuple(name for name in a if a[name] != b[name]) for a, b in itertools.combinations(family, 2)}
        assert [name for name in family[0] if (name,) not in changes] == ["op"]


def test_models_have_the_planned_shapes(tmp_path):
    pytest.importorskip("coremltools.libmilstoragepython", reason="no working build of coremltools is installed")
    import coremltools

    write(
        tmp_path / "plan.yaml",
        """
        probes:
        - {name: conv, parameters: {op: conv, c: 2, h: 9, w: 20, cout: 5, kh: 3, kw: 2, stride: 2, bias: true}}
        - {name: max, parameters: {op: max, batch: 2, c: 3, h: 4, w: 5}}
        - {name: scale, parameters: {op: mul_scalar, c: 3, h: 4, w: 5, value: 0.5}}
        - {name: matmul, parameters: {op: matmul, m: 3, k: 7, n: 11}}
        """,
    )
    write(tmp_path / "out" / "manifest.yaml", "images:\n- {file: earlier.hwx, parameters: {op: add}}\n")
    cli("probes", "build", tmp_path / "plan.yaml", "-o", tmp_path / "out")
    shapes = {"conv": [1, 5, 4, 10], "max": [2, 3, 4, 5], "scale": [1, 3, 4, 5], "matmul": [3, 11]}
    for name, shape in shapes.items():
        model = coremltools.utils.load_spec(str(tmp_path / "out" / f"{name}.mlpackage"))
        assert np.array_equal(model.description.output[0].type.multiArrayType.shape, shape)
    images = yaml.safe_load((tmp_path / "out" / "manifest.yaml").read_text())["images"]
    assert images[0] == {"file": "earlier.hwx", "parameters": {"op": "add"}}
    assert images[4] == {"file": "matmul.hwx", "parameters": {"op": "matmul", "m": 3, "k": 7, "n": 11}}


@pytest.mark.parametrize(
    ("package", "cause"), [(None, "pip install '.[probes]'"), (ModuleType("coremltools"), "cannot write models with")]
)
def test_building_says_why_coremltools_cannot_run(tmp_path, monkeypatch, package, cause):
    monkeypatch.setitem(sys.modules, "coremltools", package)
    monkeypatch.setitem(sys.modules, "coremltools.libmilstoragepython", None)
    plan = write(tmp_path / "plan.yaml", "probes: [{name: a, parameters: {op: relu, c: 1, h: 1, w: 1}}]")
    message = cli("probes", "build", plan, "-o", tmp_path / "out", code=2).stderr
    assert cause in message and "macOS and x86-64 Linux" in message


@pytest.mark.parametrize(
    ("probe", "cause"),
    [
        ({"name": "../a", "parameters": {"op": "relu"}}, "a name is"),
        ({"name": "a", "parameters": {"op": "fft"}}, "op is one of"),
        ({"name": "a", "parameters": {"op": "matmul", "m": 1}}, "needs k, n"),
        ({"name": "a", "parameters": {"op": "relu", "c": 1, "h": 0, "w": 1}}, "h cannot be 0"),
    ],
)
def test_a_bad_plan_is_refused(tmp_path, probe, cause):
    plan = write(tmp_path / "plan.yaml", json.dumps({"probes": [probe]}))
    code = 2 if probe["name"] == "a" else 1
    assert cause in cli("probes", "build", plan, "-o", tmp_path / "out", code=code).stderr

"""The views against the answer keys of the real samples."""

import hashlib
import re

import pytest
import yaml

import anefw
from helpers import cli, read_key, rows


def ask(db, name, columns, view, order=""):
    chosen = "image = (SELECT image FROM images WHERE path LIKE :name)"
    return rows(db, f"SELECT {columns} FROM {view} WHERE {chosen} {order}", name=f"%/{name}")


def test_tasks_and_writes_match_the_key(shared, decoded_samples):
    key = read_key(shared, "programs.json")["files"]
    assert len(key) == 31
    for name, expected in key.items():
        assert ask(decoded_samples, name, "sha256, format, generation, size", "images")[0] == (
            (expected["sha256"], expected["format"], "h13", expected["file_size"])
        )
        tasks = ask(decoded_samples, name, "task, offset, size", "tasks", "ORDER BY task")
        assert tasks == [(task["index"], task["offset"], task["size"]) for task in expected["tasks"]]
        writes = ask(decoded_samples, name, "task, address, value", "register_writes", "ORDER BY task, seq")
        for task in expected["tasks"]:
            text = "".join(f"{address:05x}={value:08x}\n" for index, address, value in writes if index == task["index"])
            assert hashlib.sha256(text.encode()).hexdigest() == task["writes_sha256"]


def test_tensors_and_buffers_match_the_key(shared, decoded_samples):
    key = read_key(shared, "programs.json")["files"]
    for name, expected in key.items():
        header_is_wrong = expected.get("header_bars_match_program") is False
        truth = key[expected["source_hwx"]] if header_is_wrong else expected
        tensors = [
            (
                direction,
                tensor["bar"],
                *tensor["shape_nchw"],
                tensor["name"] if expected["format"] == "hwx" else f"slot{tensor['bar']}",
            )
            for direction in ("in", "out")
            for tensor in truth[f"{direction}puts"]
        ]
        assert sorted(ask(decoded_samples, name, "direction, slot, n, c, h, w, name", "tensors")) == sorted(tensors)
        buffers = {kind: rest for kind, *rest in ask(decoded_samples, name, "kind, size, data_sha256", "buffers")}
        assert buffers["constants"] == [expected["weight_bytes"], expected["weight_sha256"]]
        assert buffers.get("scratch", [0])[0] == expected["scratch_bytes"]
        assert ask(decoded_samples, name, "rule", "lints") == [("header-slots",)] * header_is_wrong


def test_operands_use_the_slots_of_the_key(shared, decoded_samples):
    names = {"read0": "source1", "read1": "source2", "write": "result", "kernel0": "weights"}
    for name, expected in read_key(shared, "programs.json")["files"].items():
        slots = [
            (task["index"], names[bar], slot)
            for task in expected["tasks"]
            for bar, slot in task["bars"].items()
            if slot
        ]
        assert sorted(ask(decoded_samples, name, "task, operand, slot", "operands")) == sorted(slots), name


def test_kernels_that_share_their_tasks_are_distinct_images(decoded_samples):
    ((images, hashes),) = rows(
        decoded_samples,
        "SELECT count(DISTINCT image), count(DISTINCT sha256) FROM images WHERE path LIKE '%/kernels/%'",
    )
    assert hashes < images == 28


def test_a_kernels_tensors_come_from_its_dma(decoded_samples):
    assert ask(
        decoded_samples, "kernels/div.td", "name, direction, n, c, h, w, evidence", "tensors", "ORDER BY slot"
    ) == [
        (f"slot{slot}", direction, 1, 1, 2560, 1600, "inferred")
        for slot, direction in ((4, "out"), (5, "in"), (6, "in"))
    ]


def probes(shared):
    for manifest in sorted(shared.glob("samples/probes/*/manifest.yaml")):
        for entry in yaml.safe_load(manifest.read_text())["images"]:
            yield f"{manifest.parent.name}/{entry['file']}", entry


def test_probes_lift_to_the_shapes_of_their_source(shared, decoded_samples):
    checked = 0
    columns = "kind, in_c, in_h, in_w, out_c, out_h, out_w, kernel_h, kernel_w, stride_h, stride_w, groups"
    for name, entry in probes(shared):
        operations, given = ask(decoded_samples, name, columns, "operations", "ORDER BY task"), entry["parameters"]
        shapes = {tensor["name"]: tensor["shape"] for tensor in entry["tensors"]}
        if given["op"] == "conv":
            window = (given["kh"], given["kw"], given["stride"], given["stride"], given["groups"])
            assert operations == [("convolve", *shapes["x"][1:], *shapes["y"][1:], *window)], name
        elif "/matmul_m" in name and "k" in given and "matmul_matmul" not in name:
            m, k, n = given["m"], given["k"], given["n"]
            assert [operation[:7] for operation in operations] == [
                ("elementwise", m, 1, k, m, 1, k),
                ("convolve", k, 1, m, n, 1, m),
            ], name
        elif "/matmul_runtime" in name:
            assert operations[-1][:7] == ("convolve", given["k"], 1, given["n"], given["m"], 1, given["n"])
        elif "/matmul_matmul" in name:
            assert [operation[:7] for operation in operations[1:]] == [("convolve", 256, 1, 64, 256, 1, 64)] * 2
        elif len(operations) == 1 and not re.search("reduce|transpose", name):
            assert operations[0][:7] == ("elementwise", *shapes["y"][1:] * 2), name
            assert ask(decoded_samples, name, "batch, groups", "operations") == [(shapes["y"][0], 1)], name
        else:
            continue
        checked += 1
    assert checked == 104
    assert rows(decoded_samples, "SELECT * FROM operations WHERE kind = 'unknown'") == []


def test_an_unwritten_width_has_its_reset_value(decoded_samples):
    found = ask(
        decoded_samples,
        "h16/matmul_m8_k256_n512.td",
        "task, value, written, evidence",
        "field_values",
        "AND role = 'input.width'",
    )
    assert sorted(found) == [(0, 256, 0, "inferred"), (1, 8, 1, "observed")]


@pytest.mark.parametrize(
    ("name", "role", "meaning"),
    [
        ("h16/sub_1x64x1x1.td", "pe.second_source", "negated"),
        ("h16/add_scalar_1x64x1x1.td", "pe.bias", "0.5"),
        ("h13/reduce_mean_1x64x8x8.td", "pe.final_scale", "0.015625"),
        ("kernels/ave.td", "pe.scale", "0.5"),
        ("h13/add_1x3x224x224.td", "source1.row_stride", "448 bytes"),
        ("h13/relu_1x64x1x1.td", "ne.binary_point", "-4"),
    ],
)
def test_meanings(decoded_samples, name, role, meaning):
    assert ask(decoded_samples, name, "meaning", "field_values", f"AND role = '{role}'") == [(meaning,)]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("programs/atan2_29c5a3.hwx", "t4: scratch[0] = scratch[0xc00000] * sub_0"),
        ("programs/concat_0f9889.hwx", "t0: slice(output@output, c=0:16384) = input_0"),
        ("probes/h16/sub_1x64x1x1.td", "t0: y = x - z"),
        ("probes/h16/abs_1x64x1x1.td", "t0: y = abs(x)"),
        ("probes/h16/mul_scalar_1x64x1x1.td", "t0: y = x * 0.5"),
        ("probes/h18/max_1x64x1x1.td", "t0: y = max(x, z)"),
        ("probes/h14/relu_1x64x1x1.td", "t0: y = relu(x)"),
        ("kernels/ave.td", "t0: slot4 = (slot5 + slot6) * 0.5"),
    ],
)
def test_explain(shared, name, line):
    assert line in cli("explain", shared / "samples" / name).stdout.splitlines()


def test_weight_extents_fill_the_constants(shared, decoded_samples):
    for name, entry in probes(shared):
        if "weights" in entry:
            size = (shared / "samples/probes/h13" / entry["constants"]["file"]).stat().st_size
            assert ask(decoded_samples, name, "slot, offset, size", "operands", "AND operand = 'weights'") == [
                (1, 0, size)
            ]


def test_convert_reproduces_the_sample_ane_files(shared, tmp_path):
    programs, converted = shared / "samples/programs", 0
    for name, entry in read_key(shared, "programs.json")["files"].items():
        if entry.get("header_bars_match_program"):
            cli("convert", programs / entry["source_hwx"], "-o", tmp_path / name)
            assert (tmp_path / name).read_bytes() == (programs / name).read_bytes()
            converted += 1
    assert converted == 8


def test_convert_puts_slots_in_the_drivers_order(shared, tmp_path):
    programs = shared / "samples/programs"
    cli("convert", programs / "mul_macos14_d59af9.hwx", "-o", tmp_path / "from_hwx.ane")
    cli("convert", programs / "mul_macos14_bd70e2.ane", "-o", tmp_path / "mended.ane")
    assert (tmp_path / "from_hwx.ane").read_bytes() == (tmp_path / "mended.ane").read_bytes()
    # The older compiler's program for the same model has the order that the driver expects.
    mended, older = anefw.load(tmp_path / "mended.ane"), anefw.load(programs / "mul_1e6ec8.ane")
    assert mended.stream.tasks[0].header[8] == older.stream.tasks[0].header[8]
    assert (mended.tensors, mended.lints) == (older.tensors, ())

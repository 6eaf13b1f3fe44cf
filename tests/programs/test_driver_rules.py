"""Compiled packages against the rules of the Linux drivers. The tests read the bytes as their sources do."""

import json
import struct
from dataclasses import replace

import numpy as np
import pytest

import anefw
import anefw_emulate
from anefw import isa
from anefw.graph import Graph, decompile, make_node, placeholder
from anefw_compile import Builder
from anefw_compile.compiler import compile_graph
from anefw_compile.target import find_target
from helpers import PROGRAMS, cli, write

SHAPE = (1, 2, 2, 8)
PORT_KEYS = {"name", "direction", "bar_slot", "buffer_id", "surface_bytes", "tile_bytes", "shape", "strides", "dtype"}


def chain(generation, length):
    builder = Builder(generation)
    a, b = builder.input("a", SHAPE), builder.input("b", SHAPE)
    for _ in range(length):
        a = builder.add(a, b)
    return builder.build(y=a)


def sums(generation, inputs, outputs):
    """Output i is the sum of inputs i and i + 1."""
    builder = Builder(generation)
    x = [builder.input(f"x{i}", SHAPE) for i in range(inputs)]
    return builder.build(**{f"y{i}": builder.add(x[i], x[i + 1]) for i in range(outputs)})


def m1_tasks(path):
    """The offset, size and bytes of each task, by the links in their headers."""
    data = path.read_bytes()
    (size,), offset = struct.unpack_from("<I", data, 8), 0
    while True:
        task = data[0x1000 + offset :][:size]
        yield offset, size, task
        words = struct.unpack_from("<8I", task)
        offset, size = words[7], 4 * (1 + (words[1] >> 16 & 0x1FF))
        if not offset:
            return


@pytest.mark.parametrize("name", ["p.ane", "p.anec"])
def test_every_compiled_task_has_the_network_id_and_stays_inside_16_kib(tmp_path, name):
    anefw.save(chain("m1", 70), tmp_path / name)
    tasks = list(m1_tasks(tmp_path / name))
    assert [task[2] for _, _, task in tasks] == [0x40] * 70
    assert tasks[-1][0] > 0x8000
    assert all(offset // 0x4000 == (offset + size - 1) // 0x4000 for offset, size, _ in tasks)


def test_a_convolution_that_would_cross_16_kib_starts_after_it(tmp_path):
    builder = Builder("m1")
    y = builder.input("x", (1, 8))
    for _ in range(23):
        y = builder.linear(y, np.eye(8)[::-1])
    anefw.save(builder.build(y=y), tmp_path / "p.anec")
    assert all(at // 0x4000 == (at + size - 1) // 0x4000 for at, size, _ in m1_tasks(tmp_path / "p.anec"))
    assert 0x4000 in [at for at, _, _ in m1_tasks(tmp_path / "p.anec")]


def test_a_converted_ane_keeps_its_network_id_and_is_warned_of(tmp_path):
    assert "write an .anec" in cli("convert", PROGRAMS / "gated_conv.hwx", "-o", tmp_path / "p.ane").stderr
    assert {task[2] for _, _, task in m1_tasks(tmp_path / "p.ane")} == {0}


def test_the_strides_of_a_slice_stay_inside_the_buffer(tmp_path, specs):
    x = placeholder("x", (1, 16, 16, 32))
    y = make_node("slice", x, ranges=((0, 1, 1), (0, 16, 3), (0, 16, 1), (0, 32, 1)))
    program = compile_graph(find_target(specs, "m1"), Graph.of([x], {"y": y}))
    assert 0 < max(dict(task.writes)[address] for task in program.tasks for address in (0x13814, 0x13818)) <= 16384
    field = program.spec.roles["source1.group_stride"][0]
    tasks = tuple(isa.set_field(task, field, 18432) for task in program.tasks)
    with pytest.warns(RuntimeWarning, match="stride of 18432 bytes, and x has 16384"):
        anefw.save(replace(program, stream=program.stream._replace(tasks=tasks)), tmp_path / "p.anec")


def read_twice():
    builder = Builder("m2")
    a, b = builder.input("a", SHAPE), builder.input("b", SHAPE)
    return builder.build(y=builder.add(builder.add(b, a), a))


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: chain("m2", 129), "at most 128 tasks"),
        (lambda: sums("m2", 4, 3), "1 to 3 inputs"),
        (lambda: sums("m2", 3, 2), "one output"),
        (lambda: chain("m2", 2), "buffer of scratch"),
        (read_twice, "buffer of a"),
    ],
)
def test_what_ane_init_cannot_bind_gets_a_whole_table_of_ports(tmp_path, build, reason):
    with pytest.warns(RuntimeWarning, match=f"{reason}.*ane-run --anec p.anec --ports p.anec.ports.json"):
        anefw.save(build(), tmp_path / "p.anec")
    ports = json.loads((tmp_path / "p.anec.ports.json").read_text())["ports"]
    data, program = (tmp_path / "p.anec").read_bytes(), anefw.load_program(tmp_path / "p.anec")
    assert sum(port["direction"] == "input" for port in ports) == struct.unpack_from("<I", data, 0x20)[0]
    assert len({port["buffer_id"] for port in ports}) == len(ports)
    sizes = {port["bar_slot"]: port["tile_bytes"] for port in ports}
    extents = [extent for operation in program.operations for _, extent in operation.accesses()]
    assert all(extent.offset + extent.size <= sizes[extent.slot] for extent in extents if extent.slot != 1)
    for port in ports:
        assert port.keys() <= PORT_KEYS
        if port["direction"] == "scratch":
            assert (port["bar_slot"], port["buffer_id"]) == (3, 0x40)
        else:
            assert port["name"] == program.slots[port["bar_slot"]].name
            assert port["tile_bytes"] == struct.unpack_from("<I", data, 0x28 + 4 * port["buffer_id"])[0] << 14


@pytest.mark.filterwarnings("ignore:omarchy-ane")
def test_the_table_of_ports_comes_and_goes_with_its_package(tmp_path):
    anefw.save(chain("m2", 2), tmp_path / "p.anec")
    anefw.save(chain("m2", 1), tmp_path / "p.anec")
    assert not (tmp_path / "p.anec.ports.json").exists()
    write(tmp_path / "q.anec.ports.json", b"my own")
    with pytest.raises(anefw.UsageError):
        anefw.save(chain("m2", 2), tmp_path / "q.anec")
    assert not (tmp_path / "q.anec").exists()


@pytest.mark.filterwarnings("ignore:omarchy-ane")
def test_ports_have_names_that_the_tool_can_read(tmp_path):
    builder = Builder("m2")
    a, b = builder.input('a"', SHAPE), builder.input("a=", SHAPE)
    anefw.save(builder.build(scratch=builder.add(builder.add(a, b), b)), tmp_path / "p.anec")
    ports = json.loads((tmp_path / "p.anec.ports.json").read_text())["ports"]
    assert [port["name"] for port in ports] == ["scratch", "a_", "a__", "scratch_"]


def test_compile_prints_the_slots_in_the_file_and_the_names_survive(tmp_path):
    printed = cli("compile", "sub", "--shape", "8", "-g", "m1", "-o", tmp_path / "p.anec").stdout
    assert "slot 4: output y\nslot 5: input x\nslot 6: input z\n" in printed
    assert np.all(anefw_emulate.run(tmp_path / "p.anec", {"x": np.full(8, 5), "z": np.full(8, 3)})["y"] == 2)


def test_an_entry_that_does_not_fit_its_package_is_not_believed(tmp_path):
    anefw.save(sums("m1", 3, 2), tmp_path / "p.anec")
    anefw.save(chain("m1", 1), tmp_path / "q.anec")
    (tmp_path / "q.anec").replace(tmp_path / "p.anec")
    image = anefw.load(tmp_path / "p.anec")
    assert [tensor.name for tensor in image.tensors] == ["slot4", "slot5", "slot6"]
    assert [lint.rule for lint in image.lints] == ["listed-tensors"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("generation", "name"), [("m1", "p.td"), ("m1", "p.ane"), ("m2", "p.anec"), ("m4", "p.hwx")])
def test_more_tensors_than_slots_are_packed(tmp_path, generation, name):
    anefw.save(sums(generation, 64, 61), tmp_path / name)
    program = anefw.load_program(tmp_path / name)
    values = np.random.default_rng(0).integers(-99, 99, (64, *SHAPE)).astype("f2")
    inputs = {f"x{i}": value for i, value in enumerate(values)}
    outputs = anefw_emulate.run(program, inputs)
    assert all(np.array_equal(outputs[f"y{i}"], values[i] + values[i + 1]) for i in range(61))
    assert "y60 = x60 + x61" in cli("explain", tmp_path / name).stdout


def test_packed_tensors_survive_disassembly_and_decompilation(tmp_path):
    name = "p.anec"
    program = anefw.save(sums("m1", 16, 15), tmp_path / name)
    inputs = {f"x{i}": np.full(SHAPE, 2.0**i) for i in range(16)}
    assert np.all(decompile(program).graph.evaluate(inputs)["y10"] == 3072)
    write(tmp_path / "p.s", cli("disasm", tmp_path / name).stdout.encode())
    cli("asm", tmp_path / "p.s", "-o", tmp_path / "again.td")
    assert set(anefw.load_program(tmp_path / "again.td").tensors) == set(program.tensors)


def test_the_table_of_ports_says_where_packed_tensors_lie(tmp_path):
    with pytest.warns(RuntimeWarning, match="at most 64 reads"):
        program = anefw.save(sums("m2", 66, 65), tmp_path / "p.anec")
    table = json.loads((tmp_path / "p.anec.ports.json").read_text())
    slots = {port["name"]: port["bar_slot"] for port in table["ports"]}
    places = {one["name"]: (slots[one["port"]], one["offset"]) for one in table["packed"]}
    assert places == {tensor.name: (tensor.slot, tensor.offset) for tensor in program.tensors}


def test_tensors_that_overlap_in_a_slot_are_refused(tmp_path):
    anefw.save(sums("m1", 16, 15), tmp_path / "p.td")
    manifest = tmp_path / "manifest.yaml"
    manifest.write_text(manifest.read_text().replace("offset: 256", "offset: 192"))
    assert "x0 and x1" in cli("explain", tmp_path / "p.td", code=1).stderr


def load_commands(data):
    at = 32
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        kind, size = struct.unpack_from("<2I", data, at)
        yield kind, data[at : at + size]
        at += size


def nonzero_words(command, start, end):
    return {at: word for at in range(start, end, 4) if (word := struct.unpack_from("<I", command, at)[0])}


@pytest.mark.parametrize("has_scratch", [False, True])
def test_an_m4_hwx_has_the_form_that_its_loader_checks(tmp_path, has_scratch):
    builder = Builder("m4")
    y = builder.linear(builder.input("a_long_name", (8, 64)), np.eye(64))
    anefw.save(builder.build(y=builder.add(y, y) if has_scratch else y), tmp_path / "p.hwx")
    data = (tmp_path / "p.hwx").read_bytes()
    commands = list(load_commands(data))
    segments = {body[8:24].rstrip(b"\0"): body for kind, body in commands if kind == 0x19}
    assert [*segments] == [b"__PAGEZERO", *[b"__DATA"] * has_scratch, b"__TEXT", b"__KERN_0", b"__FVMLIB"]
    size, start, _, relocations_at, count = struct.unpack_from("<Q4I", segments[b"__TEXT"], 72 + 40)
    assert data[start : start + 16] == b"\1" + bytes(15)
    assert count > 0
    for site, kind in struct.iter_unpack("<2I", data[relocations_at:][: 8 * count]):
        (record,) = struct.unpack_from("<I", data, start + site - 4)
        assert (4 * (record & 0x7FFF), record >> 23 & 0x3F, kind) == (0x5510, 8, 0x7000003 + has_scratch)
    assert {len(body) for kind, body in commands if kind == 0x40} == {0x20}
    program, x, _ = (body for kind, body in commands if kind == 4)
    image = anefw.load(tmp_path / "p.hwx")
    expected = {0x820: 4, 0x824: size // 4, 0x830: len(image.program.tasks), 0x838: 0xFFFFFFFF, 0x83C: 0xFFFFFFFF}
    expected |= {0x844: 0xFFFF, 0x860: 0x10, 0x868: 4}
    if has_scratch:
        expected |= {0x848: 0x8B8, 0x858: 0x4000, 0x870: 4, 0x878: 2, 0x87C: 8, 0x880: 0x4000, 0x888: 3, 0x88C: 8}
        expected |= {0x890: 0x8020004, 0x894: 8, 0x898: 7, 0x89C: 8, 0x8A0: 0x461C4000, 0x8A8: 9, 0x8AC: 8}
    else:
        expected |= {0x848: 0x898, 0x870: 2, 0x878: 7, 0x87C: 8, 0x880: 0x461C4000, 0x888: 9, 0x88C: 8}
    assert nonzero_words(program, 0x818, len(program) - 16) == expected
    assert (len(program), program[12]) == ((0x8C0, 0x2A) if has_scratch else (0x8A0, 0x22))
    assert program[-8:] == b"main\0\0\0\0"
    assert nonzero_words(x, 8, 0xD38) == {
        8: 3,
        0xC: 0x34A,
        0x10: 3,
        0x14: 1,
        0x18: 0xD38,
        0x20: 0xD3D,
        0x24: 5,
        0x38: 1,
        0x78: 1,
        0x7C: 0xD49,
        0x28: 1,
        0x2C: 1,
        0x30: 8,
        0x34: 64,
        0x50: 1024,
        0x58: 1024,
        0x60: 128,
        0x68: 2,
        0x70: 1024,
        0x80: 1024,
    }
    assert x[0xD38:].rstrip(b"\0") == b"main\0a_long_name\0slot6"
    assert [tensor.name for tensor in image.tensors] == ["a_long_name", "y"]


def test_what_the_m4s_loader_would_refuse_gets_a_warning(tmp_path):
    with pytest.warns(RuntimeWarning, match="one output, and 1 to 3 inputs"):
        anefw.save(sums("m4", 3, 2), tmp_path / "p.hwx")

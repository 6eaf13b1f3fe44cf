import json
import random
import struct

import pytest

import anefw
from anefw import isa
from helpers import PROGRAMS, cli

GENERATIONS = ["h13", "h14", "h15", "h16", "h17", "h18"]


def reassembled(program, specs):
    return isa.assemble("\n".join(isa.disassemble(program)), specs)


def test_every_sample_survives_disassembly(sample_programs, specs):
    assert len(sample_programs) == 31 + 28 + 111
    for name, image in sample_programs.items():
        again = reassembled(image.program, specs)
        assert isa.encode(again.stream) == image.task_bytes, name
        assert set(again.buffers) == set(image.buffers), name


@pytest.mark.filterwarnings("ignore:the Linux loader")
def test_every_sample_survives_an_hwx(sample_programs, environment, tmp_path):
    for name, image in sample_programs.items():
        anefw.save(image.program, tmp_path / "out.hwx", environment=environment)
        again = anefw.load(tmp_path / "out.hwx", environment=environment)
        assert (again.generation, again.synthetic) == (image.generation, True), name
        if image.generation in ("h16", "h17"):  # Their loader wants a frame before the tasks, and no padding after.
            frame = b"\1" + bytes(15)
            assert again.task_bytes.rstrip(b"\0") == frame + image.task_bytes.removeprefix(frame).rstrip(b"\0"), name
        else:
            assert again.task_bytes == image.task_bytes, name
        assert set(again.tensors) == {tensor._replace(evidence="observed") for tensor in image.tensors}, name
        assert set(again.buffers) == set(image.buffers), name


def test_an_ane_of_a_later_generation_keeps_its_meaning(tmp_path):
    cli("convert", PROGRAMS / "difference.td", "-o", tmp_path / "out.ane")
    assert anefw.load(tmp_path / "out.ane").generation == "h16"
    (tmp_path / "manifest.yaml").unlink()
    assert anefw.load(tmp_path / "out.ane").generation == "unknown"
    assert cli("explain", tmp_path / "out.ane", "-g", "m4").stdout == "t0: slot4 = slot5 - slot6\n"


def random_stream(generation, spec, choose):
    """Random tasks and their writes, built from the published grammar and not by the encoder."""

    def word():
        return choose.choice([0, 1, 0x7E01FE01, 0x80008000, 0x7FC00001, choose.getrandbits(32), choose.getrandbits(32)])

    def address():
        return choose.choice([*spec.registers, 4 * choose.randrange(0x4000)])

    tasks, writes = [], []
    for _ in range(choose.randint(1, 4)):
        header = [word() for _ in range({"h13": 10, "h14": 8, "h15": 8}.get(generation, 9))]
        header += [word()] * (header[6] >> 24 & 1 if generation == "h13" else header[-1] & 3 == 3)
        body, written = [], []
        for last in [*(False for _ in range(choose.randrange(6))), True]:
            first = 0x17800 if last and generation == "h13" else address()
            steps = range(choose.randint(1, 64) if choose.random() < 0.2 else choose.randint(1, 4))
            if generation == "h13":
                body.append(len(steps) - 1 << 26 | first)
            elif choose.random() < 0.5:
                body.append(choose.getrandbits(10) << 21 | len(steps) - 1 << 15 | first // 4)
            else:
                mask = choose.getrandbits(16)
                steps = [0, *(bit + 1 for bit in range(16) if mask >> bit & 1)]
                body.append(1 << 31 | mask << 15 | first // 4)
            written += [(first + 4 * step, word()) for step in steps]
            body += [value for _, value in written[-len(steps) :]]
        tasks.append(header + body)
        writes.append(written)
    data = b""
    for index, words in enumerate(tasks):
        is_last = index + 1 == len(tasks)
        if generation == "h13":
            following = (len(data) + 4 * len(words) + 255) // 256 * 256 + choose.choice([0, 0, 256])
            words[7] = 0 if is_last else following
            words[1] = words[1] if is_last else words[1] & ~0x1FF0000 | len(tasks[index + 1]) - 1 << 16
        else:
            data += choose.choice([b"", b"", bytes(16), struct.pack("<4I", 1, 2, 3, 4)])
            following = (len(data) + 4 * len(words) + 15) // 16 * 16
            words[0] = words[0] & ~0x7FF0000 | len(words) << 16
        data += struct.pack(f"<{len(words)}I", *words)
        data = data + bytes(choose.choice([0, 4])) if is_last else data.ljust(following, b"\0")
    return data, writes


@pytest.mark.parametrize("generation", GENERATIONS)
def test_random_tasks_survive_disassembly(generation, specs):
    choose = random.Random(generation)
    for _ in range(60):
        data, writes = random_stream(generation, specs[generation], choose)
        stream = isa.decode(data, specs[generation])
        assert [list(task.writes) for task in stream.tasks] == writes
        assert isa.encode(reassembled(isa.Program(stream), specs).stream) == data
        json.dumps(isa.describe_tasks(isa.Program(stream)), allow_nan=False)


@pytest.mark.parametrize("name", ["gated_conv.hwx", "gated_conv.ane", "rectify.hwx", "difference.td"])
def test_the_corpus_is_built_from_its_sources(name, tmp_path):
    cli("asm", (PROGRAMS / name).with_suffix(".asm"), "-o", tmp_path / name)
    built = anefw.load(tmp_path / name, generation="h16" if name.endswith(".td") else None)
    shipped = anefw.load(PROGRAMS / name)
    assert (built.task_bytes, built.buffers) == (shipped.task_bytes, shipped.buffers)

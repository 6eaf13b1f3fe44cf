import itertools
import json
import random
from collections import Counter

import pytest

import anefw
from anefw_memory.accesses import Access
from anefw_memory.dataflow import OutOfSteps, flows
from anefw_memory.patterns import grains_touched, make_pattern, use_counts
from helpers import PROGRAMS, ROOT, cli, rows, write


def random_pattern(choose):
    """A pattern, and its bytes found by visiting each one."""
    offset, run = choose.randrange(300), choose.choice([1, 2, 2, 7, 64])
    axes = [
        (choose.choice([0, 2, 16, 64, 65, 200, 1024, 5000]), choose.randint(1, 9)) for _ in range(choose.randint(0, 3))
    ]
    steps = itertools.product(range(run), *([stride * index for index in range(count)] for stride, count in axes))
    return make_pattern(offset, run, axes), {offset + sum(step) for step in steps}


def test_counts_agree_with_walking_every_address():
    choose = random.Random(0)
    for _ in range(400):
        patterns, walked = zip(*(random_pattern(choose) for _ in range(choose.choice([1, 1, 3]))), strict=True)
        for grain in (1, 64, 100, 4096):
            assert grains_touched(patterns, grain) == len({address // grain for address in set().union(*walked)})


def test_uses_of_each_page_agree_with_walking_every_address():
    choose = random.Random(1)
    for _ in range(100):
        sides = [[random_pattern(choose) for _ in range(choose.randint(0, 3))] * 2 for _ in ("reads", "writes")]
        reads, writes = (Counter(page for _, walk in side for page in {at // 256 for at in walk}) for side in sides)
        runs = use_counts(*([pattern for pattern, _ in side] for side in sides), 256)
        assert {page: tuple(counts) for span, *counts in runs for page in range(*span)} == {
            page: (reads[page], writes[page]) for page in reads + writes
        }


def test_a_huge_pattern_is_counted_without_walking_it():
    assert grains_touched([make_pattern(0, 2, [(8192, 10**9), (8192 * 10**10, 10**6)])], 4096) == 10**15


def test_dataflow_agrees_with_tracking_every_byte():
    choose = random.Random(1)
    for _ in range(40):
        accesses, writer, expected = [], {}, {}
        pool = [random_pattern(choose) for _ in range(5)]
        for task in range(10):
            (read, read_bytes), (written, written_bytes) = choose.choice(pool), choose.choice(pool)
            accesses += Access(task, "source1", False, 3, read), Access(task, "result", True, 3, written)
            for address in read_bytes & writer.keys():
                expected[writer[address], task] = expected.get((writer[address], task), 0) + 1
            writer |= dict.fromkeys(written_bytes, task)
        assert {(flow.write.task, flow.read.task): flow.bytes for flow in flows(accesses, 10**9)} == expected
    with pytest.raises(OutOfSteps):
        list(flows(accesses, 3))


def analysed(path, tmp_path, **options):
    assert anefw.analyze(path, db=tmp_path / "kb.db", only="memory", options={"memory": options}).errors == []
    return tmp_path / "kb.db"


@pytest.mark.parametrize(("page_size", "pages"), [(4096, 16), (16384, 4)])
def test_a_narrow_tensor_wastes_most_of_each_line(shared, tmp_path, page_size, pages):
    db = analysed(shared / "samples/probes/h16/add_1x1024x1x1.td", tmp_path, page_size=page_size)
    assert rows(db, "SELECT buffer, direction, bytes, padding, pages, pattern FROM memory_accesses") == [
        (name, direction, 2048, 62 * 1024, pages, "2 bytes, x1024 every 64")
        for name, direction in (("x", "read"), ("z", "read"), ("y", "write"))
    ]


def test_which_task_feeds_which(shared, tmp_path):
    """atan2 gathers three planes of 4 MiB, convolves them, and then reuses the first two."""
    db = analysed(shared / "samples/programs/atan2_29c5a3.hwx", tmp_path)
    edges = [(0, 3), (1, 3), (2, 3), (3, 4), (4, 5), (5, 6), (6, 7)]
    assert rows(db, "SELECT producer, consumer, bytes FROM dataflow") == [(*edge, 4 << 20) for edge in edges]
    usage = "SELECT bytes_read, bytes_written, bytes_touched, pages, reuse FROM buffer_usage WHERE buffer = 'scratch'"
    assert rows(db, usage) == [(28 << 20, 28 << 20, 16 << 20, 4096, 7 / 4)]


def test_l2_holds_what_later_tasks_read(shared, tmp_path):
    """A layer norm of 64 rows of 256 keeps its input, then a mean and a scale for each row."""
    db = analysed(shared / "samples/probes/h13/layer_norm_1x1x64x256.td", tmp_path)
    held = 64 * 256 * 2
    assert rows(db, "SELECT task, bytes FROM l2_occupancy") == [(0, held + 128), (1, held + 256), (2, held + 256)]
    assert set(rows(db, "SELECT producer, consumer FROM dataflow")) == {(0, 1), (0, 2), (1, 2)}


def test_every_read_of_scratch_or_l2_in_the_samples_has_its_producers(shared, tmp_path):
    db = analysed([shared / "samples" / name for name in ("programs", "probes", "kernels")], tmp_path)
    unfed = """SELECT path, task FROM memory_accesses a JOIN images USING (image)
        WHERE direction = 'read' AND buffer IN ('scratch', 'l2') AND bytes IS NOT
            (SELECT sum(bytes) FROM dataflow d WHERE (d.image, consumer, d.operand) = (a.image, a.task, a.operand))"""
    assert rows(db, unfed) == []
    assert rows(db, "SELECT count(*) > 80 FROM dataflow") == [(1,)]


def test_running_out_of_steps_is_reported(tmp_path):
    db = analysed(PROGRAMS / "gated_conv.hwx", tmp_path, max_steps=1)
    assert rows(db, "SELECT rule, location FROM lints") == [("memory-incomplete", "task 2")]
    assert rows(db, "SELECT producer, consumer FROM dataflow") == [(0, 1)]


def test_plain_addresses(tmp_path):
    expected = [{"page": 0x1000, "accesses": 3}, {"page": 0x2000, "accesses": 1}]
    listed = write(tmp_path / "a.csv", "0X1000, 4100\r\n\r\n0x2000;0x1008 # last\r\n".encode("utf-8-sig"))
    for arguments in (["0x1000", "0x1004", "0x2000", "0x1008"], [listed]):
        assert json.loads(cli("pages", *arguments, "--format", "json").stdout) == expected
    assert cli("pages", listed, "--page-size", "16KiB", "--format", "csv").stdout == "page,accesses\n0,4\n"
    assert "a.txt:2: '1a00'" in cli("pages", write(tmp_path / "a.txt", "1\n1a00"), code=1).stderr


@pytest.mark.parametrize("grouped", ["65,536", "1,048,576", "65\u202f536", "65'536"])
def test_a_thousands_separator_is_refused(tmp_path, grouped):
    assert "may be one address or several" in cli("pages", grouped, code=2).stderr
    assert "a.csv:2: " in cli("pages", write(tmp_path / "a.csv", f'1\n"{grouped}"'), code=1).stderr
    assert cli("pages", "4096,100,8192", "--format", "csv").stdout.split()[1:] == ["0,1", "4096,1", "8192,1"]


def test_the_six_byte_example(tmp_path):
    example, db = ROOT / "examples/six-byte", tmp_path / "kb.db"
    cli("analyze", example / "stream", "--spec-dir", example / "specs", "--db", db)
    chosen = "JOIN images USING (image) WHERE path LIKE"
    fields = dict(rows(db, f"SELECT field, value FROM instruction_fields {chosen} '%example.bin'"))
    assert fields == {"opcode": 1, "size": 2, "address": 0x9A785634, "flags": 0xFF}
    assert rows(db, f"SELECT page, accesses FROM address_pages {chosen} '%accesses.bin'") == [(0x1000, 3), (0x2000, 1)]
    cut = write(tmp_path / "cut.bin", bytes(8))
    assert "at offset 0x6" in cli("disasm", cut, "-g", "six_byte", "--spec-dir", example / "specs", code=1).stderr

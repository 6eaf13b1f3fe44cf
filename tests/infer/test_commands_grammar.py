"""Streams of commands without headers, from seeded formats whose parts lie in other bits each time."""

import random
import struct

import pytest
import yaml

import anefw
from anefw_infer.grammar.choice import choose_grammar
from anefw_infer.probes import Probe
from helpers import cli, rows, write

SIZES = ("c", "h", "w", "kh", "stride")


class Format:
    """Its compiler writes only what has changed, then a trigger, and at last a command to stop."""

    def __init__(self, seed):
        self.random = choose = random.Random(seed)
        value_width = choose.choice((12, 16, 20))
        self.value_lsb, self.code_lsb = choose.choice(((32 - value_width, 0), (0, value_width)))
        self.long_bit, codes = choose.randrange(8, 32 - value_width), choose.sample(range(1, 256), 24)
        self.triggers = dict(zip(("conv", "pool", "add"), codes, strict=False))
        self.stop, self.short, self.long = codes[3], codes[4:18], [code | 1 << self.long_bit for code in codes[18:]]

    def draw(self):
        sizes = {"c": 200, "h": 120, "w": 120, "kh": 5, "stride": 3}
        return {"op": self.random.choice([*self.triggers]), **{k: self.random.randint(1, n) for k, n in sizes.items()}}

    def tasks(self, layers):
        kept = {}
        for p in layers:
            values = [*(p[name] - 1 for name in SIZES), *range(len(self.short) - len(SIZES))]
            words = [p["c"], p["c"] * p["w"], 0x400000, 0x800000, 1, 0]
            wanted = dict(zip(self.short + self.long, values + words, strict=True))
            yield [*(item for item in wanted.items() if kept.get(item[0]) != item[1]), (self.triggers[p["op"]], 0)]
            kept = wanted

    def compile(self, tasks):
        words = []
        for code, value in [*(command for task in tasks for command in task), (self.stop, 0xFF)]:
            word = code << self.code_lsb
            words += [word, value] if code in self.long else [word | value << self.value_lsb]
        return struct.pack(f"<{len(words)}I", *words)


@pytest.fixture(scope="module", params=range(3))
def inferred(request, tmp_path_factory):
    folder, chip, programs = tmp_path_factory.mktemp("commands"), Format(request.param), {}
    for number in range(40):
        programs[name := f"p{number}.bin"] = layers = [chip.draw() for _ in range(1 + number % 3)]
        write(folder / "probes" / name, chip.compile(chip.tasks(layers)))
    images = [{"file": name, "parameters": layers[0]} for name, layers in programs.items()]
    write(folder / "probes" / "manifest.yaml", yaml.safe_dump({"generation": "toy", "images": images}))
    cli("infer", folder / "probes", "-o", folder / "specs" / "toy.yaml")
    return folder, chip, programs, anefw.Environment(spec_dirs=[folder / "specs"])


def test_each_operation_is_a_task_and_text_gives_the_same_bytes(inferred, tmp_path):
    folder, _, programs, environment = inferred
    for name, layers in programs.items():
        program = anefw.load_program(folder / "probes" / name, environment=environment)
        assert len(program.tasks) == len(layers)
        again = anefw.isa.assemble("\n".join(anefw.isa.disassemble(program)), environment.specs)
        assert anefw.isa.encode(again.stream) == (folder / "probes" / name).read_bytes()


def test_the_views_have_each_size_even_where_it_is_kept(inferred, tmp_path):
    folder, _, programs, environment = inferred
    db = tmp_path / "kb.db"
    assert anefw.analyze(folder / "probes", db=db, environment=environment).errors == []
    sql = "SELECT path, task, field, meaning, written FROM field_values JOIN images USING (image) WHERE meaning"
    found = [row for row in rows(db, sql) if row[2] in SIZES]
    assert {field for _, _, field, _, _ in found} == set(SIZES) and not all(written for *_, written in found)
    for path, task, field, meaning, _ in found:
        assert int(meaning) == programs[path.rpartition("/")[2]][task][field]
    cli("report", "--db", db, "-o", tmp_path / "manual", "--spec-dir", folder / "specs")
    assert "keep their values" in (tmp_path / "manual/chips/toy/index.html").read_text()


def test_a_stream_that_is_cut_short_is_refused(inferred):
    folder, _, _, environment = inferred
    with pytest.raises(anefw.FormatError, match="cut short"):
        anefw.isa.decode((folder / "probes" / "p2.bin").read_bytes()[:-4], environment.specs["toy"])


@pytest.mark.slow
def test_noise_and_streams_that_are_cut_short_are_set_aside():
    chip = Format(0)
    programs = {f"p{number}": list(chip.tasks([chip.draw() for _ in range(1 + number % 3)])) for number in range(27)}
    files = {name: chip.compile(tasks) for name, tasks in programs.items()}
    odd = {"noise": chip.random.randbytes(200), "zeros": bytes(120), "cut": files["p2"][:-12]}
    decoded = choose_grammar([Probe(name, data, {}) for name, data in (files | odd).items()])
    assert [name for name, _ in decoded.misfits] == list(odd)
    assert [len(probe.tasks) for probe in decoded.probes] == [len(tasks) for tasks in programs.values()]

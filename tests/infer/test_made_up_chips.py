"""Inference on made-up chips, whose streams come from an encoder of their own."""

import json
import random
from itertools import islice

import numpy as np
import pytest
import yaml

import anefw
from anefw_infer.grammar.search import decode, find_grammar
from anefw_infer.inference import infer
from anefw_infer.probes import Probe
from helpers import cli, rows, write


def grammar_of(chip, plan):
    """The inferred grammar, which must give the chip's own writes."""
    from made_up_chips import lower

    streams = [chip.compile(parameters) for parameters in plan.values()]
    grammar = find_grammar(streams).grammar
    expected = [[chip.writes(values) for values in lower(parameters)] for parameters in plan.values()]
    assert [[list(task.writes) for task in decode(data, grammar)] for data in streams] == expected
    return grammar


CLOSE_RIVALS = {
    "padding like a header": 7,
    "single values": 14,
    "a mask's rare last bits": 38,
    "a kind that has few addresses": 3,
    "header words like a record": 64,
    "a last value that is always zero": 61,
    "an address above clear bits": 98,
    "a tag just below the address": 106,
    "first records that pass for header": 1048,
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CLOSE_RIVALS)
def test_grammars_that_have_close_rivals(plan, case):
    from made_up_chips import Chip

    grammar_of(Chip(CLOSE_RIVALS[case]), plan)


@pytest.mark.slow
def test_a_third_kind_of_record_is_found_where_two_would_tile(plan):
    from made_up_chips import Chip

    class ThreeKinds(Chip):
        def _records(self, writes):
            """A lone value's record has flags where the others have their count or mask."""
            words = super()._records(writes)
            for word in words:
                tag, length = word >> 30, word >> 16 & 0x3FF
                yield word | 0x155 << 16 if tag == self.tags["single"] else word
                yield from islice(words, 1 + (length if tag == self.tags["count"] else length.bit_count()))

    chip = ThreeKinds(1)
    chip.parts = {"address": (0, 14), "length": (16, 10), "tag": (30, 2)}
    chip.tags = {"count": 0, "mask": 2, "single": 3}
    chip.sparse, chip.in_bytes, chip.count_bias = True, False, 1
    assert [kind.name for kind in grammar_of(chip, plan).records] == ["dense", "scatter", "single"]


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_grammar_and_fields_are_recovered(seed):
    from benchmarks.infer import score

    found = score(seed)
    assert found.grammar
    assert len(found.missed) <= 0.1 * found.fields
    assert found.wrong <= 0.05 * found.claims


@pytest.mark.slow
def test_a_planned_chip_has_no_rivals_and_runs_a_convolution(plan, tmp_path):
    from made_up_chips import Chip

    known, new = Chip(1, plain=True), Chip(2, plain=True)
    write(tmp_path / "known" / "spec.yaml", known.spec())
    like = ("--like", known.name, "--like-probes", known.write_probes(tmp_path / "old", plan))
    options = ("-o", tmp_path / "out" / "spec.yaml", "--spec-dir", tmp_path / "known", "--format", "json")
    found = json.loads(cli("infer", new.write_probes(tmp_path / "new", plan), *like, *options).stdout)
    assert len(found) > 40
    assert [(row["location"], row["formula"], row["rivals"]) for row in found if row["rivals"]] == []

    conv = {
        "op": "conv",
        "c": 2,
        "h": 7,
        "w": 41,
        "cout": 3,
        "kh": 2,
        "kw": 4,
        "stride": 1,
        "pad": "valid",
        "bias": False,
    }
    assert conv not in plan.values()
    folder, draw = new.write_probes(tmp_path / "conv", {"conv": conv}), np.random.default_rng(0)
    x, weights = (draw.integers(-4, 5, shape).astype("<f2") for shape in ((1, 2, 7, 41), (3, 2, 2, 4)))
    write(folder / "weights.bin", weights.tobytes().ljust(128, b"\0"))
    manifest = yaml.safe_load((folder / "manifest.yaml").read_text())
    manifest["images"][0]["constants"] = {"file": "weights.bin", "slot": 1}
    write(folder / "manifest.yaml", yaml.safe_dump(manifest))
    np.savez(tmp_path / "in.npz", x=x)
    cli("run", folder / "conv.td", "--spec-dir", tmp_path / "out", "-i", tmp_path / "in.npz", "-o", tmp_path / "y.npz")
    windows = np.lib.stride_tricks.sliding_window_view(x, (2, 4), axis=(2, 3))
    assert np.array_equal(np.load(tmp_path / "y.npz")["y"], np.einsum("nchwij,ocij->nohw", windows, weights))


@pytest.mark.slow
def test_analyze_stores_doubts_in_the_users_own_names(plan, tmp_path):
    from made_up_chips import Chip

    chip = Chip(2, plain=True)
    names, images = {"c": "planes", "h": "rows", "w": "cols"}, []
    for number, parameters in enumerate(list(plan.values())[::2]):
        square = (
            {**parameters, "w": min(parameters["h"], 99), "h": min(parameters["h"], 99)}
            if "h" in parameters
            else parameters
        )
        write(tmp_path / "p" / f"{number}.td", chip.compile(square))
        images.append({"file": f"{number}.td", "parameters": {names.get(k, k): v for k, v in square.items()}})
    write(tmp_path / "p" / "manifest.yaml", yaml.safe_dump({"generation": "h99", "images": images}))
    assert anefw.analyze(tmp_path / "p", db=tmp_path / "kb.db").errors == []
    sql = "SELECT parameter, rivals, next_probe FROM inferred_fields WHERE address = :address AND lsb = :lsb"
    sql += " ORDER BY support DESC"
    planes, cols = (
        rows(tmp_path / "kb.db", sql, address=chip.places[name].address, lsb=chip.places[name].lsb)[0]
        for name in ("input.channels", "input.width")
    )
    assert planes == ("planes", "[]", None)
    assert {cols[0], *json.loads(cols[1])} == {"rows", "cols"}
    assert json.loads(cols[2])["rows"] != json.loads(cols[2])["cols"]


@pytest.mark.slow
@pytest.mark.parametrize(("files", "size"), [(1, 4096), (3, 240), (30, 400)])
def test_random_bytes_have_no_format(files, size):
    draw = random.Random(files)
    assert infer([Probe(str(n), draw.randbytes(size), {"n": n}) for n in range(files)]) is None

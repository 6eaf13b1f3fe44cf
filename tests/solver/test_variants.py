"""Builds of the C++ sample with other lengths, offsets and ranges."""

import random
import re

import pytest

import anefw
from corpus.firmware import key, samples
from corpus.firmware.linked import SOURCES


def variant(folder, seed):
    pytest.importorskip("ziglang")
    rng = random.Random(seed)
    lowest = rng.randrange(1, 9)
    macros = {
        "GAP": rng.randrange(1, 30),
        "PROGRAMS": rng.randrange(2, 20),
        "LOWEST_QUEUE": lowest,
        "HIGHEST_QUEUE": lowest + rng.randrange(1, 40),
        "QUEUE_SHIFT": rng.randrange(1, 24),
    }
    path = folder / f"variant{seed}.im4p"
    path.write_bytes(samples.controller(list(samples.CONTROLLER_BUILDS)[seed % 3], **macros))
    return path, macros


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_lengths_ranges_and_flows_follow_the_source(seed, tmp_path, solved):
    path, macros = variant(tmp_path, seed)
    select, first = solved(path), 8 + 4 * macros["GAP"]
    arms = re.findall(r"ARM\(([A-Z_]+), (\d+)\)", (SOURCES / "controller.cpp").read_text())
    lengths = {f"CSNE_CMD_{name}": f"length == {int(size) + 4 * macros['GAP']}" for name, size in arms}
    assert dict(select("variant", "command, condition", "command_conditions", "condition LIKE 'length%'")) == lengths
    narrow = "direction != 'out' AND name IS NOT 'id' AND (minimum != 0 OR maximum != (1 << 8 * width) - 1)"
    assert set(select("variant", "id, offset, minimum, maximum", "command_fields", narrow)) == {
        *((number, first, 0, macros["PROGRAMS"] - 1) for number in range(0x200, 0x205)),
        (0x204, first + 4, macros["LOWEST_QUEUE"], macros["HIGHEST_QUEUE"]),
    }
    flows = select("variant", "offset, lsb, bits", "command_flows", "id = 0x204")
    assert flows == [(first + 4, macros["QUEUE_SHIFT"], macros["HIGHEST_QUEUE"].bit_length())]
    outcomes = select("variant", "outcome, count(*)", "command_examples", "1 GROUP BY 1")
    assert outcomes == [("completed", len(key.controller_commands()))]
    assert (macros["QUEUE_SHIFT"],) in select("variant", "lsb", "mmio_fields", "uses LIKE '%packed%'")


@pytest.mark.slow
def test_diff_reports_layouts_and_conditions(tmp_path):
    (old, before), (new, after) = variant(tmp_path, 3), variant(tmp_path, 6)
    changes = {(c.what, c.subject, c.old, c.new) for c in anefw.diff(old, new)}
    assert ("condition", "CSNE_CMD_START", *(f"length == {8 + 4 * one['GAP']}" for one in (before, after))) in changes
    fields = (f"in, 4 bytes at {8 + 4 * one['GAP']:#x}, 0 to {one['PROGRAMS'] - 1}" for one in (before, after))
    assert ("message field", "CSNE_CMD_UNLOAD_PROGRAM words_0", *fields) in changes

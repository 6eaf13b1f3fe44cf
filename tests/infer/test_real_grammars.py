"""The grammar of Apple's real streams, among odd files. `benchmarks/grammars.py` has the wide sweeps."""

import random
import struct
from dataclasses import replace

import pytest

from anefw_infer.fixed.unlabelled import from_bytes
from anefw_infer.grammar.choice import choose_grammar
from anefw_infer.probes import Probe
from helpers import cli, write


@pytest.fixture(scope="module")
def bench():
    import grammars

    return grammars


@pytest.fixture(scope="module")
def streams(shared, bench):
    return bench.real_streams(shared)


@pytest.fixture(scope="module")
def known(specs, bench):
    return [specs[name].grammar for name in bench.GENERATIONS]


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr("anefw_infer.grammar.choice._searched", lambda probes: None)


def named(probes, *parts):
    return [probe for probe in probes if any(part in probe.name for part in parts)]


@pytest.mark.slow
@pytest.mark.parametrize("generation", ["h13", "h14"])
def test_all_streams_together_give_the_real_writes_and_slots(bench, streams, generation):
    """H13 has one longer header and a link that skips ahead. H14 has empty frames, and repeats a record."""
    decoded = choose_grammar(streams[generation])
    assert bench.count_right(decoded, streams[generation]) == len(streams[generation])


@pytest.mark.slow
def test_odd_files_are_named_and_leave_the_grammar_as_it_was(bench, streams):
    true = streams["h15"]
    noise = Probe("noise", random.Random(0).randbytes(400), {})
    odd = [noise, *named(streams["h17"], "relu")]
    decoded = choose_grammar([*true, *odd])
    assert [name for name, _ in decoded.misfits] == [probe.name for probe in odd]
    assert bench.count_right(decoded, true) == len(true)
    assert decoded.found.grammar.extra_header_word is None


@pytest.mark.parametrize(
    ("own", "other", "cause"),
    [("h14", "h15", "0x4104 for 0x504"), ("h16", "h18", "lie elsewhere"), ("h18", "h17", "lie elsewhere")],
)
@pytest.mark.usefixtures("no_search")
def test_a_stranger_with_the_same_grammar_shows_by_its_registers(streams, known, own, other, cause):
    [stranger] = named(streams[other], "relu_1x64")
    [(name, found)] = choose_grammar([*streams[own], stranger], known).misfits
    assert name == stranger.name and cause in found


@pytest.mark.usefixtures("no_search")
def test_a_rare_operation_is_no_stranger(streams, known):
    matmuls = named(streams["h16"], "/matmul_")
    for rare in named(streams["h16"], "/add_1x64x8x8", "/less_", "resnet50"):
        assert choose_grammar([*matmuls, rare], known).misfits == []


@pytest.mark.usefixtures("no_search")
def test_zeros_and_a_cut_between_records_are_named_though_they_decode(streams, specs):
    [whole] = named(streams["h13"], "probes/h13/relu_1x64")
    last_record = whole.tasks[0].layout.records[-1]
    odd = [Probe("zeros", bytes(628), {}), Probe("cut", whole.data[: -4 - 4 * last_record.following], {})]
    causes = dict(
        choose_grammar([*streams["h13"], *odd], [replace(specs["h13"].grammar, closing_address=None)]).misfits
    )
    assert list(causes) == ["zeros", "cut"]
    assert "no register" in causes["zeros"] and "cut short" in causes["cut"]


@pytest.mark.parametrize("generation", ["h13", "h14", "h15", "h16", "h18g"])
def test_one_stream_chooses_its_own_among_the_known_grammars(streams, known, specs, generation):
    for probe in streams[generation][::6]:
        found = choose_grammar([probe], known).found
        assert (found.grammar, found.bits) == (specs[generation].grammar, 0)


def test_a_known_grammar_that_merely_parses_loses(bench, streams, specs):
    """The M3's header is a word shorter than the M4's, and reading on from there finds the records again."""
    [probe] = named(streams["h16"], "probes/h16/add_1x64x1x1")
    decoded = choose_grammar([probe], [specs["h15"].grammar])
    assert decoded.found.bits and bench.count_right(decoded, [probe]) == 1


def test_a_closing_address_that_no_task_writes_is_dropped(streams, specs):
    real = specs["h13"].grammar
    decoded = choose_grammar(streams["h13"][:5], [replace(real, closing_address=0x20000)])
    assert (decoded.found.grammar, decoded.misfits) == (replace(real, closing_address=None), [])


def test_what_only_has_a_period_is_not_instructions(bench, streams):
    files = bench.formless(streams) | {name: [probe.data for probe in own] for name, own in streams.items()}
    for what, contents in files.items():
        for some in (contents, contents[:1]):
            assert from_bytes([Probe("", data, {}) for data in some]) is None, what


def test_weights_alone_are_an_error_and_write_nothing(tmp_path):
    draw = random.Random(0)
    for number in range(4):
        write(tmp_path / f"{number}.bin", struct.pack("<500f", *(draw.gauss(0, 1) for _ in range(500))))
    assert "no format found" in cli("infer", tmp_path, "-o", tmp_path / "spec.yaml", code=1).stderr
    assert not (tmp_path / "spec.yaml").exists()

"""Inference on Apple's compiler output, against the bundled specs."""

import random
from dataclasses import replace

import numpy as np
import pytest

import anefw
from anefw_infer.fields.search import find_claims
from anefw_infer.grammar.search import decode, find_grammar
from anefw_infer.layout import Layout
from anefw_infer.probes import Location, Probe
from helpers import cli


def load(shared, generation):
    return [Probe.of(name, image) for name, image in anefw.load_all([shared / "samples" / "probes" / generation])]


@pytest.fixture(scope="module")
def probes(shared):
    return load(shared, "h16")


@pytest.fixture(scope="module")
def claims(probes):
    return find_claims(probes, {Location(0, True): 0x7FF0000})


@pytest.mark.slow
@pytest.mark.parametrize("generation", ["h13", "h14", "h15", "h17", "h18"])
def test_the_grammar_gives_the_real_writes(shared, generation):
    probes = load(shared, generation)
    grammar = find_grammar([probe.data for probe in probes]).grammar
    for probe in probes:
        assert [list(t.writes) for t in decode(probe.data, grammar)] == [list(t.writes) for t in probe.tasks]


def test_the_written_spec_replaces_the_real_one(m4, probes):
    cli("spec", "check", "--spec-dir", m4)
    spec = anefw.Environment(spec_dirs=[m4]).specs["h16"]
    assert {field.evidence for register in spec.registers.values() for field in register.fields} == {"inferred"}
    for probe in probes:
        tasks = anefw.isa.decode(probe.data, spec).tasks
        assert [(list(t.writes), t.layout.slots) for t in tasks] == [
            (list(t.writes), t.layout.slots) for t in probe.tasks
        ]


@pytest.mark.parametrize(
    ("address", "truth"),
    [
        *((address, "w") for address in (0x4, 0x14)),
        *((address, "h") for address in (0x8, 0x18)),
        (0xC, "k"),
        (0x1C, "n"),
        (0x24, "batch"),
        *((address, "ceil(w / 32)") for address in (0x4D18, 0x5110)),
        *((address, "ceil(w / 32) * h") for address in (0x4D1C, 0x5114)),
        *((address, "k * n / 65536") for address in (0x5564, 0x55A0, 0x55DC)),
        (0x556C, "3 * (k * n / 65536)"),
    ],
)
def test_the_true_reading_is_among_a_few(claims, address, truth):
    readings = [(claim.formula, *claim.rivals) for claim in claims if claim.location == Location(address)]
    assert any(truth in some and len(some) <= 7 for some in readings)


def test_width_and_height_stay_in_doubt_until_a_probe_parts_them(claims):
    width = next(claim for claim in claims if claim.location == Location(0x4) and claim.rivals)
    assert {width.formula, *width.rivals} == {"w", "h"}
    assert width.next_probes[0]["w"] != width.next_probes[0]["h"]


def test_enums_and_resets(claims, probes):
    enums = {
        claim.location.address: (claim.lsb, claim.enum)
        for claim in claims
        if claim.parameter == "op" and not claim.task
    }
    assert enums[0x4500] == (2, {0: "add_etc", 1: "mul", 2: "max", 3: "min"})
    assert (enums[0x4904][0], enums[0x4904][1][1]) == (16, "relu")
    layout = Layout(probes)
    layout.add_claims(claims)
    layout.settle_resets()
    assert [layout.resets.get(Location(address)) for address in (0x4, 0x14, 0x24, 0x4D18)] == [256, 256, 1, None]


def test_claims_without_rivals_lie_inside_real_fields(claims, specs):
    def agrees(claim):
        register = (specs["h16"].header if claim.location.in_header else specs["h16"].registers)[claim.location.address]
        return any(field.mask & claim.mask == claim.mask for field in register.fields)

    firm = [claim for claim in claims if not claim.rivals]
    assert len(firm) >= 20
    assert sum(map(agrees, firm)) >= 0.95 * len(firm)


@pytest.mark.slow
def test_shuffled_parameters_give_no_fields(probes):
    others = random.Random(0).sample(probes, len(probes))
    assert find_claims([replace(a, parameters=b.parameters) for a, b in zip(probes, others, strict=True)], {}) == []


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("add_1x3x224x224", np.add),
        ("add_2x64x8x8", np.add),
        ("add_broadcast_1x64x8x8_with_64x1x1", np.add),
        ("mul_1x64x1x1", np.multiply),
        ("relu_1x64x1x1", lambda x: x.clip(0)),
    ],
)
def test_the_emulator_runs_the_m4_with_roles_from_the_m3(m4, probes, tmp_path, name, function):
    probe = next(probe for probe in probes if probe.name.endswith(f"/{name}.td"))
    draw = np.random.default_rng(0)
    inputs = {t.name: draw.integers(-30, 30, t.shape).astype(np.float16) for t in probe.tensors if t.direction == "in"}
    np.savez(tmp_path / "in.npz", **inputs)
    cli("run", probe.name, "--spec-dir", m4, "-i", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert np.array_equal(np.load(tmp_path / "out.npz")["y"], function(*inputs.values()))

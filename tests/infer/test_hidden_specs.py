"""A spec that is inferred with its real one hidden is right, or refuses, or says what it assumes."""

import pytest
from hidden_specs import outcome, trial

import anefw
from anefw_infer.checking import Checker
from anefw_infer.reading import read_known
from helpers import cli, write


def test_the_check_passes_the_real_spec_and_fails_one_with_two_codes_swapped(shared, tmp_path, environment):
    (known,) = read_known(["h16"], [shared / "samples/probes/h16"], [], "new", environment)
    assert set(Checker().verdicts(known.spec, known.probes)) == {"right", "unchecked"}
    (field,) = known.spec.roles["pe.operation"]
    swapped = {code: {"max": "min", "min": "max"}.get(name, name) for code, name in field.enum.items()}
    block, register = field.register.split(".")
    patch = f"blocks: {{{block}: {{registers: {{{register}: {{fields: {{{field.name}: {{enum: swapped}}}}}}}}}}}}"
    write(tmp_path / "h16.yaml", f"generation: h16\nextends: h16\nenums: {{swapped: {swapped}}}\n{patch}\n")
    verdicts = Checker().verdicts(anefw.Environment(spec_dirs=[tmp_path]).specs["h16"], known.probes)
    wrong = {
        probe.parameters["op"] for probe, verdict in zip(known.probes, verdicts, strict=True) if verdict == "wrong"
    }
    assert wrong == {"max", "min"}


@pytest.mark.slow
def test_the_m2_from_the_m1_alone_does_not_take_a_multiply_for_an_add(shared, tmp_path):
    probes = shared / "samples/probes"
    said = cli("infer", probes / "h14", "--like-probes", probes / "h13", "-o", tmp_path / "spec.yaml").stderr
    inferred = anefw.Environment(spec_dirs=[tmp_path])
    assert "checked against the probes" in said and "mul" in inferred.specs["h14"].checked.operations
    programs = [*(probes / "h14").glob("*.td"), *(shared / "field/programs/h14").glob("*.td")]
    assert outcome(probes / "h14/mul_1x64x8x8.td", inferred) == "right"
    assert "wrong" not in [outcome(path, inferred) for path in programs]


@pytest.mark.slow
def test_left_out_probes_are_right_where_the_layout_is_a_known_one(shared, tmp_path):
    inferred, left_out = trial("h17", 0, tmp_path)
    assert [outcome(probe.name, inferred) for probe in left_out] == ["right"] * 2

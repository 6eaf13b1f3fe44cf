"""A spec that is inferred with its real one hidden is right, or refuses, or says what it assumes."""

import json
from collections import Counter

import pytest
from hidden_specs import inferred, outcomes, probes_of, programs_of

import anefw
from anefw.graph import decompile
from anefw_infer.checking import Checker
from anefw_infer.reading import read_known
from helpers import cli, write


def test_the_check_passes_the_real_spec_and_fails_one_with_two_codes_swapped(shared, tmp_path, environment):
    (known,) = read_known(["h16"], [shared / "samples/probes/h16"], [], "new", environment)
    assert set(Checker().verdicts(known.spec, known.probes)) == {"right"}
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
def test_half_of_the_m2s_programs_give_the_other_half(shared, tmp_path):
    programs = programs_of("h14")
    environment = inferred("h14", [*probes_of("h14"), *programs[::2]], ["h13", "h15"], tmp_path)
    counts = Counter(outcome for path in programs[1::2] for outcome in outcomes(path, environment))
    assert counts["right"] + counts["right, marked"] >= 0.6 * counts.total()
    assert counts["right"] and not counts["wrong"]
    assert "mul" in environment.specs["h14"].checked.operations


@pytest.mark.slow
def test_the_m4s_resnet_decompiles_with_roles_from_the_m1s_alone(shared, tmp_path):
    """The two are split differently, and one task leaves out its 16 channels, which no twin has."""
    resnet = shared / "field/programs/h16/resnet50_1x3x224x224.td"
    environment = inferred("h16", [*probes_of("h16"), resnet], ["h13"], tmp_path)
    layers = decompile(anefw.load_program(resnet, environment=environment), with_weights=False).layers
    key = json.loads((shared / "field/programs/keys/resnet50_h16.layers.json").read_text())["layers"]
    assert {layer.tasks: (layer.kind, layer.activation, list(layer.output_shape)) for layer in layers} == {
        tuple(task["index"] for task in entry["tasks"]): (entry["kind"], entry.get("activation"), entry["out_shape"])
        for entry in key
    }


def test_one_program_shows_that_the_m6_has_moved_its_registers(shared, tmp_path):
    (program,) = programs_of("h18g")
    cli("infer", program, "--like", "h18", "-o", tmp_path / "spec.yaml")
    environment = anefw.Environment(spec_dirs=[tmp_path])
    assert environment.specs["h18g"].roles["ne.mode"][0].address == 0x4908
    # Nothing says what the program computes, so nothing vouches for its tasks.
    assert outcomes(program, environment) == ["right, marked"] * 2

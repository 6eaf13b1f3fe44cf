"""`run`, `weights`, `mutate`, `verify` and the analyzers, as a user meets them."""

import json
import shutil

import numpy as np
import pytest

import anefw
from anefw.document import DocumentError
from anefw.isa import constants
from anefw_emulate.program import accumulator, memory, numbers
from corpus.golden.build import build
from corpus.golden.sources import assemble, neural
from helpers import PROGRAMS, ROOT, cli, rows, write

GOLDEN = ROOT / "corpus" / "golden"
GATED = PROGRAMS / "gated_conv.hwx"


def results(folder, code):
    verdicts = json.loads(cli("verify", folder, "--format", "json", code=code).stdout)
    return {verdict["case"]: verdict["result"] for verdict in verdicts}


def test_run_takes_files_and_draws_the_rest(tmp_path):
    np.save(tmp_path / "a.npy", np.full((1, 4, 2, 16), 3.0))
    np.savez(tmp_path / "rest.npz", b=np.ones((4, 2, 16), np.float32))
    given = ("--input", f"a={tmp_path}/a.npy", "--input", tmp_path / "rest.npz", "--random", 7)
    cli("run", GATED, *given, "-o", tmp_path / "y.npz", "--dump", tmp_path / "tasks")
    cli("run", GATED, *given, "-o", tmp_path / "again.npz")
    assert (tmp_path / "y.npz").read_bytes() == (tmp_path / "again.npz").read_bytes()
    assert np.load(tmp_path / "tasks" / "task1.npy")[0, :, 0, 0].tolist() == [20, 2.5]
    assert np.array_equal(np.load(tmp_path / "tasks" / "task2.npy"), np.load(tmp_path / "y.npz")["y"])


def test_a_raw_stream_names_its_tensors_for_their_slots(tmp_path):
    shutil.copy(PROGRAMS / "difference.td", tmp_path)
    result = cli("run", tmp_path / "difference.td", "-g", "m4", "--random", 0, "-o", tmp_path / "y.npz")
    assert result.stdout == "slot7 [1, 8, 4, 256]\n"


@pytest.mark.parametrize(
    ("name", "array", "code", "message"),
    [
        ("q", np.ones(3), 2, "there is no input q; x is missing. The program takes x [1, 16, 1, 24]"),
        ("x", np.ones((24, 16)), 2, "x has shape [24, 16]. The program takes x [1, 16, 1, 24]"),
        ("x", np.ones((16, 1, 24), complex), 2, "not real numbers"),
        ("x", np.array([{}]), 1, "x.npy: the array cannot be read"),
    ],
)
def test_a_wrong_input_is_explained(tmp_path, name, array, code, message):
    np.save(tmp_path / "x.npy", array)
    arguments = (PROGRAMS / "rectify.hwx", "--input", f"{name}={tmp_path}/x.npy", "-o", tmp_path / "y.npz")
    assert message in cli("run", *arguments, code=code).stderr
    assert not (tmp_path / "y.npz").exists()


def test_weights_come_in_the_models_order(tmp_path):
    cli("weights", GATED, "-o", tmp_path / "w.npz")
    assert np.load(tmp_path / "w.npz")["task1.w"][:, :, 0, 0].tolist() == [[1, 2, 3, 4], [-1, 0.5, -0.25, 2]]


def test_mutants_are_judged_and_written_as_cases(tmp_path):
    fields = [option for name in ("pe.*", "task.tile_height", "*cache_hint") for option in ("--field", name)]
    found = json.loads(cli("mutate", PROGRAMS / "difference.td", *fields, "-o", tmp_path, "--format", "json").stdout)
    effects = {row["field"]: row["effect"] for row in found}
    assert effects["pe.config.second_source"] == effects["pe.bias.bias"] == "changed"
    assert effects["pe.config.table"] == "refused"
    assert effects["source_dma.source1_config.cache_hint"] == "ignored"
    assert set(results(tmp_path, 0).values()) == {"passed"}
    assert "a - b + 1" in cli("explain", tmp_path / "task0.pe.bias.bias.hwx").stdout


@pytest.mark.parametrize(
    ("assignment", "code", "shown"),
    [
        ("ne.activation=none", 0, "changed"),
        ("ne.config.activation=relu", 0, "same"),
        ("0x28=0", 0, "hangs"),
        ("ne.post_scale.value=0x4000", 0, "changed"),
        ("ne.config.activaton=1", 2, "is it ne.config.activation"),
        ("input.width=99999", 2, "takes 0 to 32767"),
        ("input.width=1.5", 2, "whole number"),
    ],
)
def test_one_field_can_be_set(assignment, code, shown):
    assert shown in cli("mutate", GATED, "--task", 1, "--set", assignment, code=code).output


def test_the_golden_cases_pass_and_are_what_their_script_writes(tmp_path):
    assert set(results(GOLDEN, 0).values()) == {"passed"}
    build(tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.read_text() != (GOLDEN / path.name).read_text()] == []


def round_ties_to_even(monkeypatch):
    with np.errstate(all="ignore"):
        even = (np.arange(1 << 20, dtype=np.uint32) << numbers.IGNORED_BITS).view(np.float32).astype(np.float16)
    for module in (numbers, accumulator):
        monkeypatch.setattr(module, "roundings", lambda: even)


def swap_strides(monkeypatch):
    lanes = memory._lanes

    def swapped(buffer, view, dtype):
        group, depth, channel, row, column = view.strides
        return lanes(buffer, view._replace(strides=(group, depth, row, channel, column)) if group else view, dtype)

    monkeypatch.setattr(memory, "_lanes", swapped)


def flip_kernels(monkeypatch):
    unpack = constants.unpack_streams
    monkeypatch.setattr(constants, "unpack_streams", lambda *given: (unpack(*given)[0][..., ::-1], *unpack(*given)[1:]))


@pytest.mark.parametrize(
    ("damage", "case"),
    [(round_ties_to_even, "reduce_tie"), (swap_strides, "convolve_groups"), (flip_kernels, "convolve_3x3")],
)
def test_a_broken_rule_fails_a_golden_case(monkeypatch, damage, case):
    damage(monkeypatch)
    assert results(GOLDEN, 1)[case] == "failed"


def test_verify_tells_the_ways_to_fail_apart(tmp_path):
    shutil.copy(GOLDEN / "relu.asm", tmp_path)
    write(tmp_path / "hang.asm", neural((1, 1, 1), task_tile_height=0))
    np.save(tmp_path / "y.npy", np.full((1, 2, 2, 4), 2.01))
    cases = """
        cases:
          near: {program: relu.asm, inputs: {x: 2}, expected: {y: y.npy}, tolerance: 0.1}
          far: {program: relu.asm, inputs: {x: 2}, expected: {y: y.npy}}
          nan: {program: relu.asm, inputs: {x: 2}, expected: {y: nan}, tolerance: 9}
          short: {program: relu.asm, inputs: {x: 2}, expected: {y: [2, 2]}}
          empty: {program: relu.asm, inputs: {x: 2}, expected: {}}
          lost: {program: lost.hwx, expected: {y: 0}}
          hang: {program: hang.asm, inputs: {x: 2}, expected: {y: 2}}
        """
    write(tmp_path / "cases.yaml", cases)
    assert list(results(tmp_path, 1).values()) == ["passed", "failed", "failed", "error", "error", "error", "refused"]


def test_the_analyzer_says_what_ran_and_why_not(tmp_path):
    program = assemble(neural((2, 1, 4), np.reshape([60000, 0, 0, 0], (2, 2, 1, 1))))
    anefw.save(program, write(tmp_path / "in" / "whole.hwx", b""))
    write(tmp_path / "in" / "bare.td", anefw.isa.encode(program.stream))
    db = tmp_path / "kb.db"
    options = ("--db", db, "--only", "emulate", "--only", "weights", "-g", "h13")
    cli("analyze", tmp_path / "in", *options)
    assert rows(db, "SELECT ran, detail, length(output_sha256) FROM emulations ORDER BY ran") == [
        (0, "task 0: its weights in slot 1 did not come with the program", None),
        (1, "y", 64),
    ]
    assert rows(db, "SELECT kind FROM emulation_hazards") == [("overflow",)]
    assert rows(db, "SELECT count, sparsity, maximum FROM weight_statistics") == [(4, 0.75, 60000)]
    cli("analyze", tmp_path / "in", *options, "--option", "emulate.budget=100")
    assert rows(db, "SELECT DISTINCT outcome FROM emulations") == [("over_budget",)]


def test_real_tables_are_named(shared, tmp_path):
    anefw.analyze(
        [shared / "samples" / name for name in ("kernels", "programs")], db=tmp_path / "kb.db", only=["weights"]
    )
    errors = dict(rows(tmp_path / "kb.db", "SELECT function, worst_error FROM lookup_tables"))
    assert errors.keys() >= {"tanh", "selu", "exp2", "log2", "sqrt", "rsqrt", "reciprocal", "leaky_relu(0.01)", "sign"}
    assert "unknown" not in errors
    assert errors["sigmoid"] == pytest.approx(0.0034, abs=5e-5)  # Measured on an M1.
    sql = "SELECT first_input, last_input, results FROM table_curves JOIN lookup_tables USING (table_sha256)"
    first, last, results = rows(tmp_path / "kb.db", f"{sql} WHERE function = 'tanh'")[0]
    assert first < -3 < 3 < last
    assert json.loads(results) == pytest.approx(np.tanh(np.linspace(first, last, 129)), abs=0.005)


def test_a_rule_that_names_no_field_is_a_mistake(tmp_path):
    rule = "{effect: hangs, when: {task.tile_hieght: 1}, evidence: hardware, source: probes}"
    write(tmp_path / "h13.yaml", f"generation: h13\nextends: h13\nrules:\n  mine: {rule}\n")
    with pytest.raises(DocumentError, match=r"h13\.yaml:4: .*task\.tile_height"):
        anefw.Environment((), (tmp_path,)).specs.get("h13")

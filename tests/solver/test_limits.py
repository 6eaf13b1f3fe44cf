"""What fails or runs out in one command costs no other."""

import dataclasses

import pytest

import anefw
from anefw import AnalysisGap, CommandCondition, CommandField, CommandPlan
from anefw_symbolic.solver import describing, ordering, smt, study
from anefw_symbolic.solver.analyzer import MessageAnalyzer
from anefw_symbolic.solver.formulas import TooHard, claripy
from anefw_symbolic.solver.questions import can_hold, forget_answers, greatest, least, solutions, work_done
from helpers import ROOT

START, STOP, PING = 0, 1, 0x11
P, Q = (claripy.BVS(name, 64, explicit_name=True) for name in "pq")


@pytest.fixture(scope="module")
def analyse():
    """Run the solver in this process, on three small commands of rings.c."""
    path = ROOT / "corpus/firmware/toy3_ane_fw_rings.im4p"
    image = next(image for _, image in anefw.load_all([path]) if isinstance(image, anefw.CodeImage))
    context = anefw.context_for(path, image, MessageAnalyzer.requires)
    commands = [command for command in context.findings(anefw.Command) if command.id in (START, STOP, PING)]

    def run():
        analyzer = MessageAnalyzer()
        results = list(analyzer.analyze(image, dataclasses.replace(context, part=commands)))
        findings = list(analyzer.combine(image, results, context))
        kinds = (CommandField, CommandCondition, CommandPlan)
        ids = [{one.id for one in findings if type(one) is kind} for kind in kinds]
        return *ids, [gap for gap in findings if isinstance(gap, AnalysisGap)]

    return run


def failing_for(number, function, error):
    def fail(run, *arguments):
        if run.command.id == number:
            raise error
        return function(run, *arguments)

    return fail


def test_an_error_in_one_command_is_a_gap_there(analyse, monkeypatch):
    monkeypatch.setattr(study, "described", failing_for(STOP, study.described, MemoryError()))
    fields, conditions, plans, (gap,) = analyse()
    assert fields == conditions == plans == {START, PING}
    assert gap.cause == "failed" and "command 0x1:" in gap.detail


def test_a_stage_that_runs_out_leaves_the_others(analyse, monkeypatch):
    monkeypatch.setattr(describing, "conditions", failing_for(STOP, describing.conditions, TooHard()))
    fields, conditions, plans, (gap,) = analyse()
    assert fields == plans == {START, STOP, PING} and conditions == {START, PING}
    assert gap.cause == "budget"


def test_an_error_in_the_ordering_leaves_the_fields(analyse, monkeypatch):
    monkeypatch.setattr(ordering.Ordering, "ordered", lambda _: 1 / 0)
    fields, conditions, _, (gap,) = analyse()
    assert fields == conditions == {START, STOP, PING}
    assert gap.cause == "failed"


def test_no_command_is_searched_twice(analyse, monkeypatch):
    searched = []
    explorer = study.Explorer
    monkeypatch.setattr(study, "Explorer", lambda *given: searched.append(given[2].id) or explorer(*given))
    analyse()
    assert searched == [START, STOP, PING]


def test_a_guess_spares_the_circuit_and_proves_nothing_false(monkeypatch):
    forget_answers()
    quotient = (P + 9999) // Q
    assert not can_hold(claripy.UGT(quotient, 10_000), [P == 1, Q == 1])
    monkeypatch.setattr(smt.Session, "can_hold", None)
    assert can_hold(claripy.UGT(quotient, P), [Q != 0])
    assert can_hold(claripy.ULE(quotient, P), [Q != 0])


def test_a_hard_question_ends_by_its_work_and_spoils_no_other(monkeypatch):
    monkeypatch.setattr(smt, "MOST_WORK", 100_000)
    forget_answers()
    factors = [claripy.ULT(factor - 2, 1 << 32) for factor in (P, Q)]
    with pytest.raises(TooHard):
        can_hold(P * Q == 0xFFFFFFFB * 0xFFFFFFEF, factors)
    assert (least(P, factors), greatest(P, factors)) == (2, (1 << 32) + 1)
    assert solutions(P & 3, factors, 4) == [0, 1, 2, 3] and solutions(P & 3, factors, 3) is None


def test_a_question_too_large_to_build_is_not_asked():
    forget_answers()
    power = P
    for round_number in range(2000):
        power = power * (Q + round_number) ^ P
    before = work_done()
    with pytest.raises(TooHard):
        can_hold(power == 5)
    assert work_done() > before

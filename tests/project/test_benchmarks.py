"""The benchmark of the verbs keeps up with them."""

import runpy

import click

from anefw.cli.main import main
from helpers import ROOT


def test_every_verb_is_timed():
    cases = runpy.run_path(str(ROOT / "benchmarks" / "verb_cases.py"))["CASES"]
    assert {case.arguments.split()[0] for case in cases} == set(main.list_commands(click.Context(main)))

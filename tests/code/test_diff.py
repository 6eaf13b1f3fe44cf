"""`diff` on the sample firmware and kext, against the changes planted in their C source."""

import json
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import pytest

from anefw import Command, Context, MmioAccess, MmioCall
from anefw.kb.query import stored_findings
from anefw_symbolic.diff import functions
from anefw_symbolic.diff.differ import CodeDiffer
from corpus.firmware import key
from corpus.firmware.samples import FIRMWARES, KEXTS, Sample
from helpers import cli

LEVELS = ("O0", "O2", "Os")


@pytest.fixture(scope="module")
def diff(builds, environment):
    """`edit` may change each finding of the new image, and `edit_both` those of either.

    Another optimisation level alters the functions, so they are compared only on request.
    """
    analyzers = [analyzer.name for _, analyzer in environment.analyzers]
    stored = {
        sample: {
            kind: stored_findings(builds.db, kind, image.id, analyzers)
            for kind in (*CodeDiffer.requires, *CodeDiffer.optional)
        }
        for sample, image in builds.images.items()
    }

    def changes(old, new, edit=lambda finding: finding, edit_both=lambda finding: finding, with_functions=False):
        before = {kind: [edit_both(one) for one in found] for kind, found in stored[old].items()}
        after = {kind: [edit(edit_both(one)) for one in found] for kind, found in stored[new].items()}
        contexts = (Context(environment=environment, required=required) for required in (before, after))
        with nullcontext() if with_functions else patch.object(functions, "function_changes", return_value=()):
            return list(CodeDiffer().diff(builds.images[old], builds.images[new], *contexts))

    return changes


def place(register):
    return hex(register.address) + "".join(f"[{stride:#x}]" for stride in register.strides)


def planted(kind):
    kinds = [("register", key.register_changes(kext=kind == "kext"), place)]
    kinds += [("command", key.command_changes(), hex)] * (kind == "firmware")
    return sorted(
        row
        for what, changes, show in kinds
        for row in (
            *((what, "added", "", show(new)) for new in changes.added.values()),
            *((what, "removed", show(old), "") for old in changes.removed.values()),
            *((what, "moved", show(old), show(new)) for old, new in changes.moved.values()),
        )
    )


def listed(changes):
    return sorted((one.what, one.change, one.old or "", one.new or "") for one in changes if one.change != "matched")


@pytest.mark.parametrize("old", [s for s in FIRMWARES + KEXTS if s.chip == 1], ids=lambda sample: sample.file_name)
def test_exactly_the_planted_changes_against_every_build(diff, old):
    for level, stripped in product(LEVELS, (False, True)):
        assert listed(diff(old, Sample(old.kind, 2, level, stripped))) == planted(old.kind)
        assert listed(diff(old, Sample(old.kind, 1, level, stripped))) == []


@pytest.mark.parametrize(("kind", "old_level", "new_level"), list(product(("firmware", "kext"), LEVELS, LEVELS)))
def test_names_carry_over_to_a_stripped_build(builds, diff, kind, old_level, new_level):
    old, new = Sample(kind, 1, old_level, False), Sample(kind, 2, new_level, True)
    names = {row["address"]: row["name"] for row in builds.rows(new, "functions") if row["named_by"]}
    names |= {int(one.new, 16): one.subject for one in diff(old, new) if one.change == "matched"}
    truth = {row["address"]: row["name"] for row in builds.rows(new._replace(stripped=False), "functions")}
    assert names.items() <= truth.items()
    in_both = set(truth.values()) & {row["name"] for row in builds.rows(old, "functions")}
    assert len(in_both & set(names.values())) >= 0.9 * len(in_both)


@pytest.mark.parametrize(("kind", "level"), list(product(("firmware", "kext"), LEVELS)))
def test_stripping_changes_no_function(diff, kind, level):
    changes = diff(Sample(kind, 1, level, False), Sample(kind, 1, level, True), with_functions=True)
    assert [one for one in changes if one.change != "matched"] == []


def test_commands_with_no_names_are_known_by_their_handlers(diff):
    def unnamed(finding):
        return replace(finding, name=None) if isinstance(finding, Command) else finding

    old, new = Sample("firmware", 1, "O2", True), Sample("firmware", 2, "Os", True)
    assert listed(diff(old, new, edit_both=unnamed)) == planted("firmware")


def test_two_registers_that_change_places_have_both_moved(diff):
    def swapped(finding):
        if not isinstance(finding, MmioAccess | MmioCall):
            return finding
        return replace(finding, offset={0x20054: 0x20070, 0x20070: 0x20054}.get(finding.offset, finding.offset))

    kext = Sample("kext", 1, "O2", True)
    assert listed(diff(kext, kext, swapped)) == [
        ("register", "moved", "0x20054", "0x20070"),
        ("register", "moved", "0x20070", "0x20054"),
    ]


@pytest.mark.slow
def test_the_command_opens_containers_and_names_what_changed(builds):
    old, new = (builds.paths[Sample("firmware", *build)] for build in ((1, "O2", False), (2, "Os", True)))
    changes = json.loads(cli("diff", old, new, "--db", builds.db, "--format", "json").stdout)
    assert {one["subject"] for one in changes if one["what"] == "command"} == {
        name for names in key.command_changes() for name in names
    }
    moved = {one["subject"] for one in changes if (one["what"], one["change"]) == ("register", "moved")}
    assert {"task_manager.status", "task_queue[].network"} < moved

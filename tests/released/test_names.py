"""The names that a release's docs show are still there. Never change a release's folder to make these pass."""

from pathlib import Path

import pytest

from released.changelog import breaks_since, releases
from released.names import has_python_name, offered

HERE = Path(__file__).parent
KINDS_OF_PARTS = {
    "name": {"name"},
    "verb": {"verb", "flag"},
    "flag": {"flag"},
    "view": {"column"},
    "query": {"parameter"},
    "analyzer": {"option"},
}


def kind_and_name(entry):
    return entry.removesuffix("`").split(" `")


def is_part_of(entry, owner):
    (kind, name), (owner_kind, owner_name) = kind_and_name(entry), kind_and_name(owner)
    starts = tuple(owner_name + separator for separator in ". (")
    return kind in KINDS_OF_PARTS.get(owner_kind, ()) and name.startswith(starts)


def missing(shown, today):
    """A view that is gone is one break, and not one more for each column."""
    gone = []
    for entry in shown:
        kind, name = kind_and_name(entry)
        if not (has_python_name(name) if kind == "name" else entry in today):
            gone.append(entry)
    return {entry for entry in gone if not any(is_part_of(entry, owner) for owner in gone)}


@pytest.fixture(scope="module")
def today():
    return offered()


@pytest.mark.parametrize("release", releases())
def test_each_name_that_its_docs_show_is_there_or_in_the_changelog(release, today):
    shown = (HERE / release / "names.txt").read_text().splitlines()
    assert sorted(missing(shown, today) - breaks_since(release)) == []


def test_the_changelog_has_a_section_for_each_release():
    assert sorted(releases()) == sorted(path.parent.name for path in HERE.glob("*/names.txt"))


def test_a_name_of_each_sort_is_missed_when_it_is_gone(today):
    gone = {
        "name `anefw.lost`",
        "name `anefw_lost`",
        "name `anefw.Context.lost`",
        "name `anefw.Environment.lost`",
        "name `anefw.export(lost=)`",
        "flag `anefw analyze --lost`",
        "flag `anefw query --format lost`",
        "column `images.lost`",
        "view `lost`",
        "option `lost.budget`",
    }
    assert missing([*gone, "column `lost.image`", "name `anefw.lost.member`", "column `images.path`"], today) == gone


def test_only_an_exact_row_with_a_step_in_the_right_section_excuses_a_break():
    changelog = """# Changelog
## Since third
| Removed: view `newer` | Query another |
## Since second
| Removed: view `a`, flag `anefw run --b`. See view `mentioned` | Use view `in_the_step` |
| Changed: view `still_there`, output `anefw plugins` | Query another |
| The view `vague` has fewer rows | Query another |
| Removed: some rows of view `partly` | Query another |
| Removed: view `qualified` for drivers | Query another |
| Removed: view `no_step` |  |
## Since first
| Removed: view `older` | Query another |
"""
    assert breaks_since("second", changelog) == {
        "view `newer`",
        "view `a`",
        "flag `anefw run --b`",
        "output `anefw plugins`",
    }

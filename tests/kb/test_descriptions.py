import json

import pytest

import anefw
from anefw.cli.views import installed_views
from helpers import cli, rows, write

PLUGIN = '''
    from dataclasses import dataclass
    from typing import Literal

    import anefw

    @dataclass(frozen=True, kw_only=True)
    class Measured(anefw.Finding):
        size: int | None
        """In bytes,
        or None."""

    @dataclass(frozen=True, kw_only=True)
    class Part(Measured):
        """A part of an image."""

        view = "parts"

        side: Literal["left", "right"] | None
        """Where it is."""
        bare: int
        widths: tuple[int, ...]

    @dataclass(frozen=True, kw_only=True)
    class Silent(anefw.Finding):
        view = "silent"

        number: int

    class Parts(anefw.Analyzer):
        name = "parts"
        produces = (Part, Silent)
        views = {
            "sides": """
                -- One side,
                -- over all images.
                -- total: The sum of
                --   its sizes.
                -- generation: Any of them.
                SELECT generation, side, sum(size) AS total FROM parts
                -- side: This is no description.
                GROUP BY side"""
        }

        def accepts(self, image):
            return False

        def analyze(self, image, context):
            return []

    @anefw.hookimpl
    def anefw_analyzers():
        return [Parts()]
'''


@pytest.fixture(scope="module")
def views(environment):
    return installed_views(environment)


def test_every_built_in_view_and_column_is_described(views, tmp_path):
    anefw.analyze([], db=tmp_path / "kb.db")
    columns = "SELECT v.name, c.name FROM sqlite_master v, pragma_table_info(v.name) c WHERE v.type = 'view'"
    present = rows(tmp_path / "kb.db", columns)
    assert ("events", "category") in present
    assert [view for view, _ in present if not views[view].description.endswith(".")] == []
    # What a field's type adds does not count.
    undescribed = ("A JSON list.", "One of ", ".")
    assert [(view, name) for view, name in present if f"{views[view].columns[name]}.".startswith(undescribed)] == []


def test_a_plugin_describes_its_views_with_docstrings_and_comments(views, tmp_path):
    write(tmp_path / "parts.py", PLUGIN)
    described = installed_views(anefw.Environment([tmp_path]))
    shared = {name: views["lints"].columns[name] for name in ("generation", "sha256", "image", "plugin", "evidence")}
    assert described["parts"] == (
        "parts",
        "parts",
        "A part of an image.",
        {
            **shared,
            "size": "In bytes, or NULL.",
            "side": "Where it is. One of `left`, `right`.",
            "bare": "",
            "widths": "A JSON list.",
        },
    )
    assert described["silent"].description == ""
    assert described["sides"].description == "One side, over all images."
    assert described["sides"].columns == {"generation": "Any of them.", "side": "", "total": "The sum of its sizes."}


def test_the_command_lists_views_and_columns():
    listed = {row["view"]: row["plugin"] for row in json.loads(cli("views", "--format", "json").stdout)}
    assert (listed["images"], listed["tasks"]) == ("core", "decode")
    assert ["writes", "How", "many"] in [line.split()[:3] for line in cli("views", "tasks").stdout.splitlines()]
    assert "did you mean 'tensors'?" in cli("views", "tensor", code=2).stderr

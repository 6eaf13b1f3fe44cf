"""What both forms need."""

import posixpath
from functools import cache
from importlib.resources import files

from anefw_report.site.blocks import Link, Share, Table, Text


@cache
def asset(name: str) -> str:
    return files("anefw_report.site").joinpath("assets", name).read_text(encoding="utf-8")


def relative(path: str, page: str) -> str:
    return "../" * page.count("/") + path


def href(link: Link, page: str, suffix: str) -> str:
    """Paths and anchors are made of safe characters only."""
    folder = posixpath.dirname(page) + "/"
    path = link.page.removeprefix(folder) if link.page.startswith(folder) else relative(link.page, page)
    return ("" if link.page == page and link.anchor else path + suffix) + (link.anchor and f"#{link.anchor}")


def filled_columns(table: Table) -> list[tuple[int, bool]]:
    """The position of each column that has anything in it, and whether that is numbers."""
    columns = [[cell for cell in column if _is_filled(cell)] for column in zip(*table.rows, strict=True)]
    return [
        (at, all(isinstance(cell, int | float | Share) for cell in cells)) for at, cells in enumerate(columns) if cells
    ]


def _is_filled(text: Text) -> bool:
    return text not in (None, "", [])

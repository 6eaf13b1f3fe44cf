"""Make the whole manual, a page at a time."""

from collections.abc import Iterator
from pathlib import Path

from anefw import Environment, KnowledgeBase
from anefw_report.site.blocks import Link, Page
from anefw_report.site.catalog import Catalog, chip_page
from anefw_report.site.folder import write_files
from anefw_report.site.pages import lists
from anefw_report.site.pages.chip import chip_pages
from anefw_report.site.pages.code import code_pages
from anefw_report.site.pages.comparison import comparison_pages
from anefw_report.site.pages.generations import generations_page
from anefw_report.site.pages.model import model_page
from anefw_report.site.pages.program import program_pages
from anefw_report.site.registers import read_chip
from anefw_report.site.render import markdown
from anefw_report.site.render.html import HtmlSite


def report(
    output: Path | str,
    *,
    db: Path | str = "anefw.db",
    gone: bool = False,
    force: bool = False,
    environment: Environment | None = None,
) -> Path:
    """Write the manual of a knowledge base into a folder, and return its first page.

    `gone` includes the images that have no path left. `force` is as for `anefw.write_file`.
    """
    folder = Path(output)
    environment = environment or Environment()
    with KnowledgeBase(db, environment=environment, gone=gone) as knowledge:
        write_files(folder, _files(Catalog(knowledge, environment.specs)), force)
    return folder / "index.html"


def _files(catalog: Catalog) -> Iterator[tuple[str, str]]:
    chips = [Link(catalog.title(generation), chip_page(generation)) for generation in catalog.with_specs]
    menu = [lists.HOME, *chips, lists.GENERATIONS, lists.PROGRAMS, lists.MODELS, lists.CODE]
    site = HtmlSite(menu)
    for page in _pages(catalog):
        yield from site.files(page)
        yield from markdown.markdown_files(page, menu)
    yield from site.assets()


def _pages(catalog: Catalog) -> Iterator[Page]:
    chips = [read_chip(catalog, generation) for generation in catalog.generations]
    yield lists.home_page(catalog, chips)
    yield generations_page(catalog, chips)
    yield from comparison_pages(catalog, chips, lists.GENERATIONS)
    for chip in chips:
        yield from chip_pages(catalog, chip)
    yield from lists.program_list(catalog)
    for sample in lists.samples_under(catalog, lists.PROGRAMS):
        yield from program_pages(catalog, sample, lists.PROGRAMS)
    yield from lists.model_list(catalog)
    for sample in lists.samples_under(catalog, lists.MODELS):
        yield model_page(catalog, sample, lists.MODELS)
    yield from lists.code_list(catalog)
    for sample in lists.samples_under(catalog, lists.CODE):
        yield from code_pages(catalog, sample, lists.CODE)
    yield from lists.other_list(catalog)

"""The docs' examples run, and their links lead somewhere."""

import re

import pytest

from doc_examples import pages_in, steps_in
from helpers import ROOT

PAGES = pages_in(ROOT)


def is_among(words, printed):
    """A line that ends in `...` is the start of a real one."""
    return (
        any(line[: len(words) - 1] == words[:-1] for line in [*printed, []]) if words[-1] == "..." else words in printed
    )


def pages_with_examples():
    """The pages that a newcomer runs first are in `make test`. The others are slow."""
    for name, path in PAGES.items():
        if steps_in(path.read_text()):
            is_first = name == "README.md" or name.startswith("tutorial-")
            yield pytest.param(name, marks=() if is_first else pytest.mark.slow)


@pytest.mark.parametrize("page", list(pages_with_examples()))
def test_the_examples_run_in_order_and_print_what_is_shown(page, finished_page):
    _, outputs = finished_page(page)
    for step, output in outputs:
        printed = [line.split() for line in output.splitlines()]
        assert [line for line in step.shown if not is_among(line.split(), printed)] == [], output


def test_every_link_leads_somewhere():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken, reached = [], {"README.md"}
    for page in PAGES.values():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / file if file else page
            reached |= {target.name} if page.name == "README.md" else set()
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert broken == []
    assert PAGES.keys() - reached == set()

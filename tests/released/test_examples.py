"""The examples of a release's docs still work: each command succeeds, and prints at least what was shown.

A step that newer docs repeat is theirs to run. A step that needs its files goes on in the folder where it ran.
"""

import re
import shutil
from pathlib import Path

import pytest

from doc_examples import pages_in, run_step, steps_in
from helpers import ROOT
from released.changelog import breaks_since, releases

HERE = Path(__file__).parent
TODAY = {page: steps_in(path.read_text()) for page, path in pages_in(ROOT).items()}
ONLY_PRINTS = re.compile(r"anefw (query|info|explain|disasm|diff|profile|pages|views|plugins) (?!.* (-o|>) )")


def stored_pages(release):
    _, *parts = re.split(r"^## (\S+\.md)$", (HERE / release / "examples.md").read_text(), flags=re.MULTILINE)
    return {page: steps_in(text) for page, text in zip(parts[::2], parts[1::2], strict=True)}


def is_printed(shown, output):
    """A line may have gained words, such as a column. One that ends in `...` is the start of a real one."""
    wanted = shown.removesuffix("...").split()
    for line in [*output.splitlines(), ""]:
        words = iter(line.split())
        if all(word in words for word in wanted):
            return True
    return False


def is_repeated(step, newer):
    return any(
        other.source == step.source and all(is_printed(line, "\n".join(other.shown)) for line in step.shown)
        for other in newer
    )


def page_with(step, preferred):
    """One of today's pages that takes this step, if any does."""
    pages = [page for page, steps in TODAY.items() if any(other.source == step.source for other in steps)]
    return preferred if preferred in pages else next(iter(pages), None)


def plan(page, steps, newer):
    """The steps to run, each with the page of today whose folder it runs in. None stands for a new folder."""
    planned, host = [], None
    for step in steps:
        writes = not ONLY_PRINTS.match(step.source)
        if not is_repeated(step, newer):
            planned.append((step, host))
        elif writes and (found := page_with(step, page)):
            host = found
        elif writes:
            planned.append((step, host))
    while planned and is_repeated(planned[-1][0], newer):
        planned.pop()
    return planned


def cases():
    newer = [step for steps in TODAY.values() for step in steps]
    for release in releases():
        pages = stored_pages(release)
        for page, steps in pages.items():
            if planned := plan(page, steps, newer):
                yield pytest.param(release, planned, id=f"{release}-{page}")
        newer += [step for steps in pages.values() for step in steps]


def copy_checkout(folder, steps):
    """Firmware takes minutes, and today's docs analyse it. So a step on the whole corpus gets the rest of it."""
    left_out = () if any("corpus/firmware" in step.source for step in steps) else ("firmware",)
    for name in ("corpus", "examples"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns(*left_out))


@pytest.mark.slow
@pytest.mark.parametrize(("release", "planned"), list(cases()))
def test_its_examples_work_or_are_in_the_changelog(release, planned, finished_page, tmp_path, monkeypatch):
    copy_checkout(tmp_path, [step for step, _ in planned])
    breaks = breaks_since(release)
    for step, host in planned:
        first_line = step.source.partition("\n")[0]
        name = first_line if step.is_command else f"{first_line} ... {step.source.splitlines()[-1]}"
        if f"example `{name}`" in breaks:
            continue
        monkeypatch.chdir(finished_page(host)[0] if host else tmp_path)
        if not Path("corpus").exists():  # Older tutorials began in a checkout.
            Path("corpus").symlink_to(ROOT / "corpus")
        print(f"example `{name}`")
        output = run_step(step)
        if f"output `{name}`" not in breaks:
            assert [line for line in step.shown if not is_printed(line, output)] == [], f"output `{name}`\n{output}"


@pytest.mark.parametrize(
    ("output", "holds"),
    [
        ("0x4 read 1", True),
        ("new\n0x4  read  new  1", True),
        ("0x4 read 10", False),
        ("0x4 1 read", False),
        ("", False),
    ],
)
def test_a_line_may_gain_words_but_not_lose_or_change_any(output, holds):
    assert is_printed("0x4 read 1", output) == holds

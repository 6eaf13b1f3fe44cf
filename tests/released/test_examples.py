"""The examples of a release's docs still work: each command succeeds, and prints at least what was shown.

A step that newer docs repeat is theirs to run. A step that needs its files goes on in the folder where it ran.
"""

import re
import shutil
from pathlib import Path

import pytest

from doc_examples import Step, pages_in, run_step, steps_in
from helpers import ROOT
from released.changelog import breaks_since, releases

HERE = Path(__file__).parent
TODAY = {page: steps_in(path.read_text()) for page, path in pages_in(ROOT).items()}
ONLY_PRINTS = re.compile(r"anefw (query|info|explain|disasm|diff|export|mutate|profile|memory|pages) (?!.* (-o|>) )")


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


def up_to_last_check(steps, newer):
    """Leave off the end where it only makes more files, as newer docs do too."""
    while steps and is_repeated(steps[-1], newer) and steps[-1].is_command and not ONLY_PRINTS.match(steps[-1].source):
        steps = steps[:-1]
    return steps


def plan(page, steps, newer):
    """The steps to run, each with the page of today whose folder it runs in. None stands for a new folder."""
    if not all(step.is_command or is_repeated(step, newer) for step in steps):
        # The same commands prove nothing about this page when they load another plugin or file.
        return [(step, None) for step in steps]
    planned, host = [], None
    for position, step in enumerate(steps):
        if ONLY_PRINTS.match(step.source):
            if not is_repeated(step, newer):
                planned.append((step, host))
        elif is_repeated(step, newer) and (found := page_with(step, page)):
            host = found
        else:
            # No page of today has made these files, so all that follows is new.
            planned += [(later, host) for later in up_to_last_check(steps[position:], newer)]
            break
    return [] if all(is_repeated(step, newer) for step, _ in planned) else planned


def name_of(step):
    """A command, or the first and last lines of a block."""
    first, *others = step.source.splitlines()
    return f"{first} ... {others[-1].strip()}" if others else first


def cases():
    newer = [step for steps in TODAY.values() for step in steps]
    for release in releases():
        pages, breaks = stored_pages(release), breaks_since(release)
        for page, steps in pages.items():
            promised = [step for step in steps if f"example `{name_of(step)}`" not in breaks]
            if planned := plan(page, promised, newer):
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
    if not any(step.source.startswith("anefw corpus copy") for step, _ in planned):
        copy_checkout(tmp_path, [step for step, _ in planned])
    breaks = breaks_since(release)
    for step, host in planned:
        name = name_of(step)
        monkeypatch.chdir(finished_page(host)[0] if host else tmp_path)
        if host and not Path("corpus").exists():  # Older tutorials began in a checkout.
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


def test_an_old_plugin_is_loaded_even_by_commands_that_have_not_changed():
    steps = TODAY["tutorial-plugin.md"]
    assert plan("tutorial-plugin.md", steps, newer=steps) == []
    older = [step if step.is_command else Step(source=f"{step.source}# as it was\n") for step in steps]
    assert plan("tutorial-plugin.md", older, newer=steps) == [(step, None) for step in older]

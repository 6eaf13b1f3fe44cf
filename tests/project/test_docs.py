"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from helpers import ROOT, cli, write

PAGES = {path.name: path for path in sorted((ROOT / "README.md", *(ROOT / "docs").glob("*.md")))}
EXAMPLE = re.compile(r"```(console|python|yaml(?=\n# \S+\.yaml\n))\n(.*?)```", re.DOTALL)


def is_among(words, printed):
    """A line that ends in `...` is the start of a real one."""
    return (
        any(line[: len(words) - 1] == words[:-1] for line in [*printed, []]) if words[-1] == "..." else words in printed
    )


def run_commands(block):
    """Each line of output that is shown must be among the real ones."""
    for step in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        command, _, target = command.partition(" > ") if re.search(r" > [\w.]+$", command) else (command, "", "")
        program, *arguments = shlex.split(command)
        assert program == "anefw"
        result = cli(*arguments)
        if target:
            Path(target).write_text(result.stdout)
        printed = [line.split() for line in result.output.splitlines()]
        missing = [line for line in shown if line.strip() and not is_among(line.split(), printed)]
        assert missing == [], result.output


@pytest.mark.slow
@pytest.mark.parametrize("page", [name for name, path in PAGES.items() if EXAMPLE.search(path.read_text())])
def test_the_examples_run_in_order_and_print_what_is_shown(page, tmp_path, monkeypatch):
    for name in () if page.startswith("tutorial") else ("corpus", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    for language, block in EXAMPLE.findall(PAGES[page].read_text()):
        if language == "console":
            run_commands(block)
        elif named := re.match(r"# (\S+\.(?:py|yaml))\n", block):
            write(tmp_path / named[1], block)
        else:
            exec(block, {"__name__": "example"})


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

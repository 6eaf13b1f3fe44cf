"""Read the examples of a page of the docs, and run them."""

import re
import shlex
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from helpers import ROOT, cli, write

EXAMPLE = re.compile(r"```(console|python|yaml(?=\n# \S+\.yaml\n))\n(.*?)```", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Step:
    """One command with the output that is shown below it, or one block of Python or YAML."""

    source: str
    is_command: bool = False
    shown: tuple[str, ...] = ()


def pages_in(root):
    return {path.name: path for path in sorted((root / "README.md", *(root / "docs").glob("*.md")))}


def steps_in(text):
    steps = []
    for language, block in EXAMPLE.findall(text):
        if language != "console":
            steps.append(Step(source=block))
            continue
        for step in re.split(r"^\$ ", re.sub(r" *\\\n *", " ", block), flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            steps.append(Step(source=command, is_command=True, shown=tuple(filter(str.strip, shown))))
    return steps


def run_page(name, folder):
    """Run one of today's pages in an empty folder, and return each step with what it printed."""
    for link in () if name.startswith("tutorial") else ("corpus", "examples"):
        (folder / link).symlink_to(ROOT / link)
    with chdir(folder):
        return [(step, run_step(step)) for step in steps_in(pages_in(ROOT)[name].read_text())]


def run_step(step):
    """Run it in the current folder, and return what a command printed. A block that names its file is saved."""
    if step.is_command:
        return _run_command(step.source)
    if named := re.match(r"# (\S+\.(?:py|yaml))\n", step.source):
        write(Path(named[1]), step.source)
    else:
        exec(step.source, {"__name__": "example"})
    return ""


def _run_command(command):
    command, _, target = command.partition(" > ") if re.search(r" > [\w.]+$", command) else (command, "", "")
    program, *arguments = shlex.split(command)
    assert program == "anefw"
    result = cli(*arguments)
    if target:
        Path(target).write_text(result.stdout)
    return result.output

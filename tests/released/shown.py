"""Find which names of the imported anefw its docs show."""

import re
from importlib import import_module
from pathlib import Path

import yaml

from released.names import has_python_name, offered

PROSE = yaml.safe_load(Path(__file__).with_name("prose.yaml").read_text())

# What shows a name of each kind. Plugins and analyzers are named by common words, so theirs need some context.
SHOWN_BY = {
    "plugin": r"(--only|--skip) {0}\b|Views of the {0} plugin|plugin `{0}`|`{0}` plugin",
    "analyzer": r"(--only|--skip|--option) {0}\b|`{0}\.\w*(?<!py)(=\w+)?`|analyzer `{0}`|`{0}` analyzer",
    "option": r"\b{0}\b",
    "variable": r"\b{0}\b",
    "hook": r"`{0}`",
    "exporter": r"`{0}`",
    "device": r"`{0}`",
}


def shown_names(docs):
    """The generated references show every verb, flag, query, view and column, so those kinds need no pattern."""
    names = {f"name `{name}`" for name in _python_names(docs) if has_python_name(name)}
    for entry in offered():
        kind, name = entry.removesuffix("`").split(" `")
        if entry in PROSE["names"] or re.search(SHOWN_BY.get(kind, "").format(re.escape(name)), docs):
            names.add(entry)
    return names


def _python_names(docs):
    code = "\n".join(re.findall(r"```.*?```|`[^`]+`", docs, re.DOTALL))
    yield from re.findall(r"(?<![\w/.])anefw(?:_[a-z]+)?(?:\.[A-Za-z]\w*)+", code)
    yield from (f"anefw.{name}" for name in re.findall(r"`((?:isa|graph)\.\w+)", code))
    for module, names in re.findall(r"^from (anefw\S*) import (.*)", code, re.MULTILINE):
        yield from (f"{module}.{name}" for name in names.split(", "))
    yield from _listed_names(docs)
    for owner, members in PROSE["members"].items():
        for member in members:
            if re.search(rf"\b{member.removesuffix('=')}\b", code):
                yield f"{owner}({member})" if member.endswith("=") else f"{owner}.{member}"


def _listed_names(docs):
    """The tables at the end of the page on plugins. A first cell names the module of its row, and of those below."""
    section = docs.partition("\n## The public API\n")[2].partition("\n#")[0]
    module = None
    for first, rest in re.findall(r"^\| (.*?) \| (.*) \|$", section, re.MULTILINE):
        if named := re.match(r"`(anefw[\w.]*)`", first):
            module = import_module(named[1])
        yield from (f"{module.__name__}.{name}" for name in re.findall(r"`(\w+)`", rest) if name in module.__all__)

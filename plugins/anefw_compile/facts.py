"""Read a file of specs/compiler, laid over the one that it `extends`. See docs/compiler.md."""

from pathlib import Path
from typing import Any

from anefw.document import DocumentError, Items, Problem, Table, Text, read_tree
from anefw.spec import Specs

FOLDER = "compiler"
TABLES = "tables"

# A file that extends nothing may be older than these sections. It then takes them from the bundled files.
_OPTIONAL_SECTIONS = ("counters",)
_FIRST_GENERATION = "h13"


def read_facts(specs: Specs, name: str) -> Table:
    files = specs.subfolder_files(FOLDER)
    return _read(files, [path for path in files if path.stem == name][-1], ())


def _read(files: list[Path], path: Path, children: tuple[Path, ...]) -> Table:
    tree = read_tree(path)
    extends = next((tree.pop(key) for key in list(tree) if key.lower() == "extends"), None)
    # A file that names itself means the one of that name in an earlier folder.
    others = [file for file in files if file not in (path, *children)]
    if extends is None:
        bundled = [file for name in (path.stem, _FIRST_GENERATION) for file in others if file.stem == name]
        if path.stem == TABLES or not bundled or tree.keys() >= set(_OPTIONAL_SECTIONS):
            return tree
        parent = _read(files, bundled[0], (*children, path))
        return _merge(
            _table(parent, {key: parent[key] for key in parent if key in ("sources", *_OPTIONAL_SECTIONS)}), tree
        )
    parents = [file for file in others if isinstance(extends, Text) and file.stem == extends.lower()]
    if not parents:
        known = ", ".join(sorted({file.stem for file in others}))
        raise DocumentError(
            [Problem(extends.place, f"`extends` takes one of {known}, and cannot go round in a circle")]
        )
    parent = _read(files, parents[-1], (*children, path))
    if parents[-1].stem != path.stem:
        parent.get(Text("style"), {}).pop("probed", None)  # The samples are those of the other chip.
    elif own := tree.get(key := Text("settings")):
        both = Items(
            item for some in (parent.get(key, []), own) for item in (some if isinstance(some, list) else [some])
        )
        tree[key], both.place = both, own.place
    return _merge(parent, tree)


def _merge(parent: Table, child: Table) -> Table:
    """Mappings are merged key by key. Anything else replaces what the parent has."""
    merged = _table(child, parent)
    for key, value in child.items():
        old = parent.get(key)
        merged[key] = _merge(old, value) if isinstance(old, Table) and isinstance(value, Table) else value
    return merged


def _table(like: Table, entries: dict[Text, Any]) -> Table:
    table = Table(entries)
    table.place = like.place
    return table

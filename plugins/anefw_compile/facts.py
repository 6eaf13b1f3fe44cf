"""Read a file of specs/compiler, laid over the one that it `extends`. See docs/compiler.md."""

from pathlib import Path

from anefw.document import DocumentError, Items, Problem, Table, Text, lay_over, read_tree
from anefw.spec import Specs

FOLDER = "compiler"
TABLES = "tables"


def read_facts(specs: Specs, name: str) -> Table:
    files = specs.subfolder_files(FOLDER)
    return _read(files, [path for path in files if path.stem == name][-1], ())


def read_chip_facts(specs: Specs, generation: str) -> Table:
    """A generation's facts, over those that hold for every generation."""
    common = next(path for path in specs.subfolder_files("common") if path.stem == FOLDER)
    return lay_over(read_tree(common), read_facts(specs, generation), str.lower)


def _read(files: list[Path], path: Path, children: tuple[Path, ...]) -> Table:
    tree = read_tree(path)
    extends = next((tree.pop(key) for key in list(tree) if key.lower() == "extends"), None)
    if extends is None:
        return tree
    # A file that names itself means the one of that name in an earlier folder.
    others = [file for file in files if file not in (path, *children)]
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
    return lay_over(parent, tree)

"""Read a file of specs/compiler, laid over the one that it `extends`. See docs/compiler.md."""

from pathlib import Path
from typing import Any

from anefw.document import DocumentError, Items, Problem, Table, Text, lay_over, read_tree
from anefw.spec import Specs

FOLDER = "compiler"
TABLES = "tables"
_SETTINGS = Text("settings")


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
    is_same_generation = parents[-1].stem == path.stem
    if not is_same_generation:
        # The samples are those of the other chip.
        parent.get(Text("style"), {}).pop("probed", None)
        parent.get(Text("quantised"), {}).pop("shown", None)
    inherited = _as_list(parent.get(_SETTINGS))
    unset = tree.pop(Text("inherit_settings_except"), None)
    for register in _as_list(unset):
        _unset(inherited, register)
    if (own := tree.get(_SETTINGS)) and (is_same_generation or unset is not None):
        both = Items([*inherited, *_as_list(own)])
        tree[_SETTINGS], both.place = both, own.place
    return lay_over(parent, tree)


def _as_list(node: Any) -> list[Any]:
    if node is None:
        return []
    return node if isinstance(node, list) else [node]


def _unset(settings: list[Any], register: Any) -> None:
    """Take a register out of each setting that gives it a value."""
    tables = [setting.get(Text("set")) for setting in settings if isinstance(setting, Table)]
    having = [
        table for table in tables if isinstance(table, Table) and isinstance(register, Text) and register in table
    ]
    if not having:
        raise DocumentError([Problem(register.place, f"no inherited setting has the register {register}")])
    for table in having:
        del table[register]

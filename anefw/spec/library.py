"""Find the spec of each generation among the bundled folder and the user's."""

import copy
import hashlib
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from anefw.bundled import bundled_folder
from anefw.document import DocumentError, Problem, Table, Text, convert, read_tree
from anefw.errors import UnsupportedError, UsageError
from anefw.spec.chips import CHIPS_FILE_STEM, ChipsFile, generations_named, name_key
from anefw.spec.inherit import drop_since, extend, lower_keys
from anefw.spec.model import Spec
from anefw.spec.resolve import resolve
from anefw.spec.schema import FORMAT_VERSION, SpecFile
from anefw.text import unknown_name

if TYPE_CHECKING:
    from anefw.spec.instructions import InstructionSet

GENERATION_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_PERFORMANCE_FILE_STEM = "performance"
_BUNDLED_SPECS: "dict[str, Spec | InstructionSet]" = {}
"""Shared where no folder adds to them, so that a script which loads many files reads each spec once."""


class Specs:
    """All generations. A later folder adds to an earlier one or overrides it. Files are read on first use."""

    def __init__(self, folders: Iterable[Path | str] = ()) -> None:
        self._bundled = bundled_folder("specs")
        self._folders = (self._bundled, *map(Path, folders))
        self._paths: list[Path] = []
        for folder in self._folders:
            if folder.is_file():
                self._paths.append(folder)
                continue
            if not folder.is_dir():
                raise UsageError(f"{folder}: no such folder of specs")
            self._paths += sorted(
                path
                for path in folder.iterdir()
                if path.suffix.lower() in (".yaml", ".yml")
                and path.stem.lower() != "manifest"
                and not path.name.startswith(".")
            )
        self.performance_files = [path for path in self._paths if path.stem.lower() == _PERFORMANCE_FILE_STEM]
        """The files of each chip's speeds and sizes. A later one overrides an earlier one."""
        self._paths = [path for path in self._paths if path not in self.performance_files]
        self._trees: dict[Path, Table] = {}
        self._specs = _BUNDLED_SPECS if len(self._folders) == 1 else {}
        self._hidden: frozenset[str] = frozenset()
        self.displaced: set[Problem] = set()
        """The inherited fields that others have replaced, in the specs that were read. `check` reads them all."""

    def without(self, generation: str) -> "Specs":
        """The same specs, but with none for this generation. Those that extend it stay whole."""
        others = copy.copy(self)
        others._hidden = self._hidden | {generation}
        return others

    @property
    def generations(self) -> list[str]:
        """The generations that have a spec of tasks: the bundled ones in order, then the added ones."""
        return [name for name in self.described if not self._is_fixed_width(name)]

    @property
    def described(self) -> list[str]:
        """The generations that have a spec of either kind."""
        return [name for name in self._files if name not in self._hidden]

    def get(self, generation: str) -> Spec | None:
        spec = self._load(generation)
        return spec if isinstance(spec, Spec) else None

    def instruction_set(self, generation: str) -> "InstructionSet | None":
        """The spec of a generation whose programs are fixed-width instructions, not tasks."""
        spec = self._load(generation) if generation in self._files and self._is_fixed_width(generation) else None
        return None if isinstance(spec, Spec) else spec

    def digest(self, generation: str) -> str | None:
        """A hash of the files of a generation's spec, of either kind."""
        spec = self._load(generation)
        return spec.digest if spec else None

    def __getitem__(self, name: str) -> Spec:
        """The spec for any name of a generation."""
        generation = self.generation(name)
        spec = self.get(generation)
        if spec is None:
            raise UnsupportedError(f"there is no spec for {generation}; add one with --spec-dir")
        return spec

    def generation(self, name: str) -> str:
        """The generation that `m4`, `M4 Pro`, `t8132` or `H16` stands for. Any `h` and a number is one too."""
        key = name_key(name)
        if key in self._files:
            return key
        if key in self._aliases:
            return self._aliases[key]
        if target := re.fullmatch(r"(h[0-9]{2})[a-z]?", key):
            return target[1]
        raise UsageError(unknown_name("chip or generation", name, self._aliases))

    def subfolder(self, name: str) -> dict[str, Path]:
        """The YAML files in the sub-folders of this name, by stem. They hold the chip facts that one plugin needs."""
        return {path.stem: path for path in self.subfolder_files(name)}

    def subfolder_files(self, name: str) -> list[Path]:
        """The same, with those that a later folder's file of the same name hides."""
        return [path for folder in self._folders for path in sorted((folder / name).glob("[!.]*.yaml"))]

    def generations_named(self, text: str) -> set[str]:
        """The generations whose chip ids or code names are words of a text, such as a file's name."""
        return generations_named(text, self._chips)

    def chips_of(self, generation: str) -> dict[str, tuple[str, ...]]:
        """The product names of each chip id of a generation."""
        entries = (entry for file in self._chips for name, entry in file.generations.items() if name == generation)
        return {chip: names for entry in entries for chip, names in entry.chips.items()}

    def products(self) -> list[tuple[str, str, str, str, str]]:
        """The generation, chip id, name, evidence and source of each product."""
        return [
            (generation.lower(), chip, name, entry.evidence, "; ".join(file.sources.get(s, s) for s in entry.source))
            for file in self._chips
            for generation, entry in file.generations.items()
            for chip, names in entry.chips.items()
            for name in names
        ]

    def generation_of_subtype(self, subtype: int) -> str | None:
        return self._subtypes.get(subtype)

    def subtype_of(self, generation: str) -> int | None:
        return next((subtype for subtype, name in self._subtypes.items() if name == generation), None)

    def file_digests(self) -> list[tuple[str, str]]:
        """The name of each file in use, and a hash of those of that name."""
        paths = [*self._paths, *self.performance_files]
        names = dict.fromkeys(path.name for path in paths)
        return [(name, _digest([path for path in paths if path.name == name])[:12]) for name in names]

    def check(self) -> list[Problem]:
        """Read everything, and list every mistake."""
        problems: list[Problem] = []
        for path in (*self._paths, *self.performance_files):
            try:
                if path in self.performance_files:
                    self._tree(path)
                elif path.stem.lower() == CHIPS_FILE_STEM:
                    self._chips_file(path)
                else:
                    self._generation_of(path)
            except DocumentError as error:
                problems += error.problems
        if not problems:
            problems += self._clashes()
            for generation in self._files:
                try:
                    self._load(generation)
                except DocumentError as error:
                    problems += error.problems
        return sorted(set(problems))

    def _load(self, generation: str) -> "Spec | InstructionSet | None":
        if generation in self._hidden or generation not in self._files:
            return None
        if generation not in self._specs:
            tree, paths = self._merged(generation, len(self._files[generation]) - 1, ())
            if Text("instruction") in tree:
                from anefw.spec.instructions import InstructionFile, resolve_instructions

                self._specs[generation] = resolve_instructions(convert(tree, InstructionFile), _digest(paths))
            else:
                self._specs[generation] = resolve(convert(tree, SpecFile), _digest(paths))
        return self._specs[generation]

    def _is_fixed_width(self, generation: str) -> bool:
        is_added = self._files[generation][-1].parent != self._bundled
        return is_added and not isinstance(self._load(generation), Spec)

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in self._paths:
            if path.stem.lower() != CHIPS_FILE_STEM:
                # Bundled files are named for their generation, which saves reading them all.
                generation = path.stem if path.parent == self._bundled else self._generation_of(path)
                files.setdefault(generation, []).append(path)
        return files

    @cached_property
    def _chips(self) -> list[ChipsFile]:
        return [self._chips_file(path) for path in self._paths if path.stem.lower() == CHIPS_FILE_STEM]

    @cached_property
    def _chip_names(self) -> dict[str, str]:
        return {
            name_key(name): generation.lower()
            for file in self._chips
            for generation, entry in file.generations.items()
            for name in (generation, *entry.names())
        }

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return self._chip_names | {name_key(generation): generation for generation in self._files}

    @cached_property
    def _subtypes(self) -> dict[int, str]:
        return {
            entry.subtype: generation.lower()
            for file in self._chips
            for generation, entry in file.generations.items()
            if entry.subtype is not None
        }

    def _clashes(self) -> Iterable[Problem]:
        for file in self._chips:
            owners: dict[str, str] = {}
            for generation, entry in file.generations.items():
                subtypes = [] if entry.subtype is None else [f"subtype {entry.subtype}"]
                for name in (generation, *entry.names(), *subtypes):
                    if (owner := owners.setdefault(name_key(name), generation)) != generation:
                        yield Problem(entry.place, f"{name} stands for {owner} already")
                for source in set(entry.source) - set(file.sources):
                    yield Problem(entry.place, unknown_name("source", source, file.sources))
        for generation, paths in self._files.items():
            for earlier, path in pairwise(paths):
                if earlier.parent == path.parent and self._parent_of(path) != generation:
                    yield Problem(self._tree(path).place, f"{earlier.name} describes {generation} already")

    def _tree(self, path: Path) -> Table:
        if path not in self._trees:
            tree = read_tree(path)
            if path.parent != self._bundled and path not in self.performance_files:
                tree = lower_keys(tree)
                drop_since(tree)
            version = tree.get(Text("format"))
            if isinstance(version, Text) and version != str(FORMAT_VERSION):
                raise DocumentError(
                    [Problem(version.place, f"this anefw reads format {FORMAT_VERSION}, not {version}")]
                )
            self._trees[path] = tree
        return self._trees[path]

    def _chips_file(self, path: Path) -> ChipsFile:
        return convert(self._tree(path), ChipsFile)

    def _generation_of(self, path: Path) -> str:
        tree = self._tree(path)
        name = tree.get(Text("generation"))
        if isinstance(name, Text) and (meant := self._chip_names.get(name_key(name), name.lower())) != name.lower():
            raise DocumentError([Problem(name.place, f"{name} stands for {meant}; write `generation: {meant}`")])
        if not isinstance(name, Text) or not GENERATION_NAME.fullmatch(name.lower()):
            raise DocumentError([Problem(tree.place, "a spec needs a `generation`, such as h16")])
        return name.lower()

    def _parent_of(self, path: Path) -> str | None:
        name = self._tree(path).get(Text("extends"))
        return None if name is None else self._chip_names.get(name_key(str(name)), str(name).lower())

    def _merged(self, generation: str, layer: int, below: tuple[Path, ...]) -> tuple[Table, list[Path]]:
        """The tree of one of a generation's files with all that it extends, and those files."""
        path = self._files[generation][layer]
        tree = self._tree(path)
        parent = self._parent_of(path)
        if parent is None:
            return tree, [path]
        place = tree[Text("extends")].place
        if parent not in self._files:
            raise DocumentError([Problem(place, unknown_name("generation", parent, self._files))])
        parent_layer = layer - 1 if parent == generation else len(self._files[parent]) - 1
        if parent != generation and path.parent == self._bundled:
            # A bundled file is written against its bundled parent: it takes patches of that, but no replacement.
            patches = takewhile(lambda later: self._parent_of(later) == parent, self._files[parent][1:])
            parent_layer = len(list(patches))
        if parent_layer < 0 or path in below:
            raise DocumentError([Problem(place, f"{generation} extends itself")])
        parent_tree, paths = self._merged(parent, parent_layer, (*below, path))
        return extend(parent_tree, tree, parent == generation, self.displaced), [*paths, path]


def _digest(paths: list[Path]) -> str:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()

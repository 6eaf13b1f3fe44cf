"""Walk the given paths, and account for every file on them."""

import copy
import errno
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from anefw.errors import AnefwError, describe_failure
from anefw.model.images import Hints
from anefw.pipeline.locator import Listing, Locator
from anefw.pipeline.manifest import Manifest, find_manifest, read_manifest
from anefw.spec import Specs


class Passed(NamedTuple):
    """A file that is not loaded."""

    path: Path
    outcome: Literal["companion", "skipped", "failed"]
    reason: str = ""


class Discovery:
    def __init__(self, specs: Specs, flags: Hints, ignored: Iterable[Path] = ()) -> None:
        """`flags` fill in what no manifest says. `ignored` files, such as the database, do not count at all."""
        self._specs = specs
        self._flags = flags
        self._ignored = {absolute(path) for path in ignored}
        self._visited: set[tuple[int, int]] = set()
        self._manifests: dict[Path, Manifest | None] = {}

    def with_fallback(self, flags: Hints) -> "Discovery":
        """The same discovery, sharing the manifests that are read, with more flags below its own."""
        other = copy.copy(self)
        base = flags.base if self._flags.base is None else self._flags.base
        other._flags = Hints(generation=self._flags.generation or flags.generation, base=base)
        return other

    def walk(self, paths: Iterable[Path]) -> Iterator[Locator | Passed]:
        roots = dict.fromkeys(map(absolute, paths))
        for root in roots:
            if any(parent in roots for parent in root.parents):
                continue
            if root.is_dir():
                yield from self._tree(root)
                continue
            if root.parent not in self._manifests:
                self._manifests[root.parent], failure = self._manifest(root.parent)
                yield from failure
            manifest = self._manifests[root.parent]
            yield self._file(root, [manifest] if manifest else [], manifest)

    def locate(self, path: Path) -> Locator:
        """One file that is named directly, with what its folder's manifest says of it."""
        path = absolute(path)
        found = find_manifest(path.parent)
        manifest = read_manifest(found, self._specs) if found else None
        return self._locator(path, [manifest] if manifest else [], manifest)

    def _tree(self, root: Path) -> Iterator[Locator | Passed]:
        folders: list[tuple[Path, list[Manifest]]] = [(root, [])]
        while folders:
            folder, manifests = folders.pop()
            try:
                status = folder.stat()
                if (status.st_dev, status.st_ino) in self._visited:
                    yield Passed(folder, "skipped", "a link to a folder that is read already")
                    continue
                self._visited.add((status.st_dev, status.st_ino))
                with os.scandir(folder) as entries:
                    names = sorted((entry.name, _is_folder(entry)) for entry in entries)
            except OSError as error:
                yield Passed(folder, "failed", describe_failure(error))
                continue
            own, failure = self._manifest(folder)
            yield from failure
            if own:
                manifests = [own, *manifests]
                yield from (self._file(path, manifests, own) for path in own.listings if not os.path.lexists(path))
            left_out = self._ignored | {passed.path for passed in failure}
            subfolders = []
            for name, is_folder in names:
                path = folder / name
                if is_folder:
                    subfolders.append((path, manifests))
                elif path not in left_out:
                    yield self._file(path, manifests, own)
            folders += reversed(subfolders)

    def _manifest(self, folder: Path) -> tuple[Manifest | None, list[Passed]]:
        try:
            path = find_manifest(folder)
        except OSError:
            return None, []
        try:
            return (read_manifest(path, self._specs) if path else None), []
        except AnefwError as error:
            assert path is not None
            return None, [Passed(path, "failed", error.message.removeprefix(f"{path}: ").replace(f"{path}:", "line "))]

    def _file(self, path: Path, manifests: list[Manifest], own: Manifest | None) -> Locator | Passed:
        if any(path in manifest.companions for manifest in manifests):
            return Passed(path, "companion")
        locator = self._locator(path, manifests, own)
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                return Passed(path, "skipped", "not a regular file")
        except OSError as error:
            if locator.listing.hints.listed:
                return Passed(path, "failed", f"the manifest lists it, but: {describe_failure(error)}")
            if error.errno in (errno.ELOOP, errno.ENOENT):
                return Passed(path, "skipped", "a link that leads to no file")
            return Passed(path, "failed", describe_failure(error))
        return locator

    def _locator(self, path: Path, manifests: list[Manifest], own: Manifest | None) -> Locator:
        listed = (manifest.listings[path] for manifest in manifests if path in manifest.listings)
        listing = next(listed, own.unlisted if own else Listing(Hints()))
        hints, flags = listing.hints, self._flags
        if hints.generation is None and flags.generation:
            hints = replace(hints, generation=flags.generation, generation_source="flag")
        if hints.base is None and flags.base is not None:
            hints = replace(hints, base=flags.base)
        return Locator(path, listing._replace(hints=hints))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def absolute(path: Path) -> Path:
    """A full path that keeps the links in it, since they are the names that the user knows."""
    if path.name == "..":
        return path.resolve()
    return (path.parent.resolve() if ".." in path.parts else path.parent.absolute()) / path.name


def flag_hints(specs: Specs, generation: str | None, base: int | None) -> Hints:
    return Hints(generation=specs.generation(generation) if generation else None, base=base)

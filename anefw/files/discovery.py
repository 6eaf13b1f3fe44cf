"""Walk the given paths, and account for every file on them."""

import copy
import errno
import os
import stat
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from anefw.errors import AnefwError, describe_failure
from anefw.files.locator import Listing, Locator
from anefw.files.manifest import MANIFEST_NAMES, Manifest, find_manifest, read_manifest
from anefw.files.notes_names import NOTES_SUFFIXES, NotesBeside, is_notes_name
from anefw.files.writing import DRAFT_PREFIX
from anefw.model.images import Hints
from anefw.spec import Specs


class Passed(NamedTuple):
    """A file that is not loaded."""

    path: Path
    outcome: Literal["companion", "skipped", "failed"]
    reason: str = ""


class _Folder(NamedTuple):
    manifests: list[Manifest]
    """Its own, then those above it."""
    unlisted: Listing = Listing(Hints())
    listed: Sequence[Path] = ()
    failure: Passed | None = None


class Discovery:
    def __init__(self, specs: Specs, flags: Hints, ignored: Iterable[Path] = (), models: Container[str] = ()) -> None:
        """`flags` fill in what no manifest says. `ignored` files, such as the database, do not count at all.

        `models` are the suffixes of trained models. A folder that has one counts as a file.
        """
        self._models = models
        self._specs = specs
        self._flags = flags
        self._ignored = {absolute(path) for path in ignored}
        self._visited: set[tuple[int, int]] = set()
        self._folders: dict[Path, _Folder] = {}
        self._notes = NotesBeside()

    def with_fallback(self, flags: Hints) -> "Discovery":
        """The same discovery, sharing the manifests that are read, with more flags below its own."""
        other = copy.copy(self)
        base = flags.base if self._flags.base is None else self._flags.base
        other._flags = Hints(generation=self._flags.generation or flags.generation, base=base)
        return other

    def walk(self, paths: Iterable[Path]) -> Iterator[Locator | Passed]:
        roots = walked(paths)
        for root in roots:
            if any(parent in roots for parent in root.parents):
                continue
            if root.is_dir() and not self._is_model(root.name):
                yield from self._tree(root)
                continue
            is_new = root.parent not in self._folders
            folder = self._named_folder(root.parent)
            if is_new and folder.failure:
                yield folder.failure
            yield self._file(root, folder)

    def locate(self, path: Path) -> Locator:
        """One file that is named directly, with what its folder's manifest says of it."""
        path = absolute(path)
        folder = self._named_folder(path.parent)
        if folder.failure:
            raise AnefwError(f"{folder.failure.path}: {folder.failure.reason}")
        return self._locator(path, folder)

    def _tree(self, root: Path) -> Iterator[Locator | Passed]:
        pending = deque([(root, self._named_folder(root.parent).manifests)])
        while pending:
            path, above = pending.pop()
            try:
                status = path.stat()
                if (status.st_dev, status.st_ino) in self._visited:
                    yield Passed(path, "skipped", "a link to a folder that is read already")
                    continue
                self._visited.add((status.st_dev, status.st_ino))
                with os.scandir(path) as entries:
                    names = sorted(
                        (entry.name, _is_folder(entry) and not self._is_model(entry.name)) for entry in entries
                    )
            except OSError as error:
                yield Passed(path, "failed", describe_failure(error))
                continue
            folder = self._folder(path, above)
            left_out = self._ignored | ({folder.failure.path} if folder.failure else set())
            yield from filter(None, [folder.failure])
            yield from (self._file(file, folder) for file in folder.listed if not os.path.lexists(file))
            files = (path / name for name, is_folder in names if not is_folder)
            yield from (self._file(file, folder) for file in files if file not in left_out)
            for inner in reversed([path / name for name, is_folder in names if is_folder]):
                # Links go last, so that a folder is known by its own name.
                (pending.appendleft if inner.is_symlink() else pending.append)((inner, folder.manifests))

    def _named_folder(self, path: Path) -> _Folder:
        """A folder that no walk came through. The manifests above it may list its files."""
        if path not in self._folders:
            above = self._named_folder(path.parent).manifests if path.parent != path else []
            self._folders[path] = self._folder(path, above)
        return self._folders[path]

    def _folder(self, path: Path, above: list[Manifest]) -> _Folder:
        found = find_manifest(path)
        if found is None:
            return _Folder(above)
        try:
            own = read_manifest(found, self._specs)
        except AnefwError as error:
            reason = error.message.removeprefix(f"{found}:").strip()
            failure = Passed(found, "failed", f"line {reason}" if reason[0].isdigit() else reason)
            return _Folder(above, Listing(Hints(), in_doubt=True), failure=failure)
        return _Folder([own, *above], own.unlisted, list(own.listings))

    def _file(self, path: Path, folder: _Folder) -> Locator | Passed:
        if any(path in manifest.companions for manifest in folder.manifests):
            return Passed(path, "companion")
        locator = self._locator(path, folder)
        if is_notes_name(path.name) and not path.name.startswith("._"):
            if self._notes.has_image(path):
                return Passed(path, "companion")
            return Passed(path, "failed", "these notes are not used: call them after a file, as in FILE.notes.yaml")
        if (path.name == ".DS_Store" or path.name.startswith("._")) and not locator.listing.hints.listed:
            return Passed(path, "skipped", "metadata of macOS")
        if path.name.startswith(DRAFT_PREFIX):
            return Passed(path, "skipped", "a draft that anefw has not finished")
        try:
            if not stat.S_ISREG(path.stat().st_mode) and not (locator.listing.hints.is_model and path.is_dir()):
                return Passed(path, "skipped", "not a regular file")
        except OSError as error:
            if locator.listing.hints.listed:
                return Passed(path, "failed", f"the manifest lists it, but: {describe_failure(error)}")
            if error.errno in (errno.ELOOP, errno.ENOENT):
                return Passed(path, "skipped", "a link that leads to no file" if path.is_symlink() else "it is gone")
            return Passed(path, "failed", describe_failure(error))
        return locator

    def _is_model(self, name: str) -> bool:
        return name[name.rfind(".") :].lower() in self._models

    def _locator(self, path: Path, folder: _Folder) -> Locator:
        listed = (manifest.listings[path] for manifest in folder.manifests if path in manifest.listings)
        listing = next(listed, folder.unlisted)
        hints, flags = listing.hints, self._flags
        if hints.generation is None and flags.generation:
            hints = replace(hints, generation=flags.generation, generation_source="flag")
        if hints.base is None and flags.base is not None:
            hints = replace(hints, base=flags.base)
        if hints.format is None and self._is_model(path.name):
            hints = replace(hints, is_model=True)
        return Locator(path, listing._replace(hints=hints, notes=listing.notes or self._notes.of(path)))


def notes_path(path: Path | str, specs: Specs) -> Path:
    """The file that holds the notes on a file, or that would hold them."""
    found = Discovery(specs, Hints()).locate(Path(path)).listing.notes
    return found or Path(f"{absolute(Path(path))}{NOTES_SUFFIXES[0]}")


def walked(paths: Iterable[Path]) -> dict[Path, None]:
    """The roots of a walk, in order. A manifest that is named stands for its folder."""
    return dict.fromkeys(absolute(path.parent if path.name.lower() in MANIFEST_NAMES else path) for path in paths)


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

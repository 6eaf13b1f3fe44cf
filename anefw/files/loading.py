"""Read a file, pick its loader, and load it."""

import mmap
import os
import stat
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from anefw.environment import Environment
from anefw.errors import AnefwError, describe_failure
from anefw.files.locator import Locator
from anefw.files.models import model_image
from anefw.isa.memory import Buffer
from anefw.model.code import CodeImage
from anefw.model.contracts import Loader
from anefw.model.findings import Lint
from anefw.model.images import Container, Hints, Image, Member, Source
from anefw.text import MAX_TEXT_BYTES, decoded_text, unknown_name

_MAP_FROM = 64 << 20


def load_file(locator: Locator, environment: Environment, sent: Mapping[Path, bytes] | None = None) -> Image:
    """`sent` holds the files for a worker that has no disk in common with the batch."""
    read = _read if sent is None else sent.__getitem__
    if locator.listing.hints.is_model and (kind := environment.model_formats.get(locator.path.suffix.lower())):
        return model_image(locator.path, locator.listing.hints, kind.format, lambda: _read_source(locator, read))
    image = load_source(_read_source(locator, read), environment)
    path = locator.listing.notes
    if path is None or not isinstance(image, CodeImage | Container):
        return image
    try:
        data = read(path)[: MAX_TEXT_BYTES + 1]
    except AnefwError as error:
        raise AnefwError(f"its notes, {path.name}: {error}") from None
    from anefw.files.notes_file import with_notes_file

    return with_notes_file(image, path, decoded_text(path, data))


def _read_source(locator: Locator, read: Callable[[Path], bytes | mmap.mmap]) -> Source:
    hints = locator.listing.hints
    for slot, path in locator.listing.constants:
        try:
            data = read(path)[:]
        except AnefwError as error:
            raise AnefwError(f"its constants, {path.name}: {error}") from None
        hints = replace(hints, buffers=(Buffer(slot, len(data), data), *hints.buffers))
    return Source(locator.path.name, read(locator.path), hints)


def load_member(container: Image, position: int, environment: Environment) -> Image:
    assert isinstance(container, Container)
    member = container.members[position]
    image = _load_member(container, member, environment)
    if member.name not in container.notes:
        return image
    from anefw.files.notes_file import with_parts

    return with_parts(image, container.notes[member.name])


def _load_member(container: Container, member: Member, environment: Environment) -> Image:
    source = Source(member.name, member.read(), _member_hints(container, member))
    if member.load:
        return replace(member.load(source), synthetic=container.synthetic)
    image = load_source(source, environment)
    return replace(image, background=True) if source.hints.background and isinstance(image, CodeImage) else image


def _member_hints(container: Container, member: Member) -> Hints:
    """A member inherits what is known of its container's chip, and an only member its address too."""
    outer = container.source.hints
    hints = Hints(generation=outer.generation, generation_source=outer.generation_source, synthetic=container.synthetic)
    if container.generation_source not in (None, outer.generation_source):
        hints = replace(hints, generation=container.generation, generation_source="container")
    if member.generation:
        hints = replace(hints, generation=member.generation, generation_source="container")
    hints = replace(hints, background=outer.background or member.background)
    return replace(hints, base=outer.base) if len(container.members) == 1 else hints


def _read(path: Path) -> bytes | mmap.mmap:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise AnefwError("not a regular file")
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size < _MAP_FROM:
                return file.read()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise AnefwError(describe_failure(error)) from None


class LoadFailure(AnefwError):
    """Wraps what a loader raised, to tell which plugin it came from."""

    def __init__(self, plugin: str, error: Exception) -> None:
        super().__init__(describe_failure(error))
        self.plugin = plugin
        self.error = error


def load_source(source: Source, environment: Environment) -> Image:
    """Load with the loader that claims the bytes. What none claims is a plain `Image`."""
    claim = _claim(source, environment)
    if claim is None:
        return Image(source=source, synthetic=source.hints.synthetic)
    plugin, loader = claim
    try:
        image = loader.load(source, environment.specs)
    except Exception as error:
        raise LoadFailure(plugin, error) from error
    if isinstance(image, Container):
        image = _without_unclaimed_bulk(image, environment)
    return replace(image, synthetic=True) if source.hints.synthetic else image


def _without_unclaimed_bulk(container: Container, environment: Environment) -> Container:
    members = []
    lints = list(container.lints)
    for member in container.members:
        if member.head is None or _claim(
            Source(member.name, member.head, _member_hints(container, member)), environment
        ):
            members.append(member)
        else:
            lints.append(Lint(rule="unread-member", location=member.name, message="large, and of no known format"))
    return replace(container, members=tuple(members), lints=tuple(lints))


def _claim(source: Source, environment: Environment) -> tuple[str, Loader] | None:
    loaders = [(plugin.name, loader) for plugin, loader in environment.loaders]
    if wanted := source.hints.format:
        by_format = {loader.format: (plugin, loader) for plugin, loader in loaders}
        if wanted not in by_format:
            raise AnefwError(f"the manifest gives an {unknown_name('format', wanted, by_format)}")
        return by_format[wanted]

    def probes(plugin: str, loader: Loader) -> bool:
        try:
            return loader.probe(source, environment.specs)
        except Exception as error:
            raise LoadFailure(plugin, error) from error

    for plugin, loader in loaders:
        if not loader.last_resort and probes(plugin, loader):
            return plugin, loader
    for plugin, loader in loaders:
        if source.name.lower().endswith(tuple(loader.suffixes)):
            return plugin, loader
    return next(
        ((plugin, loader) for plugin, loader in loaders if loader.last_resort and probes(plugin, loader)),
        None,
    )

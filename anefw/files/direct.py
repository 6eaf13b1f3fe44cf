"""Load one file, with no knowledge base."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from anefw.environment import Environment
from anefw.errors import AnefwError, NoEffectWarning, UnsupportedError, UsageError, blaming
from anefw.files.discovery import Discovery, flag_hints
from anefw.files.loading import LoadFailure, load_file, load_member
from anefw.files.locator import MAX_NESTING, Locator
from anefw.isa.program import Program
from anefw.model.images import Container, Hints, Image
from anefw.model.program import ProgramImage
from anefw.paths import Paths, as_paths
from anefw.running import note_inputs

_MOST_MEMBERS_NAMED = 4


def load(
    path: Path | str,
    *,
    generation: str | None = None,
    base: int | None = None,
    environment: Environment | None = None,
) -> Image:
    """Load a file as `analyze` would, with what its folder's manifest says of it."""
    environment = environment or Environment()
    flags = flag_hints(environment.specs, generation, base)
    locator = Discovery(environment.specs, flags, models=environment.model_formats).locate(Path(path))
    image = _blamed(str(path), partial(_load_file, locator, environment))
    warn_of_unused_flags(path, image, flags)
    return image


def warn_of_unused_flags(path: Path | str, image: Image, flags: Hints) -> None:
    """For one file. Among many, the flags are for those that need them."""
    if unused := _unused_flag(flags, image):
        warnings.warn(f"{path}: {unused}", NoEffectWarning, stacklevel=3)


def _unused_flag(flags: Hints, image: Image) -> str | None:
    if isinstance(image, Container):  # Its members may yet use them.
        return None
    if flags.generation and image.generation_source and image.generation != flags.generation:
        return f"it is {image.generation} by its {image.generation_source}, so --generation has no effect"
    if flags.base is not None and image.source.hints.base not in (None, flags.base):
        return "its manifest gives a base, so --base has no effect"
    if flags.base is not None and image.kind != "code":
        return f"it is not code (format: {image.format}), so --base has no effect"
    return None


def load_all(
    paths: Paths,
    *,
    generation: str | None = None,
    base: int | None = None,
    environment: Environment | None = None,
    on_error: Callable[[AnefwError], object] | None = None,
) -> Iterator[tuple[str, Image]]:
    """Yield the path and image of each file under `paths`, and of each member of a container.

    A file that cannot be loaded raises its error, or is passed over after `on_error` has been given that.
    """
    environment = environment or Environment()
    roots = as_paths(paths)
    for root in roots:
        if not root.exists():
            raise UsageError(f"{root}: no such file or folder")
    flags = flag_hints(environment.specs, generation, base)
    for found in Discovery(environment.specs, flags, models=environment.model_formats).walk(roots):
        if isinstance(found, Locator):
            try:
                yield from _with_members(found.name, partial(_load_file, found, environment), environment, MAX_NESTING)
            except AnefwError as error:
                if on_error is None:
                    raise
                on_error(error)
        elif found.outcome == "failed":
            raise AnefwError(f"{found.path}: {found.reason}")


def _with_members(
    name: str, load_image: Callable[[], Image], environment: Environment, depth: int
) -> Iterator[tuple[str, Image]]:
    if depth < 0:
        raise AnefwError(f"{name}: containers are nested more than {MAX_NESTING} deep")
    image = _blamed(name, load_image)
    yield name, image
    for position, member in enumerate(image.members if isinstance(image, Container) else ()):
        yield from _with_members(
            f"{name}!{member.name}", partial(load_member, image, position, environment), environment, depth - 1
        )


def _load_file(locator: Locator, environment: Environment) -> Image:
    note_inputs(*locator.files)
    return load_file(locator, environment)


def _blamed(name: str, load_image: Callable[[], Image]) -> Image:
    with blaming(name):
        try:
            return load_image()
        except LoadFailure as failure:
            if isinstance(failure.error, AnefwError):
                raise failure.error from None
            raise


def load_program(path: Path | str, *, generation: str | None = None, environment: Environment | None = None) -> Program:
    """Load a file that must be a program of a generation with a spec."""
    image = load(path, generation=generation, environment=environment)
    with blaming(path):
        if isinstance(image, Container) and image.members:
            names = ", ".join(member.name for member in image.members[:_MOST_MEMBERS_NAMED])
            names += " and more" if len(image.members) > _MOST_MEMBERS_NAMED else ""
            raise UnsupportedError(
                f"this is not an ANE program (format: {image.format}) but a container of {names}; "
                "`anefw analyze` reads each"
            )
        if not isinstance(image, ProgramImage):
            advice = "; if it is a raw task stream, name it .td and give --generation" if type(image) is Image else ""
            if image.kind == "model":
                advice = "; `anefw compile` makes one of it"
            raise UnsupportedError(f"this is not an ANE program (format: {image.format}){advice}")
        return image.program

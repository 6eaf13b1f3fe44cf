"""Compare two files, or two generations, with the differs that take them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from anefw.api.on_demand import context_for
from anefw.api.stored import base_for
from anefw.environment import Environment
from anefw.errors import UnsupportedError, UsageError
from anefw.files.direct import load_all
from anefw.model.contracts import Change, Context, Differ
from anefw.model.images import Container, Image
from anefw.spec import Spec

Side = list[tuple[str, Image | Spec]]
"""What one name stands for, each thing with its place in the container."""


def diff(
    old: Path | str,
    new: Path | str,
    *,
    generation: str | None = None,
    base: int | None = None,
    db: Path | str | None = None,
    progress: bool = False,
    environment: Environment | None = None,
) -> list[Change]:
    """The differences between two files, or between two generations' specs if no files have these names.

    Containers are opened. `db` keeps the findings that the comparison needs, so that they are computed once.
    """
    environment = environment or Environment()
    sides = [_side(name, generation, base_for(name, base, db), environment) for name in (old, new)]
    pairs = list(paired_images(sides[0], sides[1], [differ for _, differ in environment.differs]))
    if not pairs:
        kinds = (", ".join(sorted({getattr(thing, "kind", "spec") for _, thing in side})) for side in sides)
        raise UnsupportedError(f"nothing compares {old} ({next(kinds)}) with {new} ({next(kinds)})")

    def context(name: Path | str, thing: Image | Spec, differ: Differ) -> Context:
        if isinstance(thing, Spec):
            return Context(environment=environment)
        settings: dict[str, Any] = {"generation": generation, "base": base_for(name, base, db), "progress": progress}
        return context_for(
            name, thing, differ.requires, optional=differ.optional, db=db, environment=environment, **settings
        )

    changes: list[Change] = []
    for differ, before, after in pairs:
        contexts = _comparable([context(old, before, differ), context(new, after, differ)], differ)
        changes += differ.diff(before, after, *contexts)
    return changes


def _comparable(contexts: list[Context], differ: Differ) -> list[Context]:
    """Findings that only one side has would all be taken for added or removed."""
    missing = {kind: () for kind in differ.optional if any(kind not in context.required for context in contexts)}
    return [replace(context, required={**context.required, **missing}) for context in contexts]


def _side(name: Path | str, generation: str | None, base: int | None, environment: Environment) -> Side:
    if Path(name).is_dir():
        raise UsageError(f"{name}: this is a folder; name two files, or two generations")
    if Path(name).exists():
        images = load_all([name], generation=generation, base=base, environment=environment)
        return [(path, image) for path, image in images if not isinstance(image, Container)]
    try:
        return [(str(name), environment.specs[str(name)])]
    except UsageError:
        raise UsageError(f"{name}: no such file or generation") from None


def paired_images(old: Side, new: Side, differs: list[Differ]) -> Iterator[tuple[Differ, Image | Spec, Image | Spec]]:
    """Where a container holds several things that a differ takes, those of one name go together."""
    for differ in differs:
        taken = [(a, b) for a in old for b in new if differ.accepts(a[1], b[1])]
        if len(taken) > 1:
            namesakes = [(a, b) for a, b in taken if a[0].rpartition("!")[2] == b[0].rpartition("!")[2]]
            if not namesakes:
                raise UnsupportedError("the containers hold several images, and no two of them have one name")
            taken = namesakes
        yield from ((differ, before, after) for (_, before), (_, after) in taken)

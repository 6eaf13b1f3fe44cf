"""Tell which generation a piece of code is for."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from anefw import Image, Lint
from anefw.spec import Specs

ImageT = TypeVar("ImageT", bound=Image)

ANE_WORD = r"(?i)(?<![a-z])ane(?![a-z])"
"""A chip's name counts only beside this word: `h13` and `apollo` mean other things elsewhere."""


def with_generation(image: ImageT, specs: Specs, *, tags: Iterable[str] = (), strings: Iterable[str] = ()) -> ImageT:
    """Take the first of name, tags and strings that names just one generation, or else what the hints say."""
    hints = image.source.hints

    def clues() -> Iterator[tuple[str, str]]:
        if re.search(ANE_WORD, name := image.source.name.rpartition("/")[2]):
            yield "name", name
        yield "tag", " ".join(tags)
        # Firmware names other chips too, so what its container says outranks its strings.
        if hints.generation_source != "container":
            yield "strings", " ".join(strings)

    for where, text in clues():
        if text and len(named := specs.generations_named(text)) == 1:
            generation = named.pop()
            lints = image.lints
            if hints.generation not in (None, generation):
                message = f"{generation} by its {where}, though the {hints.generation_source} says {hints.generation}"
                lints += (Lint(rule="generation-conflict", location="file", message=message),)
            return replace(image, generation=generation, generation_source=where, lints=lints)
    return with_hinted_generation(image)


def with_hinted_generation(image: ImageT) -> ImageT:
    """Take the generation of the container, the manifest or the flag."""
    hints = image.source.hints
    if hints.generation is None:
        return image
    return replace(image, generation=hints.generation, generation_source=hints.generation_source)

"""Read probes from files, with no spec for their generation."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import anefw
from anefw import AnefwError, Environment, Image, ProgramImage, UsageError
from anefw_infer.like.known import Known
from anefw_infer.like.stand_ins import StandIns
from anefw_infer.probes import Probe

_UNKNOWN = "unknown"
_DEFAULT_NAME = "inferred"
_STREAM_ENDINGS = (".bin", ".td")

OnError = Callable[[AnefwError], object] | None


class Models(NamedTuple):
    """The known generations that a new one may be like."""

    knowns: Sequence[Known]
    stand_ins: StandIns
    are_related: bool
    """Whether the user says so, by naming them or by giving their programs."""


def read_probes(
    paths: Sequence[Path], generation: str | None, environment: Environment, on_error: OnError = None
) -> tuple[str, list[Probe]]:
    """The generation's name, and its probes. `on_error` is told of each file that cannot be read."""
    if generation:
        generation = generation.lower()
        with suppress(UsageError):
            generation = environment.specs.generation(generation)
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", generation):
            raise UsageError(f"{generation!r}: a generation's name is a letter, then letters, digits, _ and -")
    for described in environment.specs.described:
        environment = environment.without_spec(described)
    found = list(_streams(paths, environment, on_error))
    named = sorted({image.generation for image, _ in found} - {_UNKNOWN})
    if generation in named:
        found = [(image, probe) for image, probe in found if image.generation in (generation, _UNKNOWN)]
    elif len(named) > 1:
        raise UsageError(f"the probes are of {', '.join(named)}; choose one with --generation")
    if not found:
        raise UsageError(
            f"{', '.join(map(str, paths))}: no streams; name raw ones .td or .bin, or list them in a manifest"
        )
    return generation or (named[0] if named else _DEFAULT_NAME), [probe for _, probe in found]


def _streams(paths: Sequence[Path], environment: Environment, on_error: OnError) -> Iterator[tuple[Image, Probe]]:
    for name, image in anefw.load_all(paths, environment=environment, on_error=on_error):
        source = image.source
        if isinstance(image, ProgramImage):
            yield image, Probe.of(name, image)
        elif type(image) is Image and (
            source.hints.listed or name.lower().endswith(_STREAM_ENDINGS) or Path(name) in paths
        ):
            hints = source.hints
            image = Image(source=source, generation=hints.generation or _UNKNOWN)
            yield image, Probe(name, source.data[:], hints.parameters, hints.tensors, hints.buffers)


def read_known(
    like: Sequence[str], paths: Sequence[Path], own: Sequence[Path], inferred: str, environment: Environment
) -> list[Known]:
    """The generations named in `like`, or else all that have a spec. Their programs are those in `paths` and `own`."""
    names = [environment.specs.generation(name) for name in like]
    if inferred in names:
        raise UsageError(f"--like names {inferred}, which is the generation being inferred")
    environment = environment.without_spec(inferred)
    images: list[tuple[str, Image]] = []
    if paths:
        # Streams that do not name their generation are the known one's only in a folder that is given for it.
        images += anefw.load_all(paths, generation=names[0] if len(names) == 1 else None, environment=environment)
    if own:
        # What no known spec can read is the new generation's, or has been reported already.
        found = anefw.load_all(own, environment=environment, on_error=lambda _: None)
        images += [(name, image) for name, image in found if _is_labelled(image)]
    probes = defaultdict(list)
    for name, image in dict(images).items():
        if isinstance(image, ProgramImage) and image.stream and image.generation != inferred:
            probes[image.generation].append(Probe.of(name, image))
    if paths and not any(probes[name] for name in names or list(probes)):
        raise UsageError(
            f"{', '.join(map(str, paths))}: there are no probes of {' or '.join(names) or 'a known generation'}"
        )
    return [Known(environment.specs[name], probes[name]) for name in names or environment.specs.generations]


def _is_labelled(image: Image) -> bool:
    """Whether its manifest or its container says which generation it is of. A stream that only decodes does not."""
    return image.generation_source not in (None, "grammar")


def read_models(
    like: Sequence[str],
    paths: Sequence[Path],
    own: Sequence[Path],
    inferred: str,
    probes: Sequence[Probe],
    environment: Environment,
) -> Models:
    """`probes` are the new generation's. They are no models, whatever their manifest calls them."""
    new = {probe.name for probe in probes}
    knowns = [
        known._replace(probes=[probe for probe in known.probes if probe.name not in new])
        for known in read_known(like, paths, own, inferred, environment)
    ]
    are_related = bool(like) or any(known.probes for known in knowns)
    return Models(knowns, StandIns(environment), are_related)

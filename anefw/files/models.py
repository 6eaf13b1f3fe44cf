"""Load a trained model as an image. It is known by its name, and may be a folder or have its weights beside it."""

import glob
from collections.abc import Callable
from pathlib import Path

from anefw.errors import AnefwError, describe_failure
from anefw.files.receipts import file_digest
from anefw.model.images import UNKNOWN, Hints, Source
from anefw.model.models import ModelImage


def model_parts(path: Path) -> list[Path]:
    """The files in its folder. For a file, those that writers put its weights in: `NAME.data`, or `weights/`."""
    beside = (path.parent.glob(pattern) for pattern in (f"{glob.escape(path.name)}[._]data*", "weights/*.bin"))
    found = path.rglob("[!.]*") if path.is_dir() else (part for parts in beside for part in parts)
    return sorted(part for part in found if part.is_file())


def model_image(path: Path, hints: Hints, format_name: str, read: Callable[[], Source]) -> ModelImage:
    try:
        parts = model_parts(path)
        digests = tuple(map(file_digest, parts))
        size = sum(part.stat().st_size for part in parts)
    except OSError as error:
        raise AnefwError(describe_failure(error)) from None
    if path.is_dir():
        lines = (f"{digest} {part.relative_to(path)}\n" for digest, part in zip(digests, parts, strict=True))
        source = Source(path.name, "".join(lines).encode(errors="surrogateescape"), hints)
    else:
        source = read()
        size += len(source.data)
    return ModelImage(
        source=source,
        format=format_name,
        generation=hints.generation or UNKNOWN,
        generation_source=hints.generation_source,
        synthetic=hints.synthetic,
        path=path,
        total_size=size,
        digests=digests,
    )

"""Arguments that take one path or many."""

import os
from collections.abc import Iterable
from pathlib import Path

Paths = Path | str | Iterable[Path | str]


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]

"""Run an exporter, and put its text where the user wants it."""

import os
import shutil
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from anefw.environment import Environment
from anefw.errors import AnefwError, UsageError, describe_failure
from anefw.kb.connection import DEFAULT_DATABASE
from anefw.model.exporters import Exporter, ExportRequest
from anefw.paths import Paths
from anefw.pipeline.selection import Selection
from anefw.text import storable, unknown_name


def export(
    format: str,
    output: Path | str | TextIO | None = None,
    *,
    generation: str | None = None,
    images: Paths = (),
    db: Path | str = DEFAULT_DATABASE,
    environment: Environment | None = None,
) -> None:
    """Write one format to a file, to an open stream or to stdout. A failure leaves the file as it was.

    `images` are paths, folders, file names, image ids or hashes.
    """
    environment, db = environment or Environment(), Path(db)
    exporters = {exporter.format.lower(): exporter for _, exporter in environment.exporters}
    if format.lower() not in exporters:
        raise UsageError(unknown_name("format", format, exporters))
    with ExitStack() as closing:
        request = Selection(generation, images, db, environment, closing)
        if isinstance(output, str | os.PathLike):
            output = closing.enter_context(_replacing(Path(output), db))
        pieces = _pieces(exporters[format.lower()], request)
        closing.callback(pieces.close)  # Its query must end before the knowledge base closes.
        (output or sys.stdout).writelines(pieces)


def _pieces(exporter: Exporter, request: ExportRequest) -> Generator[str, None, None]:
    try:
        yield from map(storable, exporter.export(request))
    except AnefwError:
        raise
    except Exception as error:
        raise AnefwError(f"the exporter of {exporter.format} failed: {describe_failure(error)}") from None


@contextmanager
def _replacing(path: Path, db: Path) -> Iterator[TextIO]:
    """A file that takes the place of `path` once it is whole. A pipe or a device is written as it is."""
    try:
        if path.exists() and db.exists() and path.samefile(db):
            raise UsageError(f"{path}: this is the knowledge base; write to another file")
        if path.exists() and not path.is_file():
            with path.open("w", encoding="utf-8") as file:
                yield file
            return
        target = Path(os.path.realpath(path))  # `resolve` raises no OSError for a loop of links.
        partial = target.with_name(f".anefw-{os.urandom(6).hex()}.part")
        try:
            with partial.open("x", encoding="utf-8", newline="\n") as file:
                yield file
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise AnefwError(f"{path}: {describe_failure(error)}") from None

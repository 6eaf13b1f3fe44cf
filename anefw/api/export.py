"""Run an exporter, and put its text where the user wants it."""

import os
import sys
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from anefw.api.selection import Selection
from anefw.environment import Environment
from anefw.errors import AnefwError, UsageError, describe_failure
from anefw.files.writing import write_file
from anefw.kb.connection import DEFAULT_DATABASE
from anefw.model.exporters import Exporter, ExportRequest
from anefw.paths import Paths
from anefw.text import storable, unknown_name


def export(
    format: str,
    output: Path | str | TextIO | None = None,
    *,
    generation: str | None = None,
    images: Paths = (),
    db: Path | str = DEFAULT_DATABASE,
    force: bool = False,
    environment: Environment | None = None,
) -> None:
    """Write one format to a file, to an open stream or to stdout. A failure leaves the file as it was.

    `images` are paths, folders, file names, image ids or hashes. `force` is as for `write_file`.
    """
    environment = environment or Environment()
    db = Path(db)
    exporters = {exporter.format.lower(): exporter for _, exporter in environment.exporters}
    if format.lower() not in exporters:
        raise UsageError(unknown_name("format", format, exporters))
    with ExitStack() as closing:
        request = Selection(generation, images, db, environment, closing)
        exporter = exporters[format.lower()]
        pieces = _pieces(exporter, request)
        closing.callback(pieces.close)  # Its query must end before the knowledge base closes.
        if not isinstance(output, str | os.PathLike):
            (output or sys.stdout).writelines(pieces)
        elif Path(output).exists() and db.exists() and db.samefile(output):
            raise UsageError(f"{output}: this is the knowledge base; write to another file")
        else:
            write_file(output, pieces, force=force)


def _pieces(exporter: Exporter, request: ExportRequest) -> Generator[str, None, None]:
    try:
        yield from map(storable, exporter.export(request))
    except AnefwError:
        raise
    except Exception as error:
        raise AnefwError(f"the exporter of {exporter.format} failed: {describe_failure(error)}") from None

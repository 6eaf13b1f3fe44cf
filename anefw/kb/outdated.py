"""Find the runs whose analyzers have a newer version by now, or no longer exist."""

import shlex
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from anefw.environment import Environment
from anefw.kb.connection import connect, database_errors

# Only an analyzer that finished has `seconds`. A loader's lints and what a command recorded have none.
_RUNS = """
    SELECT plugin, analyzer, min(version), min(file) FROM _runs r LEFT JOIN _paths p USING (image)
    WHERE seconds IS NOT NULL AND (r.image IS NULL OR file IS NOT NULL) GROUP BY plugin, analyzer, version"""


class Outdated(NamedTuple):
    analyzer: str
    is_retired: bool
    """Its plugin no longer has it."""
    file: str | None
    """One of the files that it ran on. A corpus analyzer has none."""


def outdated_runs(connection: sqlite3.Connection, environment: Environment) -> list[Outdated]:
    """Nothing is known of a plugin that is not loaded, and nothing can renew an image that has no path left."""
    versions = {analyzer.name: analyzer.version for _, analyzer in environment.analyzers}
    loaded = {name for name, plugin in environment.plugins.items() if not plugin.error}
    return [
        Outdated(analyzer, analyzer not in versions, file)
        for plugin, analyzer, version, file in connection.execute(_RUNS)
        if plugin in loaded and (analyzer not in versions or version < versions[analyzer])
    ]


def outdated_notice(db: Path, environment: Environment) -> str | None:
    """One line that says which findings are outdated, and how to renew them."""
    with closing(connect(db, writable=False)) as connection, database_errors(db):
        runs = outdated_runs(connection, environment)
    if not runs:
        return None
    names = sorted({f"{run.analyzer} (since removed)" if run.is_retired else run.analyzer for run in runs})
    file = min((run.file for run in runs if run.file), default=None)
    example = f", such as {file}" if file else ""
    return (
        f"{db} has findings from older analyzers: {', '.join(names)}; "
        f"to renew them, run `anefw analyze --db {shlex.quote(str(db))}` on their files{example}"
    )

"""Find the runs whose analyzers have a newer version by now."""

import shlex
from contextlib import closing
from pathlib import Path

from anefw.environment import Environment
from anefw.kb.connection import connect, database_errors

# Only an analyzer that finished has `seconds`. A loader's lints and what a command recorded have none.
_RUNS = """
    SELECT analyzer, version, min(file) FROM _runs r LEFT JOIN _paths p USING (image)
    WHERE seconds IS NOT NULL AND (r.image IS NULL OR file IS NOT NULL) GROUP BY analyzer, version"""


def outdated_notice(db: Path, environment: Environment) -> str | None:
    """One line that says which findings are outdated, and how to renew them.

    It leaves out what nothing can renew: an analyzer that is not loaded, and an image that has no path left.
    """
    versions = {analyzer.name: analyzer.version for _, analyzer in environment.analyzers}
    with closing(connect(db, writable=False)) as connection, database_errors(db):
        runs = [(name, file) for name, version, file in connection.execute(_RUNS) if version < versions.get(name, 0)]
    if not runs:
        return None
    names = sorted({name for name, _ in runs})
    file = min((file for _, file in runs if file), default=None)
    example = f", such as {file}" if file else ""
    if file and not Path(file).exists():
        example = f", and `anefw forget` those that you no longer have{example}"
    return (
        f"{db} has findings from older analyzers: {', '.join(names)}; "
        f"to renew them, run `anefw analyze --db {shlex.quote(str(db))}` on their files{example}"
    )

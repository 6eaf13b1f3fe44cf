"""Bring a knowledge base of an older release up to date. One that is only read stays as it is: a copy is upgraded."""

import sqlite3
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from anefw.environment import Environment
from anefw.errors import AnefwError, UsageError
from anefw.kb import schema
from anefw.kb.connection import connect, database_errors, is_old
from anefw.kb.overlay import declared
from anefw.kb.store import Store

_COPY = "upgraded.db"


def needs_upgrade(path: Path) -> bool:
    with closing(connect(path, writable=False)) as connection, database_errors(path):
        return is_old(connection)


def upgrade(path: Path, environment: Environment) -> None:
    """Migrate the tables, and add today's views. The specs stay, since they are what decoding used."""
    tables, views, formats = declared(environment)
    with closing(Store(path)) as store, store.change():
        if not store.execute("SELECT 1 FROM _chips").fetchone():
            schema.store_chips(store.connection, environment.specs)
        schema.declare_formats(store.connection, formats)
        # A plugin's faulty table or view is reported when it analyses.
        for table in tables:
            with suppress(UsageError):
                store.declare([table], {}, {})
        for name, select in views.items():
            with suppress(UsageError):
                store.declare([], {name: select}, {})


def readable(path: Path) -> Path:
    """The file itself, or an upgraded copy of it. Open that at once: only the latest copies are kept."""
    if not needs_upgrade(path):
        return path
    return Path(_upgraded_copy(path.absolute(), path.stat().st_ctime_ns).name, _COPY)


@lru_cache(maxsize=2)
def _upgraded_copy(path: Path, _changed_at: int) -> TemporaryDirectory[str]:
    """The folder is removed when it leaves the cache, or the process ends."""
    folder = TemporaryDirectory(prefix="anefw-")
    copy = Path(folder.name, _COPY)
    try:
        with closing(connect(path, writable=False)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
        upgrade(copy, Environment())
    except (sqlite3.Error, AnefwError) as error:
        folder.cleanup()
        raise AnefwError(f"{path}: it is of an older release, and a copy could not be upgraded: {error}") from None
    return folder

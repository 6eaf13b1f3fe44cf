"""The core's tables. A released migration never changes: add one, and name it in `MIGRATIONS`."""

import sqlite3

from sqlite_utils import Database, Migrations

from anefw.kb.connection import APPLICATION_ID, MIGRATIONS

migrations = Migrations("anefw")


@migrations()
def create_core_tables(db: Database) -> None:
    for statement in (
        """CREATE TABLE _images (
            id TEXT PRIMARY KEY, sha256 TEXT NOT NULL, kind TEXT NOT NULL, format TEXT NOT NULL,
            generation TEXT NOT NULL, generation_source TEXT, size INTEGER NOT NULL, synthetic INTEGER NOT NULL
        ) STRICT""",
        "CREATE INDEX _images_sha256 ON _images (sha256)",
        """CREATE TABLE _paths (
            image TEXT NOT NULL REFERENCES _images ON DELETE CASCADE, path TEXT PRIMARY KEY, file TEXT NOT NULL,
            parent TEXT REFERENCES _images ON DELETE SET NULL, parameters TEXT, locator TEXT NOT NULL,
            synthetic INTEGER NOT NULL
        ) STRICT""",
        "CREATE INDEX _paths_image ON _paths (image)",
        "CREATE INDEX _paths_parent ON _paths (parent) WHERE parent IS NOT NULL",
        "CREATE INDEX _paths_file ON _paths (file)",
        """CREATE TABLE _finished_files (
            file TEXT PRIMARY KEY, stamp TEXT, known INTEGER NOT NULL, unknown INTEGER NOT NULL
        ) STRICT, WITHOUT ROWID""",
        """CREATE TABLE _runs (
            id INTEGER PRIMARY KEY, image TEXT REFERENCES _images ON DELETE CASCADE, generation TEXT NOT NULL,
            plugin TEXT NOT NULL, analyzer TEXT NOT NULL, version INTEGER NOT NULL, options TEXT NOT NULL,
            key TEXT, error TEXT, seconds REAL, UNIQUE (image, analyzer)
        ) STRICT""",
        """CREATE TABLE _load_errors (
            path TEXT PRIMARY KEY, plugin TEXT, message TEXT NOT NULL, locator TEXT NOT NULL
        ) STRICT""",
        "CREATE TABLE _plugin_errors (origin TEXT NOT NULL, plugin TEXT NOT NULL, message TEXT NOT NULL) STRICT",
        "CREATE TABLE _finding_types (view TEXT PRIMARY KEY, summary_sql TEXT NOT NULL) STRICT",
        "CREATE TABLE _column_formats (name TEXT PRIMARY KEY, format TEXT NOT NULL) STRICT",  # view.column
        "CREATE TABLE _specs (generation TEXT PRIMARY KEY, digest TEXT NOT NULL) STRICT",
        """CREATE TABLE _spec_registers (
            generation TEXT NOT NULL REFERENCES _specs ON DELETE CASCADE, space TEXT NOT NULL,
            address INTEGER NOT NULL, register TEXT NOT NULL, named_bits INTEGER NOT NULL, reset INTEGER,
            reset_evidence TEXT, evidence TEXT, source TEXT NOT NULL, doc TEXT NOT NULL,
            PRIMARY KEY (generation, space, address)
        ) STRICT, WITHOUT ROWID""",
        """CREATE TABLE _spec_fields (
            generation TEXT NOT NULL REFERENCES _specs ON DELETE CASCADE, space TEXT NOT NULL,
            address INTEGER NOT NULL, lsb INTEGER NOT NULL, width INTEGER NOT NULL, field TEXT NOT NULL,
            type TEXT NOT NULL, scale INTEGER NOT NULL, role TEXT, evidence TEXT NOT NULL, source TEXT NOT NULL,
            doc TEXT NOT NULL, PRIMARY KEY (generation, space, address, lsb)
        ) STRICT, WITHOUT ROWID""",
        "CREATE INDEX _spec_fields_role ON _spec_fields (role, generation)",
        """CREATE TABLE _spec_commands (
            generation TEXT NOT NULL REFERENCES _specs ON DELETE CASCADE, version TEXT NOT NULL, id INTEGER NOT NULL,
            name TEXT NOT NULL, evidence TEXT NOT NULL, source TEXT NOT NULL, PRIMARY KEY (generation, version, id)
        ) STRICT, WITHOUT ROWID""",
        """CREATE TABLE _spec_enums (
            generation TEXT NOT NULL REFERENCES _specs ON DELETE CASCADE, register TEXT NOT NULL,
            field TEXT NOT NULL, value INTEGER NOT NULL, meaning TEXT NOT NULL,
            PRIMARY KEY (generation, register, field, value)
        ) STRICT, WITHOUT ROWID""",
    ):
        db.execute(statement)


@migrations()
def add_gone_paths_and_chips(db: Database) -> None:
    for statement in (
        """CREATE TABLE _gone_paths (
            path TEXT NOT NULL, image TEXT NOT NULL REFERENCES _images ON DELETE CASCADE, file TEXT NOT NULL,
            parameters TEXT, locator TEXT NOT NULL, PRIMARY KEY (path, image)
        ) STRICT""",
        "CREATE INDEX _gone_paths_image ON _gone_paths (image, path)",
        """CREATE TABLE _chips (
            generation TEXT NOT NULL, chip TEXT NOT NULL, product TEXT NOT NULL, evidence TEXT NOT NULL,
            source TEXT NOT NULL, PRIMARY KEY (chip, product)
        ) STRICT, WITHOUT ROWID""",
        "CREATE INDEX _paths_synthetic ON _paths (image) WHERE synthetic",
    ):
        db.execute(statement)


@migrations()
def add_field_biases(db: Database) -> None:
    db.execute(
        """CREATE TABLE _spec_biases (
            generation TEXT NOT NULL REFERENCES _specs ON DELETE CASCADE, space TEXT NOT NULL, address INTEGER NOT NULL,
            lsb INTEGER NOT NULL, bias INTEGER NOT NULL, PRIMARY KEY (generation, space, address, lsb)
        ) STRICT, WITHOUT ROWID"""
    )


@migrations()
def move_biases_into_fields(db: Database) -> None:
    for statement in (
        "ALTER TABLE _spec_fields ADD COLUMN bias INTEGER NOT NULL DEFAULT 0",
        """UPDATE _spec_fields AS f SET bias = b.bias FROM _spec_biases b
            WHERE (b.generation, b.space, b.address, b.lsb) = (f.generation, f.space, f.address, f.lsb)""",
        "DROP TABLE _spec_biases",
    ):
        db.execute(statement)


@migrations()
def add_times_of_paths(db: Database) -> None:
    """`seen` is when a batch found the path in this state, in seconds since 1970, or 0 if that is not known."""
    for table in ("_paths", "_gone_paths", "_load_errors"):
        db.execute(f"ALTER TABLE {table} ADD COLUMN seen REAL NOT NULL DEFAULT 0")


@migrations()
def rename_command_column(db: Database) -> None:
    db.execute("PRAGMA writable_schema = ON")  # Otherwise any view that does not compile stops the renaming.
    for table in ("_command_reads_rows", "_command_accesses_rows"):
        if db.execute("SELECT 1 FROM pragma_table_info(?) WHERE name = 'name'", [table]).fetchone():
            db.execute(f"ALTER TABLE {table} RENAME COLUMN name TO command")
    db.execute("PRAGMA writable_schema = OFF")


def migrate(connection: sqlite3.Connection) -> None:
    """Bring the tables up to date. Call it inside a write transaction, so that simultaneous starts take turns."""
    migrations.apply(Database(connection, execute_plugins=False, recursive_triggers=False))
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

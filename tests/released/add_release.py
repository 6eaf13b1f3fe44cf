"""Lock the anefw that is installed as a release: `python -m tests.released.add_release COMMIT`.

It writes a folder of that name beside this file, which `test_released.py` holds every later version to.
"""

import gzip
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import anefw
from anefw.bundled import bundled_folder

from .surface import surface

HERE = Path(__file__).resolve().parent
NEUTRAL_FOLDER = "/user/"
"""It stands in the knowledge base for the folder `user`, so that no machine's path is committed."""


def add_release(folder):
    folder.mkdir()
    entries = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in sorted(surface().items()))
    (folder / "surface.json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
    with tempfile.TemporaryDirectory() as scratch:
        (folder / "kb.db.gz").write_bytes(gzip.compress(knowledge_base(Path(scratch)), mtime=0))
        infer_spec(Path(scratch), folder / "inferred")
    # Users start their own specs from copies of these.
    shutil.make_archive(folder / "bundled-specs", "zip", bundled_folder("specs"))


def knowledge_base(scratch):
    user, db = HERE / "user", scratch / "kb.db"
    anefw.analyze(user / "samples", db=db, environment=anefw.Environment(user / "plugins", user / "specs"))
    replace_text(db, f"{user}/", NEUTRAL_FOLDER)
    return db.read_bytes()


def replace_text(db, old, new):
    columns = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND c.type = 'TEXT'"""
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        for table, column in connection.execute(columns).fetchall():
            update = f'UPDATE "{table}" SET "{column}" = replace("{column}", :old, :new) WHERE instr("{column}", :old)'
            connection.execute(update, {"old": old, "new": new})
        connection.execute("VACUUM")  # Free pages would still hold the old text.


def infer_spec(scratch, output):
    """The steps of the tutorial on a new chip."""
    for arguments in (
        "probes plan -o plan.yaml",
        "compile plan.yaml --generation m4 -o new-chip",
        "compile plan.yaml --generation m1 -o known-chip",
        "infer new-chip -o inferred/h16.yaml --like m1 --like-probes known-chip",
    ):
        subprocess.run([sys.executable, "-m", "anefw", *arguments.split()], cwd=scratch, check=True)
    shutil.copytree(scratch / "inferred", output)


if __name__ == "__main__":
    add_release(HERE / sys.argv[1])

"""Add a release: `python tests/released/add_release.py COMMIT`.

It installs that commit into a scratch folder, and has that code write a folder beside this file.
"""

import argparse
import lzma
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
NEUTRAL_FOLDER = "/user/"
"""It stands in the knowledge base for the folder `user`, so that no machine's path is committed."""
FIRMWARE = "corpus/firmware/toy1_ane_fw_O2.im4p"
"""It fills the views of commands. It is not among the samples, because the tests analyse those again."""
INFERENCE = (
    "probes plan -o plan.yaml",
    "compile plan.yaml --generation m4 -o new-chip",
    "compile plan.yaml --generation m1 -o known-chip",
    "infer new-chip -o inferred/h16.yaml --like m1 --like-probes known-chip",
)
"""The steps of the tutorial on a new chip."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--only-kb", action="store_true", help="for a release whose only news is the file's format")
    parser.add_argument("--source", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.source:
        restart_in_release(arguments.commit)
        return
    folder = HERE / arguments.commit
    folder.mkdir(exist_ok=True)
    store_knowledge_base(arguments.source, folder)
    if not arguments.only_kb:
        store_docs(arguments.source, folder)
        store_specs(arguments.source, folder)


def restart_in_release(commit):
    """Run this script again, in an empty folder and with the release ahead of the anefw that is installed."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        archive, source, site, work = (scratch / part for part in ("source.tar", "source", "site", "work"))
        subprocess.run(["git", "archive", "-o", archive, commit], cwd=HERE.parents[1], check=True)
        shutil.unpack_archive(archive, source)
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", site, source], check=True)
        work.mkdir()
        environment = os.environ | {"PYTHONPATH": f"{site}{os.pathsep}{HERE.parent}"}
        command = [sys.executable, HERE / "add_release.py", *sys.argv[1:], "--source", source]
        subprocess.run(command, cwd=work, env=environment, check=True)


def store_knowledge_base(source, folder):
    import anefw

    assert anefw.__file__.startswith(str(source.parent)), "this anefw is not the release"
    user, db = shutil.copytree(HERE / "user", Path("user").resolve()), Path("kb.db")
    (user / "firmware").mkdir()
    shutil.copy(source / FIRMWARE, user / "firmware")
    environment = anefw.Environment(user / "plugins", user / "specs")
    anefw.analyze([user / "samples", user / "firmware"], db=db, jobs=1, environment=environment)
    replace_text(db, f"{user}/", NEUTRAL_FOLDER)
    (folder / "kb.db.xz").write_bytes(lzma.compress(db.read_bytes()))


def replace_text(db, old, new):
    columns = """SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND c.type = 'TEXT'"""
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        for table, column in connection.execute(columns).fetchall():
            update = f'UPDATE "{table}" SET "{column}" = replace("{column}", :old, :new) WHERE instr("{column}", :old)'
            connection.execute(update, {"old": old, "new": new})
        connection.execute("VACUUM")  # Free pages would still hold the old text.


def store_docs(source, folder):
    from doc_examples import EXAMPLE, pages_in
    from released.shown import shown_names

    pages = {name: path.read_text() for name, path in pages_in(source).items()}
    (folder / "names.txt").write_text("\n".join(sorted(shown_names("\n".join(pages.values())))) + "\n")
    parts = []
    for name, text in pages.items():
        if blocks := [match[0] for match in EXAMPLE.finditer(text)]:
            parts += [f"## {name}", *blocks]
    (folder / "examples.md").write_text("\n\n".join(parts) + "\n")


def store_specs(source, folder):
    """Users infer specs, and start their own from copies of the bundled ones."""
    for arguments in INFERENCE:
        subprocess.run([sys.executable, "-m", "anefw", *arguments.split()], check=True)
    with tarfile.open(folder / "specs.tar.xz", "w:xz") as archive:
        archive.add("inferred", filter=without_owner)
        archive.add(source / "specs", "copied", filter=without_owner)


def without_owner(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    main()

import shlex
from pathlib import Path

import click

from anefw.bundled import bundled_folder
from anefw.cli.analyze import report
from anefw.cli.options import other_database_option, with_environment
from anefw.cli.output import print_lines, print_rows
from anefw.environment import Environment
from anefw.kb.query import DEFAULT_SECONDS, open_query
from anefw.pipeline.analyze import analyze

_SAMPLE_ENDINGS = (".ane", ".elf", ".hwx", ".im4p", ".ko", ".log", ".so", ".td", ".txt")
"""The corpus also holds the sources of its samples."""
_QUESTIONS = {
    "What is in the corpus?": "overview",
    "What does gated_conv.hwx compute?": (
        "SELECT task, function, expression FROM operations JOIN images USING (image) WHERE path LIKE '%gated_conv.hwx'"
    ),
    "Where does each generation keep the input's width?": (
        "SELECT generation, register, address, lsb, width, reset, evidence FROM spec_fields "
        "WHERE role = 'input.width' ORDER BY generation"
    ),
    "Which registers does the driver touch?": (
        "SELECT function, direction, width, offset, strides FROM mmio_accesses JOIN images USING (image) "
        "WHERE path LIKE '%toy_engine.ko' ORDER BY address LIMIT 8"
    ),
    "Which commands does the firmware take?": (
        "SELECT generation, id, name, handler FROM commands WHERE name LIKE '%PROGRAM%' ORDER BY generation, id"
    ),
}


@click.command()
@other_database_option("The knowledge base.", default="demo.db")
@with_environment
def demo(db: Path, environment: Environment) -> None:
    """Analyse the bundled corpus, and show a few answers."""
    samples = sorted(path for path in bundled_folder("corpus").glob("*/*") if path.suffix in _SAMPLE_ENDINGS)
    report(analyze(samples, db=db, progress=True, environment=environment), db)
    for question, sql in _QUESTIONS.items():
        print_lines(["", question, f'$ anefw query --db {shlex.quote(str(db))} "{sql}"', ""])
        with open_query(sql, {}, db, DEFAULT_SECONDS, environment) as result:
            print_rows(result.columns, result.rows, hex_columns=result.hex_columns)
    manual = f"`anefw report --db {shlex.quote(str(db))} -o manual` writes all this as a site."
    print_lines(["", manual, "These samples are synthetic. `anefw corpus fetch` downloads real ones."])

import pytest

import anefw


@pytest.fixture(scope="session")
def solved(tmp_path_factory):
    """Analyse files, and give a function that selects from a view the rows of one of them."""

    def analyse(*paths, **settings):
        db = tmp_path_factory.mktemp("solved") / "kb.db"
        assert anefw.analyze(paths, db=db, only=["examples", "registers"], **settings).errors == []

        def select(file, columns, view, where="1"):
            images = "SELECT image FROM images WHERE instr(last_path, :file)"
            sql = f"SELECT {columns} FROM {view} WHERE image IN ({images}) AND {where}"
            return [tuple(row.values()) for row in anefw.query(sql, {"file": file}, db=db)]

        select.db = db
        return select

    return analyse

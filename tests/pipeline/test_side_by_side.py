"""Analyzers of one image that do not need each other run at the same time."""

import anefw
from helpers import PROGRAMS, rows, write

# The first ends only after the second has, so run one after the other they would time out.
MEETING = """
    import pathlib, time, anefw
    MARK = pathlib.Path(__file__).with_name("mark")
    class First(anefw.Analyzer):
        name, produces = "first", (anefw.Lint,)
        def accepts(self, image):
            return True
        def analyze(self, image, context):
            self.meet()
            yield anefw.Lint(rule="met", location="program", message=self.name)
        def meet(self):
            while not MARK.exists():
                time.sleep(0.01)
            time.sleep(0.2)
    class Second(First):
        name = "second"
        def meet(self):
            MARK.touch()
    anefw_analyzers = anefw.hookimpl(lambda: [First(), Second()])
"""


def test_they_meet_and_are_stored_in_the_order_of_the_plan(tmp_path):
    write(tmp_path / "plugins" / "meeting.py", MEETING)
    environment, db = anefw.Environment(plugin_dirs=[tmp_path / "plugins"]), tmp_path / "kb.db"
    only = ["first", "second"]
    summary = anefw.analyze(PROGRAMS / "rectify.hwx", db=db, only=only, jobs=2, timeout=120, environment=environment)
    assert summary.errors == []
    assert rows(db, "SELECT analyzer FROM runs WHERE analyzer IN ('first', 'second') ORDER BY run") == [
        ("first",),
        ("second",),
    ]

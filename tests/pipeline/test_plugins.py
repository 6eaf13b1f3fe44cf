import json
import textwrap

import pytest

import anefw
from helpers import AMPLE_SECONDS, PROGRAMS, ROOT, cli, rows, write

PRELUDE = """
import dataclasses, os, signal, time
import anefw

@dataclasses.dataclass(frozen=True, kw_only=True)
class Number(anefw.Finding):
    view = "numbers"
    subject = "it's {value:#x}"
    summary = "{note}"
    value: anefw.Address
    note: str | None = None
    evidence: anefw.Evidence = "observed"

class Base(anefw.Analyzer):
    name = "first"
    produces = (Number,)
    def accepts(self, image):
        return image.source.name.endswith(".txt")

@anefw.hookimpl
def anefw_analyzers():
    return [kind() for kind in reversed(Base.__subclasses__())]
"""

CHAIN = """
@dataclasses.dataclass(frozen=True, kw_only=True)
class Total(anefw.Finding):
    view = "totals"
    total: float

@dataclasses.dataclass(frozen=True)
class First(Base):
    step: int = 1
    def split(self, image):
        return list(image.source.data)
    def analyze(self, image, context):
        yield Number(value=2**64 - context.part * self.step, note=str(1 / context.part))

class Second(Base):
    name = "second"
    requires, produces = (Number,), (Total,)
    def split(self, image):
        return ["even", "odd"]
    def analyze(self, image, context):
        yield sum(2**64 - number.value for number in context.findings(Number)[context.part == "odd" :: 2])
    def combine(self, image, results, context):
        yield Total(total=results[0] * 100 + results[1], evidence="inferred")
"""


@pytest.fixture
def run(tmp_path):
    """Analyse a folder with a plugin, and return the summary."""

    def analyse(plugin, files=None, **arguments):
        write(tmp_path / "plugins/anefw_mine.py", PRELUDE + textwrap.dedent(plugin))
        for name, data in (files or {"a.txt": b"\1\2\3"}).items():
            write(tmp_path / "in" / name, data)
        environment = anefw.Environment([tmp_path / "plugins"])
        return anefw.analyze(tmp_path / "in", db=tmp_path / "kb.db", environment=environment, **arguments)

    return analyse


def test_an_option_that_may_be_none_is_read_as_its_type(run, tmp_path):
    plugin = """
    @dataclasses.dataclass(frozen=True)
    class First(Base):
        start: int | None = None
        def analyze(self, image, context):
            yield Number(value=self.start + 1)
    """
    assert run(plugin, options={"first": {"start": "0x10"}}).errors == []
    assert rows(tmp_path / "kb.db", "SELECT value FROM numbers") == [(17,)]


@pytest.mark.parametrize("jobs", [1, 3])
def test_requires_split_and_combine(run, tmp_path, jobs):
    assert run(CHAIN, only="second", jobs=jobs).analysed == 1
    assert rows(tmp_path / "kb.db", "SELECT plugin, total, evidence FROM totals") == [("mine", 402, "inferred")]
    found = "SELECT subject, summary FROM findings WHERE kind = 'numbers'"
    assert rows(tmp_path / "kb.db", found)[:2] == [
        ("it's 0xffffffffffffffff", "1.0"),
        ("it's 0xfffffffffffffffe", "0.5"),
    ]


def test_a_finished_run_is_repeated_only_when_something_changed(run, tmp_path):
    outcomes = [
        run(CHAIN).analysed,
        run(CHAIN).analysed,
        run(CHAIN, force=True).analysed,
        run(CHAIN + "# edited").analysed,
        run(CHAIN + "# edited", options={"first": {"step": "2"}}).analysed,
    ]
    assert outcomes == [1, 0, 1, 1, 1]
    assert rows(tmp_path / "kb.db", "SELECT total, (SELECT count(*) FROM numbers) FROM totals") == [(804, 3)]


@pytest.mark.parametrize("rounds", [[[1], [2, 3], [4], [5, 6], [7]], [[1, 2], [3, 4]], [[1], [2]]])
def test_an_analyzer_may_name_more_parts_after_the_first(run, tmp_path, rounds):
    plugin = f"""
    class Rounds(Base):
        def split(self, image):
            return {rounds[0]}
        def split_again(self, image, results, context):
            return next((parts for parts in {rounds} if parts[0] not in results), [])
        def analyze(self, image, context):
            yield context.part
        def combine(self, image, results, context):
            yield Number(value=1, note=str(results))
    """
    assert run(plugin).errors == []
    assert rows(tmp_path / "kb.db", "SELECT note FROM numbers") == [(str([n for parts in rounds for n in parts]),)]


def test_a_changed_spec_repeats_only_its_generation(tmp_path):
    def analysed(*spec_dirs):
        environment = anefw.Environment(spec_dirs=spec_dirs)
        return anefw.analyze(PROGRAMS, db=tmp_path / "kb.db", only="decode", environment=environment).analysed

    patch = "generation: h16\nextends: h16\nblocks: {common: {registers: {input_width: {reset: 128}}}}"
    assert [analysed(), analysed(), analysed(write(tmp_path / "specs/a.yaml", patch).parent)] == [4, 0, 1]
    assert rows(tmp_path / "kb.db", "SELECT in_w FROM operations WHERE generation = 'h16'") == [(128,)]


def test_skipping_an_analyzer_skips_what_needs_it(run, tmp_path):
    run(CHAIN, skip="first")
    assert rows(tmp_path / "kb.db", "SELECT count(*) FROM runs WHERE plugin = 'mine'") == [(0,)]


def test_a_failed_part_fails_its_run_and_those_that_need_it(run, tmp_path):
    summary = run(CHAIN, {"a.txt": b"\1\0"})
    assert [error.message.split(" (")[0] for error in summary.errors] == [
        "first: ZeroDivisionError: division by zero",
        "second: it needs the findings of first, which failed",
    ]
    assert rows(tmp_path / "kb.db", "SELECT count(*) FROM numbers") == [(0,)]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("time.sleep(3600)", "timed out after"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "signal 11"),
        ("os._exit(7)", "exited with code 7"),
        ("raise SystemExit", "SystemExit"),
        ("bytearray(1 << 50)", "MemoryError"),
        ("yield 'text'", "not in its `produces`"),
        ("yield Number(value=-1)", "not a 64-bit address"),
        ("yield Number(value=1, note=b'bytes')", "cannot be stored"),
        ("yield Number(value=1, evidence='sure')", "unknown evidence"),
    ],
)
def test_a_faulty_job_costs_only_itself(run, tmp_path, fault, cause):
    plugin = f"""
    import faulthandler
    class Faulty(Base):
        def analyze(self, image, context):
            faulthandler.disable()
            yield Number(value=len(image.source.data))
            if image.source.data == b"bad":
                {fault}
    """
    # A short limit ends the hang soon. On a busy machine it may end a sound job too, and then a longer one is tried.
    for timeout in (3, 30, AMPLE_SECONDS) if "sleep" in fault else (AMPLE_SECONDS,):
        summary = run(plugin, {"a.txt": b"good", "b.txt": b"bad", "c.txt": b"better"}, timeout=timeout, only="first")
        if [error.plugin for error in summary.errors] == ["mine"]:
            break
    assert (summary.failed, summary.files) == (1, 3)
    ((path, name, message),) = rows(tmp_path / "kb.db", "SELECT * FROM errors")
    assert (path, name) == (str(tmp_path / "in/b.txt"), "mine")
    assert cause in message
    assert rows(tmp_path / "kb.db", "SELECT value FROM numbers ORDER BY value") == [(4,), (6,)]


def test_a_failure_keeps_earlier_findings_and_is_retried(run, tmp_path):
    plugin = "class A(Base):\n    def analyze(self, image, context):\n        yield Number(value={})"
    run(plugin.format(5))
    assert [run(plugin.format("1 / 0")).failed for _ in range(2)] == [1, 1]
    assert rows(tmp_path / "kb.db", "SELECT value FROM numbers") == [(5,)]
    run(plugin.format(6))
    assert rows(tmp_path / "kb.db", "SELECT value, (SELECT count(*) FROM errors) FROM numbers") == [(6, 0)]


def test_a_finding_type_may_gain_a_column_and_outlives_its_plugin(run, tmp_path):
    plugin = """
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Thing(anefw.Finding):
        view = "things"
        a: int = 1
        {}
    class A(Base):
        produces = (Thing,)
        def analyze(self, image, context):
            yield Thing(evidence="observed")
    """
    run(plugin.format(""))
    (tmp_path / "in/a.txt").unlink()
    run(plugin.format("b: tuple[str, ...] = ('x',)"), {"b.txt": b"other"})
    anefw.analyze(PROGRAMS / "rectify.hwx", db=tmp_path / "kb.db", only="decode")
    assert sorted(rows(tmp_path / "kb.db", "SELECT a, b FROM things"), key=str) == [(1, '["x"]'), (1, None)]
    assert rows(tmp_path / "kb.db", "SELECT count(*) FROM findings WHERE kind = 'things'") == [(2,)]


ANALYZER = "class A(Base):\n    analyze = None\n    "


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("def (", "SyntaxError"),
        ("@anefw.hookimpl\ndef anefw_analysers(): pass", "anefw_analysers"),
        ("@anefw.hookimpl\ndef anefw_loaders(): return [Base]", "not an instance of anefw.Loader"),
        (ANALYZER + "name = 'decode'", "has an analyzer of this name"),
        (ANALYZER + "views = {'tasks': 'SELECT 1'}", "'tasks' is taken"),
        (ANALYZER + "views = {'mine': 'SELECT * FROM nowhere'}", "no such table"),
        (ANALYZER + "produces, requires = (), (Number,)", "which no analyzer produces"),
        (ANALYZER + "produces = (int,)", "must be a frozen dataclass"),
    ],
)
def test_a_broken_plugin_is_reported_and_the_rest_run(tmp_path, plugin, cause):
    folder, db = write(tmp_path / "plugins/broken.py", PRELUDE + plugin).parent, tmp_path / "kb.db"
    result = cli("analyze", PROGRAMS / "rectify.hwx", "--db", db, "--plugin-dir", folder)
    assert "plugin broken" in result.stderr
    assert cause in result.stderr
    assert rows(db, "SELECT count(*) FROM tasks") == [(1,)]
    assert rows(db, "SELECT plugin FROM errors") == [("broken",)]


def test_plugins_are_listed_by_short_name(tmp_path):
    write(tmp_path / "anefw_bad.py", "raise RuntimeError('no')")
    listed = {
        row["name"]: row for row in json.loads(cli("plugins", "--plugin-dir", tmp_path, "--format", "json").stdout)
    }
    assert (listed["decode"]["status"], listed["symbolic"]["status"]) == ("ok", "ok")
    assert listed["bad"]["status"].startswith("failed: RuntimeError: no")


def test_the_hooks_for_loaders_writers_specs_and_commands(tmp_path):
    write(tmp_path / "plugins/pack/specs/toy.yaml", "generation: toy\nextends: h16")
    write(
        tmp_path / "plugins/pack/__init__.py",
        """
        import functools, pathlib, click, anefw

        class Pair(anefw.Loader):
            format = "pair"
            def probe(self, source, specs):
                return source.data[:4] == b"PAIR"
            def load(self, source, specs):
                read = functools.partial(bytes, source.data[4:])
                members = anefw.Member("a", read), anefw.Member("b", read)
                return anefw.Container(source=source, format="pair", members=members)

        class Count(anefw.Writer):
            suffixes = (".count",)
            def write(self, program, specs):
                return b"%d" % len(program.tasks)

        anefw_loaders = anefw.hookimpl(lambda: [Pair()])
        anefw_writers = anefw.hookimpl(lambda: [Count()])
        anefw_specs = anefw.hookimpl(lambda: [pathlib.Path(__file__).with_name("specs")])
        anefw_commands = anefw.hookimpl(lambda: [click.Command("hello", callback=lambda: print("hi"))])
        """,
    )
    with_plugin, db = ("--plugin-dir", tmp_path / "plugins"), tmp_path / "kb.db"
    assert cli(*with_plugin, "hello").stdout == "hi\n"
    assert "toy" in cli(*with_plugin, "spec", "check").stdout
    cli("convert", PROGRAMS / "gated_conv.hwx", "-o", tmp_path / "a.count", *with_plugin)
    assert (tmp_path / "a.count").read_text() == "3"

    program = (PROGRAMS / "rectify.hwx").read_bytes()
    write(tmp_path / "in/loose", program)
    write(tmp_path / "in/nested", b"PAIRPAIR" + program)
    assert "8 files" in cli("analyze", tmp_path / "in", "--db", db, "--only", "decode", *with_plugin).stdout
    found = rows(db, "SELECT path, image, parent_sha256 IS NOT NULL FROM images WHERE kind = 'program' ORDER BY path")
    names = ["loose", "nested!a!a", "nested!a!b", "nested!b!a", "nested!b!b"]
    assert found == [(str(tmp_path / "in" / name), found[0][1], name != "loose") for name in names]
    assert rows(db, "SELECT count(*) FROM tasks") == [(1,)]


def test_the_example_plugin(shared, tmp_path):
    example = ROOT / "examples/anefw-cycles"
    assert len((example / "anefw_cycles.py").read_text().splitlines()) < 40
    program, db = shared / "samples/programs/atan2_29c5a3.hwx", tmp_path / "kb.db"
    cli("analyze", program, "--db", db, "--plugin-dir", example, "--only", "cycles")
    # The key gives 0x009c00f5 as the first task's second header word.
    assert rows(db, "SELECT cycles FROM task_cycles WHERE task = 0") == [(0xF5,)]


CORPUS = """
@dataclasses.dataclass(frozen=True, kw_only=True)
class Largest(anefw.Finding):
    view = "largest"
    image: str
    label: str
    tasks: int

class Survey(anefw.CorpusAnalyzer):
    name, produces = "survey", (Largest,)
    def accepts(self, generation, specs):
        return generation == "h16"
    def analyze(self, corpus):
        (row,) = corpus.query("SELECT count(*) AS n FROM tasks WHERE generation = :generation")
        image = max(corpus.images("program"), key=lambda image: len(image.source.data))
        label = image.source.hints.parameters["label"] + image.tensors[0].name + image.buffers[0].data.decode()
        yield Largest(image=image.id, label=label, tasks=row["n"], evidence="observed")

anefw_corpus_analyzers = anefw.hookimpl(lambda: [Survey()])
"""


def test_a_corpus_analyzer_follows_its_generations_images(run, tmp_path):
    def folder(name, padding):
        entry = f"{{file: a.td, parameters: {{label: {name}}}, constants: {{file: c, slot: 9}}, tensors: [TENSOR]}}"
        entry = entry.replace("TENSOR", "{name: y, slot: 7, direction: out, shape: [1, 8, 4, 256]}")
        stream = (PROGRAMS / "difference.td").read_bytes() + bytes(padding)
        return {
            f"{name}/a.td": stream,
            f"{name}/c": b"!",
            f"{name}/manifest.yaml": f"generation: h16\nimages: [{entry}]",
        }

    found = "SELECT label, tasks, size, run FROM largest JOIN images USING (image, sha256), runs"
    found += " WHERE analyzer = 'survey' AND runs.generation = 'h16'"
    size = (PROGRAMS / "difference.td").stat().st_size
    run(CORPUS, folder("one", 0), only="decode,survey")
    first = rows(tmp_path / "kb.db", found)
    run(CORPUS, {"other.hwx": (PROGRAMS / "rectify.hwx").read_bytes()}, only="decode,survey")
    assert rows(tmp_path / "kb.db", found) == first == [("oney!", 1, size, first[0][3])]
    run(CORPUS, folder("two", 16), only="decode,survey")
    assert [row[:3] for row in rows(tmp_path / "kb.db", found)] == [("twoy!", 2, size + 16)]

    (error,) = run(CORPUS.replace('row["n"]', "1 / 0"), only="decode,survey").errors
    assert rows(tmp_path / "kb.db", "SELECT path, plugin FROM errors") == [error[:2]] == [("h16", "mine")]


@pytest.mark.parametrize("declaration", ["version = '2'", "produces = Number", "views = ['a']", "queries = ('a',)"])
def test_a_declaration_of_the_wrong_type_costs_only_its_plugin(declaration, tmp_path):
    write(tmp_path / "wrong.py", f"{PRELUDE}\nclass Wrong(Base):\n    {declaration}\n    analyze = print\n")
    listed = json.loads(cli("plugins", "--plugin-dir", tmp_path, "--format", "json").stdout)
    failed = {row["name"]: row["status"] for row in listed if row["status"] != "ok"}
    assert list(failed) == ["wrong"]
    assert f"Wrong.{declaration.split()[0]} must be" in failed["wrong"]


def test_a_class_in_place_of_an_instance_is_named(tmp_path):
    source = """
        import anefw
        class Mine(anefw.Analyzer):
            name, produces, accepts, analyze = "mine", (), None, None
        anefw_analyzers = anefw.hookimpl(lambda: [Mine])
    """
    write(tmp_path / "mine.py", source)
    assert "give an instance of it: Mine()" in cli("plugins", "--plugin-dir", tmp_path).output

"""Every option that writes is tried on an input, on a stranger's file and on a full disk."""

import hashlib
import json
import os
import resource
import shutil
import urllib.request
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import anefw
from anefw.cli.main import main
from helpers import PROGRAMS, ROOT, cli, contents, write

CALL = "emulate toy.ko --call toy_set_mode --set x1=2 --no-symbolic"
# A command line for each option. Its first file is an input. What the option writes has a name that starts with `out`.
OUTPUTS = {
    "asm --output": "asm rectify.asm -o out.td",
    "compile --output": "compile plan.yaml -g m1 -o out",
    "convert --output": "convert conv.hwx -o out.td",
    "convert --sections": "convert rectify.hwx -o other.ane --sections out",
    "corpus copy --output": "corpus copy -o out",
    "corpus fetch --output": "corpus fetch --samples list.yaml -o out",
    "decompile --output": "decompile conv.hwx -o out.onnx",
    "emulate --save": f"{CALL} --buffer b=16 --save b=out.bin",
    "export --output": "export --db kb.db --format jsonl -o out.jsonl",
    "infer --output": "infer stream/a.bin -o out.yaml",
    "merge --output": "merge kb.db -o out.db",
    "mutate --output": "mutate rectify.hwx --set ne.activation=none -o out",
    "perf fit --output": "perf fit timings.csv -o out.png",
    "perf plan --output": "perf plan -o out.yaml --sheet other.csv",
    "perf plan --sheet": "perf plan -o other.yaml --sheet out.csv",
    "probes build --output": "probes build plan.yaml -o out",
    "probes plan --output": "probes plan -o out.yaml",
    "report --output": "report --db kb.db -o out",
    "run --dump": "run rectify.hwx --random 0 -o other.npz --dump out",
    "run --output": "run rectify.hwx --random 0 -o out.npz",
    "spec suggest --output": "spec suggest real/a.td -o out",
    "timeline --output": "timeline submit.log -o out.json",
    "weights --output": "weights conv.hwx -o out.npz",
}
DATABASES = {
    "analyze --db": "analyze conv.hwx --only decode --jobs 1",
    "demo --db": "demo",
    "diff --db": "diff toy.ko toy.ko",
    "disasm --db": "disasm toy.ko --function toy_set_mode",
    "emulate --db": CALL,
    "explain --db": "explain toy.ko --function toy_set_mode",
    "forget --db": "forget rectify.hwx",
    "notes --db": "notes toy.ko --from clock.ko",
}
ONLY_READ = {
    *(f"{verb} --db" for verb in ("export", "query", "report", "serve", "status", "timeline")),
    *(f"{verb} --input" for verb in ("compile", "mutate", "precision", "run")),
    "emulate --file",
    "export --image",
}
KEEP_NO_RECEIPT = ("corpus copy --output", "corpus fetch --output")


def options_for_files(command, context, verb=""):
    """Every option that takes the name of a file that need not exist."""
    for option in command.params:
        is_path = isinstance(option.type, click.Path | click.File) or "FILE" in (option.metavar or "")
        if isinstance(option, click.Option) and is_path and not getattr(option.type, "exists", False):
            yield f"{verb}{option.opts[-1]}"
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from options_for_files(command.get_command(context, name), context, f"{verb}{name} ")


def test_no_option_is_left_out():
    assert set(options_for_files(main, click.Context(main))) == OUTPUTS.keys() | DATABASES.keys() | ONLY_READ


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name, sample in {
        "clock.ko": "versions/toy_clock_1.ko",
        "rectify.asm": "programs/rectify.asm",
        "rectify.hwx": "programs/rectify.hwx",
        "conv.hwx": "programs/gated_conv.hwx",
        "toy.ko": "drivers/toy_engine.ko",
        "timings.csv": "timings/planted.csv",
        "submit.log": "traces/submit.log",
        "real/a.td": "programs/difference.td",
    }.items():
        write(folder / name, (ROOT / "corpus" / sample).read_bytes())
    write(folder / "real/manifest.yaml", f"generation: {anefw.load(PROGRAMS / 'difference.td').generation}")
    write(folder / "plan.yaml", anefw.probe_plan_text({"a": {"op": "sigmoid", "c": 4, "h": 1, "w": 4}}))
    labels = {"opcode": [number * 7 % 5 for number in range(60)], "size": [number * 11 % 13 for number in range(60)]}
    write(folder / "stream/a.bin", bytes(value for pair in zip(*labels.values(), strict=True) for value in pair))
    listing = {"generation": "toy", "images": [{"file": "a.bin", "parameters": labels}]}
    write(folder / "stream/manifest.yaml", json.dumps(listing))
    digest = hashlib.sha256(b"sample").hexdigest()
    sample = {"file": "a.hwx", "url": "http://localhost/a", "sha256": digest, "licence": "MIT"}
    write(folder / "list.yaml", json.dumps({"samples": [sample]}))
    anefw.analyze(folder / "rectify.hwx", db=folder / "kb.db", only=["decode"])
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    sample = write(tmp_path / "download", b"sample")
    monkeypatch.setattr(urllib.request, "urlopen", lambda *_, **__: sample.open("rb"))


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@contextmanager
def full_disk(room=1):
    """The kernel refuses to write more than this to any file, whatever code asks it to."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def fails_and_changes_nothing(*arguments, room=resource.RLIM_INFINITY):
    before = snapshot()
    with full_disk(room):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code and "error: " in result.stderr, result.output
    assert snapshot() == before
    return result.stderr


# coremltools closes a temporary file late, and on the full disk that fails too.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("option", OUTPUTS)
def test_an_output_loses_nothing(option, tmp_path, monkeypatch):
    if option == "probes build --output" and not find_spec("coremltools"):
        pytest.skip("coremltools has no build for this machine")
    arguments = OUTPUTS[option].split()
    given = next(filter(os.path.isfile, arguments), None)
    cli(*arguments)
    written = sorted(path for path in snapshot() if str(path).startswith("out") and path.name != "manifest.yaml")
    last = written[-1]
    cli(*arguments)

    write(last, b"mine")
    if option == "corpus copy --output":
        cli(*arguments)
    else:
        cause = "no record of writing it" if option in KEEP_NO_RECEIPT else "was changed after anefw wrote it"
        assert f"{last} " in (error := fails_and_changes_nothing(*arguments)) and cause in error and "--force" in error
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another account"))
        assert "no record of writing it" in fails_and_changes_nothing(*arguments)
    assert last.read_bytes() == b"mine"

    fails_and_changes_nothing(*arguments, "--force", room=1)
    cli(*arguments, "--force")
    assert last.read_bytes() != b"mine"

    if given:
        last.unlink()
        last.hardlink_to(given)
        assert "is an input" in fails_and_changes_nothing(*arguments, "--force")


@pytest.mark.parametrize("option", DATABASES)
def test_a_knowledge_base_loses_nothing(option):
    arguments = DATABASES[option].split()
    for other in filter(None, (next(filter(os.path.isfile, arguments), None), "timings.csv")):
        assert other in fails_and_changes_nothing(*arguments, "--db", other)
    before = contents("kb.db")
    with full_disk():
        assert "kb.db" in cli(*arguments, "--db", "kb.db", code=1).stderr
    assert contents("kb.db") == before


@pytest.mark.parametrize("flags", ["--save b=toy.ko", "--file b=timings.csv --save b=timings.csv"])
def test_emulate_spares_its_inputs(flags):
    assert "is an input" in fails_and_changes_nothing(*f"{CALL} --buffer b=65536 {flags} --force".split())


def test_a_program_is_not_left_under_an_old_entry():
    """The tasks and the constants fit on the disk, and the manifest does not."""
    write(Path("manifest.yaml"), "# mine\n" * 2000)
    cli("compile", "sigmoid", "--shape", "8", "-g", "m1", "-o", "a.td")
    error = fails_and_changes_nothing("compile", "tanh", "--shape", "16", "-g", "m1", "-o", "a.td", room=8000)
    assert "manifest.yaml" in error

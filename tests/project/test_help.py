"""The commands look alike, explain themselves, and are what the references say."""

import re
import runpy
import shutil
import subprocess
import sys
from collections import defaultdict

import click
import pytest
from click.testing import CliRunner

import anefw
from anefw.cli.main import main
from helpers import PROGRAMS, ROOT, cli, write

GREETING = '''
    import click

    import anefw

    @click.command()
    def greet():
        """Say hello."""

    @anefw.hookimpl
    def anefw_commands():
        return [greet]
'''


def below(context):
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            yield from below(click.Context(group.get_command(context, name), context, name))


@pytest.fixture(scope="module")
def commands():
    return list(below(click.Context(main, info_name="anefw", **main.context_settings)))


@pytest.fixture(scope="module")
def parameters(commands):
    return [(context, parameter) for context in commands for parameter in context.command.params]


def test_every_command_argument_and_option_has_help(commands, parameters):
    helps = {context.command_path: context.command.get_short_help_str(200) for context in commands}
    helps |= {f"{context.command_path} {parameter.name}": parameter.help for context, parameter in parameters}
    assert "anefw spec show generation" in helps
    sentence = re.compile(r"\S.*\.(  \[default: .*\])?\s*", re.DOTALL)
    assert [name for name, text in helps.items() if not sentence.fullmatch(text or "")] == []


def test_an_option_is_written_the_same_everywhere(parameters):
    by_flag = defaultdict(set)
    for _, parameter in parameters:
        for flag in parameter.opts if isinstance(parameter, click.Option) else ():
            by_flag[flag].add(tuple(parameter.opts))
    assert by_flag["-o"] == {("-o", "--output")}
    assert {flag: forms for flag, forms in by_flag.items() if len(forms) > 1} == {}


def test_help_says_which_options_repeat_and_what_they_take(parameters):
    options = [(context, option) for context, option in parameters if isinstance(option, click.Option)]
    assert [option.opts for _, option in options if option.multiple != ("Repeatable." in option.help)] == []
    vague = [
        option.opts
        for context, option in options
        if not option.is_flag and option.make_metavar(context) in ("INTEGER", "FLOAT")
    ]
    assert vague == []


def test_help_lists_each_verb_once_under_a_heading(commands, tmp_path):
    text = cli("--help").stdout
    listed = re.findall(r"^  ([a-z]+)  +\S", text, re.MULTILINE)
    assert listed[0] == "demo"
    assert sorted(listed) == [context.info_name for context in commands if context.parent is commands[0]]
    write(tmp_path / "greeting.py", GREETING)
    assert re.search(r"From other plugins:\n  greet +Say hello", cli("--plugin-dir", tmp_path, "--help").stdout)


@pytest.mark.parametrize(
    ("arguments", "message", "helper"),
    [
        (["analyse"], "unknown command 'analyse'; did you mean 'analyze'?", "anefw"),
        (["explian"], "unknown command 'explian'; did you mean 'explain'?", "anefw"),
        (["spec", "chek"], "unknown command 'chek'; did you mean 'check'?", "anefw spec"),
        (["--verbose"], "no such option", "anefw"),
        (["explain"], "missing argument 'FILE'", "anefw explain"),
        (["analyze", ".", "-j", "0"], "invalid value for '-j' / '--jobs': it must be at least 1", "anefw analyze"),
        (["query", "--timeout", "nan"], "invalid value for '--timeout': 'nan' is not a number", "anefw query"),
    ],
)
def test_misuse_is_one_line_and_a_pointer_to_help(arguments, message, helper):
    error, pointer = cli(*arguments, code=2).stderr.splitlines()
    assert error.startswith(f"error: {message}")
    assert pointer == f"see `{helper} --help`"


def test_a_named_query_mentions_its_parameters_only_when_it_finds_nothing(tmp_path):
    anefw.analyze(PROGRAMS / "rectify.hwx", db=tmp_path / "kb.db", only=["decode"])
    assert cli("query", "role", "--db", tmp_path / "kb.db").stderr == ""
    assert "takes -p role=VALUE" in cli("query", "field", "--db", tmp_path / "kb.db").stderr


def test_the_references_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]()
    assert len(pages) == 2
    for name, text in pages.items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `make docs`"


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("ex", ["plain,explain", "plain,export"]),
        ("--plugin-dir . gr", ["plain,greet"]),
        ("spec s", ["plain,show", "plain,suggest"]),
        ("spec show h13", ["plain,h13"]),
        ("explain -g h16", ["plain,h16"]),
        ("query cov", ["plain,coverage"]),
        ("query --format c", ["plain,csv"]),
        ("views tens", ["plain,tensors"]),
        ("analyze --only dec", ["plain,decode"]),
        ("analyze --ret", ["plain,--retry-failed"]),
        ("explain a.h", ["file,a.h"]),
        ("diff a b", ["file,b"]),
    ],
)
def test_completion_offers_verbs_names_and_files(line, offered, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "greeting.py", GREETING).parent)
    asked = {"_ANEFW_COMPLETE": "bash_complete", "COMP_WORDS": f"anefw {line}", "COMP_CWORD": str(len(line.split()))}
    assert CliRunner().invoke(main, env=asked, catch_exceptions=False).stdout.split() == offered


@pytest.mark.parametrize(("shell", "last_word"), [("zsh", "2"), ("fish", "cov")])
def test_each_shell_gets_an_answer_to_what_its_script_asks(shell, last_word):
    variable, request = re.search(r"(_[A-Z_]+)=([a-z_]+)", cli("completion", shell).stdout).groups()
    asked = {variable: request, "COMP_WORDS": "anefw query cov", "COMP_CWORD": last_word}
    assert re.findall(r"\w+", CliRunner().invoke(main, env=asked).stdout)[:2] == ["plain", "coverage"]


def test_bash_completes_with_the_script(tmp_path):
    if not shutil.which("bash"):
        pytest.skip("bash is not installed")
    program = write(tmp_path / "anefw", f'#!/bin/sh\nexec "{sys.executable}" -m anefw "$@"\n')
    program.chmod(0o755)
    pressing_tab = """COMP_WORDS=(anefw query cov) COMP_CWORD=2
        $(complete -p anefw | awk '{ print $(NF - 1) }') "$0"; echo "${COMPREPLY[@]}" """
    script = cli("completion", "bash").stdout + pressing_tab
    assert subprocess.run(["bash", "-c", script, program], capture_output=True, text=True).stdout == "coverage\n"

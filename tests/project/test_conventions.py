"""The rules that keep the public surface small and documented."""

import ast
import importlib

import pytest

from anefw import hookspecs
from helpers import ROOT

PUBLIC_MODULES = ("anefw", *(f"anefw.{name}" for name in ("arm64", "code", "graph", "isa", "spec", "cli", "document")))
PAGES = {path.name: path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_every_public_name_exists(name):
    module = importlib.import_module(name)
    assert [export for export in module.__all__ if not hasattr(module, export)] == []


def test_plugins_use_only_the_public_api():
    public = {name: set(importlib.import_module(name).__all__) for name in PUBLIC_MODULES}
    private = []
    for path in (*(ROOT / "plugins").rglob("*.py"), *(ROOT / "examples").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "anefw":
                private += [(path, name.name) for name in node.names if name.name not in public.get(node.module, ())]
            elif isinstance(node, ast.Import):
                private += [
                    (path, name.name)
                    for name in node.names
                    if name.name.startswith("anefw.") and name.name not in public
                ]
    assert private == []


def test_every_hook_is_documented():
    hooks = [name for name in vars(hookspecs) if name.startswith("anefw_")]
    assert hooks
    assert [hook for hook in hooks if f"`{hook}" not in PAGES["plugins.md"]] == []

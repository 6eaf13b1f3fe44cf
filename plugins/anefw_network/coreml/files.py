"""Find the program and the weights in each of Core ML's containers."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from anefw import UnsupportedError, blaming, read_file
from anefw_network.coreml.program import OLDER_KIND, MilProgram
from anefw_network.coreml.weights import ModelFolder
from anefw_network.translating import DamagedModelError


def open_model(path: Path) -> tuple[MilProgram, ModelFolder]:
    path.stat()  # The system's own words are the best for a path that is not there.
    match path.suffix.lower():
        case ".mlpackage":
            return _package(path)
        case ".mlmodelc":
            return _compiled(path)
    folder = ModelFolder(root=path.parent, anchor=path, home=path.parent)
    return (_text(path) if path.suffix.lower() == ".mil" else _protobuf(path)), folder


def _package(path: Path) -> tuple[MilProgram, ModelFolder]:
    folder = _folder(path, "Manifest.json")
    manifest = _json(folder.anchor)
    try:
        name = "Data/" + manifest["itemInfoEntries"][manifest["rootModelIdentifier"]]["path"]
    except (KeyError, TypeError, IndexError):
        raise DamagedModelError("its Manifest.json names no root model") from None
    model = folder.find(name)
    return _protobuf(model), replace(folder, home=model.parent)


def _compiled(path: Path) -> tuple[MilProgram, ModelFolder]:
    if not (path / "model.mil").exists():
        if (path / "model.espresso.net").exists():
            raise UnsupportedError(OLDER_KIND)
        if (path / "model0").is_dir():
            raise UnsupportedError(f"it is a pipeline; give one of its parts, such as {path / 'model0' / 'model.mil'}")
    folder = _folder(path, "model.mil")
    program = _text(folder.anchor)
    if len(program.functions) > 1 and (path / "metadata.json").exists():
        match _json(folder.find("metadata.json")):
            case [{"defaultFunctionName": str(default)}, *_]:
                program = replace(program, default=default)
    return program, folder


def _folder(path: Path, first_file: str) -> ModelFolder:
    if not (path / first_file).is_file():
        raise DamagedModelError(f"a {path.suffix} is a folder with a file {first_file}, and this is not")
    return ModelFolder(root=path, anchor=path / first_file, home=path)


def _json(path: Path) -> Any:
    try:
        return json.loads(read_file(path))
    except (ValueError, RecursionError):
        raise DamagedModelError(f"its {path.name} is no JSON, or is cut short") from None


def _text(path: Path) -> MilProgram:
    from anefw_network.coreml.text import parse_text

    with blaming(path):
        return parse_text(read_file(path).decode("utf-8-sig", errors="replace"))


def _protobuf(path: Path) -> MilProgram:
    from anefw_network.coreml.messages import parse_model

    return parse_model(read_file(path))

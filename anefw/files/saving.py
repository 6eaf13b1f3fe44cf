"""Save a program whole: its file, and the manifest entry and the constants that its format does not hold."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anefw.environment import Environment
from anefw.errors import AnefwError, UsageError, blaming
from anefw.files.manifest_editor import Entry, ManifestEditor
from anefw.files.writing import remove_file, write_file, writing_together
from anefw.isa.memory import Tensor
from anefw.isa.program import Program
from anefw.model.contracts import Writer, Written

if TYPE_CHECKING:
    from anefw.graph import Host


def save(
    program: Program,
    path: Path | str,
    parameters: Mapping[str, Any] | None = None,
    *,
    host: "Host | None" = None,
    force: bool = False,
    writer: Writer | None = None,
    environment: Environment | None = None,
) -> Program:
    """Write a program in the format that the name's ending picks: `.td`, `.hwx`, `.ane` or `.anec`.

    Its folder's manifest gets what the format cannot say, with a probe's `parameters`, and marks it as synthetic.
    `host` is that of a `CompiledModel`, and is written beside the program if the model needs it.
    Either all of it is written or nothing, by the rule of `write_file`. Return it with the slots that it has there.
    """
    path = Path(path)
    environment = environment or Environment()
    host = host if host and host.is_needed else None
    with blaming(path):
        writer = writer or _writer(path, environment)
        written = writer.write_all(program, environment.specs, path.name)
    with writing_together():
        write_file(path, written.data, force=force)
        for name, data in written.companions.items():
            if data is None:
                remove_file(path.with_name(name), force=force)
            else:
                write_file(path.with_name(name), data, force=force)
        manifest = ManifestEditor.of_batch(path.parent)
        needs_entry = not writer.describes_itself or program.layer_names or written.lacks_tensors or host
        if not needs_entry and not manifest.lists(path.name):
            return written.program
        if path.is_symlink():
            raise UsageError(f"{path} is a link, and the file behind it would keep its old entry; name that file")
        constants = {} if writer.holds_bindings else _constants(program, path)
        bindings = _bindings(written, writer) | {"host": host and _host_name(path)}
        manifest.add(_entry(program, path, parameters, bindings, constants), force=force)
        _write_host(host, path, manifest, force)
        _write_constants(program, path, constants, manifest, force)
        manifest.write()
    return written.program


def _writer(path: Path, environment: Environment) -> Writer:
    writers = {suffix: writer for _, writer in environment.writers for suffix in writer.suffixes}
    if path.suffix.lower() not in writers:
        raise UsageError(f"the name's ending picks the format; use one of {', '.join(sorted(writers))}")
    return writers[path.suffix.lower()]


def _constants(program: Program, path: Path) -> dict[str, int]:
    """The name of a file for each slot of constants."""
    slots = [buffer.slot for buffer in program.buffers if buffer.data is not None]
    return {f"{path.stem}.const" if len(slots) == 1 else f"{path.stem}.slot{slot}.const": slot for slot in slots}


def _write_constants(
    program: Program, path: Path, constants: dict[str, int], manifest: ManifestEditor, force: bool
) -> None:
    data = {buffer.slot: buffer.data or b"" for buffer in program.buffers}
    for file, slot in constants.items():
        if manifest.is_used_by_others(file, path.name):
            raise AnefwError(f"{path}: another entry of a manifest uses {file}; choose another name")
        write_file(path.with_name(file), data[slot], force=force)
    for file in manifest.companions(path.name, "constants") - constants.keys():
        is_named_for_it = re.fullmatch(rf"{re.escape(path.stem)}(\.slot\d+)?\.const", file)
        if is_named_for_it and not manifest.is_used_by_others(file, path.name):
            remove_file(path.with_name(file), force=force)


def _host_name(path: Path) -> str:
    return f"{path.name}.host.npz"


def _write_host(host: "Host | None", path: Path, manifest: ManifestEditor, force: bool) -> None:
    """That of an earlier program under this name goes with it."""
    file = _host_name(path)
    is_shared = manifest.is_used_by_others(file, path.name)
    if host:
        from anefw.files.host_file import write_host

        if is_shared:
            raise AnefwError(f"{path}: another entry of a manifest uses {file}; choose another name")
        write_file(path.with_name(file), partial(write_host, host), force=force)
    elif file in manifest.companions(path.name, "host") and not is_shared:
        remove_file(path.with_name(file), force=force)


def _entry(
    program: Program, path: Path, parameters: Mapping[str, Any] | None, bindings: Entry, constants: dict[str, int]
) -> Entry:
    layers: dict[str, list[int]] = {}
    for task, name in enumerate(program.layer_names):
        if name:
            layers.setdefault(name, []).append(task)
    entry = {
        "file": path.name,
        "generation": program.spec.generation,
        "synthetic": True,
        "parameters": dict(parameters or {}),
        "constants": _bare_if_alone([{"file": file, "slot": slot} for file, slot in constants.items()]),
        **bindings,
        "layers": layers,
        "source": "written by anefw; not run on a chip",
    }
    return {key: value for key, value in entry.items() if value}


def _bindings(written: Written, writer: Writer) -> Entry:
    """The manifest's keys for a program's tensors and scratch buffers.

    Tensors that were only inferred from the tasks are left out, since in a manifest they would pass for facts.
    """
    program = written.program
    tensors = [_tensor(tensor) for tensor in program.tensors]
    if writer.holds_bindings:
        return {"tensors": tensors} if written.lacks_tensors else {}
    if program.tensors and all(tensor.evidence == "inferred" for tensor in program.tensors):
        return {}
    scratch = [{"slot": buffer.slot, "size": buffer.size} for buffer in program.buffers if buffer.data is None]
    return {"scratch": _bare_if_alone(scratch), "tensors": tensors}


def _tensor(tensor: Tensor) -> Entry:
    entry = {
        "name": tensor.name,
        "slot": tensor.slot,
        "direction": tensor.direction,
        "shape": list(tensor.shape),
        "strides": list(tensor.strides),
    }
    if tensor.offset:
        entry["offset"] = tensor.offset
    return entry if tensor.dtype == "fp16" else entry | {"dtype": tensor.dtype}


def _bare_if_alone(items: list[Entry]) -> Entry | list[Entry]:
    return items[0] if len(items) == 1 else items

"""The host's part of a model, as a .npz beside its program. docs/formats.md has the layout."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from anefw.environment import Environment
from anefw.errors import AnefwError, UsageError, blaming
from anefw.files.arrays import load_arrays
from anefw.files.discovery import Discovery
from anefw.graph import Array, Graph, Host, Node, constant, make_node, placeholder
from anefw.model.images import Hints

_VERSION = 1
_TEXT = "graphs"
"""The member that holds JSON. The others are arrays, which it names."""


def write_host(host: Host, file: BinaryIO) -> None:
    arrays: dict[str, Any] = {}
    parts = {"before": _described(host.before, arrays), "after": _described(host.after, arrays)}
    text = json.dumps({"version": _VERSION, **parts, "state": dict(host.state)})
    arrays[_TEXT] = np.frombuffer(text.encode(), np.uint8)
    np.savez(file, **arrays)


def load_host(program: Path | str, *, environment: Environment | None = None) -> Host | None:
    """The host's part that the manifest gives for a program's file, if it has one."""
    path = Discovery((environment or Environment()).specs, Hints()).locate(Path(program)).listing.host
    if path is None:
        return None
    arrays = load_arrays(path)
    with blaming(path):
        try:
            content = json.loads(arrays[_TEXT].tobytes())
            if content["version"] != _VERSION:
                raise ValueError(f"its version is {content['version']!r}")
            before, after = (_graph(content[part], arrays) for part in ("before", "after"))
            return Host(before=before, after=after, state=dict(content["state"]))
        except (UsageError, LookupError, ValueError, TypeError, AttributeError, RecursionError) as error:
            raise AnefwError(f"this is not the host's part of a model ({error}); compile the model again") from None


def _described(graph: Graph, arrays: dict[str, Array]) -> dict[str, Any]:
    numbers = {node: number for number, node in enumerate(graph.nodes)}
    nodes = [
        {
            "op": node.op,
            "name": node.name,
            "operator": node.operator,
            "dtype": node.dtype,
            "shape": _plain(node.shape, arrays),
            "inputs": [numbers[source] for source in node.inputs],
            "attributes": {key: _plain(value, arrays) for key, value in node.attributes.items()},
        }
        for node in graph.nodes
    ]
    return {"nodes": nodes, "outputs": {name: numbers[node] for name, node in graph.outputs.items()}}


def _plain(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, tuple | list):
        return [_plain(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _restored(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, dict):
        if arrays[value["array"]].dtype.kind not in "fiub":
            raise ValueError(f"{value['array']} holds no numbers")
        return arrays[value["array"]]
    return tuple(_restored(item, arrays) for item in value) if isinstance(value, list) else value


def _graph(content: dict[str, Any], arrays: dict[str, Array]) -> Graph:
    nodes: list[Node] = []
    for entry in content["nodes"]:
        attributes = {key: _restored(value, arrays) for key, value in entry["attributes"].items()}
        if entry["op"] == "input":
            node = placeholder(entry["name"], [int(size) for size in entry["shape"]])
        elif entry["op"] == "constant":
            node = constant(attributes["value"])
        else:
            node = make_node(entry["op"], *(nodes[number] for number in entry["inputs"]), **attributes)
        nodes.append(replace(node, name=str(entry["name"]), operator=str(entry["operator"]), dtype=str(entry["dtype"])))
    outputs = {name: nodes[number] for name, number in content["outputs"].items()}
    return Graph.of([node for node in nodes if node.op == "input"], outputs, nodes)

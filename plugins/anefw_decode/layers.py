"""A program's layers, for `explain` and `diff`."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest

from anefw import Change, UnsupportedError, isa
from anefw.cli import print_json, print_lines
from anefw.graph import Layer, decompile

_KEYS = ("name", "kind", "inputs", "tasks", "input_shape", "output_shape", "kernel", "activation")


def print_layers(program: isa.Program, output_format: str) -> None:
    layers = decompile(program, with_weights=False).layers
    if output_format == "json":
        print_json([{key: getattr(layer, key) for key in _KEYS} | {"expression": str(layer)} for layer in layers])
    else:
        print_lines(f"{layer}  # {_shape(layer)}{''.join(f', t{task}' for task in layer.tasks)}" for layer in layers)


def layer_changes(old: isa.Program, new: isa.Program) -> Iterator[Change]:
    """Layers are lined up by what they compute, whatever they are called and however they were split into tasks."""
    try:
        before, after = (decompile(program, with_weights=False).layers for program in (old, new))
    except UnsupportedError:
        return  # The changes to its tasks name the cause.
    if len(before) <= 1 and len(after) <= 1:
        return  # The change to its operation says the same.
    matcher = SequenceMatcher(None, list(map(_meaning, before)), list(map(_meaning, after)), autojunk=False)
    for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        if tag == "equal":
            continue
        for a, b in zip_longest(before[old_start:old_stop], after[new_start:new_stop]):
            if a and b:
                change = "changed"
            elif a:
                change = "removed"
            else:
                change = "added"
            yield Change(
                change=change,
                what="layer",
                subject=next(layer.name for layer in (b, a) if layer),
                old=_meaning(a) if a else None,
                new=_meaning(b) if b else None,
                evidence="inferred",
            )


def _meaning(layer: Layer) -> str:
    return f"{layer.call(['_'] * len(layer.inputs))} -> {_shape(layer)}"


def _shape(layer: Layer) -> str:
    return "x".join(map(str, layer.output_shape))

"""Compile trained models for each chip, emulate them, and compare with onnxruntime in float32.

It needs `anefw[test]`, and `huggingface_hub`, `safetensors` and `tokenizers<1` to fetch its own three models. Name some
of those to run them alone, or give .onnx files that export_models.py wrote.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from common import report
from huggingface_hub import hf_hub_download
from matplotlib import cbook
from numpy.typing import NDArray
from PIL import Image
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import anefw
import anefw_emulate
from anefw.graph import LAYOUT, Graph, simplify
from anefw_compile.compiler import compile_graph
from anefw_compile.passes import lowered
from anefw_compile.target import find_target
from anefw_emulate.program.arrays import emulate
from anefw_network.onnx.reader import read_model

sys.path.insert(0, str(Path(__file__).parents[1]))
from corpus import networks

Array = NDArray[Any]
GENERATIONS = ("m1", "m2", "m4")
TOKENS = 32
LARGEST_ERROR = 0.015
"""The root mean square of an exported model's error, as a share of its output's."""
TEXT = (
    "The old lighthouse keeper climbed the stairs every evening, lit the lamp, and wrote down the names of the ships "
    "that passed in the night, although nobody had read his notes for years."
)


class Case(NamedTuple):
    name: str
    graph: Graph
    inputs: dict[str, Array]
    judge: Callable[[Array], tuple[str, str, bool]]
    """From the emulator's output: the figure, the target, and whether it is met."""


def in_float32(model: Any, inputs: dict[str, Array]) -> list[Array]:
    return list(onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs))


def token_ids(repository: str) -> Array:
    return np.array([Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json")).encode(TEXT).ids[:TOKENS]])


def resnet() -> Case:
    model = networks.resnet(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    photo = Image.open(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))).resize((224, 224))
    image = (
        ((np.asarray(photo) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225))
        .transpose(2, 0, 1)[None]
        .astype("f4")
    )
    best = in_float32(model, {"image": image})[0].ravel().argsort()[-5:]

    def judge(logits: Array) -> tuple[str, str, bool]:
        same = int((logits.ravel().argsort()[-5:] == best).sum())
        return f"{same} of 5", "top 5", same == 5

    return Case("ResNet-18", read_model(model, {"image": image.shape}), {"image": image}, judge)


def minilm() -> Case:
    repository, cut = "Xenova/all-MiniLM-L6-v2", "/embeddings/Add_1_output_0"
    model, ids = onnx.load(hf_hub_download(repository, "onnx/model.onnx")), token_ids(repository)
    graph = read_model(model, {cut: (*ids.shape, 384), "attention_mask": ids.shape}, [cut])
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info(cut))
    hidden, embedded = in_float32(model, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})

    def judge(output: Array) -> tuple[str, str, bool]:
        ours = output.reshape(hidden.shape).astype(float)
        worst = ((ours * hidden).sum(-1) / np.linalg.norm(ours, axis=-1) / np.linalg.norm(hidden, axis=-1)).min()
        return f"{worst:.5f}", "0.999", worst >= 0.999

    return Case("MiniLM, least cosine of a token", graph, {cut: embedded, "attention_mask": np.ones(ids.shape)}, judge)


def gpt2() -> Case:
    weights = load_file(hf_hub_download("openai-community/gpt2", "model.safetensors"))
    model, words = networks.gpt2(weights, tokens=TOKENS), weights["wte.weight"]
    inputs = {"embedded": words[token_ids("openai-community/gpt2")] + weights["wpe.weight"][:TOKENS]}
    best = (in_float32(model, inputs)[0][0] @ words.T).argmax(-1)

    def judge(hidden: Array) -> tuple[str, str, bool]:
        same = int(((hidden.reshape(TOKENS, -1).astype("f4") @ words.T).argmax(-1) == best).sum())
        return f"{same} of {TOKENS}", "30", same >= 30

    return Case("GPT-2, the same top token", read_model(model, {}), inputs, judge)


def least_scratch(graph: Graph) -> int:
    """The most bytes of fp16 that are alive at once, if layers are fused, nothing is padded, and moves are free."""
    graph, _ = simplify(graph)
    owners: dict[Any, Any] = {}
    for node in graph.nodes:
        owners[node] = owners[node.inputs[0]] if node.op in LAYOUT - {"concat"} else node
    last_use = {owners[source]: time for time, node in enumerate(graph.nodes) for source in node.inputs}
    own = [
        (time, node)
        for time, node in enumerate(graph.nodes)
        if owners[node] is node and node.inputs and node in last_use
    ]
    return max(sum(2 * prod(node.shape) for born, node in own if born <= time <= last_use[node]) for time, _ in own)


def checks(case: Case, specs: Any) -> Iterator[bool]:
    for generation in GENERATIONS:
        target = find_target(specs, generation)
        program = compile_graph(target, lowered(target, case.graph))
        (output,) = emulate(program, case.inputs).outputs.values()
        yield report(f"{case.name}, {generation}, {len(program.tasks)} tasks", *case.judge(output))
        ratio = next(one.size for one in program.buffers if one.data is None) / least_scratch(case.graph)
        yield report("  scratch, against the least", f"{ratio:.2f}", "<= 2", ratio <= 2)
    alarms = [one.layer for one in anefw_emulate.precision(case.graph, case.inputs, generation).diagnoses]
    yield report(f"  layers that `precision` faults {', '.join(alarms[:3])}", str(len(alarms)), "0", not alarms)
    if case.name.startswith("GPT-2"):
        worst = anefw_emulate.precision(case.graph, case.inputs, generation, scale_norms=False).layers[0]
        label = f"  first with --no-scale-norms: {worst.name}"
        yield report(label, str(worst.cause), "a norm", worst.kind == "layer_norm")


def exported_checks(path: Path) -> Iterator[bool]:
    """With no options. The inputs lie beside the model."""
    graph, inputs = anefw.load_model(path), dict(np.load(path.with_suffix(".npz")))
    (true,) = onnxruntime.InferenceSession(path).run(None, inputs)
    for generation in GENERATIONS:
        program = anefw.compile_model(graph, generation).program
        (output,) = emulate(program, inputs).outputs.values()
        error = float(np.linalg.norm(output.reshape(true.shape).astype(float) - true) / np.linalg.norm(true))
        label = f"{path.stem}, {generation}, {len(program.tasks)} tasks"
        yield report(label, f"{error:.3%}", f"<= {LARGEST_ERROR:.1%}", error <= LARGEST_ERROR)
        (figure,) = anefw_emulate.precision(graph, inputs, generation).outputs.values()
        yield report("  as `precision` has it", f"{figure:.3%}", "within a tenth", abs(figure - error) <= error / 10)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    cases = [make for make in (resnet, minilm, gpt2) if make.__name__ in (sys.argv[1:] or [make.__name__])]
    met = [passed for make in cases for passed in checks(make(), anefw.Environment().specs)]
    met += [passed for name in sys.argv[1:] if name.endswith(".onnx") for passed in exported_checks(Path(name))]
    sys.exit(not all(met))

"""Compile ONNX models that onnxruntime's tools have quantised, and compare with onnxruntime on the same files.

It needs what models.py needs, and `onnx_ir` for onnxruntime's 4-bit quantiser. Each line has the error against the
quantised model, how far each is from the model in float32, and the program's bytes against those in fp16.
"""

import logging
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from models import GENERATIONS, Array, resnet, token_ids
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from safetensors.numpy import load_file

import anefw
from anefw_emulate.program.arrays import emulate

sys.path.insert(0, str(Path(__file__).parents[1]))
from corpus import networks

MINILM, EMBEDDED = "Xenova/all-MiniLM-L6-v2", "/embeddings/LayerNorm/Add_1_output_0"


class OneSample:
    """What `quantize_static` reads its calibration data from."""

    def __init__(self, inputs: dict[str, Array]) -> None:
        self._left = [inputs]

    def get_next(self) -> dict[str, Array] | None:
        return self._left.pop() if self._left else None


def in_onnxruntime(path: Path, inputs: dict[str, Array], *more: str) -> list[Array]:
    """As the file spells it. onnxruntime's own rewrites would round more tensors to 8 bits."""
    model, options = onnx.load(path), onnxruntime.SessionOptions()
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, more))
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Otherwise its sums of 8-bit products saturate on processors that have AVX2 and no VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return list(onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs))


def resnet_files(folder: Path, inputs: dict[str, Array]) -> Iterator[Path]:
    model = networks.resnet(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    onnx.save(model, plain := folder / "resnet18.onnx")
    yield plain
    for name, per_channel in (("static", False), ("static_by_channel", True)):
        path = folder / f"resnet18_{name}.onnx"
        only: Any = {"op_types_to_quantize": ["Conv", "Gemm", "Relu", "Add"]}
        quantization.quantize_static(plain, path, OneSample(inputs), per_channel=per_channel, **only)
        yield path
    quantization.quantize_dynamic(
        plain, path := folder / "resnet18_dynamic.onnx", weight_type=quantization.QuantType.QUInt8
    )
    yield path


def minilm_files(folder: Path) -> Iterator[Path]:
    yield (plain := Path(hf_hub_download(MINILM, "onnx/model.onnx")))
    yield Path(hf_hub_download(MINILM, "onnx/model_quantized.onnx"))
    quantiser = MatMulNBitsQuantizer(onnx.load(plain), block_size=32)
    quantiser.process()
    onnx.save(quantiser.model.model, path := folder / "model_4_bit_blocks.onnx")
    yield path


def distance(found: Array, true: Array) -> float:
    return float(np.linalg.norm(found.reshape(true.shape).astype(float) - true) / np.linalg.norm(true))


def measure(paths: Iterator[Path], inputs: dict[str, Array], *cut: str) -> None:
    """The first file is the one in float32. The programs start at the tensors `cut`."""
    plain, plain_sizes = None, dict[str, int]()
    for path in paths:
        true, *values = in_onnxruntime(path, inputs, *cut)
        plain = true if plain is None else plain
        given = {name: array for name, array in inputs.items() if not (cut and name.endswith("_ids"))}
        given |= dict(zip(cut, values, strict=True))
        graph = anefw.load_model(path, shapes={name: array.shape for name, array in given.items()}, inputs=cut)
        for generation in GENERATIONS:
            program = anefw.compile_model(graph, generation).program
            (output,) = emulate(program, given).outputs.values()
            size = sum(one.size for one in program.buffers if one.data) + sum(task.size for task in program.tasks)
            errors = f"error {distance(output, true):.2%}, from float32 {distance(output, plain):.2%}"
            errors += f" (onnxruntime {distance(true, plain):.2%})"
            share = size / plain_sizes.setdefault(generation, size)
            print(
                f"{path.stem}, {generation}: {errors}, {len(program.tasks)} tasks, {share:.2f} of the bytes", flush=True
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as name:
        ids, photo = token_ids(MINILM), resnet().inputs
        text = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        measure(minilm_files(Path(name)), text, EMBEDDED)
        measure(resnet_files(Path(name), photo), photo)

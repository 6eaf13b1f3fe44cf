"""Convert three trained models with coremltools, in fp16, int8 and 4-bit palettes, for coreml_models.py.

Each becomes NAME_FORM.mlpackage, with realistic inputs in NAME_FORM.npz. NAME_FORM.expected.npz has what PyTorch
gives in float32 for the same weights, as coremltools expands them.

It needs `coremltools`, `scikit-learn` and what export_models.py needs, but not anefw.
"""

import sys
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
import torch
import transformers
from coremltools.optimize import coreml as optimize
from export_models import RATE, TEXT, Inputs, OneOutput, photo, speech
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn.utils import fuse_conv_bn_weights

COMPRESSIONS = {
    "int8": (optimize.linear_quantize_weights, optimize.OpLinearQuantizerConfig(), "_quantized"),
    "lut4": (optimize.palettize_weights, optimize.OpPalettizerConfig(nbits=4), "_palettized"),
}
"""The function, its settings, and what it adds to a weight's name."""
MOBILENET_STAGES = ((2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1))
"""The number of blocks, and the first one's stride."""


def export(path: Path, model: Any, inputs: Inputs) -> None:
    tensors = tuple(torch.tensor(array).contiguous() for array in inputs.values())

    def save(package: Any, form: str) -> None:
        stem = f"{path}_{form}"
        package.save(f"{stem}.mlpackage")
        np.savez(f"{stem}.npz", allow_pickle=False, **inputs)
        np.savez(f"{stem}.expected.npz", y=model(*tensors).detach().numpy())

    model.eval().half().float()  # This rounds the weights as the conversion does.
    plain = ct.convert(
        torch.export.export(model, tensors).run_decompositions({}),
        inputs=[ct.TensorType(name, array.shape, dtype=array.dtype.type) for name, array in inputs.items()],
        outputs=[ct.TensorType("y")],
        minimum_deployment_target=ct.target.iOS18,
        skip_model_load=True,
    )
    save(plain, "fp16")
    parameters = parameters_by_weight(model, plain)
    for form, (compress, settings, suffix) in COMPRESSIONS.items():
        package = compress(plain, optimize.OptimizationConfig(op_name_configs=dict.fromkeys(parameters, settings)))
        expanded = optimize.get_weights_metadata(optimize.decompress_weights(package))
        for name, parameter in parameters.items():
            (values,) = (weight.val for other, weight in expanded.items() if other.startswith(name + suffix))
            parameter.data = torch.tensor(values, dtype=torch.float32).reshape(parameter.shape)
        save(package, form)


def parameters_by_weight(model: Any, package: Any) -> dict[str, Any]:
    """PyTorch's parameter for each large weight of the package. One that the conversion computed has none."""
    by_values = {one.detach().half().numpy().tobytes(): one for one in model.parameters()}
    weights = optimize.get_weights_metadata(package)
    return {name: by_values[key] for name, one in weights.items() if (key := one.val.tobytes()) in by_values}


class MobileNetV2(torch.nn.Module):  # type: ignore[misc]
    """Each batch norm has joined its convolution, so that PyTorch and Core ML hold the same weights."""

    def __init__(self, weights: dict[str, Any]) -> None:
        super().__init__()

        def conv(name: str, norm: str, stride: int = 1) -> Any:
            statistics = (weights[f"{norm}.{part}"] for part in ("running_mean", "running_var"))
            affine = (weights[f"{norm}.{part}"] for part in ("weight", "bias"))
            kernel, bias = fuse_conv_bn_weights(weights[f"{name}.weight"], None, *statistics, 1e-5, *affine)
            outputs, inputs, size, _ = kernel.shape
            groups = outputs if inputs == 1 else 1
            layer = torch.nn.Conv2d(inputs * groups, outputs, size, stride, size // 2, groups=groups)
            layer.load_state_dict({"weight": kernel, "bias": bias})
            return layer

        def block(name: str, stride: int) -> Any:
            relu6 = torch.nn.ReLU6()
            expand = conv(f"{name}.conv_pw", f"{name}.bn1")
            depthwise = conv(f"{name}.conv_dw", f"{name}.bn2", stride)
            return torch.nn.Sequential(expand, relu6, depthwise, relu6, conv(f"{name}.conv_pwl", f"{name}.bn3"))

        self.stem = torch.nn.Sequential(
            *(conv("conv_stem", "bn1", 2), torch.nn.ReLU6()),
            *(conv("blocks.0.0.conv_dw", "blocks.0.0.bn1"), torch.nn.ReLU6()),
            conv("blocks.0.0.conv_pw", "blocks.0.0.bn2"),
        )
        self.blocks = torch.nn.ModuleList(
            block(f"blocks.{stage}.{index}", 1 if index else stride)
            for stage, (count, stride) in enumerate(MOBILENET_STAGES, 1)
            for index in range(count)
        )
        self.head = torch.nn.Sequential(conv("conv_head", "bn2"), torch.nn.ReLU6())
        self.classifier = torch.nn.Linear(1280, 1000)
        self.classifier.load_state_dict({part: weights[f"classifier.{part}"] for part in ("weight", "bias")})

    def forward(self, pixel_values: Any) -> Any:
        x = self.stem(pixel_values)
        for block in self.blocks:
            y = block(x)
            x = x + y if x.shape == y.shape else y
        return self.classifier(self.head(x).mean((2, 3)))


def mobilenet(folder: Path) -> None:
    weights = load_file(hf_hub_download("timm/mobilenetv2_100.ra_in1k", "model.safetensors"))
    export(folder / "mobilenetv2", MobileNetV2(weights), photo((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))


class MaskedEncoder(torch.nn.Module):  # type: ignore[misc]
    """coremltools cannot convert the way that transformers makes a mask, so it is made here."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        bias = (attention_mask[:, None, None, :].float() - 1) * 10000
        return self.model.encoder(self.model.embeddings(input_ids), attention_mask=bias).last_hidden_state


def minilm(folder: Path) -> None:
    """From its tokens on, with a mask for the padding."""
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(TEXT, padding="max_length", max_length=48, return_tensors="np")
    inputs = {key: tokens[key].astype(np.int32) for key in ("input_ids", "attention_mask")}
    model = transformers.AutoModel.from_pretrained(name)
    export(folder / "minilm", MaskedEncoder(model), inputs)


def whisper(folder: Path) -> None:
    name = "openai/whisper-tiny"
    features = transformers.WhisperFeatureExtractor.from_pretrained(name)(speech(), sampling_rate=RATE)
    inputs = {"input_features": np.asarray(features.input_features)}
    encoder = transformers.WhisperModel.from_pretrained(name).encoder
    export(folder / "whisper", OneOutput(encoder, list(inputs), "last_hidden_state"), inputs)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: export_coreml.py FOLDER")
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for write in (mobilenet, whisper, minilm):
        write(Path(sys.argv[1]))

"""Export four trained models to a folder, each as NAME.onnx with realistic inputs in NAME.npz, for models.py.

It needs `torch`, `transformers`, `onnxscript`, `scikit-image` and `scipy`, but not anefw.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
import torch
import transformers
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from scipy.signal import lfilter

Inputs = dict[str, NDArray[Any]]
RATE = 16000
TEXT = (
    "The old lighthouse keeper climbed the stairs every evening, lit the lamp, and wrote down the names of the ships "
    "that passed in the night, although nobody had read his notes for years."
)


class OneOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, names: list[str], output: str) -> None:
        super().__init__()
        self.m, self.names, self.output = model, names, output

    def forward(self, *inputs: Any) -> Any:
        return getattr(self.m(**dict(zip(self.names, inputs, strict=True))), self.output)


def export(path: Path, model: Any, inputs: Inputs, output: str = "last_hidden_state", dynamo: bool = False) -> None:
    """`dynamo` chooses the newer of PyTorch's two exporters."""
    torch.onnx.export(
        OneOutput(model, list(inputs), output).eval(),
        tuple(map(torch.tensor, inputs.values())),
        path.with_suffix(".onnx"),
        input_names=list(inputs),
        output_names=[output],
        dynamo=dynamo,
        external_data=False,
        opset_version=None if dynamo else 17,
    )
    np.savez(path.with_suffix(".npz"), allow_pickle=False, **inputs)


def photo(mean: ArrayLike, deviation: ArrayLike) -> Inputs:
    pixels = np.asarray(Image.fromarray(skimage.data.chelsea()).resize((224, 224))) / 255
    return {"pixel_values": ((pixels - mean) / deviation).transpose(2, 0, 1)[None].astype("f4")}


def speech() -> NDArray[np.float32]:
    """Forty syllables: pulses of a gliding pitch through three formants, each followed by a hiss."""
    generator, parts = np.random.default_rng(0), []
    for _ in range(40):
        length = int(generator.uniform(0.12, 0.3) * RATE)
        first, last = generator.uniform(95, 160, 2)
        phase = np.cumsum(np.linspace(first, last, length)) / RATE
        vowel = np.diff(np.floor(phase), prepend=0) + 0.01 * generator.normal(size=length)
        for formant in generator.uniform((300, 900, 2400), (800, 2200, 3100)):
            vowel = lfilter([1], [1, -2 * 0.98 * np.cos(2 * np.pi * formant / RATE), 0.98**2], vowel)
        hiss = np.diff(generator.normal(size=int(generator.uniform(0.02, 0.1) * RATE)))
        parts += [0.3 * vowel / abs(vowel).max() * np.hanning(length), 0.01 * hiss]
    return np.concatenate(parts).astype("f4")


def whisper(folder: Path) -> None:
    name = "openai/whisper-tiny"
    features = transformers.WhisperFeatureExtractor.from_pretrained(name)(speech(), sampling_rate=RATE)
    encoder = transformers.WhisperModel.from_pretrained(name).encoder
    export(folder / "whisper", encoder, {"input_features": np.asarray(features.input_features)})


def dinov2(folder: Path) -> None:
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    export(folder / "dinov2", model, photo((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))


def vit(folder: Path) -> None:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export(folder / "vit", model, photo(0.5, 0.5), "logits", dynamo=True)


def distilbert(folder: Path) -> None:
    """From its word embeddings on, with a mask for the padding."""
    name = "distilbert/distilbert-base-uncased"
    model = transformers.AutoModel.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(TEXT, padding="max_length", max_length=48, return_tensors="pt")
    embedded = model.embeddings.word_embeddings(tokens.input_ids).detach().numpy()
    export(folder / "distilbert", model, {"inputs_embeds": embedded, "attention_mask": tokens.attention_mask.numpy()})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: export_models.py FOLDER")
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for write in (whisper, dinov2, vit, distilbert):
        write(Path(sys.argv[1]))

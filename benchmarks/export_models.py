"""Export seven trained models to a folder, each as NAME.onnx with realistic inputs in NAME.npz, for models.py.

It needs `torch`, `transformers`, `diffusers`, `onnxscript`, `onnxruntime`, `scikit-image` and `scipy`, but not anefw.
"""

import json
import sys
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import onnx
import onnxruntime
import skimage.data
import torch
import transformers
from huggingface_hub import hf_hub_download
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
        output_names=[f"{output}_out" if output in inputs else output],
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


def wav2vec2(folder: Path) -> None:
    """Two seconds of sound, which is wider than the M1's rows."""
    sound = speech()[None, : 2 * RATE]
    model = transformers.AutoModel.from_pretrained("facebook/wav2vec2-base-960h")
    export(folder / "wav2vec2", model, {"input_values": (sound - sound.mean()) / sound.std()})


def unet(folder: Path) -> None:
    model = diffusers.UNet2DModel.from_pretrained("google/ddpm-cifar10-32")
    noise = np.random.default_rng(0).normal(size=(1, 3, 32, 32)).astype("f4")
    export(folder / "unet", model, {"sample": noise, "timestep": np.array([500], "f4")}, "sample")


def piper(folder: Path) -> None:
    """Its decoder, with what the rest of the model makes of two words."""
    path = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model = onnx.load(hf_hub_download("rhasspy/piper-voices", path))
    symbols = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{path}.json")).read_bytes())["phoneme_id_map"]
    ids = np.array([[number for symbol in "_".join("^h\u0259lo\u028a w\u025cld$") for number in symbols[symbol]]])
    decoder = [node for node in model.graph.node if node.name.startswith("/dec/")]
    first, last = decoder[0].input[0], decoder[-1].output[0]
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info(first))
    # Scales of 0 take the noise out, so that each run gives the same.
    given = {"input": ids, "input_lengths": np.array([ids.size]), "scales": np.array([0, 1.5, 0], "f4")}
    (latent,) = onnxruntime.InferenceSession(model.SerializeToString()).run([first], given)
    model.graph.output.pop()
    for name, shape in ((first, latent.shape), (last, (1, 1, "samples"))):
        model.graph.value_info.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
    onnx.save(onnx.utils.Extractor(model).extract_model([first], [last]), folder / "piper.onnx")
    np.savez(folder / "piper.npz", allow_pickle=False, **{first: latent})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: export_models.py FOLDER")
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for write in (whisper, dinov2, vit, distilbert, wav2vec2, unet, piper):
        write(Path(sys.argv[1]))

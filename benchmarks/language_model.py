"""Decode greedily with an ONNX export that has a cache, in onnxruntime and on emulated chips, and compare the two.

python benchmarks/language_model.py FOLDER CHIP... [--prompt TEXT]

FOLDER has model.onnx and tokenizer.json, as `optimum-cli export onnx --task text-generation-with-past` writes them.
The chip gets float32's tokens, so each step is compared. It gives the same text if it agrees at all of them.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

import anefw
import anefw_emulate
from anefw.graph import Array

NEW_TOKENS = 20


def step_inputs(tokens: list[int], position: int) -> dict[str, Array]:
    arrays = {"input_ids": [tokens[position]], "position_ids": [position], "attention_mask": [1] * (position + 1)}
    return {name: np.array([values]) for name, values in arrays.items()}


def in_float32(model: Path, prompt: list[int]) -> tuple[list[int], list[Array]]:
    """The tokens, and each step's logits. Its cache really grows."""
    session = onnxruntime.InferenceSession(model)
    past = [one for one in session.get_inputs() if one.name.startswith("past")]
    cache = {one.name: np.zeros((1, one.shape[1], 0, one.shape[3]), "f4") for one in past}
    tokens, steps = list(prompt), []
    for position in range(len(prompt) + NEW_TOKENS - 1):
        logits, *present = session.run(None, step_inputs(tokens, position) | cache)
        cache = dict(zip(cache, present, strict=True))
        steps.append(logits.ravel())
        if position + 1 == len(tokens):
            tokens.append(int(logits.argmax()))
    return tokens, steps


def measure(model: Path, chip: str, tokens: list[int], expected: list[Array], folder: Path) -> None:
    start = time.process_time()
    shapes = {"batch_size": [1], "sequence_length": [1], "past_sequence_length": [len(tokens)]}
    compiled = anefw.compile_model(anefw.load_model(model, shapes=shapes), chip)
    print(f"{chip}: {len(compiled.program.tasks)} tasks, compiled in {time.process_time() - start:.0f} s", flush=True)
    has_package = compiled.program.spec.datapath.linux_package
    anefw.save(compiled.program, package := folder / f"{chip}.{'ane' if has_package else 'hwx'}", host=compiled.host)
    del compiled
    runner = anefw_emulate.load(package)
    print(f"  {package.name}: the verifier has {len(anefw.verify(runner.program))} findings", flush=True)
    errors, agreements, seconds, hazards = [], [], [], Counter[str]()
    for position, true in enumerate(expected):
        start = time.process_time()
        outputs, found = runner.step(step_inputs(tokens, position))
        seconds.append(time.process_time() - start)
        hazards.update(hazard.kind for hazard in found)
        errors.append(np.linalg.norm(outputs["logits"].ravel() - true) / np.linalg.norm(true))
        agreements.append(outputs["logits"].argmax() == true.argmax())
    print(f"  {sum(agreements[-NEW_TOKENS:])} of {NEW_TOKENS} tokens agree; {np.median(seconds):.1f} s for each")
    print(f"  the logits are off by {np.median(errors):.2%}, at worst {max(errors):.2%}; hazards: {dict(hazards)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("chips", nargs="+")
    parser.add_argument("--prompt", default="The capital of France is")
    arguments = parser.parse_args()
    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
    tokens, expected = in_float32(arguments.folder / "model.onnx", tokenizer.encode(arguments.prompt).ids)
    print(ascii(tokenizer.decode(tokens)), flush=True)
    for chip in arguments.chips:
        with tempfile.TemporaryDirectory() as folder:
            measure(arguments.folder / "model.onnx", chip, tokens, expected, Path(folder))


if __name__ == "__main__":
    main()

"""Continue a text with a language model on an emulated ANE. See docs/language-models.md.

optimum-cli export onnx -m HuggingFaceTB/SmolLM2-135M --task text-generation-with-past smollm2
python examples/generate.py smollm2 m1 "The capital of France is"
"""

import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import anefw
import anefw_emulate

NEW_TOKENS = 20

folder, chip, prompt = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
tokens = tokenizer.encode(prompt).ids
length = len(tokens) + NEW_TOKENS

shapes = {"batch_size": [1], "sequence_length": [1], "past_sequence_length": [length]}
compiled = anefw.compile_model(anefw.load_model(folder / "model.onnx", shapes=shapes), chip)
anefw.save(compiled.program, package := folder / f"{chip}.hwx", host=compiled.host)
print(f"{package}: the verifier has {len(anefw.verify(anefw.load_program(package)))} findings")

runner, warned = anefw_emulate.load(package), set[str]()
for position in range(length - 1):
    mask = np.ones((1, position + 1), int)
    inputs = {"input_ids": np.array(tokens[position]), "position_ids": np.array(position), "attention_mask": mask}
    outputs, hazards = runner.step(inputs)
    warned |= {hazard.kind for hazard in hazards}
    if position + 1 == len(tokens):
        tokens.append(int(outputs["logits"].argmax()))
print(tokenizer.decode(tokens), f"warnings of the kinds {sorted(warned)}", sep="\n")

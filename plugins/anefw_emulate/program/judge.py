"""Tell what a change to a program does to its output."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from anefw import UnsupportedError, isa
from anefw_emulate.program.arrays import emulate
from anefw_emulate.program.machine import Refusal, check, count_steps
from anefw_emulate.program.mutation import Mutant
from anefw_emulate.program.numbers import Halves, widen

_SPARE_STEPS = 10_000_000


class Effect(NamedTuple):
    effect: str
    """`changed`, `same`, `ignored`, `refused` or `hangs`."""
    detail: str = ""
    outputs: Mapping[str, Halves] | None = None


class Judge:
    """Holds mutants against the program that they come from."""

    def __init__(self, program: isa.Program, inputs: Mapping[str, ArrayLike]) -> None:
        self._program, self._inputs = program, inputs
        self.outputs = emulate(program, inputs).outputs
        self._budget = 4 * count_steps(program) + _SPARE_STEPS

    def __call__(self, mutant: Mutant) -> Effect:
        program, position = mutant.program, mutant.task
        alone = isa.Program(program.stream._replace(tasks=(program.tasks[position],)))
        try:
            check(alone)
            if replace(alone.operations[0], task=position) == self._program.operations[position]:
                is_unchanged = program.tasks[position] == self._program.tasks[position]
                return Effect("same" if is_unchanged else "ignored", outputs=self.outputs)
            if count_steps(program) > self._budget:
                return Effect("refused", "it would take far longer than the original")
            outputs, hazards = emulate(program, self._inputs)
        except Refusal as refusal:
            return Effect("hangs" if refusal.hangs else "refused", refusal.reason)
        except UnsupportedError as error:
            return Effect("refused", error.message)
        gaps = [np.abs(widen(outputs[name], np.float32) - widen(old, np.float32)) for name, old in self.outputs.items()]
        count, size = sum(map(np.count_nonzero, gaps)), sum(gap.size for gap in gaps)
        details = [f"{count} of {size} values, by up to {max(gap.max() for gap in gaps):.4g}"] if count else []
        details += [hazard.message for hazard in hazards if hazard.values][:1]
        return Effect("changed" if count else "same", "; ".join(details), outputs)

"""Load streams of fixed-width instructions. It takes no file unless the generation's spec describes those."""

import anefw
from anefw import Image, Loader, Source, UnsupportedError
from anefw.spec import Specs


class InstructionLoader(Loader):
    format = "instructions"

    def probe(self, source: Source, specs: Specs) -> bool:
        hints = source.hints
        is_meant = hints.listed or source.name.lower().endswith((".bin", ".td"))
        return is_meant and specs.instruction_set(hints.generation or "") is not None

    def load(self, source: Source, specs: Specs) -> Image:
        instruction_set = specs.instruction_set(source.hints.generation or "")
        if instruction_set is None:
            raise UnsupportedError(f"no spec describes the instructions of {source.hints.generation or 'this file'}")
        return anefw.InstructionImage(
            source=source,
            format=self.format,
            generation=instruction_set.generation,
            generation_source=source.hints.generation_source,
            instruction_set=instruction_set,
            words=tuple(instruction_set.decode(source.data[:])),
        )

"""The inputs of `verb_cases.py`. The small ones come from the corpus. The large are real code, and a ResNet-18."""

import shutil
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from scale import make_apart

ROOT = Path(__file__).resolve().parents[1]
CORPUS = ROOT / "corpus"
WITH_ONE_SIZE = ("corpus", "plan")
# Few functions are longer, and one of those would stand for nobody's wait.
_LONGEST_FUNCTION = 2000

Anefw = Callable[..., object]
"""Runs one version's command with these arguments."""


class Inputs:
    """Each is a property, made when a case first asks for it.

    A version gets its own, since a release cannot read the knowledge base of a later one.
    """

    def __init__(self, folder: Path, anefw: Anefw, shared: Path, large_code: Path, *, is_large: bool) -> None:
        folder.mkdir()
        self._folder = folder
        self._anefw = anefw
        self._shared = shared
        self._is_large = is_large
        self.corpus = CORPUS
        self.code = large_code if is_large else CORPUS / "drivers/toy_engine.ko"
        self.old_code = shared / "trials/code/lima-6.1.ko" if is_large else CORPUS / "versions/toy_clock_1.ko"
        self.timings = shared / "samples/timings/timings.csv" if is_large else CORPUS / "timings/planted.csv"

    def __getitem__(self, name: str) -> str:
        return str(getattr(self, name))

    @property
    def new_code(self) -> Path:
        """A fresh copy, since `notes` writes beside it."""
        source = self._shared / "trials/code/lima-6.12.ko" if self._is_large else CORPUS / "versions/toy_clock_2.ko"
        return Path(shutil.copyfile(source, Path.cwd() / source.name))

    @property
    def db(self) -> Path:
        """A fresh copy, since `forget` changes it."""
        return Path(shutil.copyfile(self._db, Path.cwd() / "input.db"))

    @cached_property
    def _db(self) -> Path:
        return self._written("kb.db", "analyze", self.code, self.program, "--db")

    @cached_property
    def other_db(self) -> Path:
        return self._written("other.db", "analyze", self.other_program, "--db")

    @cached_property
    def model(self) -> Path:
        make_apart(_make_model, self._folder / "model.onnx", self._folder / "inputs.npz", self._is_large)
        return self._folder / "model.onnx"

    @property
    def inputs(self) -> Path:
        return self.model.with_name("inputs.npz")

    @cached_property
    def program(self) -> Path:
        return self._written("m1.hwx", "compile", self.model, "-g", "m1", "-o")

    @cached_property
    def other_program(self) -> Path:
        return self._written("m4.hwx", "compile", self.model, "-g", "m4", "-o")

    @cached_property
    def listing(self) -> Path:
        make_apart(_make_listing, self._folder / "program.asm", self.program)
        return self._folder / "program.asm"

    @cached_property
    def function(self) -> str:
        make_apart(_name_function, self._folder / "function.txt", self.code)
        return (self._folder / "function.txt").read_text()

    @cached_property
    def log(self) -> Path:
        path = self._folder / "mmio.log"
        path.write_text((CORPUS / "traces/submit.log").read_text() * (2000 if self._is_large else 1))
        return path

    @cached_property
    def addresses(self) -> Path:
        path = self._folder / "addresses.txt"
        with path.open("w") as file:
            file.writelines(f"{1000 * index:#x}\n" for index in range(500_000 if self._is_large else 10))
        return path

    @property
    def emulation(self) -> str:
        if not self._is_large:
            return f"{self.code} --call toy_set_mode --set x1=2"
        firmware = self._shared / "samples/firmware"
        machine = CORPUS / "machines/u-boot-m1.yaml"
        return f"{firmware}/u-boot-apple-m1.bin -m {machine} --file dtb={firmware}/t8103-j274.dtb"

    @cached_property
    def plan(self) -> Path:
        path = self._folder / "plan.yaml"
        path.write_text("probes:\n- {name: relu, parameters: {op: relu, c: 64, h: 8, w: 8}}\n")
        return path

    @property
    def probes(self) -> Path:
        return self._shared / "samples/probes" / ("h16" if self._is_large else "h14")

    def _written(self, name: str, *arguments: object) -> Path:
        """The last argument is the option that names the output."""
        self._anefw(*arguments, self._folder / name)
        return self._folder / name


def _make_model(path: Path, inputs: Path, is_large: bool) -> None:
    import numpy as np
    import onnx

    sys.path.insert(0, str(ROOT))
    from corpus import networks

    model = networks.resnet() if is_large else networks.resnet(widths=(8,), classes=10)
    shape = (1, 3, 224, 224) if is_large else (1, 3, 32, 32)
    for axis, size in zip(model.graph.input[0].type.tensor_type.shape.dim, shape, strict=True):
        axis.dim_value = size
    onnx.save(model, path)
    np.savez(inputs, image=np.random.default_rng(0).standard_normal(shape).astype(np.float16))


def _make_listing(path: Path, program: Path) -> None:
    import anefw

    path.write_text("\n".join(anefw.isa.disassemble(anefw.load_program(program))) + "\n")


def _name_function(path: Path, code: Path) -> None:
    import anefw

    image = anefw.load(code)
    assert isinstance(image, anefw.CodeImage)
    functions = [one for one in image.symbols if one.kind == "function" and one.size <= _LONGEST_FUNCTION]
    path.write_text(max(functions, key=lambda function: function.size).name)

"""Print paths and devices for people, with the names that the functions have."""

from collections.abc import Iterable, Sequence

from anefw.code import PointerPath
from anefw_symbolic.mmio.identity import Device
from anefw_symbolic.mmio.survey import Survey, Target


class Names:
    def __init__(self, surveys: Sequence[Survey]) -> None:
        self.functions: dict[int | None, str] = {survey.function.address: survey.function.name for survey in surveys}

    def path(self, path: PointerPath) -> str:
        if path.root == "result" and path.number in self.functions:
            return str(path._replace(name=self.functions[path.number]))
        return str(path)

    def bases(self, targets: Iterable[Target]) -> str:
        return _either("+".join(map(self.path, target.base)) for target in targets)

    def devices(self, devices: Iterable[Device]) -> str:
        return _either(map(self._device, devices))

    def _device(self, device: Device) -> str:
        path = self.path(device.path)
        return path if device.function is None else f"{path} in {self.functions[device.function]}"


def _either(texts: Iterable[str]) -> str:
    return " | ".join(sorted(set(texts)))

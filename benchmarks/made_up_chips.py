"""Seeded made-up chips, with a toy compiler for them. Nothing here uses anefw's encoder or its inference."""

import random
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

Parameters = Mapping[str, Any]
Values = dict[str, Any]
Writes = list[tuple[int, int]]

CORES = 4
_MEANINGS = {
    "task.type": ("neural", "unary", "binary"),
    "pe.operation": ("add", "multiply", "max", "min"),
    "pe.second_source": ("none", "plain", "negated"),
    "ne.mode": ("convolve", "bypass"),
    "ne.activation": ("none", "relu", "table"),
    "weights.format": ("int8", "fp16"),
    **{f"{operand}.memory_format": ("int8", "fp16") for operand in ("source1", "source2", "destination")},
}
_SIZES = {f"{side}.{axis}": 15 for side in ("input", "output") for axis in ("width", "height", "channels")}
_KERNEL = dict.fromkeys(("width", "height", "pad_left", "pad_top"), 5) | {"stride_x": 3, "stride_y": 3}
_DMA = {"dma": 1, "slot": 5, "memory_format": 2, "row_stride": 24, "channel_stride": 32, "group_stride": 32}
_BLOCKS: dict[str, dict[str, int]] = {
    "common": _SIZES | {"groups.count": 12, "task.type": 3, "task.cores_log2": 3, "task.lanes_log2": 3, "patch": 4},
    "kernel": {f"kernel.{name}": width for name, width in _KERNEL.items()},
    "pe": {"pe.operation": 3, "pe.second_source": 2, "pe.bias": 16, "pe.scale": 16},
    "ne": {"ne.mode": 2, "ne.activation": 2, "ne.bias": 1, "weights.format": 2, "weights.slot": 5},
    **{name: {f"{name}.{key}": width for key, width in _DMA.items()} for name in ("source1", "source2", "destination")},
}
_ARRAYS = {"weights.enable": 1, "weights.offset": 28, "weights.size": 28}
_BASES = ("source1.base", "source2.base", "destination.base")
_IDLE: Values = {"groups.count": 1, "pe.scale": 1.0} | dict.fromkeys(("kernel.width", "kernel.height"), 1)


class Place(NamedTuple):
    """Where a field lies, and how it holds its value: divided by `unit`, less `minus`."""

    address: int
    lsb: int
    width: int
    unit: int = 1
    minus: int = 0


def shapes(p: Parameters) -> tuple[list[int], list[int]]:
    """The input's and the output's."""
    if p["op"] == "matmul":
        return [1, p["k"], 1, p["m"]], [1, p["n"], 1, p["m"]]
    shape = [p.get("batch", 1), p["c"], p["h"], p["w"]]
    if p["op"] != "conv":
        return shape, shape
    reach = [p[size] - (p[kernel] if p["pad"] == "valid" else 1) for size, kernel in (("h", "kh"), ("w", "kw"))]
    return shape, [1, p["cout"], *(length // p["stride"] + 1 for length in reach)]


def _aligned(size: int) -> int:
    return -(-size // 64) * 64


def _operand(name: str, slot: int, shape: Sequence[int]) -> Values:
    row = _aligned(2 * shape[3])
    values = (1, slot, "fp16", row, row * shape[2], row * shape[2] * shape[1])
    return {f"{name}.{key}": value for key, value in zip(_DMA, values, strict=True)} | {f"{name}.base": 0}


def _neural(source: Sequence[int]) -> Values:
    window = {f"kernel.{name}": int("pad" not in name) for name in _KERNEL}
    axes = dict(zip(("channels", "height", "width"), source[1:], strict=True))
    sizes = {f"{side}.{axis}": size for axis, size in axes.items() for side in ("input", "output")}
    return window | sizes | {"task.type": "neural", "ne.mode": "bypass", "ne.activation": "none"}


def _weights(cores: int, size: int) -> Values:
    values: Values = {"ne.mode": "convolve", "weights.format": "fp16", "weights.slot": 1, "task.lanes_log2": 0}
    for core in range(cores):
        values |= {f"weights.enable[{core}]": 1, f"weights.offset[{core}]": core * size, f"weights.size[{core}]": size}
    return values | {"task.cores_log2": cores.bit_length() - 1}


def lower(p: Parameters) -> list[Values]:
    """The values of each task's fields. A matmul first copies its input to scratch memory."""
    op, (source, result) = p["op"], shapes(p)
    task = _neural(source) | _operand("source1", 5, source) | _operand("destination", 4, result)
    task |= {"output.channels": result[1], "output.height": result[2], "output.width": result[3]}
    task |= {"groups.count": source[0], "patch": (source[3] - 1).bit_length()}
    if op == "matmul":
        copy = task | _neural(source) | _operand("destination", 3, source)
        return [copy, task | _operand("source1", 3, source) | _weights(CORES, 2 * p["k"] * -(-p["n"] // CORES))]
    if op == "conv":
        same = p["pad"] == "same"
        window = (p["kw"], p["kh"], p["kw"] // 2 * same, p["kh"] // 2 * same, p["stride"], p["stride"])
        task |= {f"kernel.{name}": value for name, value in zip(_KERNEL, window, strict=True)}
        return [task | _weights(1, _aligned(2 * p["c"] * p["cout"] * p["kh"] * p["kw"])) | {"ne.bias": int(p["bias"])}]
    if op in ("relu", "sigmoid"):
        return [task | {"ne.activation": "relu" if op == "relu" else "table"}]
    task = {name: value for name, value in task.items() if not name.startswith(("ne.", "kernel."))}
    if op.endswith("_scalar"):
        scalar = {"pe.bias" if op == "add_scalar" else "pe.scale": p["value"]}
        return [task | scalar | {"task.type": "unary", "pe.operation": "add", "pe.second_source": "none"}]
    task |= {"task.type": "binary", "pe.operation": {"mul": "multiply", "sub": "add"}.get(op, op)}
    return [task | _operand("source2", 6, source) | {"pe.second_source": "negated" if op == "sub" else "plain"}]


class Chip:
    """With `plain`, it uses only encodings that a spec can state."""

    def __init__(self, seed: int, plain: bool = False) -> None:
        self.name, self.plain = f"toy{seed}", plain
        self.random = choose = random.Random(seed)
        self.codes: dict[str, dict[str, int]] = {}
        self.places: dict[str, Place] = {}
        self.constants: dict[int, int] = {}
        self.blocks: list[list[int]] = []
        starts = choose.sample(range(0, 0x1E00, choose.choice((0x40, 0x80, 0x100))), len(_BLOCKS) + 1)
        for start, fields in zip(starts, [*_BLOCKS.items(), ("weights", {})], strict=True):
            # As on real chips, a block may begin with registers that no task writes.
            self._lay_out(4 * (start + choose.randint(0, 3)), *fields)
        choose.shuffle(self.blocks)
        self._choose_header()
        self._choose_records()

    def _lay_out(self, base: int, block: str, fields: Mapping[str, int]) -> None:
        choose, address, free = self.random, base - 4, 32
        names = choose.sample(list(fields), len(fields))
        for name in names:
            unit = choose.choice((1, 16, 64)) if name.endswith("_stride") else 1
            width, lsb = fields[name] - (unit > 1) * choose.randint(0, 3), free + choose.choice((0, 0, 1, 2, 5))
            if lsb + width > 32 or choose.random() < 0.3:
                address, lsb = address + 4, choose.choice((0, 0, choose.randint(0, 32 - width)))
                if choose.random() < 0.25:
                    self.constants[address] = choose.getrandbits(choose.choice((8, 16, 32)))
                    address += 4
            minus = int(name in _SIZES and not self.plain and choose.random() < 0.3)
            self.places[name], free = Place(address, lsb, width, unit, minus), lsb + width
            if name in _MEANINGS:
                codes = choose.sample(range(1 << width), len(_MEANINGS[name]))
                self.codes[name] = dict(zip(_MEANINGS[name], codes, strict=True))
        extras = [f"{block}.base"] if f"{block}.base" in _BASES else []
        extras += [f"{name}[{core}]" for name in _ARRAYS for core in range(CORES) if block == "weights"]
        for name in extras:
            address += 4
            self.places[name] = Place(address, 0, _ARRAYS.get(name.partition("[")[0], 32))
        self.blocks.append(list(range(base, address + 4, 4)))

    def _choose_header(self) -> None:
        choose = self.random
        self.header = [
            choose.choice((0, 0, choose.getrandbits(8), choose.getrandbits(24))) for _ in range(choose.randint(3, 14))
        ]
        self.linked, self.alignment = choose.random() < 0.35, choose.choice((4, 8, 16, 32, 64, 256))
        self.framing_word, self.id_word, self.cycles_word = choose.sample(range(len(self.header)), 3)
        self.framing_lsb, self.size_bias = choose.randint(0, 16), choose.choice((0, 0, 1, len(self.header)))
        self.header[self.framing_word] = self.header[self.id_word] = 0

    def _choose_records(self) -> None:
        choose = self.random
        forms = choose.choice((["count"], ["count"], ["count", "mask"], ["count", "mask"], ["count", "single"]))
        self.sparse = len(forms) > 1 or choose.random() < 0.5
        self.in_bytes, self.count_bias = choose.random() < 0.4, choose.choice((0, 1, 1))
        widths = {"address": choose.randint(13, 15) + 2 * self.in_bytes, "length": choose.randint(8, 12)}
        widths |= {"tag": 1} if len(forms) > 1 else {}
        self.parts: dict[str, tuple[int, int]] = {}
        spare, lsb = 32 - sum(widths.values()), 0
        for part in choose.sample(list(widths), len(widths)):
            gap = choose.choice((0, choose.randint(0, spare)))
            self.parts[part], spare, lsb = (lsb + gap, widths[part]), spare - gap, lsb + gap + widths[part]
        self.tags = dict(zip(forms, choose.sample(range(len(forms)), len(forms)), strict=True))

    def bits(self, name: str, value: Any) -> int:
        place = self.places[name]
        if name in self.codes:
            return self.codes[name][value] if value else 0
        if name in ("pe.bias", "pe.scale"):
            return int.from_bytes(struct.pack("<e", value), "little")
        bits: int = max(value // place.unit - place.minus, 0)
        assert bits >> place.width == 0, (name, value)
        return bits

    def _words(self, values: Values) -> dict[int, int]:
        words = dict.fromkeys((address for block in self.blocks for address in block), 0) | self.constants
        for name, place in self.places.items():
            words[place.address] |= self.bits(name, values.get(name, _IDLE.get(name, 0))) << place.lsb
        return words

    def writes(self, values: Values) -> Writes:
        """A sparse compiler leaves out the registers that hold their reset values. Any leaves out idle cores'."""
        words, resets = self._words(values), self._words({})
        needed = {self.places[name].address for name in _BASES if name in values} | self.constants.keys()
        order = [address for block in self.blocks for address in block]
        optional = order if self.sparse else [place.address for name, place in self.places.items() if "[" in name]
        return [(a, words[a]) for a in order if a not in optional or a in needed or words[a] != resets[a]]

    def _records(self, writes: Writes) -> Iterator[int]:
        while writes:
            first, (length_lsb, room) = writes[0][0], self.parts["length"]
            run = next((n for n, (address, _) in enumerate(writes) if address != first + 4 * n), len(writes))
            near = next((n for n, (a, _) in enumerate(writes) if not 0 <= a - first <= 4 * room), len(writes))
            form, count, length = "count", run, run - self.count_bias
            if "mask" in self.tags and near > run:
                form, count, length = (
                    "mask",
                    near,
                    sum(1 << (address - first) // 4 for address, _ in writes[:near]) >> 1,
                )
            elif "single" in self.tags and run == 1:
                form, length = "single", 0
            word = (first if self.in_bytes else first // 4) << self.parts["address"][0] | length << length_lsb
            yield word | self.tags[form] << self.parts.get("tag", (0, 0))[0]
            yield from (value for _, value in writes[:count])
            writes = writes[count:]

    def compile(self, parameters: Parameters) -> bytes:
        data, tasks = b"", lower(parameters)
        for number, values in enumerate(tasks):
            data += bytes(-len(data) % self.alignment)
            words = [*self.header, *self._records(self.writes(values))]
            end = len(data) + 4 * len(words)
            following = (end + -end % self.alignment) * (number + 1 < len(tasks))
            words[self.framing_word] = (following if self.linked else len(words) - self.size_bias) << self.framing_lsb
            words[self.id_word] = number | (number + 1 == len(tasks)) << 25
            words[self.cycles_word] = int(sum(words[len(self.header) :]) ** 0.37)
            data += struct.pack(f"<{len(words)}I", *words)
        return data

    def write_probes(self, folder: Path, probes: Mapping[str, Parameters], tensors: bool = True) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        images = []
        for name, parameters in probes.items():
            (folder / f"{name}.td").write_bytes(self.compile(parameters))
            source, result = shapes(parameters)
            bound = [("x", 5, "in", source), ("y", 4, "out", result)]
            bound += [("z", 6, "in", source)] if "source2.slot" in lower(parameters)[0] else []
            listed = [{"name": n, "slot": slot, "direction": way, "shape": [*shape]} for n, slot, way, shape in bound]
            images.append({"file": f"{name}.td", "parameters": dict(parameters), "tensors": listed if tensors else []})
        manifest = {"generation": self.name, "synthetic": True, "images": images}
        (folder / "manifest.yaml").write_text(yaml.safe_dump(manifest, default_flow_style=None, sort_keys=False))
        return folder

    def spec(self) -> str:
        """The true spec of a `plain` chip."""

        def bits(lsb: int, width: int) -> str:
            return f"{lsb + width - 1}:{lsb}"

        resets = self._words({})
        registers: dict[int, Values] = {a: {"offset": a, "reset": word, "fields": {}} for a, word in resets.items()}
        for name, place in self.places.items():
            role, _, index = name.partition("[")
            field: Values = {"bits": bits(place.lsb, place.width), "scale": place.unit}
            field |= {"role": role} if "." in role else {}
            field |= {"enum": role.replace(".", "_")} if role in self.codes else {}
            field |= {"type": "fp16"} if role in ("pe.bias", "pe.scale") else {}
            registers[place.address]["fields"][role.replace(".", "_")] = field
            if index == "0]":
                registers[place.address]["count"] = CORES
            elif index:
                del registers[place.address]
        records = {}
        for form, tag in self.tags.items():
            record: Values = {"address": {"bits": bits(*self.parts["address"]), "scale": 1 if self.in_bytes else 4}}
            if form != "single":
                record[form] = {"bits": bits(*self.parts["length"]), "bias": self.count_bias * (form == "count")}
            records[form] = record | (
                {"when": {"bits": self.parts["tag"][0], "value": tag}} if len(self.tags) > 1 else {}
            )
        framing = {
            "word": self.framing_word,
            "bits": bits(self.framing_lsb, 16),
            "bias": self.size_bias * (not self.linked),
        }
        cited = {"evidence": "documented", "source": "design"}
        grammar = {"header_words": len(self.header), "alignment": self.alignment, "records": records, **cited}
        blocks = [
            {"base": 0, **cited, "registers": {f"r{a:x}": registers[a] for a in block if a in registers}}
            for block in self.blocks
        ]
        spec = {
            "generation": self.name,
            "sources": {"design": "the generator of made-up chips"},
            "grammar": grammar | {"next_offset" if self.linked else "task_size": framing},
            "enums": {n.replace(".", "_"): {v: k for k, v in codes.items()} for n, codes in self.codes.items()},
            "blocks": {f"block{number}": block for number, block in enumerate(blocks)},
        }
        return yaml.safe_dump(spec, sort_keys=False)

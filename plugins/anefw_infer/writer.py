"""Write what was inferred as an ordinary spec."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from anefw import AnefwError
from anefw.document import DocumentError
from anefw.spec import Bits, Datapath, Grammar, Rule, Spec, Specs, Term, array_name, common_datapath
from anefw_infer.bits import bits_text, span
from anefw_infer.layout import Entry, Layout, identifier
from anefw_infer.probes import Location

Table = dict[str, Any]

CITED: Table = {"evidence": "inferred", "source": "probes"}
_BLOCK_GAP = 0xC0


class Hex(int):
    pass


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(Hex, lambda dumper, number: dumper.represent_scalar("tag:yaml.org,2002:int", f"{number:#x}"))


def spec_text(generation: str, source: str, body: Table) -> str:
    text = _text(generation, source, body)
    with _as_folder(text, generation) as specs:
        specs.digest(generation)
    return text


def loaded(body: Table) -> Spec:
    """Under a name of its own, so that nothing which is known of a real generation applies to it."""
    with _as_folder(_text("draft", "probes", body), "draft") as specs:
        return specs["draft"]


def _text(generation: str, source: str, body: Table) -> str:
    spec = {"generation": generation, "sources": {"probes": source}} | {
        key: value for key, value in body.items() if value
    }
    return yaml_text(spec)


def yaml_text(table: Table) -> str:
    return yaml.dump(table, Dumper=_Dumper, default_flow_style=None, sort_keys=False, width=160)


@contextmanager
def _as_folder(text: str, generation: str) -> Iterator[Specs]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "spec.yaml").write_text(text, encoding="utf-8")
        try:
            yield Specs([folder])
        except DocumentError as error:
            causes = "; ".join(problem.message for problem in error.problems)
            raise AnefwError(f"what was inferred for {generation} makes no valid spec: {causes}") from None


def grammar_table(grammar: Grammar) -> Table:
    def given(parts: Mapping[str, Bits | None], in_header: bool = False) -> Table:
        return {name: _bits_table(bits, in_header) for name, bits in parts.items() if bits}

    records = {}
    for kind in grammar.records:
        lsb, width = span(kind.tag_mask)
        when = {"when": {"bits": bits_text(lsb, width), "value": kind.tag >> lsb}} if kind.tag_mask else {}
        parts = {"address": kind.address, "count": kind.length, "mask": kind.mask}
        records[kind.name] = when | given(parts | {"relocated": kind.relocated, "slot": kind.slot, "value": kind.value})
        records[kind.name] |= {"words": kind.words} if kind.value or kind.words != 1 else {}
    framing = {name: getattr(grammar, name) for name in ("extra_header_word", "task_size", "next_offset", "next_size")}
    sizes: Table = {"header_words": grammar.header_words, "alignment": grammar.alignment}
    if grammar.triggers:
        sizes |= {"triggers": sorted(map(Hex, grammar.triggers)), "persistent": grammar.persistent}
        sizes |= {} if grammar.closing_address is None else {"last_write": Hex(grammar.closing_address)}
    return sizes | given(framing, in_header=True) | {"records": records}


def _bits_table(bits: Bits, in_header: bool) -> Table:
    table: Table = {"word": bits.word} if in_header else {}
    table["bits"] = bits_text(bits.lsb, bits.width)
    return table | ({"scale": bits.scale} if bits.scale > 1 else {}) | ({"bias": bits.bias} if bits.bias else {})


def differences(grammar: Grammar, rival: Grammar) -> str:
    """What a rival grammar has in place of the chosen one's."""

    def flat(table: Table, prefix: str = "") -> Iterator[str]:
        for key, value in table.items():
            yield from flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [f"{prefix}{key} = {value}"]

    own, other = (list(flat(grammar_table(each))) for each in (grammar, rival))
    return ", ".join(line for line in other if line not in own) or f"without {next(x for x in own if x not in other)}"


def _unique(name: str, taken: Iterable[str]) -> str:
    lowered = {other.lower() for other in taken}
    return next(new for n in range(1, 9999) if (new := f"{name}_{n}" if n > 1 else name).lower() not in lowered)


class Tables:
    """Turns entries into the tables of a spec."""

    def __init__(self) -> None:
        self.enums: dict[str, dict[int, str]] = {}
        self.paths: dict[str, tuple[str, Entry]] = {}
        """The name and the entry here of each of the known generation's fields."""

    def fields(self, entries: Sequence[Entry], register: str = "") -> Table:
        table: Table = {}
        for entry in sorted(entries, key=lambda entry: entry.lsb):
            name = _unique(entry.name, table)
            table[name] = {"bits": bits_text(entry.lsb, entry.width)}
            extras = {
                "type": entry.type if entry.type != "unsigned" else None,
                "scale": entry.scale if entry.scale > 1 else None,
                "bias": entry.bias,
                "enum": self._enum(entry) if entry.enum else None,
                "role": entry.role,
                "doc": ". ".join(entry.notes),
            }
            table[name] |= {key: value for key, value in extras.items() if value}
            if entry.model:
                self.paths[array_name(f"{entry.model.register}.{entry.model.name}")] = f"{register}.{name}", entry
        return table

    def _enum(self, entry: Entry) -> str:
        meanings: dict[int, str] = {}
        for code, meaning in sorted(entry.enum.items()):
            meanings[code] = _unique(meaning, meanings.values())
        name = next((name for name, other in self.enums.items() if other == meanings), None)
        name = name or _unique(identifier(entry.role or entry.name), self.enums)
        self.enums[name] = meanings
        return name

    def block(self, name: str, locations: Sequence[Location], layout: Layout) -> Table:
        base = 0 if locations[0].in_header else locations[0].address & ~0x3F
        registers = dict[str, Any]()
        for location in locations:
            array = layout.array_at(location)
            entries = layout.entries.get(location, [])
            known_name = _known_name(location, layout).partition(".")[2]
            plain = f"word{location.address // 4}" if location.in_header else f"r{location.address:04x}"
            short = _unique(known_name or plain, registers)
            registers[short] = {"offset": Hex(location.address - base)}
            registers[short] |= {"count": array.length, "stride": array.stride} if array else {}
            registers[short] |= {"reset": Hex(layout.resets[location])} if location in layout.resets else {}
            registers[short] |= {"fields": self.fields(entries, f"{name}.{short}")} if entries else {}
        return ({} if locations[0].in_header else {"base": Hex(base)}) | CITED | {"registers": registers}

    def rules(self, known: Spec) -> Table:
        """The known generation's rules, as far as their fields have been found."""
        rules = {}
        for rule in known.rules:
            when, expect, strides = map(self._terms, (rule.when, rule.expect, rule.shorter_than_row))
            if self._is_whole(rule) and (expect or not rule.expect):
                table = {"when": when, "expect": expect, "shorter_than_row": list(strides), "doc": rule.doc}
                rules[rule.name] = {"effect": rule.effect, **{k: v for k, v in table.items() if v}, **CITED}
        return rules

    def _is_whole(self, rule: Rule) -> bool:
        return all(self._terms([term]) for term in (*rule.when, *rule.shorter_than_row))

    def _terms(self, terms: Sequence[Term]) -> Table:
        found = {}
        for term in terms:
            if (name := array_name(term.name)) in self.paths:
                path, entry = self.paths[name]
                values = [value for value in term.values if not isinstance(value, str) or value in entry.enum.values()]
                if (values or not term.values) and entry.model and entry.type == entry.model.type:
                    found[path] = sorted(values, key=str)
        return found


def _known_name(location: Location, layout: Layout) -> str:
    """That of the known register which it is, or else of the one which gave it most bits and has no place itself."""
    bits = Counter[str]()
    for model in (entry.model for entry in layout.entries.get(location, ()) if entry.model):
        bits[array_name(model.register)] += model.width
    free = (name for name, _ in bits.most_common() if name not in layout.names.values())
    return layout.names.get(location) or next(free, "")


def layout_tables(layout: Layout, known: Spec | None, datapath: Datapath | None) -> Table:
    tables = Tables()
    locations = sorted(
        layout.written.keys()
        | layout.names.keys()
        | {location for location, entries in layout.entries.items() if entries}
    )
    locations = [
        location
        for location in locations
        if (array := layout.array_at(location)) is None or array.start == location.address
    ]
    header = [location for location in locations if location.in_header]
    body = {"header": tables.block("header", header, layout) if header else {}}
    blocks = _blocks([location for location in locations if not location.in_header], layout)
    body["blocks"] = {name: tables.block(name, members, layout) for name, members in blocks.items()}
    assumed = {role: _number(value) for role, value in layout.assumed.items()}
    rules = tables.rules(known) if known else {}
    return {
        "enums": tables.enums,
        **body,
        "assumed": assumed and CITED | {"roles": assumed},
        "rules": rules,
    } | _datapath(datapath)


def _datapath(datapath: Datapath | None) -> Table:
    """The facts that depart from the common ones."""
    common = common_datapath()
    facts = vars(datapath) if datapath else {}
    own = {name: value for name, value in facts.items() if name != "known" and value != getattr(common, name)}
    codes = {
        name: {"value": value}
        if isinstance(value, int)
        else {"codes": {k: v if isinstance(v, str) else hex(v) for k, v in value.items()}}
        for name, value in own.items()
    }
    return {"datapath": {name: entry | CITED for name, entry in codes.items()}}


def _number(value: Any) -> Any:
    return f"{value:.9e}" if isinstance(value, float) and "." not in repr(value) else value


def _blocks(locations: Sequence[Location], layout: Layout) -> dict[str, list[Location]]:
    """A register is of its known model's block, or else of the one that it lies beside."""
    blocks: dict[str, list[Location]] = defaultdict(list)
    name, end = "", -_BLOCK_GAP - 4
    for location in locations:
        if (block := _known_name(location, layout).partition(".")[0]) not in ("", "header"):
            name = block
        elif location.address - end > _BLOCK_GAP:
            name = f"block_{location.address & ~0x3F:04x}"
        blocks[name].append(location)
        array = layout.array_at(location)
        end = max(end, location.address + (array.length * array.stride if array else 0))
    return blocks

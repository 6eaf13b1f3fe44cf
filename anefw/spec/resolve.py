"""Check a spec file's entries against each other, and build the `Spec`."""

from dataclasses import replace
from itertools import product

from anefw.document import DocumentError
from anefw.spec.checker import Checker
from anefw.spec.datapath import resolve_datapath
from anefw.spec.grammar import resolve_grammar
from anefw.spec.harmless import resolve_harmless
from anefw.spec.model import Checked, CommandTable, Register, Rule, Spec
from anefw.spec.roles import ROLES, WITH_ENUMS
from anefw.spec.rules import CHECK_INPUTS, Terms
from anefw.spec.schema import (
    AssumedEntry,
    BlockEntry,
    CheckedEntry,
    CommandsEntry,
    EngineEntry,
    RegisterEntry,
    RuleEntry,
    SpecFile,
)
from anefw.text import parse_integer

_MAX_ARRAY = 256


def resolve(file: SpecFile, digest: str) -> Spec:
    resolver = _Resolver(file)
    header: dict[int, Register] = {}
    registers: dict[int, Register] = {}
    if file.header:
        resolver.add_block("header", file.header, header)
    for name, block in file.blocks.items():
        resolver.check_name(name, block, reserved="header")
        resolver.add_block(name, block, registers)
    mmio: dict[int, Register] = {}
    for name, block in file.mmio.items():
        resolver.check_name(name, block)
        resolver.add_block(name, block, mmio)
    commands = tuple(resolver.commands(str(name), entry) for name, entry in file.commands.items())
    terms = Terms(registers.values(), header.values(), file.place)
    rules = tuple(filter(None, (resolver.rule(str(name), entry, terms) for name, entry in file.rules.items())))
    harmless = resolve_harmless(file, terms, resolver)
    resolver.problems += terms.problems
    resolver.check_distinct([*file.blocks, *file.mmio], file.place)
    grammar = resolve_grammar(file, resolver)
    assumed = resolver.assumed(file.assumed) if file.assumed else ()
    checked = resolver.checked(file.checked) if file.checked else None
    engine_offset = resolver.engine_offset(file.engine) if file.engine else None
    datapath = resolve_datapath(file.datapath, resolver)
    if resolver.problems:
        raise DocumentError(resolver.problems)
    return Spec(
        generation=file.generation.lower(),
        digest=digest,
        grammar=grammar,
        header=header,
        registers=dict(sorted(registers.items())),
        mmio=dict(sorted(mmio.items())),
        commands=commands,
        rules=tuple(rule for rule in rules if rule.effect != "fails"),
        hazards=tuple(rule for rule in rules if rule.effect == "fails"),
        assumed=assumed,
        engine_offset=engine_offset,
        grammar_evidence=file.grammar.evidence or "inferred",
        grammar_source=resolver.cited(file.grammar.source, file.grammar),
        datapath=datapath,
        harmless=harmless,
        checked=checked,
    )


class _Resolver(Checker):
    def __init__(self, file: SpecFile) -> None:
        super().__init__(file.sources, file.enums, ROLES, file.place)
        self.file = file

    def commands(self, name: str, entry: CommandsEntry) -> CommandTable:
        self.require(entry.evidence and entry.source, entry, f"{name} needs evidence and a source")
        self.require(all(0 <= number < 1 << 32 for number in entry.ids), entry, "an id does not fit 32 bits")
        names = {number: str(text) for number, text in entry.ids.items()}
        return CommandTable(name, names, entry.evidence or "inferred", self.cited(entry.source, entry), str(entry.doc))

    def engine_offset(self, entry: EngineEntry) -> int:
        self.require(entry.evidence and entry.source, entry, "engine needs evidence and a source")
        self.cited(entry.source, entry)
        return entry.offset

    def assumed(self, entry: AssumedEntry) -> tuple[tuple[str, int | float | str], ...]:
        self.require(entry.evidence and entry.source, entry, "assumed needs evidence and a source")
        self.cited(entry.source, entry)
        values: dict[str, int | float | str] = {}
        for role, text in entry.roles.items():
            self.require_known("role", role, ROLES, entry)
            try:
                if role in WITH_ENUMS:
                    values[str(role)] = str(text)
                else:
                    values[str(role)] = float(text) if "." in text else parse_integer(text)
            except ValueError:
                self.require(False, entry, f"{role} takes a number, not {text!r}")
        return tuple(values.items())

    def checked(self, entry: CheckedEntry) -> Checked:
        self.require(entry.evidence and entry.source, entry, "checked needs evidence and a source")
        self.cited(entry.source, entry)
        groups = [(role, *others) for role, others in entry.alike.items()]
        for role in (role for group in groups for role in group):
            self.require_known("role", role, ROLES, entry)
        return Checked(tuple(map(str, entry.operations)), tuple(tuple(map(str, group)) for group in groups))

    def rule(self, name: str, entry: RuleEntry, terms: Terms) -> Rule | None:
        """None for an inherited rule that has lost a condition, or all that it expected."""
        self.require(entry.evidence and entry.source, entry, f"{name} needs evidence and a source")
        self.require(entry.when or entry.expect or entry.check, entry, f"{name} needs `when`, `expect` or `check`")
        self.check_inputs(name, entry)
        reads = {str(key): terms.resolve({text: ()}) for key, text in entry.reads.items()}
        when, expect = terms.resolve(entry.when), terms.resolve(entry.expect)
        strides = terms.resolve(dict.fromkeys(entry.shorter_than_row, ()))
        if not all(map(terms.knows, (*entry.when, *entry.shorter_than_row))) or (entry.expect and not expect):
            return None
        if not all(reads.values()):
            return None
        cited = self.cited(entry.source, entry)
        rule = Rule(name, entry.effect, when, expect, strides, entry.evidence or "inferred", cited, str(entry.doc))
        first_terms = {key: found[0] for key, found in reads.items()}
        return rule._replace(check=entry.check, reads=first_terms, limits=dict(entry.limits))

    def check_inputs(self, name: str, entry: RuleEntry) -> None:
        if entry.check is None:
            self.require(not (entry.reads or entry.limits), entry, f"{name} has `reads` or `limits`, and no `check`")
            return
        self.require(entry.effect == "fails", entry, f"{name} has a `check`, so its effect must be `fails`")
        self.require_known("check", entry.check, CHECK_INPUTS, entry)
        if inputs := CHECK_INPUTS.get(entry.check):
            for key in entry.reads:
                self.require_known(f"input of {entry.check}", key, inputs.reads, entry)
            wanted = ", ".join(inputs.limits) or "none"
            self.require(set(entry.limits) == set(inputs.limits), entry, f"{entry.check} takes the limits: {wanted}")

    def elements(self, name: str, entry: BlockEntry | RegisterEntry) -> list[tuple[str, int]]:
        """The name and distance of each element of an array, or of the one thing that is none."""
        if entry.count is None:
            return [(name, 0)]
        self.require(0 < entry.count <= _MAX_ARRAY, entry, f"count must be from 1 to {_MAX_ARRAY}")
        return [(f"{name}[{index}]", index * entry.stride) for index in range(min(entry.count, _MAX_ARRAY))]

    def add_block(self, block_name: str, block: BlockEntry, registers: dict[int, Register]) -> None:
        self.check_distinct(block.registers, block.place)
        copies = self.elements(block_name, block)
        for short_name, entry in block.registers.items():
            self.check_name(short_name, entry)
            self.require(0 <= (entry.reset or 0) < 1 << 32, entry, "the reset value does not fit 32 bits")
            fields = self.fields(f"{block_name}.{short_name}", entry.fields, entry, block)
            known = entry.evidence or block.evidence, self.cited(entry.source or block.source, entry)
            for (copy, start), (element, step) in product(copies, self.elements(short_name, entry)):
                name, address = f"{copy}.{element}", block.base + start + entry.offset + step
                if address % 4 or not 0 <= address < 1 << 32:
                    self.require(False, entry, f"{address:#x} is not the address of a 32-bit word")
                elif address in registers:
                    self.require(False, entry, f"{name} overlaps {registers[address].name} at {address:#x}")
                registers[address] = Register(
                    name,
                    address,
                    tuple(
                        replace(field, register=name, address=address, in_header=block is self.file.header)
                        for field in fields
                    ),
                    sum(field.mask for field in fields),
                    entry.reset,
                    None if entry.reset is None else entry.reset_evidence,
                    *known,
                    str(entry.doc),
                )

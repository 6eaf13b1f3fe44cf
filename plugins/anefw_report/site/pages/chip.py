"""The first page of a generation. Only real samples count here."""

import json
from collections import Counter
from collections.abc import Iterator

from anefw.spec import Bits, Rule, Spec, Term
from anefw_report.site.blocks import (
    CHIP_RANK,
    REGISTER_RANK,
    Block,
    Code,
    Facts,
    Heading,
    Hit,
    Lines,
    Link,
    Page,
    Quiet,
    Table,
    Text,
    counted,
    evidence,
    hexadecimal,
    joined,
    section,
)
from anefw_report.site.catalog import Catalog, chip_page
from anefw_report.site.figures.bits import Range, bit_diagram, bits_text
from anefw_report.site.pages.register_blocks import LEVELS, block_pages, blocks_of, examples, unknown_tag
from anefw_report.site.registers import Chip, Register

_SPACES = {"header": "task header", "task": "written by tasks", "mmio": "memory-mapped"}
_OTHER_SPEC = (
    "the knowledge base was analysed with another than the one at hand, so the task stream and the hangs are left out. "
    "Give the same --spec-dir, or analyse again"
)
_NOUNS = {"code": "code image", "instructions": "stream"}
_EFFECTS = {
    "hangs": "hangs the chip",
    "fails": "may fail on the chip",
    "unknown": "is not understood",
    "assumed": "runs on an assumption",
}


def chip_pages(catalog: Catalog, chip: Chip) -> Iterator[Page]:
    generation, spec = chip.generation, catalog.spec(chip.generation)
    own, names = Link(catalog.title(generation), chip_page(generation)), catalog.chip_names(generation)
    kinds = Counter(sample.kind for sample in catalog.real.get(generation, ()))
    samples = ", ".join(counted(count, _NOUNS.get(kind, kind)) for kind, count in kinds.most_common())
    facts: dict[str, Text] = {
        "Chips": names or None,
        "CPU subtype": catalog.specs.subtype_of(generation),
        "Real samples": samples or "none, so these pages hold only what the spec says",
        "Spec": None if spec else _OTHER_SPEC if generation in catalog.with_specs else "none of tasks and registers",
    }
    commands = catalog.select("spec_commands", rest="WHERE generation = :name ORDER BY version, id", name=generation)
    blocks = [
        Facts(facts),
        *section("Registers", _blocks(chip)),
        *section(
            "Unknown bits",
            _unknown_bits(chip),
            intro="Bits that real samples set and no field names. Those that split the samples most evenly come first.",
        ),
        *(section("Task stream", *_grammar(spec)) if spec else ()),
        *(section("Hangs and doubts", _rules(spec.rules + spec.hazards)) if spec else ()),
        *_inferred(catalog, generation),
        *section(
            "Published firmware commands",
            Table(
                ("Table", "Id", "Name", "Evidence", "Source"),
                [
                    (
                        row["version"],
                        hexadecimal(row["id"]),
                        Code(row["name"]),
                        evidence(row["evidence"]),
                        row["source"],
                    )
                    for row in commands
                ],
            ),
            intro="Ids differ between versions of the firmware.",
        ),
    ]
    hits = [Hit(own.text, f"generation {names}", rank=CHIP_RANK)]
    headings = (block for block in blocks if isinstance(block, Heading) and block.level == 2)
    hits += [Hit(heading.text, own.text, heading.anchor, REGISTER_RANK) for heading in headings]
    hits += [Hit(row["name"], f"{own.text} command {row['id']:#x}", "published-firmware-commands") for row in commands]
    if spec:
        for rule in spec.rules + spec.hazards:
            hits.append(Hit(rule.name, f"{own.text} {_EFFECTS[rule.effect]}", "hangs-and-doubts"))
    yield Page(own.page, own.text, blocks, hits=hits, keywords=names)
    yield from (page._replace(keywords=names) for page in block_pages(chip, own))


def fields_by_evidence(registers: list[Register]) -> list[Text]:
    counts = Counter(field.evidence for register in registers for field in register.fields)
    return [counts[level] for level in LEVELS]


def _blocks(chip: Chip) -> Table:
    rows = [
        (
            Link(registers[0].block, page),
            _SPACES[registers[0].space],
            hexadecimal(registers[0].addresses[0]),
            sum(len(register.addresses) for register in registers),
            *fields_by_evidence(registers),
            sum(bits.width for register in registers for bits in chip.unknown_bits(register)),
        )
        for page, registers in blocks_of(chip).items()
    ]
    return Table(("Block", "Kind", "From", "Registers", "Fields: hardware", *LEVELS[1:], "Unknown bits set"), rows)


def _unknown_bits(chip: Chip) -> Table:
    found = [(register, bits) for register in chip.registers for bits in chip.unknown_bits(register)]
    found.sort(key=lambda pair: -pair[1].variation)
    rows = [
        (
            register.link,
            hexadecimal(register.addresses[0]),
            bits_text(bits.lsb, bits.width),
            unknown_tag(bits),
            bits.set_in.samples,
            bits.clear_in,
            examples(bits.set_in),
        )
        for register, bits in found
    ]
    return Table(("Register", "Address", "Bits", "", "Set in", "Clear or unwritten in", "Samples that set them"), rows)


def _grammar(spec: Spec) -> Iterator[Block]:
    grammar = spec.grammar

    def place(bits: Bits | None) -> Text:
        return bits and f"word {bits.word}, bits {bits_text(bits.lsb, bits.width)}{arithmetic(bits)}"

    def arithmetic(bits: Bits) -> str:
        return (f" * {bits.scale}" if bits.scale > 1 else "") + (f" + {bits.bias}" if bits.bias > 0 else "")

    yield Facts(
        {
            "Header": counted(grammar.header_words, "word"),
            "It has one more word if set": place(grammar.extra_header_word),
            "The task's words": place(grammar.task_size),
            "The next task's offset": place(grammar.next_offset),
            "The next task's words": place(grammar.next_size),
            "A task ends with a write to": ", ".join(f"{address:#x}" for address in sorted(grammar.triggers)) or None,
            "Registers": "keep their values from task to task" if grammar.persistent else None,
            "Alignment": counted(grammar.alignment, "byte"),
            "Records": "after the header: each is one of the words below, then the values that it writes",
            "Evidence": [evidence(spec.grammar_evidence), " ", spec.grammar_source],
        }
    )
    for kind in grammar.records:
        parts = {"address": kind.address, "count": kind.length, "mask": kind.mask}
        parts |= {"relocated": kind.relocated, "slot": kind.slot, "first value": kind.value}
        ranges = [Range(bits.lsb, bits.width, name + arithmetic(bits), "") for name, bits in parts.items() if bits]
        tag_bits = [bit for bit in range(32) if kind.tag_mask >> bit & 1]
        ranges += [Range(bit, 1, str(kind.tag >> bit & 1), "") for bit in tag_bits if not kind.address.mask >> bit & 1]
        yield Heading(kind.name, level=3)
        if kind.value or kind.words != 1:
            tag = ", ".join(f"bit {bit} is {kind.tag >> bit & 1}" for bit in tag_bits) or None
            yield Facts({"Its mark": tag, "Followed by": counted(kind.words, "word")})
        yield bit_diagram(f"a {kind.name} word", ranges)


def _rules(rules: tuple[Rule, ...]) -> Table:
    def terms(listed: tuple[Term, ...], relation: str) -> list[Text]:
        return [[Code(term.name), f" {relation} {' or '.join(sorted(map(str, term.values)))}"] for term in listed]

    def condition(rule: Rule) -> Text:
        lines = terms(rule.when, "is")
        lines += [[Code(term.name), " is too short for a row"] for term in rule.shorter_than_row]
        if rule.check:
            limits = "".join(f", with {name} = {value}" for name, value in rule.limits.items())
            lines.append(["the verifier finds ", Code(rule.check), limits])
        if rule.expect:
            lines += [Quiet("any of:") if len(rule.expect) > 1 else None, *terms(rule.expect, "is not")]
        return Lines(lines)

    rows = [
        (
            Lines([Code(rule.name), rule.doc]),
            condition(rule),
            _EFFECTS[rule.effect],
            evidence(rule.evidence),
            rule.source,
        )
        for rule in rules
    ]
    return Table(("Rule", "A task in which", "Effect", "Evidence", "Source"), rows)


def _inferred(catalog: Catalog, generation: str) -> list[Block]:
    """Inference reads all of a generation's programs, so a single synthetic one taints what it finds."""
    if any(sample.synthetic and sample.generation == generation for sample in catalog.samples.values()):
        return []
    own = {"rest": "WHERE generation = :name", "name": generation}
    formats = [
        Facts({"Format": row["format"], "Streams decoded": f"{row['decoded']} of {row['streams']}"})
        for row in catalog.select("inferred_formats", **own)
    ]
    rows = [
        (row["task"], Code(row["location"]), Code(row["formula"]), row["support"], joined(json.loads(row["rivals"])))
        for row in catalog.select("inferred_fields", **own)
    ]
    fields = Table(("Task", "Bits", "Follow", "Probes", "Rivals"), rows)
    return section("Inferred format", *formats, fields, intro=["All of this is ", evidence("inferred"), "."])

"""The index against outside answers, on arm64 ELF and Mach-O files. It needs `llvm-objdump`.

Each file is indexed without its symbols. Its answers come from what it has:

    calls      the disassembly
    xrefs      relocations of instructions, in a module or after linking with --emit-relocs
    vtables    the `_ZTV` symbols. A vtable with none is counted as false only if the file has all its symbols
    classes    the parents and sizes in DWARF
"""

import argparse
import re
import subprocess
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

import anefw
from anefw import CodeImage, Context, demangled
from anefw_symbolic.functions.analyzer import FunctionAnalyzer
from anefw_symbolic.index.analyzer import UsesAnalyzer

LINE = re.compile(r"^Disassembly of section (\S+):|^ *([0-9a-f]+):\s+(\S+)(?:[^<\n]*\b0x([0-9a-f]+))?", re.MULTILINE)
JUMP = re.compile(r"b|b\..*|[ct]bn?z|br\w*")
# The relocations that complete an address: ADR_PREL_LO21, ADD_ABS_LO12_NC, LDSTn_ABS_LO12_NC and LD64_GOT_LO12_NC.
COMPLETING = {274, 277, 278, 284, 285, 286, 299, 312}
JUMP26, CALL26 = 282, 283
LONGEST_HEADER = 64

Score = Counter[str]


def indexed(image: CodeImage) -> tuple[dict[str, list[Any]], float]:
    """The rows of each view, and the seconds of CPU that the index took once the functions were found."""
    found = list(FunctionAnalyzer().analyze(image, Context(environment=anefw.Environment())))
    required: Any = {kind: [one for one in found if type(one) is kind] for kind in FunctionAnalyzer.produces}
    started = time.process_time()
    rows = list(UsesAnalyzer().analyze(image, Context(environment=anefw.Environment(), required=required)))
    seconds = time.process_time() - started
    return {kind.view: [row for row in rows if type(row) is kind] for kind in UsesAnalyzer.produces}, seconds


def disassembly(path: Path, image: CodeImage, is_object: bool) -> Iterator[tuple[int, str, int | None]]:
    """Each instruction's address, mnemonic and target. An object's targets are in its relocations."""
    text = subprocess.check_output(["llvm-objdump", "-d", "--no-show-raw-insn", "--mattr=+v8.5a", path], text=True)
    starts = {section.name: section.address for section in image.sections}
    start = 0
    for section, address, mnemonic, target in LINE.findall(text):
        if section:
            start = starts.get(section, 0) if is_object else 0
        else:
            yield start + int(address, 16), mnemonic, int(target, 16) if target and not is_object else None


def relocations(elf: Any, image: CodeImage) -> Iterator[tuple[int, int, int]]:
    """The place, the type and the target of each relocation of an instruction."""
    is_object = elf["e_type"] == "ET_REL"
    loaded = {section.name: section.address for section in image.sections}
    starts = [loaded.get(section.name) if is_object else 0 for section in elf.iter_sections()]
    imports = {name: address for address, name in image.imports.items() if address not in image.stubs}
    for table in elf.iter_sections("SHT_RELA"):
        if not table["sh_info"] or not elf.get_section(table["sh_info"])["sh_flags"] & 4:
            continue
        symbols = list(elf.get_section(table["sh_link"]).iter_symbols())
        for relocation in table.iter_relocations():
            symbol = symbols[relocation["r_info_sym"]]
            if isinstance(symbol["st_shndx"], int):
                section = starts[symbol["st_shndx"]]
                start = None if section is None else section + symbol["st_value"]
            else:
                start = imports.get(symbol.name.partition("@")[0], symbol["st_value"])
            # An empty section is not loaded, and a weak symbol that nothing defines has no address.
            if start and (section := starts[table["sh_info"]]) is not None:
                yield section + relocation["r_offset"], relocation["r_info_type"], start + relocation["r_addend"]


def score_calls(calls: Sequence[Any], code: Sequence[tuple[int, str, int | None]], targets: dict[int, int]) -> Score:
    rows = {call.address: call for call in calls}
    score: Score = Counter(calls=len(rows), false_calls=len(rows))
    for address, mnemonic, target in code:
        call, target = rows.get(address), target if target is not None else targets.get(address)
        is_call = mnemonic == "bl" or mnemonic.startswith("blr")
        is_direct = not mnemonic.startswith(("blr", "br"))
        is_right = call is not None and (is_call or JUMP.fullmatch(mnemonic) is not None)
        if call and is_direct and target is not None:
            is_right &= target in (call.callee, call.stub)
        score["false_calls"] -= is_right
        if is_call:
            score.update({mnemonic[:3]: 1, f"{mnemonic[:3]}_found": is_right})
    return score


def score_xrefs(xrefs: Sequence[Any], targets: dict[int, int]) -> Score:
    found: dict[int, set[int]] = {}
    for xref in xrefs:
        found.setdefault(xref.address, set()).add(xref.target)
    right = sum(target in found.get(place, ()) for place, target in targets.items())
    return Counter(xrefs=len(targets), xrefs_found=right, false_xrefs=len(targets.keys() & found.keys()) - right)


def vtable_names(image: CodeImage, classes: Sequence[Any]) -> dict[int, str]:
    """The name that a symbol gives to each vtable that was found. Construction vtables have one that no class has."""
    symbols = sorted(image.symbols, key=lambda one: one.address)
    names = {}
    for vtable in (row.vtable for row in classes if row.vtable):
        position = bisect_left(symbols, vtable, key=lambda one: one.address)
        symbol = symbols[position - 1] if position else None
        # Mach-O gives its symbols no size.
        if symbol and vtable <= symbol.address + (symbol.size or LONGEST_HEADER):
            names[vtable] = symbol.demangled.removeprefix("vtable for ")
    return names


def score_vtables(image: CodeImage, classes: Sequence[Any], has_all_symbols: bool) -> Score:
    wanted = {demangled(one.name).removeprefix("vtable for ") for one in image.symbols if one.name.startswith("_ZTV")}
    names = vtable_names(image, classes)
    judged = [row for row in classes if row.vtable in names or (row.vtable and has_all_symbols)]
    right = [
        row
        for row in judged
        if names.get(row.vtable) in wanted and (row.found_by == "constructor" or row.name == names[row.vtable])
    ]
    found = {names[row.vtable] for row in right}
    return Counter(vtables=len(wanted), vtables_found=len(found), false_vtables=len(judged) - len(right))


def declared_classes(elf: Any) -> dict[str, tuple[list[str], int]]:
    """The base classes and the size of each class in DWARF, by its last name."""
    classes = {}
    for unit in elf.get_dwarf_info(relocate_dwarf_sections=False).iter_CUs():
        for entry in unit.iter_DIEs():
            if "DW_AT_containing_type" in entry.attributes and "DW_AT_byte_size" in entry.attributes:
                links = (child for child in entry.iter_children() if child.tag == "DW_TAG_inheritance")
                bases = [_name(link.get_DIE_from_attribute("DW_AT_type")) for link in links]
                classes[_name(entry)] = bases, entry.attributes["DW_AT_byte_size"].value
    return classes


def _name(entry: Any) -> str:
    return str(entry.attributes["DW_AT_name"].value.decode()) if "DW_AT_name" in entry.attributes else ""


def score_classes(image: CodeImage, classes: Sequence[Any], declared: dict[str, tuple[list[str], int]]) -> Score:
    names = {vtable: name.rpartition("::")[2] for vtable, name in vtable_names(image, classes).items()}
    true_names = {row.name: names.get(row.vtable, row.name.rpartition("::")[2]) for row in classes}
    score: Score = Counter()
    for row in classes:
        if names.get(row.vtable) in declared:
            bases, size = declared[names[row.vtable]]
            parent = true_names.get(row.parent, row.parent)
            score.update(parents=bool(bases), parents_found=parent in bases, sizes=1, sizes_found=row.size == size)
            score.update(false_parents=parent not in (None, *bases), false_sizes=row.size not in (None, size))
    return score


def scored(path: Path) -> Score:
    image = anefw.load(path)
    if not isinstance(image, CodeImage):
        raise SystemExit(f"{path} is not one image of code")
    rows, seconds = indexed(replace(image, symbols=()))
    score: Score = Counter(milliseconds=round(1000 * seconds))
    with path.open("rb") as file:
        elf = ELFFile(file) if image.format == "elf" else None
        relocated = list(relocations(elf, image)) if elf else []
        code = list(disassembly(path, image, elf is not None and elf["e_type"] == "ET_REL"))
        score.update(
            score_calls(rows["calls"], code, {at: to for at, kind, to in relocated if kind in (JUMP26, CALL26)})
        )
        score.update(score_xrefs(rows["xrefs"], {at: to for at, kind, to in relocated if kind in COMPLETING}))
        score.update(score_vtables(image, rows["classes"], bool(elf and elf.get_section_by_name(".symtab"))))
        if elf and elf.get_section_by_name(".debug_info") and rows["classes"]:
            score.update(score_classes(image, rows["classes"], declared_classes(elf)))
    return score


def print_score(name: str, score: Score) -> None:
    parts = [f"{score['milliseconds'] / 1000:.1f} s", f"false calls {score['false_calls']} of {score['calls']}"]
    for what in ("bl", "blr", "xrefs", "vtables", "parents", "sizes"):
        if score[what] or score[f"false_{what}"]:
            false = f" ({score[f'false_{what}']} false)" if f"false_{what}" in score else ""
            parts.append(f"{what} {score[f'{what}_found']}/{score[what]}{false}")
    print(f"{name}: {', '.join(parts)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    total: Score = Counter()
    for path in parser.parse_args().files:
        score = scored(path)
        total.update(score)
        print_score(path.name, score)
    print_score("all", total)


if __name__ == "__main__":
    main()

"""Run an exported script against stand-ins of Ghidra's or IDA's documented calls, in Python 2.7 or 3.

    python export_stand_ins.py ghidra|ida SCRIPT STATE

STATE is a JSON file of the open program, and is rewritten with what the script made of it:
`sha256`, `blocks` (name, start, size, file offset), and by address `functions` (name or null) and `comments`.
It may have `labels`, `prototypes` and `no_return` by address too.
"""

# ruff: noqa: PTH123  (Python 2 has no pathlib.)
import binascii
import json
import re
import sys
import types


class Record:
    def __init__(self, **members):
        self.__dict__.update(members)


def module(name, **members):
    sys.modules[name] = types.ModuleType(name)
    sys.modules[name].__dict__.update(members)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules.get(parent) or module(parent), child, sys.modules[name])
    return sys.modules[name]


class Program:
    def __init__(self, state):
        self.sha256, self.blocks = state["sha256"], state["blocks"]
        self.functions = {int(address): name for address, name in state["functions"].items()}
        self.comments = {int(address): text for address, text in state["comments"].items()}
        for key in ("labels", "prototypes", "no_return"):
            setattr(self, key, {int(address): value for address, value in state.get(key, {}).items()})

    def name_at(self, address):
        return self.functions.get(address) or self.labels.get(address)

    def set_name(self, address, name):
        (self.functions if address in self.functions else self.labels)[self.checked(address)] = name
        return True

    def named(self, name):
        return [address for address, own in self.functions.items() if own == name]

    def addresses_of(self, offset):
        return [
            start + offset - at for _, start, size, at in self.blocks if at is not None and at <= offset < at + size
        ]

    def checked(self, address):
        assert any(start <= address < start + size for _, start, size, _ in self.blocks), hex(address)
        return address

    def add_function(self, address):
        self.functions[self.checked(address)] = None

    def set_comment(self, address, text):
        self.comments[self.checked(address)] = text
        return True


def ghidra(program):
    class Address:
        def __init__(self, offset):
            self.offset = offset

        def add(self, displacement):
            assert 0 <= displacement < 1 << 63  # A Java long.
            return Address(self.offset + displacement)

        def isLoadedMemoryAddress(self):
            return True

    class InvalidInputException(Exception):
        pass

    class ParseException(Exception):
        pass

    def set_name(address, name, *_):
        if re.search(r"\s", name) or name.startswith("FUN_"):
            raise InvalidInputException(name)
        program.set_name(address.offset, name)

    def symbol_at(address):
        name = program.name_at(address.offset)
        if name is None and address.offset not in program.functions:
            return None
        source = "DEFAULT" if name is None else "USER_DEFINED"
        return Record(getName=lambda: name, getSource=lambda: source, setName=lambda new, _: set_name(address, new))

    def function_at(address):
        if address.offset not in program.functions:
            return None
        return Record(
            getEntryPoint=lambda: address,
            getSignatureSource=lambda: "DEFAULT",
            setNoReturn=lambda value: program.no_return.update({address.offset: value}),
        )

    def parse(original, text):
        """The real one takes the last word before the bracket for the name, and allows nothing after its pair."""
        if not re.match(r"[\w *]+ \w+\([^()]*\)$", text) or "const" in text:
            raise ParseException(text)
        return text

    def applying(address, signature, source):
        return Record(applyTo=lambda _: program.prototypes.update({address.offset: signature}) is None)

    def block(name, start, size, _):
        return Record(
            getName=lambda: name, getStart=lambda: Address(start), getSize=lambda: size, isLoaded=lambda: True
        )

    sources = {source: source for source in ("DEFAULT", "ANALYSIS", "IMPORTED", "USER_DEFINED")}
    module("ghidra.program.model.symbol", SourceType=Record(**sources))
    module("ghidra.app.cmd.function", ApplyFunctionSignatureCmd=applying)
    module("ghidra.app.util.cparser.C", ParseException=ParseException)
    module("ghidra.app.util.parser", FunctionSignatureParser=lambda manager, service: Record(parse=parse))
    module("ghidra.util.exception", DuplicateNameException=KeyError, InvalidInputException=InvalidInputException)
    memory = Record(
        locateAddressesForFileOffset=lambda offset: [Address(found) for found in program.addresses_of(offset)],
        getBlocks=lambda: [block(*one) for one in program.blocks],
    )
    return {
        "currentProgram": Record(
            getExecutableSHA256=lambda: program.sha256, getMemory=lambda: memory, getDataTypeManager=Record
        ),
        "getSymbolAt": symbol_at,
        "createLabel": set_name,
        "getGlobalFunctions": lambda name: [function_at(Address(address)) for address in program.named(name)],
        "getFunctionAt": function_at,
        "getFunctionContaining": function_at,
        "disassemble": lambda address: True,
        "createFunction": lambda address, name: program.add_function(address.offset),
        "getPreComment": lambda address: program.comments.get(address.offset),
        "setPreComment": lambda address, text: program.set_comment(address.offset, text),
        "println": lambda text: sys.stdout.write(text + "\n"),
    }


def ida(program):
    bad = (1 << 64) - 1

    def apply_cdecl(til, address, text):
        assert text.endswith(";")
        program.prototypes[address] = text[:-1]
        return True

    def segment(number):
        name, start, size, _ = program.blocks[number]
        return Record(name=name, start_ea=start, end_ea=start + size)

    module("ida_idaapi", BADADDR=bad)
    module(
        "ida_nalt",
        retrieve_input_file_sha256=lambda: binascii.unhexlify(program.sha256),
        is_userti=lambda address: False,
    )
    module("ida_typeinf", get_idati=Record, apply_cdecl=apply_cdecl)
    module("ida_loader", get_fileregion_ea=lambda offset: min(program.addresses_of(offset) or [bad]))
    module("ida_segment", get_segm_qty=lambda: len(program.blocks), getnseg=segment, get_segm_name=lambda one: one.name)
    module(
        "ida_name",
        set_name=lambda address, name, flags: program.set_name(address, name),
        get_name=program.name_at,
        get_name_ea=lambda origin, name: min(program.named(name) or [bad]),
        SN_NOCHECK=0x1,
        SN_NOWARN=0x100,
        SN_FORCE=0x800,
        SN_NODUMMY=0x1000,
    )
    module(
        "ida_funcs",
        get_func=lambda address: Record(start_ea=address, flags=0) if address in program.functions else None,
        update_func=lambda function: program.no_return.update({function.start_ea: bool(function.flags & 1)}),
        FUNC_NORET=1,
        add_func=program.add_function,
    )
    module(
        "ida_bytes",
        get_flags=lambda address: 0x4000 if program.name_at(address) else 0,
        has_name=lambda flags: bool(flags & 0x4000),
        get_cmt=lambda address, repeatable: program.comments.get(address),
        set_cmt=lambda address, text, repeatable: program.set_comment(address, text),
    )
    return {}


def main(tool, script, state):
    with open(state) as file:
        program = Program(json.load(file))
    with open(script) as file:
        code = compile(file.read(), script, "exec")
    exec(code, {"ghidra": ghidra, "ida": ida}[tool](program))
    with open(state, "w") as file:
        json.dump(vars(program), file)


if __name__ == "__main__":
    main(*sys.argv[1:])

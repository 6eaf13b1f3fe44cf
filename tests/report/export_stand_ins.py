"""Run an exported script against stand-ins of Ghidra's or IDA's documented calls, in Python 2.7 or 3.

    python export_stand_ins.py ghidra|ida SCRIPT STATE

STATE is a JSON file of the open program, and is rewritten with what the script made of it:
`sha256`, `blocks` (name, start, size, file offset), and by address `functions` (name or null) and `comments`.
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

    def function_at(address):
        def set_name(name, source):
            if re.search(r"\s", name) or name.startswith("FUN_"):
                raise InvalidInputException(name)
            program.functions[address.offset] = name

        if address.offset not in program.functions:
            return None
        source = "DEFAULT" if program.functions[address.offset] is None else "USER_DEFINED"
        return Record(setName=set_name, getSymbol=lambda: Record(getSource=lambda: source))

    def block(name, start, size, _):
        return Record(
            getName=lambda: name, getStart=lambda: Address(start), getSize=lambda: size, isLoaded=lambda: True
        )

    module("ghidra.program.model.symbol", SourceType=Record(DEFAULT="DEFAULT", ANALYSIS="ANALYSIS"))
    module("ghidra.util.exception", DuplicateNameException=KeyError, InvalidInputException=InvalidInputException)
    memory = Record(
        locateAddressesForFileOffset=lambda offset: [Address(found) for found in program.addresses_of(offset)],
        getBlocks=lambda: [block(*one) for one in program.blocks],
    )
    return {
        "currentProgram": Record(getExecutableSHA256=lambda: program.sha256, getMemory=lambda: memory),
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

    def set_name(address, name, flags):
        program.functions[address] = name
        return True

    def segment(number):
        name, start, size, _ = program.blocks[number]
        return Record(name=name, start_ea=start, end_ea=start + size)

    module("ida_idaapi", BADADDR=bad)
    module("ida_nalt", retrieve_input_file_sha256=lambda: binascii.unhexlify(program.sha256))
    module("ida_loader", get_fileregion_ea=lambda offset: min(program.addresses_of(offset) or [bad]))
    module("ida_segment", get_segm_qty=lambda: len(program.blocks), getnseg=segment, get_segm_name=lambda one: one.name)
    module("ida_name", set_name=set_name, SN_NOCHECK=0x1, SN_NOWARN=0x100, SN_FORCE=0x800, SN_NODUMMY=0x1000)
    module(
        "ida_funcs",
        get_func=lambda address: Record(start_ea=address) if address in program.functions else None,
        add_func=program.add_function,
    )
    module(
        "ida_bytes",
        get_flags=lambda address: 0x4000 if program.functions.get(address) else 0,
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

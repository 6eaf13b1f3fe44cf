"""What `disasm --function`, `explain --function` and `explain --command` call."""

from anefw import CodeLister, CodeListing, CodeRequest


class Lister(CodeLister):
    def disassemble(self, request: CodeRequest) -> CodeListing:
        from anefw_symbolic.listing.disassembly import disassembly
        from anefw_symbolic.listing.subject import subject_of

        subject = subject_of(request)
        name = subject.function.name
        lines = list(disassembly(subject))
        data = {"function": name, "instructions": [line._asdict() for line in lines]}
        return CodeListing([f"{name}:", *map(str, lines)], data)

    def decompile(self, request: CodeRequest) -> CodeListing:
        from anefw_symbolic.listing.decompiled import decompiled
        from anefw_symbolic.listing.subject import subject_of

        subject = subject_of(request)
        lines = list(decompiled(subject))
        return CodeListing(lines, {"function": subject.function.name, "lines": lines})

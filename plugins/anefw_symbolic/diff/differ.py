"""The differ for two drivers or firmwares."""

from collections.abc import Iterator

from anefw import (
    ARM64,
    Change,
    CodeImage,
    Command,
    CommandCondition,
    CommandField,
    Context,
    Differ,
    Function,
    Image,
    MmioAccess,
    MmioCall,
    MmioPoll,
)
from anefw.code import NoReturn
from anefw.spec import Spec
from anefw_symbolic.index.findings import Xref
from anefw_symbolic.sent.findings import SentField


class CodeDiffer(Differ):
    requires = (Function, NoReturn)
    optional = (Xref, MmioAccess, MmioCall, MmioPoll, SentField, Command, CommandField, CommandCondition)

    def accepts(self, old: Image | Spec, new: Image | Spec) -> bool:
        return all(
            isinstance(one, CodeImage) and one.architecture == ARM64 and not one.background for one in (old, new)
        )

    def diff(self, old: CodeImage, new: CodeImage, old_context: Context, new_context: Context) -> Iterator[Change]:
        from anefw_symbolic.diff.commands import command_changes
        from anefw_symbolic.diff.functions import function_changes
        from anefw_symbolic.diff.matching import carried_names, match_functions
        from anefw_symbolic.diff.register_uses import use_changes
        from anefw_symbolic.diff.registers import register_changes
        from anefw_symbolic.diff.sent import sent_changes
        from anefw_symbolic.diff.side import Side

        before, after = Side.of(old, old_context), Side.of(new, new_context)
        matches = match_functions(before, after)
        yield from command_changes(before, after, matches)
        yield from sent_changes(before, after, matches)
        yield from register_changes(before, after, matches)
        yield from use_changes(before, after, matches)
        yield from function_changes(before, after, matches)
        yield from carried_names(before, after, matches)

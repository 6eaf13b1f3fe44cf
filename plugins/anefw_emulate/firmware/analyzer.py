"""The analyzers that boot firmware and send it its commands."""

from collections.abc import Iterable
from dataclasses import dataclass

from anefw import (
    ARM64,
    AnalysisGap,
    Analyzer,
    Boot,
    BootMemory,
    CodeImage,
    Command,
    CommandExample,
    CommandPlan,
    Context,
    Finding,
    Image,
    Query,
)
from anefw_emulate.firmware.findings import CommandAccess
from anefw_emulate.firmware.machine.knowledge import FOR_SENDING, REQUIRED

_COMMAND_REGISTERS = """
SELECT (SELECT min(last_path) FROM images i WHERE i.image = a.image) AS path, id, command AS name,
    base, offset, group_concat(DISTINCT direction) AS directions
FROM command_accesses a GROUP BY image, dispatcher, id, base, offset ORDER BY path, dispatcher, id, base, offset"""


class _FirmwareAnalyzer(Analyzer):
    uses_hooks = ("anefw_devices", "anefw_stubs")

    def accepts(self, image: Image) -> bool:
        return isinstance(image, CodeImage) and image.architecture == ARM64 and not image.background


@dataclass(frozen=True)
class BootAnalyzer(_FirmwareAnalyzer):
    name = "boot"
    version = 5
    requires = REQUIRED
    produces = (Boot, BootMemory, AnalysisGap)

    def analyze(self, image: CodeImage, context: Context) -> Iterable[Finding]:
        if not context.findings(Command):
            return ()
        from anefw_emulate.firmware.examples import boots

        return boots(image, context)


@dataclass(frozen=True)
class ExampleAnalyzer(_FirmwareAnalyzer):
    name = "examples"
    version = 5
    requires = (*REQUIRED, *FOR_SENDING)
    produces = (CommandExample, CommandAccess, AnalysisGap)
    queries = (Query("command-registers", "The registers that each command's example touches", _COMMAND_REGISTERS),)

    max_instructions: int = 1_000_000
    """For one command."""

    def analyze(self, image: CodeImage, context: Context) -> Iterable[Finding]:
        if not context.findings(CommandPlan):
            return ()
        from anefw_emulate.firmware.examples import examples

        return examples(image, context, self.max_instructions)

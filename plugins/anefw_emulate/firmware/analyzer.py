"""The analyzer that sends each recovered command to its dispatcher."""

from collections.abc import Iterable
from dataclasses import dataclass

from anefw import ARM64, Analyzer, CodeImage, Command, Context, Finding, Image, Query
from anefw_emulate.firmware.findings import CommandAccess, CommandRun
from anefw_emulate.firmware.machine.knowledge import REQUIRED

_COMMAND_REGISTERS = """
SELECT (SELECT min(last_path) FROM images i WHERE i.image = a.image) AS path, id, name, base, offset,
    group_concat(DISTINCT direction) AS directions
FROM command_accesses a GROUP BY image, dispatcher, id, base, offset ORDER BY path, dispatcher, id, base, offset"""


@dataclass(frozen=True)
class CommandRunAnalyzer(Analyzer):
    name = "send"
    version = 2
    requires = REQUIRED
    produces = (CommandRun, CommandAccess)
    uses_hooks = ("anefw_devices", "anefw_stubs")
    queries = (
        Query("command-registers", "The registers that each command touches when it is sent", _COMMAND_REGISTERS),
    )

    max_instructions: int = 100_000
    """For one command."""

    def accepts(self, image: Image) -> bool:
        return isinstance(image, CodeImage) and image.architecture == ARM64 and not image.background

    def analyze(self, image: CodeImage, context: Context) -> Iterable[Finding]:
        if not context.findings(Command):
            return ()
        from anefw_emulate.firmware.survey import survey

        return survey(image, context, self.max_instructions)

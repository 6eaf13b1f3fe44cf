"""The rules about arm64 code that the survey, the solver and the emulator share."""

from anefw.code.convention import ARGUMENT_REGISTERS, CALLEE_SAVED, CALLER_SAVED, LINK, error_results, is_error_result
from anefw.code.failures import contained
from anefw.code.lookup import CodeNames, command_label, commands_to_search, find_command, without_parameters
from anefw.code.paths import Location, PointerPath, Step
from anefw.code.returns import NoReturn, never_returning
from anefw.code.vtables import Vtables

__all__ = [
    "ARGUMENT_REGISTERS",
    "CALLEE_SAVED",
    "CALLER_SAVED",
    "LINK",
    "CodeNames",
    "Location",
    "NoReturn",
    "PointerPath",
    "Step",
    "Vtables",
    "command_label",
    "commands_to_search",
    "contained",
    "error_results",
    "find_command",
    "is_error_result",
    "never_returning",
    "without_parameters",
]

"""The rules about arm64 code that the survey, the solver and the emulator share."""

from anefw.code.accessors import Accessor, parse_accessor
from anefw.code.comments import Select, code_comments, field_label, note_source, notes_in
from anefw.code.convention import ARGUMENT_REGISTERS, CALLEE_SAVED, CALLER_SAVED, LINK, error_results, is_error_result
from anefw.code.failures import contained
from anefw.code.lookup import CodeNames, command_label, commands_to_search, find_command, without_parameters
from anefw.code.naming import UserNames
from anefw.code.paths import Location, PointerPath, Step
from anefw.code.returns import NoReturn, never_returning
from anefw.code.vtables import Vtables
from anefw.model.notes import Note, NoteEffect, NoteKey, Notes, device_address

__all__ = [
    "ARGUMENT_REGISTERS",
    "CALLEE_SAVED",
    "CALLER_SAVED",
    "LINK",
    "Accessor",
    "CodeNames",
    "Location",
    "NoReturn",
    "Note",
    "NoteEffect",
    "NoteKey",
    "Notes",
    "PointerPath",
    "Select",
    "Step",
    "UserNames",
    "Vtables",
    "code_comments",
    "command_label",
    "commands_to_search",
    "contained",
    "device_address",
    "error_results",
    "field_label",
    "find_command",
    "is_error_result",
    "never_returning",
    "note_source",
    "notes_in",
    "parse_accessor",
    "without_parameters",
]

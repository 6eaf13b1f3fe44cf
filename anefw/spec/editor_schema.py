"""The JSON Schema of spec files, for editors."""

from anefw.document.json_schema import Definitions, Schema
from anefw.spec.chips import ChipsFile
from anefw.spec.instructions import ADDRESS_ROLE, InstructionFile
from anefw.spec.roles import ROLES
from anefw.spec.schema import BIT_RANGE, FORMAT_VERSION, Entry, SpecFile


def json_schema() -> Schema:
    """Draft 7, which editors know best. It covers the files of generations, and chips.yaml."""
    definitions = Definitions(
        {
            # To a parser of YAML 1.1, `15:8` is a number in base 60.
            "bits": {"type": ["string", "integer"], "pattern": f"^{BIT_RANGE}$", "minimum": 0},
            "role": {"enum": [*sorted(ROLES), ADDRESS_ROLE]},
            "format": {"enum": [FORMAT_VERSION, str(FORMAT_VERSION)]},
        }
    )

    def generation_file(partial: bool) -> Schema:
        instructions, tasks = (definitions.record(kind, partial=partial) for kind in (InstructionFile, SpecFile))
        if partial:
            for file in (instructions, tasks):
                file["properties"] |= {
                    "extends": {"type": "string"},
                    "inherited": definitions.record(Entry, partial=True),
                }
                file["required"] = ["generation"]
        return _by_key("instruction", instructions, tasks)

    generation = _by_key("extends", generation_file(partial=True), generation_file(partial=False))
    chips = definitions.record(ChipsFile, partial=False)
    speeds = {"$comment": "performance.yaml belongs to a plugin, which checks it", "not": {"required": ["generation"]}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "anefw spec",
        "type": "object",
        **_by_key("generations", chips, _by_key("chips", speeds, generation)),
        "definitions": definitions.schemas,
    }


def _by_key(key: str, with_it: Schema, without_it: Schema) -> Schema:
    return {"if": {"required": [key]}, "then": with_it, "else": without_it}

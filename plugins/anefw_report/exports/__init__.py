"""The built-in formats of `anefw export`. Each imports its writer only when it is used."""

import json
from collections.abc import Iterable

from anefw import Exporter, ExportRequest


class CHeader(Exporter):
    format = "c"
    description = "A C header in the Linux kernel's style, of a generation's spec and of the named drivers' registers"

    def export(self, request: ExportRequest) -> Iterable[str]:
        from anefw_report.exports.header import header

        return header(request)


class Svd(Exporter):
    format = "svd"
    description = "The same registers as CMSIS-SVD"

    def export(self, request: ExportRequest) -> Iterable[str]:
        from anefw_report.exports.svd import svd

        return [svd(request)]


class SpecSchema(Exporter):
    format = "json-schema"
    description = "A JSON Schema of spec files, for editors"

    def export(self, request: ExportRequest) -> Iterable[str]:
        from anefw.spec import json_schema

        return [json.dumps(json_schema(), indent=2), "\n"]


class JsonLines(Exporter):
    format = "jsonl"
    description = "The findings, as one JSON object on each line"

    def export(self, request: ExportRequest) -> Iterable[str]:
        from anefw_report.exports.json_lines import json_lines

        return json_lines(request)


class GhidraScript(Exporter):
    format = "ghidra"
    description = "A script that puts names, prototypes and comments into Ghidra"

    def export(self, request: ExportRequest) -> Iterable[str]:
        from anefw_report.exports.scripts import script

        return script(self.format, request)


class IdaScript(GhidraScript):
    format = "ida"
    description = "The same script for IDA"


EXPORTERS = (CHeader(), Svd(), SpecSchema(), JsonLines(), GhidraScript(), IdaScript())

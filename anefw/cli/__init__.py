"""The command line, and what a plugin's commands need to behave like the rest."""

from anefw.cli.model_options import model_from_options, model_options, noting_warnings
from anefw.cli.options import (
    INPUT_FILE,
    NAME_OR_PATH,
    base_option,
    complete_generation,
    database_option,
    force_option,
    format_option,
    generation_option,
    input_option,
    output_option,
    parse_seconds,
    program_argument,
    warn_if_outdated,
    whole_number,
    with_environment,
)
from anefw.cli.output import note, print_json, print_lines, print_rows, print_tables
from anefw.text import parse_size, printable, read_text, text_encoding

__all__ = [
    "INPUT_FILE",
    "NAME_OR_PATH",
    "base_option",
    "complete_generation",
    "database_option",
    "force_option",
    "format_option",
    "generation_option",
    "input_option",
    "model_from_options",
    "model_options",
    "note",
    "noting_warnings",
    "output_option",
    "parse_seconds",
    "parse_size",
    "print_json",
    "print_lines",
    "print_rows",
    "print_tables",
    "printable",
    "program_argument",
    "read_text",
    "text_encoding",
    "warn_if_outdated",
    "whole_number",
    "with_environment",
]

from pathlib import Path

import click

from anefw.bundled import bundled_folder
from anefw.cli.options import INPUT_FILE, format_option, output_folder_option
from anefw.cli.output import note, print_lines, print_rows
from anefw.errors import AnefwError
from anefw.files.writing import write_file
from anefw.public_samples import fetch_sample, read_samples
from anefw.running import is_forced

_list_option = click.option("--samples", "listing", type=INPUT_FILE, help="Another list than the bundled one.")


@click.group()
def corpus() -> None:
    """Copy the made-up samples, and list and download public ones."""


@corpus.command()
@output_folder_option(default="corpus")
def copy(output: Path) -> None:
    """Copy the made-up samples that the tutorials use. Files that are there already are left alone."""
    bundled = bundled_folder("corpus")
    names = [path.relative_to(bundled) for path in sorted(bundled.rglob("*")) if path.is_file()]
    samples = [name for name in names if "__pycache__" not in name.parts]
    wanted = [name for name in samples if is_forced() or not (output / name).exists()]
    for name in wanted:
        write_file(output / name, (bundled / name).read_bytes(), is_copy=True, parents=True)
    print_lines([f"{len(wanted)} files copied to {output}"])


@corpus.command("list")
@_list_option
@format_option("table", "json", "csv")
def list_samples(listing: Path | None, output_format: str) -> None:
    """Show each public sample's licence, hash and address."""
    rows = [(sample.file, sample.licence, sample.sha256, sample.url) for sample in read_samples(listing)]
    print_rows(("file", "licence", "sha256", "url"), rows, output_format)


@corpus.command()
@_list_option
@output_folder_option(default="samples")
def fetch(listing: Path | None, output: Path) -> None:
    """Download the public samples, and verify each against its hash."""
    samples = read_samples(listing)
    failed = 0
    for sample in samples:
        try:
            note(
                f"{'fetched' if fetch_sample(sample, output) else 'present'}: {sample.file} (licence: {sample.licence})"
            )
        except AnefwError as error:
            note(f"error: {sample.file}: {error}")
            failed += 1
    print_lines([f"{len(samples) - failed} of {len(samples)} samples verified in {output}"])
    if failed:
        raise click.exceptions.Exit(1)

from textwrap import wrap

import click

from anefw.cli.options import format_option, with_environment
from anefw.cli.output import print_lines, print_rows
from anefw.environment import Environment
from anefw.pipeline.plan import usable_analyzers


@click.command()
@format_option("table", "json", "csv")
@with_environment
def plugins(output_format: str, environment: Environment) -> None:
    """List the plugins, and what each registers."""
    registered = {
        "analyzers": [(plugin, analyzer.name) for plugin, analyzer in usable_analyzers(environment).values()],
        "reads": [(plugin, loader.format) for plugin, loader in environment.loaders],
        "writes": [(plugin, writer.suffixes[0]) for plugin, writer in environment.writers],
        "models": [(plugin, one.format) for plugin, one in environment.registered("anefw_model_formats")],
        "exports": [(plugin, exporter.format) for plugin, exporter in environment.exporters],
        "commands": [(plugin, str(command.name)) for plugin, command in environment.commands],
        "devices": [(plugin, device.name) for plugin, device in environment.devices],
        "stubs": [(plugin, stub.names) for plugin, stub in environment.stubs],
    }
    rows = [
        (
            plugin.name,
            plugin.version(),
            f"failed: {plugin.error}" if plugin.error else "ok",
            *(" ".join(name for owner, name in names if owner is plugin) for names in registered.values()),
        )
        for plugin in environment.plugins.values()
    ]
    if output_format != "table":
        print_rows(("name", "version", "status", *registered), rows, output_format)
        return
    # A column for each hook would be wider than any terminal.
    for name, version, status, *lists in rows:
        print_lines([f"{name} {version}: {status}"])
        for hook, names in zip(registered, lists, strict=True):
            lines = wrap(names, width=96, break_long_words=False, break_on_hyphens=False)
            print_lines(f"  {'' if number else hook:<11}{line}" for number, line in enumerate(lines))

import click

from anefw.cli.options import format_option, with_environment
from anefw.cli.output import print_rows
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
        "commands": [(plugin, str(command.name)) for plugin, command in environment.commands],
        "devices": [(plugin, device.name) for plugin, device in environment.devices],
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
    print_rows(("name", "version", "status", *registered), rows, output_format)

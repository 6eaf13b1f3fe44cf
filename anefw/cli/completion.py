import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(("bash", "zsh", "fish")), help="The shell that will read the script.")
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a script that makes a shell complete verbs, options, names and files.

    \b
    bash, in ~/.bashrc:   eval "$(anefw completion bash)"
    zsh, after compinit:  eval "$(anefw completion zsh)"
    fish, in config.fish: anefw completion fish | source
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(context.find_root().command, {}, "anefw", "_ANEFW_COMPLETE").source())

import os
from importlib.util import find_spec
from pathlib import Path

import click

from anefw.cli.options import database_option, timeout_option, warn_if_outdated, whole_number, with_environment
from anefw.cli.output import note
from anefw.environment import Environment
from anefw.errors import AnefwError, UsageError

_LOOPBACK = "127.0.0.1"


@click.command()
@database_option
@click.option(
    "--port",
    metavar="N",
    type=whole_number(0, 65535),
    default=8001,
    show_default=True,
    help="The port on 127.0.0.1. With 0, any free one.",
)
@timeout_option(30, "one query")
@with_environment
def serve(db: Path, port: int, timeout: float, environment: Environment) -> None:
    """Browse a knowledge base with Datasette, read-only and on this machine alone."""
    if find_spec("datasette") is None:
        raise UsageError("serve needs Datasette: install anefw with its `serve` extra, as in pip install '.[serve]'")
    import signal
    import socket

    from anefw.cli.web.site import Site

    site = Site(db, timeout, environment)
    warn_if_outdated(db, environment)
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise AnefwError(f"port {port}: {os.strerror(error.errno or 0)}; choose another with --port") from None
    # Ending as on Ctrl-C removes the upgraded copy of an older knowledge base.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listener:
        click.echo(f"http://{_LOOPBACK}:{listener.getsockname()[1]}{site.home}")
        note(f"serving {db}; Ctrl-C stops it")
        site.run(listener)

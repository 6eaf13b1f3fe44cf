"""The process of the `anefw` command."""

import gc

from anefw.cli.main import main


def run() -> None:
    # Searching the modules and specs for garbage, at the start and at the end, takes a fifth of a short command.
    gc.set_threshold(200_000)
    try:
        main(prog_name="anefw")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()

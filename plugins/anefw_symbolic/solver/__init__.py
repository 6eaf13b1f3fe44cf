"""Run each command in angr, and ask its solver what the message must hold. See docs/firmware-commands.md."""

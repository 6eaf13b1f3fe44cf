"""The program emulator: what tasks compute, in the hardware's arithmetic. See docs/emulator.md."""

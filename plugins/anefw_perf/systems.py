"""The operating systems that run the engine."""

from typing import Literal

from anefw import UsageError

System = Literal["linux", "macos"]
SYSTEMS: dict[System, str] = {"linux": "Linux", "macos": "macOS"}


def system_in(text: str) -> System | None:
    """The system that a text such as `macOS 26.1` or `Asahi Linux` names."""
    return next((system for system in SYSTEMS if system in text.lower().replace(" ", "")), None)


def find_system(name: str) -> System:
    if (system := system_in(name)) is None:
        raise UsageError(f"unknown system {name!r}; choose {' or '.join(SYSTEMS)}")
    return system


def with_system(chip: str, system: System | None) -> str:
    """For people: `M1 under Linux`."""
    return f"{chip} under {SYSTEMS[system]}" if system else chip

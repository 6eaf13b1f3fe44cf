"""Chip facts, read from YAML. See docs/specs.md."""

from anefw.spec.library import Specs
from anefw.spec.model import Field, Grammar, Register, Spec

__all__ = ["Field", "Grammar", "Register", "Spec", "Specs"]

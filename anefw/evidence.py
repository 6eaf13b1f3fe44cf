"""How a fact is known."""

from typing import Literal

Evidence = Literal["hardware", "observed", "documented", "inferred"]
"""
hardware: its effect was measured on a chip.
observed: read from a real binary, or shown to follow a known parameter in real compiler output.
documented: a public source says so; not checked here.
inferred: an analysis proposes it.
"""

"""Start a notes file, and carry what is known of one version of an image to the next."""

from anefw_symbolic.carry.api import Carried, carry_notes, open_notes
from anefw_symbolic.carry.entries import Unplaced

__all__ = ["Carried", "Unplaced", "carry_notes", "open_notes"]

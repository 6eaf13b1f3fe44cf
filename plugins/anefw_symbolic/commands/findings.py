"""The switches that are not taken for dispatchers."""

from dataclasses import dataclass
from typing import Any, Literal

from anefw import Address, Finding
from anefw.code import UserNames


@dataclass(frozen=True, kw_only=True)
class DispatcherCandidate(Finding):
    """A switch that picks among handlers, with too little to show that it serves messages. It has no `commands`."""

    view = "dispatcher_candidates"
    subject = "{function}"
    summary = "switches on {ids} ids at {id_place}: {reasons}"
    index = ("address",)

    function: str
    """The name of the function that holds it, in `functions`."""
    address: Address
    """That function's address."""
    rank: int
    """1 for the image's switch that is most likely a dispatcher."""
    ids: int
    """How many ids it treats otherwise than the rest."""
    first_ids: str
    """The lowest eight, in hex."""
    id_place: str
    """Where the function finds the id: in a register such as `arg1`, or in memory such as `[arg0+0x4]`."""
    id_origin: Literal["exception", "mailbox", "ring", "received", "global", "unknown", "constant"]
    """Where the id comes from, as far as it was followed through callers and callees."""
    reasons: str
    """What speaks for it and against it."""

    def renamed(self, names: UserNames) -> dict[str, Any]:
        return {"function": names.at(self.address)}

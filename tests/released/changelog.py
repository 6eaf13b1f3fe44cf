"""Read which breaks CHANGELOG.md names.

A row names them at its very start, after `Removed:` or `Renamed:`, each with its kind and in backticks:

    | Removed: view `boots`, flag `anefw run --dump`. Then any words | The step to take |

After `Changed:`, only examples and their output count. A name anywhere else is a mention, and excuses nothing.
"""

import re

from helpers import ROOT

NAME = r"[a-z]+ `[^`]+`"
ROW = re.compile(rf"^\| (Removed|Renamed|Changed): ({NAME}(?:, {NAME})*)(?:\. .*?)? \| *[^\s|].* \|$", re.MULTILINE)


def releases():
    """Newest first."""
    return re.findall(r"^## Since (\w+)$", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)


def breaks_since(release, changelog=None):
    """The newest section comes first, so those down to the release's own apply to it."""
    text = (ROOT / "CHANGELOG.md").read_text() if changelog is None else changelog
    newer, heading, rest = text.partition(f"\n## Since {release}\n")
    assert heading, f"CHANGELOG.md needs a section `## Since {release}`"
    own = rest.partition("\n## ")[0]
    return {
        name.replace("\\|", "|")
        for change, names in ROW.findall(f"{newer}\n{own}")
        for name in re.findall(NAME, names)
        if change != "Changed" or name.startswith(("example ", "output "))
    }

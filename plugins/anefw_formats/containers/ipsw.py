"""An IPSW is a zip whose BuildManifest.plist says, for each board, its chip and the file of each component."""

import plistlib
import re
from collections import defaultdict
from dataclasses import replace
from xml.parsers.expat import ExpatError

from anefw import Container, Lint
from anefw.spec import Specs

_MANIFEST = "BuildManifest.plist"
# ANE, ANE1 and RestoreANE, and the kernels that hold its driver.
_CONCERNS_THE_ANE = re.compile(r"ANE\d*$|KernelCache$")


def with_build_manifest(container: Container, specs: Specs) -> Container:
    """Give each listed member its chip's generation, and make other firmware background."""
    manifest = next((member for member in container.members if member.name == _MANIFEST), None)
    if manifest is None:
        return container
    generations: dict[str, set[str | None]] = defaultdict(set)
    wanted = set()
    try:
        for identity in plistlib.loads(manifest.read())["BuildIdentities"]:
            chip = specs.generations_named(f"t{int(str(identity['ApChipID']), 0):04x}")
            for name, component in identity["Manifest"].items():
                if path := component.get("Info", {}).get("Path"):
                    generations[path] |= chip or {None}
                    if _CONCERNS_THE_ANE.search(name):
                        wanted.add(path)
    except (ExpatError, ValueError, LookupError, TypeError, AttributeError) as error:
        lint = Lint(rule="unread-member", location=_MANIFEST, message=f"it does not list chips as expected: {error!r}")
        return replace(container, lints=(*container.lints, lint))
    members = [
        replace(
            member, generation=min(found, key=str) if len(found) == 1 else None, background=member.name not in wanted
        )
        if (found := generations.get(member.name))
        else member
        for member in container.members
    ]
    return replace(container, members=tuple(members))

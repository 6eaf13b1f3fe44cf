"""`extends`: lay one spec's YAML tree over another's."""

from typing import Any

from anefw.document import DocumentError, Problem, Table, Text
from anefw.spec.schema import bit_range
from anefw.text import unknown_name

_PROVENANCE = ("evidence", "source")
_KEYED_BY_NAME = (
    "sources",
    "enums",
    "blocks",
    "mmio",
    "commands",
    "ids",
    "registers",
    "fields",
    "records",
    "generations",
    "chips",
)


def extend(parent: Table, child: Table, same_generation: bool) -> Table:
    """Merge two trees. What comes from another generation takes the child's `inherited` evidence."""
    own = _table(child, {key: value for key, value in child.items() if key not in ("extends", "inherited")})
    override: dict[Text, Any] = {}
    if not same_generation:
        inferred = Text("inferred")
        inferred.place = child.place
        stated = child.get(Text("inherited"))
        if stated is not None and not isinstance(stated, Table):
            raise DocumentError([Problem(stated.place, "`inherited` takes `evidence` and `source`")])
        override = {Text("evidence"): inferred, **(stated or {})}
    settled = _table(parent, parent)
    for key, value in parent.items():
        if key == "header":
            settled[key] = _settle(value, {}, override, ("registers", "fields"))
        elif key in ("grammar", "engine"):
            settled[key] = _settle(value, {}, override, ())
        elif key in ("blocks", "mmio") and isinstance(value, Table):
            blocks = {name: _settle(block, {}, override, ("registers", "fields")) for name, block in value.items()}
            settled[key] = _table(value, blocks)
        elif key in ("rules", "harmless", "datapath") and isinstance(value, Table):
            settled[key] = _table(value, {name: _settle(rule, {}, override, ()) for name, rule in value.items()})
        elif key == "commands" and not same_generation:
            del settled[key]  # Ids change from one firmware to the next.
    return _merge(settled, own)


def _settle(node: Any, defaults: dict[Text, Any], override: dict[Text, Any], levels: tuple[str, ...]) -> Any:
    """Move evidence and source down to the fields, so that the child's defaults touch only its own."""
    if not isinstance(node, Table):
        return node
    defaults = defaults | {key: value for key, value in node.items() if key in _PROVENANCE}
    if not levels:
        return _table(node, {**node, **defaults, **override})
    dropped = (*_PROVENANCE, "reset_evidence") if override else _PROVENANCE
    settled = _table(node, {key: value for key, value in node.items() if key not in dropped})
    if not node.get(Text(levels[0])):  # A register with no fields keeps its own.
        settled.update(defaults | override)
    if isinstance(children := node.get(Text(levels[0])), Table):
        settled[Text(levels[0])] = _table(
            children,
            {name: _settle(child, defaults, override, levels[1:]) for name, child in children.items()},
        )
    return settled


def _merge(parent: Table, child: Table) -> Table:
    merged = _table(child, {key: old for key, old in parent.items() if not _gives_way(key, old, child)})
    for key, value in child.items():
        old = parent.get(key)
        if value is None and key not in parent:
            raise DocumentError(
                [Problem(key.place, f"null removes an entry, but there is an {unknown_name('entry', key, parent)}")]
            )
        merged[key] = _merge(old, value) if isinstance(old, Table) and isinstance(value, Table) else value
    return merged


def _gives_way(name: Text, field: Any, child: Table) -> bool:
    """A field with `since` is newer than some users' specs. Where one of those names the same bits, its name holds."""
    if not (isinstance(field, Table) and "since" in field) or name in child:
        return False
    return any(_mask(field) & _mask(other) for other in child.values() if isinstance(other, Table))


def _mask(field: Table) -> int:
    try:
        lsb, width = bit_range(field.get(Text("bits")))
    except ValueError:  # It keeps its parent's bits, or the mistake is reported later.
        return 0
    return (1 << width) - 1 << lsb


def _table(like: Table, entries: dict[Text, Any]) -> Table:
    table = Table(entries)
    table.place = like.place
    return table


def lower_keys(table: Table, are_names: bool = False) -> Table:
    """Put the format's own keys in lower case, so that two files' keys meet. The names that authors choose stay."""
    lowered = _table(table, {})
    for key, value in table.items():
        same = key if are_names or key.islower() else Text(key.lower())
        same.place = key.place
        if same in lowered:
            raise DocumentError([Problem(key.place, f"duplicate key {key!r}")])
        lowered[same] = (
            lower_keys(value, not are_names and same in _KEYED_BY_NAME) if isinstance(value, Table) else value
        )
    return lowered

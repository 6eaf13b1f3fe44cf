"""`extends`: lay one spec's YAML tree over another's."""

from typing import Any

from anefw.document import Table, Text

_PROVENANCE = ("evidence", "source")


def extend(parent: Table, child: Table, same_generation: bool) -> Table:
    """Merge two trees. What comes from another generation takes the child's `inherited` evidence."""
    own = _table(child, {key: value for key, value in child.items() if key not in ("extends", "inherited")})
    override: dict[Text, Any] = {}
    if not same_generation:
        inferred = Text("inferred")
        inferred.place = child.place
        stated = child.get(Text("inherited"))
        override = {Text("evidence"): inferred, **(stated if isinstance(stated, Table) else {})}
    settled = _table(parent, parent)
    for key, value in parent.items():
        if key == "header":
            settled[key] = _settle(value, {}, override, ("registers", "fields"))
        elif key == "grammar":
            settled[key] = _settle(value, {}, override, ())
        elif key in ("blocks", "mmio") and isinstance(value, Table):
            blocks = {name: _settle(block, {}, override, ("registers", "fields")) for name, block in value.items()}
            settled[key] = _table(value, blocks)
        elif key == "rules" and isinstance(value, Table):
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
    merged = _table(child, parent)
    for key, value in child.items():
        old = parent.get(key)
        merged[key] = _merge(old, value) if isinstance(old, Table) and isinstance(value, Table) else value
    return merged


def _table(like: Table, entries: dict[Text, Any]) -> Table:
    table = Table(entries)
    table.place = like.place
    return table

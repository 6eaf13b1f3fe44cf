"""`extends`: lay one spec's YAML tree over another's."""

from typing import Any

from anefw.document import DocumentError, Problem, Table, Text, lay_over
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


def extend(parent: Table, child: Table, same_generation: bool, displaced: set[Problem]) -> Table:
    """Merge two trees. What comes from another generation takes the child's `inherited` evidence.

    `displaced` gets a remark for each inherited field that gives way to one of the child's.
    """
    own = child.with_entries({key: value for key, value in child.items() if key not in ("extends", "inherited")})
    override: dict[Text, Any] = {}
    if not same_generation:
        inferred = Text("inferred")
        inferred.place = child.place
        stated = child.get(Text("inherited"))
        if stated is not None and not isinstance(stated, Table):
            raise DocumentError([Problem(stated.place, "`inherited` takes `evidence` and `source`")])
        override = {Text("evidence"): inferred, **(stated or {})}
    settled = parent.with_entries(parent)
    for key, value in parent.items():
        if key == "header":
            settled[key] = _settle(value, {}, override, ("registers", "fields"))
        elif key in ("grammar", "engine"):
            settled[key] = _settle(value, {}, override, ())
        elif key in ("blocks", "mmio") and isinstance(value, Table):
            blocks = {name: _settle(block, {}, override, ("registers", "fields")) for name, block in value.items()}
            settled[key] = value.with_entries(blocks)
        elif key in ("rules", "harmless", "datapath") and isinstance(value, Table):
            settled[key] = value.with_entries({name: _settle(rule, {}, override, ()) for name, rule in value.items()})
        elif key == "commands" and not same_generation:
            del settled[key]  # Ids change from one firmware to the next.
    _check_removals(settled, own)
    return lay_over(_without_displaced(settled, own, displaced), own)


def _settle(node: Any, defaults: dict[Text, Any], override: dict[Text, Any], levels: tuple[str, ...]) -> Any:
    """Move evidence and source down to the fields, so that the child's defaults touch only its own."""
    if not isinstance(node, Table):
        return node
    defaults = defaults | {key: value for key, value in node.items() if key in _PROVENANCE}
    if not levels:
        return node.with_entries({**node, **defaults, **override})
    dropped = (*_PROVENANCE, "reset_evidence") if override else _PROVENANCE
    settled = node.with_entries({key: value for key, value in node.items() if key not in dropped})
    if not node.get(Text(levels[0])):  # A register with no fields keeps its own.
        settled.update(defaults | override)
    if isinstance(children := node.get(Text(levels[0])), Table):
        settled[Text(levels[0])] = children.with_entries(
            {name: _settle(child, defaults, override, levels[1:]) for name, child in children.items()},
        )
    return settled


def _check_removals(parent: Table, child: Table) -> None:
    """A null that removes nothing is most likely a misspelt name."""
    for key, value in child.items():
        if value is None and key not in parent:
            message = f"null removes an entry, but there is an {unknown_name('entry', key, parent)}"
            raise DocumentError([Problem(key.place, message)])
        if isinstance(value, Table) and isinstance(parent.get(key), Table):
            _check_removals(parent[key], value)


def _without_displaced(parent: Table, child: Table, displaced: set[Problem], are_fields: bool = False) -> Table:
    """Drop each inherited field whose bits the child names, so that a patch holds when its parent gains fields."""
    kept = parent.with_entries({})
    taken = {name: _mask(field) for name, field in child.items() if are_fields and isinstance(field, Table)}
    for key, old in parent.items():
        if not isinstance(old, Table):
            kept[key] = old
        elif isinstance(child.get(key), Table):
            kept[key] = _without_displaced(old, child[key], displaced, key == "fields")
        elif key not in child and (names := [name for name, mask in taken.items() if mask & _mask(old)]):
            displaced.add(Problem(names[0].place, f"{names[0]} replaces the inherited field {key} ({key.place})"))
        else:
            kept[key] = old
    return kept


def _mask(field: Table) -> int:
    try:
        lsb, width = bit_range(field.get(Text("bits")))
    except ValueError:  # It keeps its parent's bits, or the mistake is reported later.
        return 0
    return (1 << width) - 1 << lsb


def lower_keys(table: Table, are_names: bool = False) -> Table:
    """Put the format's own keys in lower case, so that two files' keys meet. The names that authors choose stay."""
    lowered = table.with_entries({})
    for key, value in table.items():
        same = key if are_names or key.islower() else Text(key.lower())
        same.place = key.place
        if same in lowered:
            raise DocumentError([Problem(key.place, f"duplicate key {key!r}")])
        lowered[same] = (
            lower_keys(value, not are_names and same in _KEYED_BY_NAME) if isinstance(value, Table) else value
        )
    return lowered


def drop_since(table: Table) -> None:
    """Migrate a spec whose fields have `since`. It let an inherited field give way, as every one now does."""
    for key, value in table.items():
        if not isinstance(value, Table):
            continue
        if key == "fields":
            for field in value.values():
                if isinstance(field, Table):
                    field.pop(Text("since"), None)
        drop_since(value)

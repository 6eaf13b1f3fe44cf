"""Lay one YAML tree over another. docs/specs.md has the rule, under "Laying one file over another"."""

from collections.abc import Callable

from anefw.document.tree import Table


def lay_over(parent: Table, child: Table, name_of: Callable[[str], str] = str) -> Table:
    """Merge mappings by key, at every depth. Any other value replaces the parent's, and `convert` skips a null.

    Two keys are the same if `name_of` gives the same for both. Neither tree is changed.
    """
    merged = child.with_entries(parent)
    parent_keys = {name_of(key): key for key in parent}
    for own_key, value in child.items():
        key = parent_keys.get(name_of(own_key), own_key)
        old = parent.get(key)
        merged[key] = lay_over(old, value, name_of) if isinstance(old, Table) and isinstance(value, Table) else value
    return merged

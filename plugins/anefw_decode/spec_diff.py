"""Compare two generations by role: the fields that moved, changed their width, came or went."""

from collections.abc import Iterator

from anefw import Change, Context, Differ, Evidence, Image
from anefw.spec import Field, Spec

_WEAKEST_FIRST = ("inferred", "documented", "observed", "hardware")


class SpecDiffer(Differ):
    def accepts(self, old: Image | Spec, new: Image | Spec) -> bool:
        return isinstance(old, Spec) and isinstance(new, Spec)

    def diff(self, old: Spec, new: Spec, old_context: Context, new_context: Context) -> Iterator[Change]:
        for role in sorted({*old.roles, *new.roles}):
            before, after = old.roles.get(role), new.roles.get(role)
            evidence: Evidence = min((side[0].evidence for side in (before, after) if side), key=_WEAKEST_FIRST.index)
            for change in _changes(before, after):
                yield Change(
                    change=change, what="field", subject=role, old=_place(before), new=_place(after), evidence=evidence
                )


def _changes(before: tuple[Field, ...] | None, after: tuple[Field, ...] | None) -> Iterator[str]:
    if not before or not after:
        yield "added" if after else "dropped"
        return
    old, new = before[0], after[0]
    if (old.in_header, old.address, old.lsb) != (new.in_header, new.address, new.lsb):
        yield "moved"
    if old.width != new.width:
        yield "widened" if new.width > old.width else "narrowed"
    renumbered = any(old.enum.get(value, name) != name for value, name in new.enum.items()) or any(
        name in old.enum.values() and old.enum.get(value) != name for value, name in new.enum.items()
    )
    if renumbered or (old.type, old.scale, old.bias, len(before)) != (new.type, new.scale, new.bias, len(after)):
        yield "recoded"


def _place(fields: tuple[Field, ...] | None) -> str | None:
    if not fields:
        return None
    field = fields[0]
    word = f"header word {field.address // 4}" if field.in_header else f"{field.address:#x}"
    bits = f"bits {field.lsb + field.width - 1}:{field.lsb}" if field.width > 1 else f"bit {field.lsb}"
    text = f"{word} {bits}"
    if field.type != "unsigned":
        text += f" {field.type}"
    if len(fields) > 1:
        text += f" x{len(fields)}"
    return text

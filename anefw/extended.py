"""Give a released tuple more attributes, as `os.stat_result` has. Programs unpack it, so it cannot gain fields."""

from typing import Any, ClassVar, Self


class Extended:
    """Mixed into a named tuple. The subclass's own annotated names are attributes with defaults, set by `_replace`."""

    __slots__ = ()
    _not_compared: ClassVar[tuple[str, ...]] = ()

    def _replace(self, **changes: Any) -> Self:
        kind = type(self)
        extra = vars(self) | {name: changes.pop(name) for name in kind.__annotations__.keys() & changes.keys()}
        copy: Self = super()._replace(**changes)  # type: ignore[misc]
        vars(copy).update({name: value for name, value in extra.items() if value != getattr(kind, name)})
        return copy

    def _asdict(self) -> dict[str, Any]:
        return {**super()._asdict(), **self.extra()}  # type: ignore[misc]

    def extra(self) -> dict[str, Any]:
        """The attributes that differ from their defaults."""
        return {name: value for name, value in vars(self).items() if name not in self._not_compared}

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) is True and self.extra() == (other.extra() if isinstance(other, Extended) else {})

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return super().__hash__()

    def __repr__(self) -> str:
        return super().__repr__()[:-1] + "".join(f", {name}={value!r}" for name, value in vars(self).items()) + ")"

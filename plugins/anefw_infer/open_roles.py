"""What the programs leave open about an inferred spec, and which probes would settle it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby

from anefw.spec import Spec
from anefw_infer.like.keys import Value
from anefw_infer.like.known import TaskReading, read_tasks
from anefw_infer.like.stand_ins import StandIns
from anefw_infer.plan import Parameters

_NEVER_LIFTED = ("task.id", "task.last", "task.network_id", "task.tile_height", "ne.binary_point", ".l2_interleave")
"""The endings of roles that are in no operation, so that no check of results can settle them."""


@dataclass(frozen=True)
class OpenRoles:
    nearest: Spec
    seen: Mapping[str, set[Value]]
    """For each role that tasks are made from: its values in the tasks that were found right."""
    alike: Sequence[Sequence[str]]
    """Roles that were equal in all of those."""

    @classmethod
    def of(cls, nearest: Spec, right: Iterable[TaskReading], alike: Sequence[Sequence[str]]) -> "OpenRoles":
        seen: dict[str, set[Value]] = defaultdict(set)
        for reading in right:
            for role, value in _used_values(reading):
                seen[role].add(value)
        return cls(nearest, dict(seen), alike)

    @property
    def unvaried(self) -> list[str]:
        """One value shows neither a field's place nor its unit."""
        roles = (role for role in self.nearest.roles if not role.endswith(_NEVER_LIFTED))
        return sorted(role for role in roles if len(self.seen.get(role, ())) < 2)

    def remarks(self) -> Iterator[str]:
        if not self.seen:
            yield "every role is still open, as no task was found right"
            return
        groups = groupby(self.unvaried, key=lambda role: role.partition(".")[0])
        names = [f"{group} ({', '.join(role.partition('.')[2] for role in roles)})" for group, roles in groups]
        if names:
            yield f"roles still open, as no right task varies them: {'; '.join(names)}"
        if self.alike:
            yield f"roles that no task tells apart: {'; '.join(' = '.join(group) for group in self.alike)}"

    def settling(self, probes: Iterable[Parameters], stand_ins: StandIns) -> list[Parameters]:
        """Few of the probes that together settle all that any of them can, by a greedy set cover.

        What a probe would show is read from its program for the nearest known generation.
        """
        options = []
        for parameters in probes:
            if twin := stand_ins.compiled(parameters, self.nearest):
                readings = read_tasks(self.nearest, twin.tasks)
                options.append((parameters, {answer for reading in readings for answer in self._answers(reading)}))
        chosen = []
        while options := [(parameters, answers) for parameters, answers in options if answers]:
            best, settled = max(options, key=lambda option: len(option[1]))
            chosen.append(best)
            options = [(parameters, answers - settled) for parameters, answers in options]
        return chosen

    def _answers(self, reading: TaskReading) -> Iterator[Hashable]:
        """The open questions that a task answers: a role's second value, an enum's new name, or which role is which."""
        values = dict(_used_values(reading))
        for role, value in _used_values(reading):
            seen = self.seen.get(role, set())
            if value not in seen and isinstance(value, str):
                yield role, value
            elif value not in seen and len(seen) < 2 and (seen or value):
                yield role
        for first, second in (pair for group in self.alike for pair in combinations(group, 2)):
            if first in values and second in values and values[first] != values[second]:
                yield first, second


def _used_values(reading: TaskReading) -> Iterator[tuple[str, Value]]:
    roles = reading.roles
    return ((key.name, value) for key, value in reading.values.items() if key.name in roles)

"""Tell where one stream of tasks ends and another begins.

A program for the M6 has one stream for a single engine, and a pair that share the same work between two engines. Run
one after another as a single program, they would do that work twice.
"""

from itertools import pairwise

from anefw import UnsupportedError
from anefw.isa import Stream, Task, field_value
from anefw.spec import Spec


def require_one_stream(stream: Stream, origin: int = 0) -> None:
    """Another stream begins after a task that is marked as the last, unless the next simply carries on from it."""
    spec = stream.spec
    starts = [
        following.offset
        for task, following in pairwise(stream.tasks)
        if _header_value(spec, task, "task.last") and not _carries_on(spec, task, following)
    ]
    if starts:
        offsets = ", ".join(f"{origin + offset:#x}" for offset in (stream.tasks[0].offset, *starts))
        raise UnsupportedError(
            f"there are {len(starts) + 1} streams of tasks, at {offsets}; give each in a .td file of its own"
        )


def _carries_on(spec: Spec, task: Task, following: Task) -> bool:
    number = _header_value(spec, task, "task.id")
    is_numbered_next = number is None or _header_value(spec, following, "task.id") == number + 1
    return is_numbered_next and not following.gap


def _header_value(spec: Spec, task: Task, role: str) -> int | None:
    for field in spec.roles.get(role, ()):
        word = field.address // 4
        if field.in_header and word < len(task.header):
            return int(field_value(field, task.header[word]))
    return None

"""The cross-references from code and from data."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from anefw import CodeImage, Evidence
from anefw_symbolic.index.findings import Xref
from anefw_symbolic.index.labels import Labels
from anefw_symbolic.index.values import POINTER_SIZE, Walk
from anefw_symbolic.strings import string_at


def xrefs(image: CodeImage, labels: Labels, walks: Sequence[Walk]) -> Iterator[Xref]:
    @cache
    def described(target: int) -> dict[str, Any]:
        label = labels.holding(target)
        is_text = target not in image.pointers and not (label and label.start in labels.functions)
        return {
            "target": target,
            "target_name": label.name if label else None,
            "target_offset": target - label.start if label else None,
            "text": string_at(image, target) if is_text else None,
        }

    for walk in walks:
        function = walk.function
        if function.address in labels.stubs:
            continue
        for reference in sorted(set(walk.seen.references)):
            yield Xref(
                evidence="observed",
                address=reference.instruction,
                function=function.name,
                function_address=function.address,
                kind=reference.kind,
                **described(reference.target),
            )
    # Without relocations, a number may only look like a pointer.
    evidence: Evidence = "inferred" if image.pointer_slots is None else "observed"
    for slot in sorted(image.pointers if image.pointer_slots is None else set(image.pointer_slots)):
        if target := image.read_integer(slot, POINTER_SIZE):
            yield Xref(evidence=evidence, address=slot, function=None, kind="address", **described(target))

"""The blocks and loops of one function."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from anefw import CodeImage, Function
from anefw.arm64 import NOP, Flow, Instruction, flow_changes
from anefw_symbolic.instructions import read_code


@dataclass(eq=False)
class Block:
    address: int
    code: tuple[Instruction, ...]
    successors: list[int] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.address + 4 * len(self.code)


class Graph:
    """`blocks` holds each block before its successors, except along the edges that close loops.

    `jumps` has the destinations of the indirect jumps that are known. Code that nothing reaches is left out until
    `connect_unreached`. A call to one of the `dead_ends` ends its block.
    """

    def __init__(
        self, image: CodeImage, function: Function, jumps: Mapping[int, set[int]], dead_ends: Container[int]
    ) -> None:
        self._start = function.address
        self._jumps = jumps
        self._dead_ends = dead_ends
        self._code = read_code(image, function.address, function.size)
        self._all = {block.address: block for block in self._cut()}
        self.blocks = {address: self._all[address] for address in (self._ordered(self._start) if self._all else ())}

    @cached_property
    def loops(self) -> dict[int, set[int]]:
        """The blocks of each loop, by its head."""
        rank = {address: position for position, address in enumerate(self.blocks)}
        predecessors: dict[int, list[int]] = {address: [] for address in self.blocks}
        for block in self.blocks.values():
            for successor in block.successors:
                predecessors[successor].append(block.address)
        loops = {}
        for head, sources in predecessors.items():
            pending = [source for source in sources if rank[source] >= rank[head]]
            if pending:
                body = loops[head] = {head}
                while pending:
                    address = pending.pop()
                    if address not in body and rank[address] > rank[head]:
                        body.add(address)
                        pending += predecessors[address]
        return loops

    def stretches(self) -> list[list[Block]]:
        """The blocks in order, cut before and after each nest of loops. No edge leads back to an earlier stretch."""
        blocks = list(self.blocks.values())
        rank = {address: position for position, address in enumerate(self.blocks)}
        cuts = [0]
        for head, body in self.loops.items():
            end = max(map(rank.__getitem__, body)) + 1
            if rank[head] >= cuts[-1]:
                cuts += [rank[head], end]
            else:
                cuts[-1] = max(cuts[-1], end)
        return [blocks[first:end] for first, end in pairwise([*cuts, len(blocks)]) if first < end]

    def _cut(self) -> list[Block]:
        count = len(self._code)
        exits: dict[int, list[int]] = {}
        for index, instruction in flow_changes(self._code):
            kind, distance = instruction.flow, instruction.distance
            if kind is Flow.INDIRECT_CALL or (kind is Flow.CALL and self._returns(index, distance)):
                continue
            # `readl` ends in a branch to itself that is never taken.
            targets = [index + distance // 4] if kind is Flow.JUMP or (kind is Flow.BRANCH and distance) else []
            if destinations := self._jumps.get(self._start + 4 * index):
                targets += [(to - self._start) // 4 for to in sorted(destinations)]
            if kind is Flow.BRANCH:
                targets.append(index + 1)
            exits[index] = targets
        cuts = {
            0,
            count,
            *(index + 1 for index in exits),
            *(t for targets in exits.values() for t in targets),
        }
        return [
            Block(
                self._start + 4 * first,
                self._code[first:end],
                [self._start + 4 * target for target in exits.get(end - 1, [end]) if 0 <= target < count],
            )
            for first, end in pairwise(sorted(cut for cut in cuts if 0 <= cut <= count))
        ]

    def _returns(self, index: int, distance: int) -> bool:
        return self._start + 4 * index + distance not in self._dead_ends

    def connect_unreached(self, unresolved: set[int]) -> None:
        """Give the other code a way in.

        It follows the nearest `unresolved` jump, or the trap before it. Failing both, it is entered knowing nothing.
        """
        roots = [self._start]
        reached = set(self.blocks)
        if len(reached) == len(self._all):
            return
        pools = [instruction.literal(self._start + 4 * index) for index, instruction in enumerate(self._code)]
        data = {address for pool in pools if pool for address in pool[::4]}
        switches = [block for block in self._all.values() if block.end - 4 in unresolved]
        for previous, block in pairwise(self._all.values()):
            is_filler = block.address in data or {instruction.word for instruction in block.code} <= {0, NOP}
            if block.address in reached or is_filler:
                continue
            trap = previous if previous.code[-1].flow is Flow.TRAP and previous.address in reached else None
            source = min(switches, key=lambda s: (s.address > block.address, abs(block.address - s.end)), default=trap)
            found = self._ordered(block.address, avoiding=reached)
            if source is not None:
                source.successors.append(block.address)
            else:
                roots.append(block.address)
                for address in found:  # what is known there must not be diluted
                    self._all[address].successors = [to for to in self._all[address].successors if to not in reached]
            reached.update(found)
        self.blocks = {address: self._all[address] for root in roots for address in self._ordered(root)}
        vars(self).pop("loops", None)

    @property
    def has_indirect_jumps(self) -> bool:
        return any(block.code[-1].flow is Flow.INDIRECT_JUMP for block in self.blocks.values())

    def _ordered(self, root: int, avoiding: set[int] | None = None) -> list[int]:
        """Reverse postorder."""
        seen = {root}
        finished = []
        path = [(root, iter(self._all[root].successors))]
        while path:
            address, successors = path[-1]
            following = next((s for s in successors if s not in seen and s not in (avoiding or ())), None)
            if following is None:
                finished.append(address)
                path.pop()
            else:
                seen.add(following)
                path.append((following, iter(self._all[following].successors)))
        return finished[::-1]

"""The blocks and loops of one function."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from anefw import CodeImage, Function
from anefw.arm64 import NOP, Flow, Instruction
from anefw_symbolic.listing import is_table_jump, read_code

_NO_RETURN = frozenset({"stack_chk_fail", "abort", "panic", "fortify_panic", "assert_fail", "assert_rtn"})


def never_returns(imported: str) -> bool:
    return imported.lstrip("_") in _NO_RETURN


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

    Jump tables are not read: code that nothing else reaches is taken for a case of the nearest switch.
    """

    def __init__(self, image: CodeImage, function: Function) -> None:
        self._image, self._start = image, function.address
        self._code = read_code(image, function.address, function.size)
        self._all = {block.address: block for block in self._cut()}
        roots = self._connect_unreached()
        self.blocks = {address: self._all[address] for root in roots for address in self._ordered(root)}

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

    def _cut(self) -> list[Block]:
        count = len(self._code)
        exits: dict[int, list[int]] = {}
        for index, instruction in enumerate(self._code):
            kind, distance = instruction.flow, instruction.distance
            if kind in (Flow.NEXT, Flow.INDIRECT_CALL) or (kind is Flow.CALL and self._returns(index, distance)):
                continue
            # `readl` ends in a branch to itself that is never taken.
            targets = [index + distance // 4] if kind is Flow.JUMP or (kind is Flow.BRANCH and distance) else []
            exits[index] = targets + [index + 1] * (kind is Flow.BRANCH)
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
        return not never_returns(self._image.imports.get(self._start + 4 * index + distance, ""))

    def _connect_unreached(self) -> list[int]:
        """Give unreached code a way in. Return the entry, and the blocks that must be entered blind."""
        if not self._all:
            return []
        roots = [self._start]
        reached = set(self._ordered(self._start))
        if len(reached) == len(self._all):
            return roots
        pools = [instruction.literal(self._start + 4 * index) for index, instruction in enumerate(self._code)]
        data = {address for pool in pools if pool for address in pool[::4]}
        switch: Block | None = None
        previous: Block | None = None
        switches = [block for block in self._all.values() if self._is_switch(block)]
        for block in self._all.values():
            is_filler = block.address in data or {instruction.word for instruction in block.code} <= {0, NOP}
            if block.address not in reached and not is_filler:
                trap = previous if previous and previous.code[-1].flow is Flow.TRAP else None
                source = switch or trap or next((s for s in switches if s.address in reached), None)
                found = self._ordered(block.address, avoiding=reached)
                if source is not None and source.address in reached:
                    source.successors.append(block.address)
                else:
                    roots.append(block.address)
                    for address in found:  # what is known there must not be diluted
                        self._all[address].successors = [
                            successor for successor in self._all[address].successors if successor not in reached
                        ]
                reached.update(found)
            switch, previous = block if block in switches else switch, block
        return roots

    def _is_switch(self, block: Block) -> bool:
        return block.code[-1].flow is Flow.INDIRECT_JUMP and is_table_jump(block.code, len(block.code) - 1)

    def _ordered(self, root: int, avoiding: set[int] | None = None) -> list[int]:
        """Reverse postorder."""
        seen, finished = {root}, []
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

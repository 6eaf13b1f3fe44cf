"""Count instructions at close to full speed.

Unicorn's own limit halves its speed and cannot be read during a run, and a hook in Python costs a hundredfold.
So the hook is a few native instructions, run once for each block.
"""

import ctypes

from unicorn import UC_HOOK_BLOCK, Uc

from anefw_emulate.firmware.cpu.native import add_hook

_ON_BLOCK = """
%Counter = type {i64, i64, i64, i64, i64}
declare i32 @uc_emu_stop(ptr)

define void @hook(ptr %uc, i64 %address, i32 %size, ptr %counter) {
  %done.at = getelementptr %Counter, ptr %counter, i32 0, i32 0
  %allowed.at = getelementptr %Counter, ptr %counter, i32 0, i32 1
  %done = load i64, ptr %done.at
  %allowed = load i64, ptr %allowed.at
  %is_spent = icmp uge i64 %done, %allowed
  br i1 %is_spent, label %pause, label %count
count:
  %bytes = zext i32 %size to i64
  %total = add i64 %done, %bytes
  store i64 %total, ptr %done.at
  %end = add i64 %address, %bytes
  %end.at = getelementptr %Counter, ptr %counter, i32 0, i32 2
  store i64 %end, ptr %end.at
  ret void
pause:
  %paused.at = getelementptr %Counter, ptr %counter, i32 0, i32 3
  store i64 1, ptr %paused.at
  %next.at = getelementptr %Counter, ptr %counter, i32 0, i32 4
  store i64 %address, ptr %next.at
  call i32 @uc_emu_stop(ptr %uc)
  ret void
}
"""
_LARGEST_BLOCK = 0x1000


class Counter(ctypes.Structure):
    """Counts a block's bytes as it begins, and pauses before the first block past the allowance."""

    _done: int
    _fields_ = (
        ("_done", ctypes.c_uint64),
        ("_allowed", ctypes.c_uint64),
        ("block_end", ctypes.c_uint64),
        ("is_paused", ctypes.c_uint64),
        ("next_block", ctypes.c_uint64),
    )

    def attach(self, unicorn: Uc) -> None:
        if not add_hook(unicorn, UC_HOOK_BLOCK, _ON_BLOCK, self):
            unicorn.hook_add(UC_HOOK_BLOCK, self._on_block)

    def _on_block(self, unicorn: Uc, address: int, size: int, _: object) -> None:
        """What `_ON_BLOCK` does."""
        if self._done >= self._allowed:
            self.is_paused, self.next_block = True, address
            unicorn.emu_stop()
        else:
            self._done, self.block_end = self._done + size, address + size

    def allow(self, instructions: int) -> None:
        self._allowed, self.is_paused = self._done + 4 * instructions, False

    def executed(self, pc: int | None = None) -> int:
        """How many instructions have run: to the end of the last block, or up to and with its one at `pc`."""
        ahead = 0 if pc is None else self.block_end - pc - 4
        return int(self._done - (ahead if 0 < ahead < _LARGEST_BLOCK else 0)) // 4

    def leave_block(self, pc: int) -> None:
        """The instructions after the one at `pc` were counted, and will not run as part of this block."""
        self._done, self.block_end = 4 * self.executed(pc), pc + 4

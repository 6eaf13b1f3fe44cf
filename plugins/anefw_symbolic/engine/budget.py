"""One count of work, which bounds both the time and the memory that the search of a function takes."""

# Whatever is kept costs a step for this many bytes, so the default of 200,000 steps pays for about 50 MB.
_BYTES_PER_STEP = 256
_POINTER_SIZE = 8


class OutOfSteps(Exception):
    pass


class Budget:
    """A step is one instruction. Sizes are reckoned from counts, so that they are the same on every machine."""

    def __init__(self, steps: int) -> None:
        self._left = steps

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise OutOfSteps

    def keep_bytes(self, size: int) -> None:
        self.spend(size // _BYTES_PER_STEP)

    def keep_items(self, count: int) -> None:
        """Pay for a copy of a collection."""
        self.keep_bytes(count * _POINTER_SIZE)

"""What a cast to fp16 loses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGEST_WHOLE_INPUT = 1024
"""The compiler takes a model's integer inputs to lie within this, so that fp16 holds the sum of any two exactly."""
# Among trained or random values, about one in a million is small enough to become 0, and does no harm.
_HARMLESS_SHARE_OF_ZEROS = 1e-3


def harmful_zeros(array: NDArray[Any], halves: NDArray[np.float16]) -> NDArray[np.bool_]:
    """Mark the values of `array` that became 0 in its cast `halves`, unless they are too few to matter."""
    vanished = np.asarray((halves == 0) & (array != 0))
    if np.count_nonzero(vanished) > _HARMLESS_SHARE_OF_ZEROS * array.size:
        return vanished
    return np.zeros_like(vanished)

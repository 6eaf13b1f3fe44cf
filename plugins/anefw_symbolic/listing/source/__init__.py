"""From angr's statements in SSA form to C: variables, then control flow, then text.

angr's own later stages are not used. On arm64 its simplifier loses sign extensions and moves loads across calls, its
structuring doubles calls and lets a `continue` skip a loop's step, and its printer drops the sign of a comparison.
"""

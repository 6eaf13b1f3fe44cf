"""From angr's simplified statements to C: variables, then control flow, then text.

angr's own last stages are not used. On real drivers its structuring doubles calls and lets a `continue` skip a loop's
step, its folding moves loads across calls, and its printer drops the sign of comparisons and of offsets.
"""

"""Compare a run with a graph in float64, and say why an output is off.

One question finds every culprit: if the chip ran up to here, and all the rest were exact, would the output be off?
The first step for which it would is where the harm arises, however much later that shows.
"""

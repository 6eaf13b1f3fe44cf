"""Carry names and roles from known generations to a new one.

The answer is the layout that describes the new generation's tasks in the fewest bits, to someone who has the known
specs and their programs:

1. `twins` pairs each new task with known ones that do the same work.
2. `expectations` says what value each role should then have in it. Tensors and earlier tasks say so too.
3. `evidence` counts the bits that are saved if a field lies at some place.
   `familiarity` does the same for a register, by its words alone.
4. `candidates` lists the places worth trying, each with what it saves and what the change costs.
5. `matching` picks the best set of them that do not clash, as an integer program.
6. `carrying` turns that set into a layout, with widths and reset values.

A first layout lets tasks be paired better, so `rounds` goes through these twice, and then rules out places under which
programs come out wrong. `settling` finds the reset values and facts that no twin shows.
"""

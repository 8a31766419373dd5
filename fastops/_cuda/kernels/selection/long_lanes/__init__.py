"""Lanes that no block can hold: rounds of sampling shorten them until one can.

A query is one quantile of one lane. Each round does two things for it:

1. bracket: draw a sample, and take from it two keys that almost surely enclose the wanted ranks.
2. filter: read the lane once, for all of its queries. Keep the keys between the two ends, and count
   those below and those equal to either end. So ties take no room, however many there are.

The two ends and the kept keys are the lane of the next round, and the counts tell where the ranks
are in it. After the last round:

3. finish: follow the ranks through the counts, and select them in one block. The counts also show
   if a bracket missed, and then the block bisects the input itself. So a sample decides only the
   speed, never the result.

The host sizes every round beforehand, and never waits for one. A deviation runs all of this twice:
for the median, and then on the keys folded about it.
"""

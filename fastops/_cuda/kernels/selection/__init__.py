"""Order statistics: each algorithm loads keys, selects two ranks, and writes a result.

keys, lanes      load: from items in memory to a tuple of keys
short_lanes      a sorting network in one thread
medium_lanes     bit planes in one team
long_lanes       sampling, which shortens a lane until a team can hold it
sorted_lanes     a merge sort, for many quantiles
results, ticks   finish: from a quantile to ranks, and from their keys to a value
"""

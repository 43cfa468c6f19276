"""The model of time. A value is expected from its season, its group's level, and what all groups did.

`learning` reads a sample of whole groups and makes a `Timing` (`state`). `scoring` then applies it to any
groups. Both build the same objects, in this order:

    grid        the regular slots in which the times lie
    cells       the rows of each group in each slot
    amounts     the cells' values as logarithms; `relations` makes them where rows are regressed
    baseline    each value's level plus its `season`, with the windows of `choice` and the `calendars`
    tracks      the values beside their baseline
    spread      how far each series usually misses

`values` scores the rows from these. `crowd` finds events and `changes` lasting steps, and `findings` holds
the words for both. `runs` has the statistics within groups that all of them use.
"""

"""The model of time. A value is expected from its season, its group's level, and what all groups did.

`learning` reads a sample of whole groups and makes a `Timing` (`state`). `scoring` then applies it to any
groups. Both build the same objects, in this order:

    grid        the regular slots in which the times lie
    cells       the rows of each group in each slot
    amounts     the size, step and sign of each series; `relations` makes the series where rows are regressed
    measures    their values as logarithms
    baseline    each value's level plus its `season`, with the windows of `choice` and the `calendars`
    stretches   the runs of values that are not believed, and so are left out of the baseline
    detached    the scattered values that are left out likewise
    tracks      the values beside their baseline
    spread      how far each series usually misses

`values` scores the rows from these. `crowd` finds events and `changes` lasting steps, and `events` holds
the words for both.

Before a regression, `steadiness` spares the groups in which time plays no part, and `outages` finds the zeros
that must not be fitted.
"""

"""The statistics, on numpy arrays alone, in three stages that every host runs alike.

1. `noise.learning`: what groups share, from a bounded sample that `sample` picks.
2. `auditing`: whole groups, in any batches, with that held fixed.
3. `flags`: thresholds and ranks over the table.
"""

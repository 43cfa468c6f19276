"""The one route from a table to its audit, on every host. `audit.run` is the place to start reading.

1. `learning` makes a `Plan` in a few passes, each of which reads a bounded part of the table.
2. `scoring` fits and scores whole groups, in any pieces, with that plan held fixed.
3. `flags` settles the flags.
"""

"""The model of time: each group's level and season, and what all groups did at each time."""

"""The tests of a check. Each goes from the evidence to the reasons, if any, why the run does not pass."""

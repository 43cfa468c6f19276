"""From a table to its audit."""

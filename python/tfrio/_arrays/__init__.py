"""Values in memory: ragged and sparse arrays, nests, and the coercion of Python values."""

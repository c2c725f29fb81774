"""From files to examples and batches: in order, by number, and in epochs."""

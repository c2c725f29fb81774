"""From values to files of records."""

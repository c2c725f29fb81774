"""Schemas: the specs, how they are compiled for reading, and how they store values."""

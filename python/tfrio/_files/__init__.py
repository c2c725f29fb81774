"""Bytes in and out: paths, files, compression and durable output."""

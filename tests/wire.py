"""Examples built byte by byte, for tests that must not depend on the encoder."""

import struct


def varint(number):
    number %= 2**64
    groups = [number >> shift & 0x7F for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def field(number, payload=b""):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def strings(*values):
    return field(1, b"".join(field(1, value) for value in values))


def floats(*values):
    return field(2, field(1, struct.pack(f"<{len(values)}f", *values)) if values else b"")


def ints(*values):
    return field(3, field(1, b"".join(map(varint, values))) if values else b"")


def example(**features):
    """An Example, or equally the context of a SequenceExample."""
    return field(1, _entries(features))


def feature_lists(**lists):
    """The rest of a SequenceExample, from a list of Features for each key."""
    steps = {key: b"".join(field(1, step) for step in lists[key]) for key in lists}
    return field(2, _entries(steps))


def _entries(values):
    return b"".join(field(1, field(1, key.encode()) + field(2, values[key])) for key in values)

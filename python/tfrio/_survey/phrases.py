"""Counts, sizes and text from files, as people read them."""

from __future__ import annotations


def printable(text: str) -> str:
    """Escape all that a terminal would act on or hide, as Python does in a literal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def quoted(text: str) -> str:
    """Return a Python literal for `text`."""
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def byte_size(size: float) -> str:
    if size < 1024:
        return f"{size:.0f} B"
    for prefix in "KMGT":
        size /= 1024
        if size < 1024 or prefix == "T":
            break
    return f"{size:.1f} {prefix}iB"


def span(least: int, most: int) -> str:
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"

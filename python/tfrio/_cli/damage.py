"""Reporting damage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfrio import Damage
from tfrio._cli.text import say
from tfrio._survey import counted


def say_damage(damage: Sequence[Damage]) -> None:
    for stretch in damage:
        place = f"bytes {stretch.start} to {stretch.end}: " if stretch.end else ""
        say(f"{stretch.path}: {place}{stretch.reason}")


def damage_summary(damage: Sequence[Damage]) -> str:
    if not damage:
        return "no damage"
    skipped = sum(stretch.end - stretch.start for stretch in damage)
    return f"damage in {counted(len(damage), 'place')} ({counted(skipped, 'byte')})"


def damage_json(damage: Sequence[Damage]) -> list[dict[str, Any]]:
    return [stretch._asdict() for stretch in damage]

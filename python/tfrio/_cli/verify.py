"""`tfrio verify`: every checksum checked, and all damage listed."""

from __future__ import annotations

import argparse

from tfrio._cli import arguments
from tfrio._cli.damage import damage_json, damage_summary, say_damage
from tfrio._cli.progress import each_file
from tfrio._cli.text import counted, say, say_json
from tfrio._errors import Damage
from tfrio._write.recovery import verify


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_reading(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    files = arguments.input_files(args)
    records = 0
    damage: list[Damage] = []
    for file in each_file("verifying", files):
        report = verify(file, **arguments.reading_keywords(args))
        records += report.records
        damage += report.damage
    if args.json:
        say_json({"files": len(files), "records": records, "damage": damage_json(damage)})
    else:
        say_damage(damage)
        found = f"{counted(records, 'sound record')} in {counted(len(files), 'file')}"
        say(f"{found}, {damage_summary(damage)}")
    return 1 if damage else 0

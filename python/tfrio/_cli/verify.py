"""`tfrio verify`: every checksum checked, and all damage listed."""

from __future__ import annotations

import argparse

from tfrio import Damage
from tfrio._cli import arguments
from tfrio._cli.damage import damage_json, damage_summary, say_damage
from tfrio._cli.progress import tracked
from tfrio._cli.text import counted, say, say_json
from tfrio._internal import check_files


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_reading(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    missing: list[Damage] = []
    with tracked("verifying", arguments.input_files(args, missing.append)) as files:
        records, damage = check_files(files)
    count, damage = len(files.files), missing + damage
    if args.json:
        say_json({"files": count, "records": records, "damage": damage_json(damage)})
    else:
        say_damage(damage)
        found = f"{counted(records, 'sound record')} in {counted(count, 'file')}"
        say(f"{found}, {damage_summary(damage)}")
    return 1 if damage else 0

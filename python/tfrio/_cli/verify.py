"""`tfrio verify`: every checksum checked, and all damage listed."""

from __future__ import annotations

import argparse
import os

from tfrio import Damage
from tfrio._cli import arguments
from tfrio._cli.damage import damage_json, damage_summary, say_damage
from tfrio._cli.progress import tracked
from tfrio._cli.text import say, say_json
from tfrio._index import check_files
from tfrio._storage import LocalFile, report_missing_shards
from tfrio._survey import counted


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_paths(parser)
    arguments.add_reading(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    missing: list[Damage] = []
    with tracked("verifying", arguments.input_files(args, missing.append)) as files:
        records, damage = check_files(files)
    missing = missing or _gaps(args.paths)
    count, damage = len(files.files), missing + damage
    if args.json:
        say_json({"files": count, "records": records, "damage": damage_json(damage)})
    else:
        say_damage(damage)
        found = f"{counted(records, 'sound record')} in {counted(count, 'file')}"
        say(f"{found}, {damage_summary(damage)}")
    return 1 if damage else 0


def _gaps(paths: list[str]) -> list[Damage]:
    """Find the shards that a pattern lacked, if the shell has made it a list of files."""
    gaps: list[Damage] = []
    if len(paths) > 1 and all(map(os.path.isfile, paths)):
        report_missing_shards(map(LocalFile, paths), "*", gaps.append)
    return [gap for gap in gaps if not os.path.exists(gap.path)]

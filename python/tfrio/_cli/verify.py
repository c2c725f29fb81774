"""`tfrio verify`: every checksum checked, and all damage listed."""

from __future__ import annotations

import argparse

from tfrio import Damage
from tfrio._cli import arguments
from tfrio._cli.damage import damage_json, damage_summary, say_damage
from tfrio._cli.images import ImageCheck
from tfrio._cli.progress import tracked
from tfrio._cli.text import say, say_json
from tfrio._index import FileSet, check_files
from tfrio._survey import counted


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_paths(parser)
    parser.add_argument("--images", action="store_true", help="also decode every image")
    arguments.add_reading(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    missing: list[Damage] = []
    images = ImageCheck()
    files = arguments.input_files(args, missing.append, all_splits=True)
    with tracked("verifying", files) as files:
        records, damage = check_files(files, images.read if args.images else FileSet.count)
    count, damage = len(files.files), [*missing, *damage, *images.damage]
    if args.json:
        report = {"files": count, "records": records, "damage": damage_json(damage)}
        say_json(report | ({"images": images.decoded} if args.images else {}))
    else:
        say_damage(damage)
        found = f"{counted(records, 'sound record')} in {counted(count, 'file')}"
        if args.images:
            found += f", {counted(images.decoded, 'sound image')}"
        say(f"{found}, {damage_summary(damage)}")
    return 1 if damage else 0

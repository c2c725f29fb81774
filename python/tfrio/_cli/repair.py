"""`tfrio repair`: the sound records of a file, copied to a new one."""

from __future__ import annotations

import argparse

from tfrio import Damage
from tfrio._cli import arguments
from tfrio._cli.damage import damage_json, damage_summary, say_damage
from tfrio._cli.progress import tracked
from tfrio._cli.text import say, say_json
from tfrio._storage import as_file, redacted
from tfrio._survey import counted
from tfrio._write import copy_sound


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the damaged file, which is not changed")
    parser.add_argument("destination", metavar="DESTINATION", help="the file to write")
    parser.add_argument("--force", action="store_true", help="replace DESTINATION if it exists")
    arguments.add_reading(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    if not args.force and as_file(args.destination).exists():
        raise arguments.UsageError(f"{args.destination} exists; --force replaces it")
    args.paths = [args.source]
    missing: list[Damage] = []
    with tracked("repairing", arguments.input_files(args, missing.append)) as files:
        report = copy_sound(files, args.destination)
    report.damage[:0] = missing
    if args.json:
        say_json({"records": report.records, "damage": damage_json(report.damage)})
    else:
        say_damage(report.damage)
        wrote = f"wrote {counted(report.records, 'record')} to {redacted(args.destination)}"
        say(f"{wrote}; the source has {damage_summary(report.damage)}")
    return 1 if report.damage else 0
